//! Bytes on their way between a warp's registers and memory.

use std::ops::Range;

use super::{Cause, Row, Undefined, WARP, Warp, Word};
use crate::memory::{Hole, Holes};
use crate::program::Operand;

/// The widest vector.
const MAX_BYTES: usize = 32;

/// One lane's bytes after the other's.
type Bytes = [u8; MAX_BYTES * WARP];

/// The bytes of one access in each lane.
pub(crate) struct Transfer {
    pub(crate) length: usize,
    pub(super) data: Bytes,
    /// The undefined bits of `data`. Absent while there are none.
    undefined_bits: Option<Box<Bytes>>,
    /// The lanes with any undefined bit, and why.
    undefined: Undefined,
}

/// The same one, two or four bytes of each lane.
#[derive(Clone, Copy)]
struct Field {
    /// The bytes of a lane.
    pitch: usize,
    offset: usize,
    width: usize,
}

impl Field {
    /// Calls `visit` with each lane and its bytes. Their number and distance are constants in the
    /// usual cases, so that the loop becomes a plain copy.
    #[inline(always)]
    fn for_each(self, mut visit: impl FnMut(usize, Range<usize>)) {
        #[inline(always)]
        fn each(field: Field, visit: &mut impl FnMut(usize, Range<usize>)) {
            for lane in 0..WARP {
                let start = lane * field.pitch + field.offset;
                visit(lane, start..start + field.width);
            }
        }
        match (self.pitch, self.width) {
            (4, 4) => each(Self { pitch: 4, offset: 0, width: 4 }, &mut visit),
            (2, 2) => each(Self { pitch: 2, offset: 0, width: 2 }, &mut visit),
            (1, 1) => each(Self { pitch: 1, offset: 0, width: 1 }, &mut visit),
            (8, 4) => each(Self { pitch: 8, offset: self.offset % 8, width: 4 }, &mut visit),
            (16, 4) => each(Self { pitch: 16, offset: self.offset % 16, width: 4 }, &mut visit),
            (_, 4) => each(Self { width: 4, ..self }, &mut visit),
            (_, 2) => each(Self { width: 2, ..self }, &mut visit),
            (_, _) => each(Self { width: 1, ..self }, &mut visit),
        }
    }

    fn read(self, bytes: &Bytes, row: &mut Row) {
        self.for_each(
            #[inline(always)]
            |lane, span| {
                let mut word = [0; 4];
                word[..span.len()].copy_from_slice(&bytes[span]);
                row[lane] = u32::from_le_bytes(word);
            },
        );
    }

    fn write(self, bytes: &mut Bytes, row: &Row) {
        self.for_each(
            #[inline(always)]
            |lane, span| {
                bytes[span.clone()].copy_from_slice(&row[lane].to_le_bytes()[..span.len()])
            },
        );
    }
}

impl Transfer {
    #[inline(always)]
    pub(crate) fn new(length: usize) -> Self {
        Self { length, data: [0; _], undefined_bits: None, undefined: Undefined::NONE }
    }

    #[inline]
    pub(crate) fn bytes(&self, lane: usize) -> &[u8] {
        &self.data[self.span(lane, 1)]
    }

    #[inline]
    pub(crate) fn bytes_mut(&mut self, lane: usize) -> &mut [u8] {
        let span = self.span(lane, 1);
        &mut self.data[span]
    }

    #[inline]
    pub(super) fn span(&self, first: usize, lanes: usize) -> Range<usize> {
        first * self.length..(first + lanes) * self.length
    }

    /// Gives `lanes` lanes, from `first` on, the bytes of the first.
    #[inline]
    pub(super) fn broadcast(&mut self, first: usize, lanes: usize) {
        fn repeat<const N: usize>(run: &mut [u8]) {
            let (each, _) = run.as_chunks_mut::<N>();
            each.fill(each[0]);
        }
        let span = self.span(first, lanes);
        let run = &mut self.data[span];
        match self.length {
            _ if lanes == 1 => {}
            4 => repeat::<4>(run),
            8 => repeat::<8>(run),
            16 => repeat::<16>(run),
            length => (length..run.len()).for_each(|at| run[at] = run[at - length]),
        }
    }

    pub(crate) fn undefined(&self) -> Undefined {
        self.undefined
    }

    fn undefined_bits_mut(&mut self) -> &mut Bytes {
        self.undefined_bits.get_or_insert_with(|| Box::new([0; _]))
    }

