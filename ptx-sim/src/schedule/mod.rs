//! Who runs when: the lanes of a warp, the warps of a cluster, and the clusters of a grid.
//!
//! - `attempts` runs a launch again, with fewer assumptions, until its result can be trusted.
//! - `grid` starts clusters in order, on one host thread or several, and finds deadlocks.
//! - `cluster` gives each of its warps a *turn*. A turn for all of them is a *round*.
//! - `warp` runs a turn. A warp's lanes are divided into *strands*, each at one operation.
//! - `meeting` has the places where strands wait for each other, and for other warps.
//! - `report` puts what went wrong into words.
//!
//! For example, at `@%odd bra skip; add ...; skip: bar.sync 0;` the one strand of a warp splits in
//! two. The even lanes are further behind, so they run first, and the two strands become one again at
//! `skip`. That strand arrives at the barrier and holds a ticket. The warp's turns then do nothing
//! until the last warp arrives and fills the ticket.
//!
//! # Invariants
//!
//! - Each live lane is in exactly one strand.
//! - Of a warp's ready strands, the one that is furthest behind runs. So lanes meet again wherever
//!   their paths join.
//! - Whatever another thread could wait for adds to `World::changes`. So a round with no change, in
//!   which every warp waits or polls in vain, shows that nothing can go on by itself.
//! - A cluster's schedule depends only on the seed, on its index, and on what it reads.

mod attempts;
mod cluster;
mod grid;
mod meeting;
mod report;
mod strand;
mod warp;

pub(crate) use attempts::run;
pub(crate) use report::describe_warnings;
