//! The shape of a launch that no host part gives.

/// The extents of a grid, a block or a cluster: a `u32`, or an array of two or three.
pub trait Dimensions {
    #[doc(hidden)]
    fn along_each_axis(self) -> [u32; 3];
}

impl Dimensions for u32 {
    fn along_each_axis(self) -> [u32; 3] {
        [self, 1, 1]
    }
}

impl Dimensions for [u32; 2] {
    fn along_each_axis(self) -> [u32; 3] {
        [self[0], self[1], 1]
    }
}

impl Dimensions for [u32; 3] {
    fn along_each_axis(self) -> [u32; 3] {
        self
    }
}

/// How a [`PtxKernel`](super::PtxKernel) is launched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Grid {
    pub(super) blocks: [u32; 3],
    pub(super) threads: [u32; 3],
    pub(super) cluster: Option<[u32; 3]>,
    pub(super) shared_bytes: u32,
}

impl Grid {
    /// So many `blocks`, each of so many `threads`.
    pub fn new(blocks: impl Dimensions, threads: impl Dimensions) -> Self {
        let blocks = blocks.along_each_axis();
        Self { blocks, threads: threads.along_each_axis(), cluster: None, shared_bytes: 0 }
    }

    /// Groups the blocks in clusters of this size. A kernel that requires a size gets it anyway.
    pub fn cluster(self, blocks: impl Dimensions) -> Self {
        Self { cluster: Some(blocks.along_each_axis()), ..self }
    }

    /// Gives each block this much dynamic shared memory.
    pub fn shared_bytes(self, shared_bytes: u32) -> Self {
        Self { shared_bytes, ..self }
    }
}
