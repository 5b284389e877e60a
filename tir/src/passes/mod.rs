//! From a module as it was written to one that the back ends can print.

mod bind;
mod legalize;
mod optimize;
mod scopes;
mod specialize;
mod split;
mod steps;

pub(crate) use legalize::{legalize, needs_legalizing};
pub(crate) use optimize::{can_gain, optimize};
pub(crate) use scopes::lower_scopes;
pub(crate) use specialize::specialize;
pub(crate) use split::split;
pub(crate) use steps::guard_steps;
