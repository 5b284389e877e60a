//! Who runs when: the lanes of a warp, the warps of a cluster, and the clusters of a grid.

mod cluster;
mod grid;
mod meeting;
mod report;
mod strand;
mod warp;

pub(crate) use grid::run;
pub(crate) use report::describe_warnings;
