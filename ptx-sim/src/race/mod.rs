//! Race detection by happens-before.
//!
//! Each warp and each stream of asynchronous operations is an agent with a time of its own. A
//! [`Clock`] says up to when each agent's accesses are ordered before its holder, and a [`Shadow`]
//! remembers the latest accesses to memory. Whatever is summarised errs towards "ordered", so a
//! race that is reported is real.

mod clock;
mod order;
mod shadow;

pub(crate) use clock::Clock;
pub(crate) use order::Order;
pub(crate) use shadow::{Access, Actor, PAGE, Scope, Shadow};
