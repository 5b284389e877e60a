//! The simulated machine: warps, blocks and clusters, and what instructions do to them.

mod access;
mod assumptions;
mod asynchronous;
mod barrier;
mod barrier_rules;
mod frame;
mod geometry;
mod lanes;
mod lifetime;
mod mbarrier;
mod moment;
mod ordering;
mod registers;
mod state;
mod sums;
mod transfer;
mod undefined;
mod warning;
mod warp;
mod word;

pub(crate) use assumptions::{Assumptions, Setback};
pub(crate) use asynchronous::{Agent, Background, Queue, Queues, Stream};
pub(crate) use barrier::{Arrival, Barriers, ClusterArrivals, ClusterBarrier, Release, Ticket};
pub(crate) use barrier_rules::NAMED_BARRIERS;
pub(crate) use geometry::Geometry;
pub(crate) use lanes::{FULL, Lanes, Mask, Value, WARP, groups, lanes_of, mask_where, tabulate};
pub(crate) use lifetime::Visits;
pub(crate) use mbarrier::Mbarrier;
pub(crate) use ordering::{Released, Semantics};
pub(crate) use registers::{Registers, Row};
pub(crate) use state::{Block, Cluster, Launch, STACK_START, World};
pub(crate) use transfer::Transfer;
pub(crate) use undefined::{Cause, Undefined};
pub(crate) use warning::{WarningKey, Warnings};
pub(crate) use warp::{Frame, Warp, WarpState};
pub(crate) use word::Word;
