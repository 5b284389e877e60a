//! The shape of a launch.

use super::{Row, WARP, tabulate};

#[derive(Clone, Copy)]
pub(crate) struct Geometry {
    /// In blocks.
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    /// In blocks.
    pub(crate) cluster: [u32; 3],
    pub(crate) is_explicit_cluster: bool,
    pub(crate) dynamic_shared_bytes: u32,
}

fn coordinates(index: u32, [x, y, _]: [u32; 3]) -> [u32; 3] {
    // Division is slow, and most extents are along one axis.
    if index < x { [index, 0, 0] } else { [index % x, index / x % y, index / x / y] }
}

impl Geometry {
    /// The grid's extent in clusters.
    pub(crate) fn cluster_grid(&self) -> [u32; 3] {
        match self.cluster {
            [1, 1, 1] => self.grid,
            _ => tabulate(|axis| self.grid[axis] / self.cluster[axis]),
        }
    }

    pub(crate) fn clusters(&self) -> u64 {
        self.cluster_grid().map(u64::from).iter().product()
    }

    pub(crate) fn blocks_per_cluster(&self) -> u32 {
        self.cluster.iter().product()
    }

    pub(crate) fn threads_per_block(&self) -> u32 {
        self.block.iter().product()
    }

    pub(crate) fn warps_per_block(&self) -> u32 {
        self.threads_per_block().div_ceil(WARP as u32)
    }

    pub(crate) fn cluster_id(&self, cluster: u32) -> [u32; 3] {
        coordinates(cluster, self.cluster_grid())
    }

    /// The index of the cluster that holds a block.
    pub(crate) fn cluster_of(&self, block: [u32; 3]) -> u32 {
        let extent = self.cluster_grid();
        (0..3).rfold(0, |index, axis| index * extent[axis] + block[axis] / self.cluster[axis])
    }

    pub(crate) fn block_in_cluster(&self, rank: u32) -> [u32; 3] {
        coordinates(rank, self.cluster)
    }

    pub(crate) fn block_id(&self, cluster: u32, rank: u32) -> [u32; 3] {
        let cluster = self.cluster_id(cluster);
        let within = self.block_in_cluster(rank);
        tabulate(|axis| cluster[axis] * self.cluster[axis] + within[axis])
    }

    /// One component of the index of each thread of a warp; 0 for the fourth.
    pub(crate) fn thread_ids(&self, warp: u32, axis: usize) -> Row {
        if self.block[1..] == [1, 1] {
            let first = warp * WARP as u32;
            return tabulate(|lane| if axis == 0 { first + lane as u32 } else { 0 });
        }
        tabulate(|lane| self.thread_id(warp, lane).get(axis).copied().unwrap_or(0))
    }

    /// `warp` counts within the block.
    #[inline]
    pub(crate) fn thread_id(&self, warp: u32, lane: usize) -> [u32; 3] {
        let linear = warp * WARP as u32 + lane as u32;
        if self.block[1..] == [1, 1] { [linear, 0, 0] } else { coordinates(linear, self.block) }
    }
}
