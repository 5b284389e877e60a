//! The ring of a `wgmma` kernel.
//!
//! The blocks of a cluster lie one above the other, and each writes its share of B to the same stage
//! of all of them. So each warp that reads a stage frees it in every block.

use super::RingLoader;
use crate::library::cta_group::cluster_blocks;
use crate::library::{
    Cursor, Fragment, Pipeline, SharedPool, Stage, TileShape, Tiles, WgmmaDescriptor,
};
use crate::{Data, Kernel, Reg, TensorMapPtr, Value, ptx, special};

/// Stages of A and B that one thread [fills](Self::loader) by tensor copies, and warpgroups
/// [multiply](Self::reader) with `wgmma`. A stage has 128 bytes of each row.
///
/// If the launch has clusters, their blocks share a tile as high as all of theirs, and each loads
/// a part of B for all. Synchronise the cluster before they end.
#[derive(Clone, Copy, Debug)]
pub struct WgmmaRing<T> {
    tiles: [Tiles<T>; 2],
    pipeline: Pipeline,
    cluster: u32,
    has_full_fences: bool,
}

/// One warp's place in a [`WgmmaRing`]. The whole warpgroup must execute its methods.
#[derive(Clone, Copy, Debug)]
pub struct WgmmaReader<T> {
    ring: WgmmaRing<T>,
    cursor: Cursor,
    /// The warpgroup's rows of A, and B, in the first stage.
    descriptors: [WgmmaDescriptor; 2],
    lane: Reg<u32>,
}

impl<T: Data> WgmmaRing<T> {
    /// `stages` stages for a block's `tile` of rows and columns. In each block, `warps` warps read
    /// each stage. Synchronise the block or the cluster before using it.
    #[track_caller]
    pub fn new(pool: SharedPool, tile: [u32; 2], stages: u32, warps: u32) -> Self {
        let k = pool.kernel;
        // With no `device_entry`, the pool reports the mistake.
        let cluster = cluster_blocks(k).unwrap_or(1).max(1);
        // In a flat block, the barriers' set-up then finds its thread by `%tid.x` alone.
        k.relies_on_flat_block();
        let [_, columns] = tile;
        k.ensure(
            columns.is_multiple_of(cluster.saturating_mul(8)),
            format_args!(
                "{columns} rows of B are not a multiple of 8 for each of {cluster} blocks"
            ),
        );
        k.attributed(|| Self {
            tiles: tile.map(|rows| pool.tiles_of(TileShape::widest_panel(rows), stages)),
            pipeline: Pipeline::new(pool, stages, 1, warps.saturating_mul(cluster)),
            cluster,
            has_full_fences: false,
        })
    }

    /// With `true`, a cluster passes stages on by [`Barrier::arrive_at`] and [`Barrier::wait`]. Those
    /// are slower than the default, but do not need CUDA 12.8.
    ///
    /// [`Barrier::arrive_at`]: crate::library::Barrier::arrive_at
    /// [`Barrier::wait`]: crate::library::Barrier::wait
    #[must_use]
    pub fn with_full_fences(self, has_full_fences: bool) -> Self {
        Self { has_full_fences, ..self }
    }

    /// The rows of the cluster's tile that are above the block's.
    #[track_caller]
    pub fn top(self) -> Reg<u32> {
        self.rank() * self.tiles[0].shape().rows()
    }

    /// The loader, for maps of A and of B. Their boxes are [widest panels](TileShape::widest_panel),
    /// with the block's rows of A, and its share of the rows of B.
    #[track_caller]
    pub fn loader(self, maps: [TensorMapPtr; 2]) -> RingLoader<T> {
        let [a, b] = self.tiles;
        RingLoader {
            maps,
            tiles: self.tiles,
            cursor: self.pipeline.producer(),
            acquire: self.way_to_acquire(),
            rank: self.rank(),
            receivers: self.cluster,
            bytes: a.tile_bytes().saturating_add(b.tile_bytes()),
        }
    }

