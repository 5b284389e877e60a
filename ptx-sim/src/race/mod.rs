//! Race detection by happens-before. `docs/memory-model.md` states the model for users.
//!
//! Each warp, and each stream of asynchronous operations, is an *agent* that counts its own time.
//! Every [`Access`] is stamped with its agent, its lanes and that time. The parts are:
//!
//! - `times`: a set of accesses, as the time up to which it holds each lane of each agent.
//! - `claim`: something that a thread can know of such a set, such as "these are ordered before
//!   me", "I have fenced these", or "the async proxy sees these in shared memory".
//! - `clock`: all that a thread knows, which is a set of accesses for each claim.
//! - `order`: the clocks of a warp's lanes. Each fence, release and acquire is a rule that turns
//!   some claims into others, and a barrier passes all of them on.
//! - `shadow`: the earlier accesses to each byte that a later one could still conflict with.
//! - `actor`: judges one access against an earlier one, by the clock of its thread.
//!
//! For example, thread A stores `x`, executes `fence.acq_rel.gpu`, and raises a flag with
//! `st.relaxed.gpu`. The fence turns A's claim "known" on the store into "fenced", and the relaxed
//! store leaves what is fenced with the flag. Thread B reads the flag with `ld.relaxed.gpu`, and
//! has then "observed" the store. Its own fence turns "observed" into "known". When B loads `x`,
//! the shadow gives it A's store, and B's clock knows it.
//!
//! # Invariants
//!
//! - An agent's time advances whenever its past is put into a claim, so a claim never holds an
//!   access that came after it.
//! - Clocks only grow, and they are exact: no lane stands for another.
//! - The shadow forgets an access only if whatever conflicts with it also conflicts with one that
//!   it keeps. So which of several readers came last does not decide whether a race is found.
//! - Nothing here changes a value in memory.

mod access;
mod actor;
mod claim;
mod clock;
mod order;
mod shadow;
mod times;

pub(crate) use access::{Access, Action, Proxy, Role, Scope};
pub(crate) use actor::{Actor, Conflict, EarlierLoad, Flaw};
pub(crate) use claim::{Claim, Custom, Grounds, Objects, Reach, Stage};
pub(crate) use clock::Clock;
pub(crate) use order::Order;
pub(crate) use shadow::{IsolatedClusters, PAGE, Shadow};
