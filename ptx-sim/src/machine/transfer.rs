//! Bytes on their way between a warp's registers and memory.

use std::ops::Range;

use super::{Cause, Lanes, Row, Undefined, WARP, Warp, Word, tabulate};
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

/// The same few bytes of each lane. They do not cross an aligned word.
#[derive(Clone, Copy)]
struct Field {
    /// The bytes of a lane.
    pitch: usize,
    offset: usize,
    width: usize,
}

impl Field {
    /// The aligned word in which a lane's field is, and the bits below it there.
    #[inline]
    fn place(self, lane: usize) -> (usize, usize) {
        let at = (lane * self.pitch + self.offset) % size_of::<Bytes>();
        (at / 4, at % 4 * 8)
    }

    #[inline]
    fn mask(self) -> u32 {
        u32::MAX >> (32 - 8 * self.width)
    }

    #[inline]
    fn read(self, bytes: &Bytes) -> Row {
        tabulate(|lane| {
            let (word, shift) = self.place(lane);
            u32::from_le_bytes(bytes.as_chunks().0[word]) >> shift & self.mask()
        })
    }

    /// The field must hold only zeros so far.
    #[inline]
    fn write(self, bytes: &mut Bytes, row: &Row) {
        for (lane, value) in row.iter().enumerate() {
            let (word, shift) = self.place(lane);
            let bytes = &mut bytes.as_chunks_mut().0[word];
            *bytes = (u32::from_le_bytes(*bytes) | (value & self.mask()) << shift).to_le_bytes();
        }
    }
}

impl Transfer {
    #[inline]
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
        let span = self.span(first, lanes);
        let mut done = self.length;
        let run = &mut self.data[span];
        while done < run.len() {
            run.copy_within(..done.min(run.len() - done), done);
            done *= 2;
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
        let values = field.read(&self.data);
        match &self.undefined_bits {
            None => Lanes { values, undefined: Undefined::NONE }.into(),
            Some(bits) => Word::new(values, &field.read(bits), self.undefined),
        }
    }

    /// Puts the low `width` bytes of a word at `offset`, where there are only zeros so far.
    #[inline]
    pub(crate) fn set_word(&mut self, offset: usize, width: usize, word: &Word) {
        let field = Field { pitch: self.length, offset, width };
        field.write(&mut self.data, &word.lanes.values);
        let undefined = word.undefined().permute(|byte| (byte < width).then_some(byte));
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
    pub(crate) fn pack(&self, sources: &[Operand], width: usize) -> Transfer {
        let mut transfer = Transfer::new(sources.len() * width);
        for (element, &source) in sources.iter().enumerate() {
            for word in 0..width.div_ceil(4) {
                let offset = element * width + 4 * word;
                transfer.set_word(offset, width.min(4), &self.read_exact(source, word));
            }
        }
        transfer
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
                    (false, false) => Word::default(),
                };
                self.write_exact(destination, word, &top);
            }
        }
    }
}