    /// The reader for a warpgroup that multiplies the `band`th `rows` rows of the block's A. Make it
    /// outside the loop that uses it.
    #[track_caller]
    pub fn reader(self, rows: u32, band: impl Value<u32>) -> WgmmaReader<T> {
        let [a, b] = self.tiles;
        let a = WgmmaDescriptor::of(a.at(0).split(rows).at(band));
        WgmmaReader {
            ring: self,
            cursor: self.pipeline.consumer(),
            descriptors: [a, WgmmaDescriptor::of(b.at(0))],
            lane: Kernel::current().lane(),
        }
    }

    #[track_caller]
    fn rank(self) -> Reg<u32> {
        let k = Kernel::current();
        if self.cluster > 1 { k.read_special(special::CLUSTER_CTARANK) } else { k.var(0) }
    }

    /// In a cluster, a plain wait empties the L1 cache on every turn.
    fn way_to_acquire(self) -> fn(Cursor) -> Stage {
        let is_light = self.cluster > 1 && !self.has_full_fences;
        if is_light { Cursor::acquire_shared } else { Cursor::acquire }
    }
}

impl<T: Data> WgmmaReader<T> {
    /// Waits until the next stage is full, and gives its index.
    #[must_use = "the stage must be released"]
    #[track_caller]
    pub fn acquire(self) -> Reg<u32> {
        Kernel::current().attributed(|| self.ring.way_to_acquire()(self.cursor).index)
    }

    /// Starts one group of multiplies, which take `sums` through all of a stage's K: a `wgmma.fence`,
    /// [the multiplies](Fragment::start_multiply_add) and a commit. `sums` are the warpgroup's from
    /// `row` and `column` on. The wait is the author's.
    #[track_caller]
    pub fn start_multiply(
        self,
        stage: Reg<u32>,
        [row, column]: [u32; 2],
        sums: &Fragment<f32>,
        accumulates: impl Value<bool>,
    ) {
        let k = Kernel::current();
        let [a_tiles, b_tiles] = self.ring.tiles;
        let [a, b] = self.descriptors;
        let a = a.stage(a_tiles, stage).step(a_tiles.shape(), row, 0);
        let b = b.stage(b_tiles, stage).step(b_tiles.shape(), column, 0);
        ptx!(k, wgmma.fence.sync.aligned);
        sums.start_multiply_add((a, a_tiles.shape()), (b, b_tiles.shape()), accumulates);
        ptx!(k, wgmma.commit_group.sync.aligned);
    }

    /// Frees a stage, once the multiplies that read it have been waited for.
    #[track_caller]
    pub fn release(self, stage: Reg<u32>) {
        self.release_in(self.lane.lt(self.ring.cluster), stage);
    }

    /// As [`release`](Self::release), where `condition` holds. That saves a branch in a main loop.
    #[track_caller]
    pub fn release_if(self, condition: Reg<bool>, stage: Reg<u32>) {
        self.release_in(self.lane.lt(self.ring.cluster) & condition, stage);
    }

    /// Each of `lanes` arrives at the block whose rank is its index.
    #[track_caller]
    fn release_in(self, lanes: Reg<bool>, stage: Reg<u32>) {
        let k = Kernel::current();
        let WgmmaRing { pipeline, cluster, has_full_fences, .. } = self.ring;
        let empty = pipeline.stage(stage).empty;
        let arrive = || match cluster {
            1 => empty.arrive(),
            _ if has_full_fences => empty.arrive_at(self.lane),
            _ => empty.release_shared_at(self.lane),
        };
        k.attributed(|| k.if_(lanes, arrive));
    }

    /// Passes over `count` stages that another warpgroup takes, as [`Cursor::skip`] does.
    #[track_caller]
    pub fn skip(self, count: impl Value<u32>) {
        self.cursor.skip(count);
    }
}
