//! Operations on whole rows of lanes.
//!
//! They take rows as parameters, which tells the compiler that none overlap, and they have no
//! branches. Both are needed for their loops to become vector instructions.

use super::lanes::BITS;
use super::{FULL, Mask, WARP};
use crate::numeric::vectorized;

/// One 32-bit word for each lane.
pub(crate) type Row = [u32; WARP];

/// Copies `lanes` of `new` into `row`.
#[inline(always)]
pub(super) fn blend(row: &mut Row, new: &Row, lanes: Mask) {
    if lanes == FULL { *row = *new } else { blend_some(row, new, lanes) }
}

#[inline(never)]
fn blend_some(row: &mut Row, new: &Row, lanes: Mask) {
    if lanes.is_power_of_two() {
        let lane = lanes.trailing_zeros() as usize % WARP;
        row[lane] = new[lane];
        return;
    }
    for lane in 0..WARP {
        let chosen = u32::from(lanes & BITS[lane] != 0).wrapping_neg();
        row[lane] ^= (row[lane] ^ new[lane]) & chosen;
    }
}

/// How the addresses of a warp lie.
pub(super) struct Spacing {
    /// The least and the greatest low word.
    pub(super) ends: [u32; 2],
    /// Whether all have one high word, and are a multiple of the size apart.
    pub(super) is_regular: bool,
    /// Whether each lane's is the size after that of the lane before.
    pub(super) is_in_order: bool,
}

impl Spacing {
    /// For accesses of `size` bytes, a power of two, at addresses with these words.
    #[inline(never)]
    pub(super) fn of(low: &Row, high: &Row, size: u32) -> Self {
        #[inline(always)]
        fn measure(low: &Row, high: &Row, size: u32) -> [u32; 4] {
            let [mut least, mut greatest, mut strays, mut disorder] = [u32::MAX, 0, 0, 0];
            for lane in 0..WARP {
                least = least.min(low[lane]);
                greatest = greatest.max(low[lane]);
                strays |= (high[lane] ^ high[0]) | (low[lane] ^ low[0]) & (size - 1);
                disorder |= low[lane].wrapping_sub(low[0]) ^ (lane as u32 * size);
            }
            [least, greatest, strays, disorder]
        }
        let [least, greatest, strays, disorder] = vectorized(
            #[inline(always)]
            || measure(low, high, size),
        );
        Self { ends: [least, greatest], is_regular: strays == 0, is_in_order: disorder == 0 }
    }
}

/// Gives each lane one of `values`. Its `places` count bytes from `first`, modulo the size of all.
#[inline(never)]
pub(super) fn gather<T: Copy + Into<u32>, const N: usize>(
    row: &mut Row,
    values: &[T; N],
    places: &Row,
    first: u32,
) {
    for lane in 0..WARP {
        row[lane] = values[places[lane].wrapping_sub(first) as usize / size_of::<T>() % N].into();
    }
}

/// Gives each lane the value of the lane that its `sources` names.
#[inline(never)]
pub(crate) fn permute(row: &mut Row, values: &Row, sources: &Row) {
    for lane in 0..WARP {
        row[lane] = values[sources[lane] as usize % WARP];
    }
}
