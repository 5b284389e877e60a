//! The simulated machine: warps, blocks and clusters, and the order in which they run.

mod asynchronous;
mod lanes;
mod mbarrier;
mod registers;
mod state;
mod undefined;
mod warp;

pub(crate) use asynchronous::{Agent, Background, Queue, Queues, Stream};
pub(crate) use lanes::{FULL, Lanes, Mask, Value, WARP, lanes_of, mask_where};
pub(crate) use mbarrier::Mbarrier;
pub(crate) use registers::{Registers, Row};
pub(crate) use state::{Block, Cluster, Launch, STACK_START, World};
pub(crate) use undefined::{Cause, Undefined};
pub(crate) use warp::{Frame, Warp, WarpState};
