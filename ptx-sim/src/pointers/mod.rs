//! Which slice or array each address came from, so that an access can be held to its bounds.
//!
//! An origin is a parameter that was given as a slice, or a symbol for a part of dynamic shared
//! memory. Values stay as they are on hardware, and each has a [`Provenance`] beside it.
//!
//! - An access is checked only if its address is one origin plus an integer. Whatever the rules do
//!   not follow is unknown and goes unchecked, so a doubt never becomes a fault.
//! - What is loaded from memory is an integer, even if a pointer was stored there.
//! - Where a test finds two pointers equal, a compiler may use either for the other. From then on,
//!   that warp may reach the bytes of both through each.
//! - Most registers have one provenance throughout a launch, which is found beforehand, in time
//!   linear in the code. Only the others, such as two pointers that a loop swaps, are followed in
//!   each lane as the kernel runs. One set of rules serves both.
//! - A launch without origins does none of this.

mod bounds;
mod flows;
mod provenance;
mod solve;
mod warp;

pub use bounds::Slice;
pub(crate) use bounds::{Origins, part_named_by};
pub(crate) use flows::Moment;
use provenance::Provenance;
pub(crate) use solve::Pointers;
pub(crate) use warp::{Followed, Verb};
