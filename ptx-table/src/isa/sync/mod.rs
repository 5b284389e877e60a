//! Synchronisation and communication among threads.

mod barrier;
mod fence;
mod launch;
mod mbarrier;
mod warp;

use super::Family;

pub(super) const FAMILIES: &[Family] =
    &[barrier::FAMILY, fence::FAMILY, mbarrier::FAMILY, warp::FAMILY, launch::FAMILY];
