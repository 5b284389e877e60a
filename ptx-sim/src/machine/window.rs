//! Loads and stores whose lanes all lie close together, as most do.
//!
//! Such an access is one read or write of a *window* of [simple](super::Assumptions) memory, and its
//! lanes take their bytes from there. Each function says whether it has made the access. If not,
//! nothing has changed but marks, and the access is made [a run at a time](super::access).

use bytemuck::{cast_ref, cast_slice, cast_slice_mut};

use super::rows::{Spacing, blend, gather};
use super::{FULL, Row, WARP, Warp, tabulate};
use crate::memory::{Location, Region};
use crate::program::{Address, Operand};

/// The most bytes of a lane.
const LANE_BYTES: usize = 16;
const WINDOW_WORDS: usize = WARP * LANE_BYTES / 4;

/// Where the active lanes access their bytes.
struct Window {
    at: Location,
    length: usize,
    /// The low word of the address at its start.
    least: u32,
    /// Whether every lane is active, and has the bytes after those of the lane before.
    is_in_order: bool,
}

/// A weak `ld` or `st` of some registers of 8, 16 or 32 bits, or their words.
pub(crate) struct Plain {
    address: Address,
    /// Each register and word that it moves, in the order of their bytes.
    words: Vec<(Operand, usize)>,
    /// The bytes that each of those has in memory.
    width: usize,
}

impl Plain {
    /// For `registers` of `width` bytes each in memory. It is absent for the rarer shapes.
    pub(crate) fn new(address: Address, registers: &[Operand], width: usize) -> Option<Self> {
        let fits =
            |register: &Operand| register.words() == width.div_ceil(4) && !register.is_sink();
        let is_usual = registers.iter().all(fits)
            && registers.len() * width <= LANE_BYTES
            && (width >= 4 || registers.len() == 1);
        let words = registers.iter().flat_map(|&it| (0..it.words()).map(move |word| (it, word)));
        is_usual.then(|| Self { address, words: words.collect(), width: width.min(4) })
    }

    fn lane_bytes(&self) -> usize {
        self.words.len() * self.width
    }
}

impl Warp<'_> {
    /// The window of an access, if its addresses are sound and span no more than a full warp needs.
    #[inline(always)]
    fn window(&self, access: &Plain) -> Option<Window> {
        let Address { base, offset, space, .. } = access.address;
        let size = access.lane_bytes() as u32;
        let (low, high) = (self.defined_row(base, 0)?, self.defined_row(base, 1)?);
        let Spacing { ends: [least, greatest], is_regular, is_in_order } = match self.active {
            FULL => Spacing::of(low, high, size),
            one if one.is_power_of_two() => {
                Spacing { ends: [low[self.first_lane()]; 2], is_regular: true, is_in_order: false }
            }
            _ => Spacing::of(&self.active_part(low), &self.active_part(high), size),
        };
        if !is_regular || greatest - least >= size * WARP as u32 || self.world.inspector.is_some() {
            return None;
        }
        let length = (greatest - least + size) as usize;
        let start = u64::from(high[self.first_lane()]) << 32 | u64::from(least);
        let start = start.wrapping_add_signed(offset);
        let start = if base.words() == 1 { start & u64::from(u32::MAX) } else { start };
        let at = self.locate(space, start).ok()?.aligned(size as usize).ok()?;
        let window = Window { at, length, least, is_in_order };
        self.is_surely_confined(access.address, start, length as u64).then_some(window)
    }

    /// A row in which each inactive lane has the value of an active one.
    fn active_part(&self, row: &Row) -> Row {
        let mut part = [row[self.first_lane()]; WARP];
        blend(&mut part, row, self.active);
        part
    }

    /// Loads narrow values with zeros above them.
    pub(crate) fn load_window(&mut self, access: &Plain) -> bool {
        let Some(Window { at, length, least, is_in_order }) = self.window(access) else {
            return false;
        };
        let is_uniform = length == access.lane_bytes();
        // Marks on bytes between the lanes' own can cost an attempt at worst. But those of global
        // memory also tell later launches what this one read.
        if at.region == Region::Global && !is_in_order && !is_uniform {
            return false;
        }
        let mut words = [0_u32; WINDOW_WORDS];
        if !self.read_simply(at, &mut cast_slice_mut(&mut words)[..length]) {
            return false;
        }
        let bytes: &[u8; 4 * WINDOW_WORDS] = cast_ref(&words);
        let halves: &[u16; 2 * WINDOW_WORDS] = cast_ref(&words);
        if let ([(register, _)], true) = (&access.words[..], is_in_order) {
            let row = match access.width {
                1 => tabulate(|lane| bytes[lane].into()),
                2 => tabulate(|lane| halves[lane].into()),
                _ => tabulate(|lane| words[lane]),
            };
            self.write_defined(*register, 0, &row);
            return true;
        }
        if is_uniform && access.width == 4 {
            for (&(register, word), &value) in access.words.iter().zip(&words) {
                self.write_defined(register, word, &[value; WARP]);
            }
            return true;
        }
        // A register that is loaded may also be the address.
        let places = self.stored(access.address.base, 0).row;
        let mut row = [0; WARP];
        for (index, &(register, word)) in (0..).zip(&access.words) {
            match access.width {
                1 => gather(&mut row, bytes, &places, least),
                2 => gather(&mut row, halves, &places, least),
                _ => gather(&mut row, &words, &places, least.wrapping_sub(4 * index)),
            }
            self.write_defined(register, word, &row);
        }
        true
    }

    pub(crate) fn store_window(&mut self, access: &Plain) -> bool {
        let Some(Window { at, length, is_in_order, .. }) = self.window(access) else {
            return false;
        };
        if !is_in_order && !self.active.is_power_of_two() {
            return false;
        }
        let mut words = [0_u32; WINDOW_WORDS];
        let count = access.words.len();
        for (index, &(register, word)) in access.words.iter().enumerate() {
            let Some(row) = self.defined_row(register, word) else { return false };
            match (access.width, count) {
                (1, _) => cast_slice_mut(&mut words)[..WARP]
                    .copy_from_slice(&tabulate::<_, WARP>(|lane| row[lane] as u8)),
                (2, _) => cast_slice_mut(&mut words)[..WARP]
                    .copy_from_slice(&tabulate::<_, WARP>(|lane| row[lane] as u16)),
                (_, 1) => words[..WARP].copy_from_slice(row),
                (_, _) => (0..WARP)
                    .for_each(|lane| words[(lane * count + index) % WINDOW_WORDS] = row[lane]),
            }
        }
        self.write_simply(
            at,
            &cast_slice(&words)[self.first_lane() * access.lane_bytes()..][..length],
        )
    }
}
