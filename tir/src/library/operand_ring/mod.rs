//! The stages of both operands of `A * Bᵀ` in shared memory, for each kind of tensor core.
//!
//! A stage has a block's rows of A and of B, with the same few columns of K. One *turn* of a main
//! loop multiplies one stage, in *steps* of one instruction's K.

mod loader;
mod mma;
mod tcgen05;
mod wgmma;

pub use loader::RingLoader;
pub use mma::{MmaRing, Multiplier};
pub use tcgen05::{Tcgen05Reader, Tcgen05Ring};
pub use wgmma::{WgmmaReader, WgmmaRing};

/// The bytes of each row that one `mma`, `wgmma` or `tcgen05.mma` takes.
pub(super) const STEP_BYTES: u32 = 32;