    #[inline]
    pub(crate) fn holes(&self, lane: usize) -> Holes {
        let Some(bits) = &self.undefined_bits else { return Holes::NONE };
        let (cause, origin) = match self.undefined {
            Undefined { cause, origin: Undefined::UNREAD, .. } => (cause, None),
            Undefined { cause, origin, .. } => (cause, Some(origin)),
        };
        let bytes = bits[self.span(lane, 1)].iter();
        let mut holes: Holes = bytes.map(|&bits| Hole::new(bits, cause)).collect();
        holes.origin = origin;
        holes
    }

    pub(crate) fn set_cause(&mut self, cause: Cause) {
        self.undefined.cause = cause;
    }

    /// Adds to a lane's undefined bits.
    #[inline]
    pub(crate) fn set_holes(&mut self, lane: usize, holes: &Holes) {
        let start = self.span(lane, 1).start;
        for (byte, Hole { bits, cause }) in holes.iter() {
            self.undefined_bits_mut()[start + byte] |= bits;
            let origin = holes.origin.unwrap_or(Undefined::UNREAD);
            self.undefined |= Undefined { origin, ..Undefined::new(1 << lane, cause) };
        }
    }

    /// The `width` bytes at `offset`, as the low bytes of a word.
    #[inline(always)]
    pub(crate) fn word(&self, offset: usize, width: usize) -> Word {
        let field = Field { pitch: self.length, offset, width };
        let mut word = Word::ZERO;
        field.read(&self.data, &mut word.lanes.values);
        if let Some(bytes) = &self.undefined_bits {
            let mut bits = [0; WARP];
            field.read(bytes, &mut bits);
            word = Word::new(word.lanes.values, &bits, self.undefined);
        }
        word
    }

    /// Puts the low `width` bytes of a word at `offset`, where nothing was put before.
    #[inline]
    pub(crate) fn set_word(&mut self, offset: usize, width: usize, word: &Word) {
        let field = Field { pitch: self.length, offset, width };
        field.write(&mut self.data, &word.lanes.values);
        if word.undefined().lanes() != 0 {
            self.set_undefined(field, word);
        }
    }

    #[cold]
    fn set_undefined(&mut self, field: Field, word: &Word) {
        let undefined = word.undefined().permute(|byte| (byte < field.width).then_some(byte));
        if undefined.lanes() != 0 {
            field.write(self.undefined_bits_mut(), &word.undefined_bits());
            // Padding must not pass a worse cause off as its own.
            self.undefined = match self.undefined.cause.is_unwritten() {
                true if !undefined.cause.is_unwritten() => undefined | self.undefined,
                true | false => self.undefined | undefined,
            };
        }
    }
}

impl Warp<'_> {
    /// The low `width` bytes of each of `sources`, one after the other.
    #[inline(always)]
    pub(crate) fn pack(&self, sources: &[Operand], width: usize) -> Transfer {
        let mut transfer = Transfer::new(sources.len() * width);
        self.pack_into(&mut transfer, sources, width);
        transfer
    }

    fn pack_into(&self, transfer: &mut Transfer, sources: &[Operand], width: usize) {
        for (element, &source) in sources.iter().enumerate() {
            for word in 0..width.div_ceil(4) {
                let offset = element * width + 4 * word;
                transfer.set_word(offset, width.min(4), &self.read_exact(source, word));
            }
        }
    }

    /// Gives each of `destinations` the next `width` bytes, extended to fill it.
    pub(crate) fn unpack(
        &mut self,
        transfer: &Transfer,
        destinations: &[Operand],
        width: usize,
        is_signed: bool,
    ) {
        for (element, &destination) in destinations.iter().enumerate() {
            let mut top = transfer.word(element * width, width.min(4));
            if is_signed && width < 4 {
                let unused = 32 - 8 * width;
                top = top.rearranged(|bits| ((bits << unused) as i32 >> unused) as u32);
            }
            self.write_exact(destination, 0, &top);
            for word in 1..destination.words() {
                top = match (4 * word < width, is_signed) {
                    (true, _) => transfer.word(element * width + 4 * word, 4),
                    (false, true) => top.rearranged(|bits| (bits as i32 >> 31) as u32),
                    (false, false) => Word::ZERO,
                };
                self.write_exact(destination, word, &top);
            }
        }
    }
}
