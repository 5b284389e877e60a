//! Floats of 16 bits and fewer, and pairs of them.

mod formats;
mod half;
mod pair;
mod small;

pub use formats::{E2m1x2, E4m3, E4m3x2, E5m2, E5m2x2, Ue8m0};
pub use half::Half;
pub(super) use half::{is_half, operate};
pub use pair::PairOf;
