//! Loads and stores whose lanes all lie close together, as most do.
//!
//! Such an access is one read or write of a *window* of [simple](super::Assumptions) memory, and its
//! lanes take their bytes from there. Each function says whether it has made the access. If not,
//! nothing has changed but marks, and the access is made [a run at a time](super::access).

use super::lanes::BITS;
use super::{FULL, Row, WARP, Warp, tabulate};
use crate::memory::{Location, Region};
use crate::numeric::vectorized;
use crate::program::{Address, Operand};

/// The most bytes of a lane.
const LANE_BYTES: usize = 16;
const WINDOW_BYTES: usize = WARP * LANE_BYTES;

/// Where the active lanes access their bytes.
struct Window {
    at: Location,
    length: usize,
    /// Each lane's distance from the start. An inactive lane has that of an active one.
    offsets: Row,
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
        let (low, high) = (self.stored(base, 0), self.stored(base, 1));
        let first = self.first_lane();
        let is_active = |lane: usize| self.active & BITS[lane] != 0;
        let lows: Row =
            tabulate(|lane| if is_active(lane) { low.row[lane] } else { low.row[first] });
        let least = lows.iter().fold(u32::MAX, |least, low| least.min(*low));
        let offsets: Row = tabulate(|lane| lows[lane] - least);
        let greatest = offsets.iter().fold(0, |greatest, offset| greatest.max(*offset));
        let strays = (low.doubtful | high.doubtful) & self.active
            | any(|lane| if is_active(lane) { high.row[lane] ^ high.row[first] } else { 0 })
            | any(|lane| offsets[lane]) & (size - 1);
        if strays != 0 || greatest >= size * WARP as u32 || self.world.inspector.is_some() {
            return None;
        }
        let length = (greatest + size) as usize;
        let start =
            (u64::from(high.row[first]) << 32 | u64::from(least)).wrapping_add_signed(offset);
        let start = if base.words() == 1 { start & u64::from(u32::MAX) } else { start };
        let at = self.locate(space, start).and_then(|at| at.aligned(size as usize)).ok()?;
        let is_in_order =
            self.active == FULL && any(|lane| offsets[lane] ^ (lane as u32 * size)) == 0;
        let window = Window { at, length, offsets, is_in_order };
        self.is_surely_confined(access.address, start, length as u64).then_some(window)
    }

    /// Loads narrow values with zeros above them.
    pub(crate) fn load_window(&mut self, access: &Plain) -> bool {
        vectorized(
            #[inline(always)]
            || {
                let Some(Window { at, length, offsets, is_in_order }) = self.window(access) else {
                    return false;
                };
                // Marks on bytes between the lanes' own can cost an attempt at worst. But those of
                // global memory also tell later launches what this one read.
                if at.region == Region::Global && !is_in_order && length > access.lane_bytes() {
                    return false;
                }
                let mut bytes = [0; WINDOW_BYTES];
                if !self.read_simply(at, &mut bytes[..length]) {
                    return false;
                }
                for (index, &(register, word)) in access.words.iter().enumerate() {
                    let row = match (access.width, is_in_order && access.words.len() == 1) {
                        (1, true) => gather::<1>(&bytes, |lane| lane),
                        (2, true) => gather::<2>(&bytes, |lane| lane),
                        (_, true) => gather::<4>(&bytes, |lane| lane),
                        (1, false) => gather::<1>(&bytes, |lane| offsets[lane] as usize),
                        (2, false) => gather::<2>(&bytes, |lane| offsets[lane] as usize / 2),
                        (_, false) => {
                            gather::<4>(&bytes, |lane| offsets[lane] as usize / 4 + index)
                        }
                    };
                    self.write_defined(register, word, &row);
                }
                true
            },
        )
    }

    pub(crate) fn store_window(&mut self, access: &Plain) -> bool {
        vectorized(
            #[inline(always)]
            || {
                let Some(Window { at, length, is_in_order: true, .. }) = self.window(access) else {
                    return false;
                };
                let mut bytes = [0; WINDOW_BYTES];
                let count = access.words.len();
                for (index, &(register, word)) in access.words.iter().enumerate() {
                    let stored = self.stored(register, word);
                    match (access.width, count) {
                        _ if stored.doubtful != 0 => return false,
                        (1, _) => scatter::<1>(&mut bytes, &stored.row, |lane| lane),
                        (2, _) => scatter::<2>(&mut bytes, &stored.row, |lane| lane),
                        (_, 1) => scatter::<4>(&mut bytes, &stored.row, |lane| lane),
                        (_, _) => {
                            scatter::<4>(&mut bytes, &stored.row, |lane| lane * count + index)
                        }
                    }
                }
                self.write_simply(at, &bytes[..length])
            },
        )
    }
}

/// The bits that are set for some lane.
#[inline(always)]
fn any(bits: impl Fn(usize) -> u32) -> u32 {
    let mut any = 0;
    for lane in 0..WARP {
        any |= bits(lane);
    }
    any
}

/// For each lane, the element of `N` bytes that `place` names.
#[inline(always)]
fn gather<const N: usize>(bytes: &[u8; WINDOW_BYTES], place: impl Fn(usize) -> usize) -> Row {
    let (elements, _) = bytes.as_chunks::<N>();
    tabulate(|lane| {
        let mut word = [0; 4];
        word[..N].copy_from_slice(&elements[place(lane) % elements.len()]);
        u32::from_le_bytes(word)
    })
}

/// Puts the low `N` bytes of each lane in the element that `place` names.
#[inline(always)]
fn scatter<const N: usize>(
    bytes: &mut [u8; WINDOW_BYTES],
    row: &Row,
    place: impl Fn(usize) -> usize,
) {
    let (elements, _) = bytes.as_chunks_mut::<N>();
    for (lane, value) in row.iter().enumerate() {
        elements[place(lane) % (WINDOW_BYTES / N)].copy_from_slice(&value.to_le_bytes()[..N]);
    }
}
