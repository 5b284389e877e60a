//! The shapes of the kernel, and the choice among them.

use tir::library::TileShape;
use tir::{Data, Target};

use crate::gemm::Size;

/// A row of every tile in shared memory is as wide as the widest swizzle.
const ROW_BYTES: u32 = 128;
/// The warpgroups that multiply.
pub(super) const WARPGROUPS: u32 = 2;
pub(super) const GROUP_WARPS: u32 = 4;
/// The rows of one `wgmma`, and of one warp's share of it.
pub(crate) const STEP_ROWS: u32 = 64;
const WARP_ROWS: u32 = STEP_ROWS / GROUP_WARPS;
/// The sums that a warpgroup has registers for: 128 in each thread.
const MOST_SUMS: u32 = 128 * 128;
/// What is not for stages: two tiles for each warp to store through, and the barriers.
const OTHER_BYTES: u32 = 2 * WARPGROUPS * GROUP_WARPS * WARP_ROWS * ROW_BYTES + 1024;
/// More than these hide no more latency.
const MOST_STAGES: u32 = 8;

// The cycles of a multiprocessor. They are estimates, which only have to rank the shapes.
/// How many sums the tensor cores take through one stage of K in a cycle.
const SUMS_PER_CYCLE: u64 = 32;
/// The cycles in which one row of a stage comes from L2, while every multiprocessor loads.
const CYCLES_PER_ROW: u64 = 3;
/// What a turn costs whatever its size, which makes large tiles the better ones.
const CYCLES_PER_TURN: u64 = 96;
/// How many sums one warpgroup stores in a cycle.
const STORES_PER_CYCLE: u64 = 8;

/// The shape of a kernel for sm_90a. One warp of each block loads, and two warpgroups multiply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Wgmma {
    /// The rows of a block's tile, of which a warpgroup must get 64 or 128.
    pub tile_m: u32,
    /// Its columns: 64, 128, 192 or 256.
    pub tile_n: u32,
    /// The stages of K in shared memory, each of 128 bytes.
    pub stages: u32,
    /// The blocks of a cluster: 1, or 2 that lie one above the other and each load half of B for both.
    pub cluster: u32,
    /// Whether the warpgroups take whole tiles in turn, so that one stores while the other
    /// multiplies. Otherwise each takes half of the rows of every tile.
    pub is_ping_pong: bool,
}

impl Wgmma {
    /// The shapes that [`choose`](Self::choose) picks from, largest first.
    pub fn candidates() -> Vec<Self> {
        let large =
            [Self::new([128, 256]), Self::new([128, 192]), Self::new([128, 128]).ping_pong()];
        let small = [
            Self::new([128, 128]),
            Self::new([64, 256]).ping_pong(),
            Self::new([64, 128]).ping_pong(),
            Self::new([64, 64]).ping_pong(),
        ];
        large.into_iter().flat_map(|shape| [shape.paired(), shape]).chain(small).collect()
    }

    /// Blocks with no clusters, whose warpgroups share each tile, with as many stages as fit.
    pub fn new([tile_m, tile_n]: [u32; 2]) -> Self {
        let stage_bytes = tile_m.saturating_add(tile_n).saturating_mul(ROW_BYTES);
        let room = (Target::Sm90a.max_shared_bytes() - OTHER_BYTES) / stage_bytes.max(1);
        Self { tile_m, tile_n, stages: room.min(MOST_STAGES), cluster: 1, is_ping_pong: false }
    }

    /// The same shape, with this many stages.
    #[must_use]
    pub const fn with_stages(self, stages: u32) -> Self {
        Self { stages, ..self }
    }

    /// The same blocks, in clusters of two.
    #[must_use]
    pub fn paired(self) -> Self {
        Self { cluster: 2, ..self }
    }

    /// The same tiles, which the warpgroups take in turn.
    #[must_use]
    pub fn ping_pong(self) -> Self {
        Self { is_ping_pong: true, ..self }
    }

    /// The shape that should leave the busiest multiprocessor done soonest.
    pub fn choose(size: Size, multiprocessors: u32) -> Self {
        Self::among(&Self::candidates(), size, multiprocessors)
    }

    /// The best of `shapes`, for a K that counts 16-bit elements.
    pub(crate) fn among(shapes: &[Self], size: Size, multiprocessors: u32) -> Self {
        // Groups end anywhere, and a pair would double the rows that are wasted at each end.
        let most_blocks = if size.groups.is_some() { 1 } else { multiprocessors.max(1) };
        let able = shapes.iter().filter(|shape| shape.cluster <= most_blocks);
        *able.min_by_key(|shape| shape.cycles(size, multiprocessors)).unwrap_or(&shapes[0])
    }

    fn cycles(self, size: Size, multiprocessors: u32) -> u64 {
        let [height, width, step] = self.tile();
        let clusters = (multiprocessors / self.cluster).max(1);
        let waves = size.tiles([height, width]).div_ceil(clusters.into());
        let sums = u64::from(self.tile_m * self.tile_n);
        let loaded_rows = u64::from(self.tile_m + self.tile_n / self.cluster);
        let turn = (sums / SUMS_PER_CYCLE).max(loaded_rows * CYCLES_PER_ROW) + CYCLES_PER_TURN;
        let multiplying = turn * u64::from(size.k.div_ceil(step));
        let storing = u64::from(self.warpgroup_rows() * self.tile_n) / STORES_PER_CYCLE;
        if self.is_ping_pong {
            let tile = multiplying.max((multiplying + storing) / 2);
            waves.saturating_mul(tile).saturating_add(storing)
        } else {
            waves.saturating_mul(multiplying + storing)
        }
    }

    /// The M, N and K of one turn of a whole cluster, for 16-bit elements.
    pub fn tile(self) -> [u32; 3] {
        [self.tile_m.saturating_mul(self.cluster), self.tile_n, ROW_BYTES / 2]
    }

    /// What one tensor copy moves of A, of B and of D. Each makes its
    /// [`tensor_map`](TileShape::tensor_map).
    pub fn boxes<T: Data, O: Data>(self) -> (TileShape<T>, TileShape<T>, TileShape<O>) {
        let [a, b] = [self.tile_m, self.tile_n / self.cluster.max(1)].map(TileShape::widest_panel);
        (a, b, TileShape::widest_panel(WARP_ROWS))
    }

    /// The rows of a tile that one warpgroup multiplies.
    pub(crate) fn warpgroup_rows(self) -> u32 {
        if self.is_ping_pong { self.tile_m } else { self.tile_m / WARPGROUPS }
    }

    /// Why no kernel can have it, if none can.
    pub(crate) fn fault(self) -> Option<String> {
        let Self { tile_m, tile_n, stages, cluster, is_ping_pong } = self;
        let [low, high] = if is_ping_pong { [64, 128] } else { [128, 256] };
        let reason = if tile_m != low && tile_m != high {
            format!("this tile must have {low} or {high} rows, not {tile_m}")
        } else if ![64, 128, 192, 256].contains(&tile_n) {
            format!("a tile has 64, 128, 192 or 256 columns, not {tile_n}")
        } else if self.warpgroup_rows() * tile_n > MOST_SUMS {
            format!("a tile of {tile_m} by {tile_n} gives each thread more than 128 sums")
        } else if !(2..=MOST_STAGES).contains(&stages) {
            format!("the kernel has from 2 to {MOST_STAGES} stages, not {stages}")
        } else if !(1..=2).contains(&cluster) {
            format!("a cluster has 1 or 2 blocks, not {cluster}")
        } else {
            return None;
        };
        Some(reason)
    }
}
