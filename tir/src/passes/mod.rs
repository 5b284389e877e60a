//! From a module as it was written to one that the back ends can print.

mod bind;
mod optimize;
mod split;
mod threads;

pub(crate) use optimize::optimize;
pub(crate) use split::split;
pub(crate) use threads::lower_thread_scopes;
