//! Synchronisation and communication among threads.

mod warp;

use super::Family;

pub(super) const FAMILIES: &[Family] = &[warp::FAMILY];
