//! Copies of tiles through a tensor map (TMA).

use super::{Barrier, CachePolicy, Tile};
use crate::operand::OperandList;
use crate::{Data, Kernel, Reg, TensorMapPtr, Value, ptx};

/// Coordinates are in elements, innermost first; `bitcast` a negative one. The map's box must have
/// the size and the swizzle of one panel of the tile, as [`TileShape::tensor_map`] sees to. One
/// thread issues a copy, for the whole tile.
///
/// [`TileShape::tensor_map`]: super::TileShape::tensor_map
impl TensorMapPtr {
    /// Fetches the map itself, ahead of the first copy.
    #[track_caller]
    pub fn prefetch(self) {
        ptx!(Kernel::current(), prefetch.tensormap[self]);
    }

    /// The same map, whose copies tell L2 how long to keep their data.
    pub fn hinted(self, policy: CachePolicy) -> HintedMap {
        HintedMap { map: self, policy: Some(policy) }
    }

    fn unhinted(self) -> HintedMap {
        HintedMap { map: self, policy: None }
    }

    /// Starts to copy the box at `coordinates` into `tile`. All of the tile's bytes count on
    /// `barrier`, those that are filled in beyond the tensor's edge too. If a pair of blocks
    /// [shares](Barrier::shared_by) the barrier, they count on the leader's.
    #[track_caller]
    pub fn load<T: Data>(self, tile: Tile<T>, coordinates: &[Reg<u32>], barrier: Barrier) {
        self.unhinted().load(tile, coordinates, barrier);
    }

    /// As [`load`](Self::load), into the same tile and barrier of each block of the cluster that
    /// has its bit in `blocks`.
    #[track_caller]
    pub fn multicast<T: Data>(
        self,
        tile: Tile<T>,
        coordinates: &[Reg<u32>],
        barrier: Barrier,
        blocks: impl Value<u16>,
    ) {
        self.unhinted().multicast(tile, coordinates, barrier, blocks);
    }

    /// Starts to copy `tile` to the box at `coordinates`, as a bulk group of its own. What lies
    /// beyond the tensor's edge is dropped.
    #[track_caller]
    pub fn store<T: Data>(self, tile: Tile<T>, coordinates: &[Reg<u32>]) {
        self.unhinted().store(tile, coordinates);
    }
}

/// A tensor map with a cache policy; see [`TensorMapPtr::hinted`].
#[derive(Clone, Copy, Debug)]
pub struct HintedMap {
    map: TensorMapPtr,
    policy: Option<CachePolicy>,
}

impl HintedMap {
    /// As [`TensorMapPtr::load`].
    #[track_caller]
    pub fn load<T: Data>(self, tile: Tile<T>, coordinates: &[Reg<u32>], barrier: Barrier) {
        self.load_panels(tile, coordinates, barrier, None);
    }

    /// As [`TensorMapPtr::multicast`].
    #[track_caller]
    pub fn multicast<T: Data>(
        self,
        tile: Tile<T>,
        coordinates: &[Reg<u32>],
        barrier: Barrier,
        blocks: impl Value<u16>,
    ) {
        self.load_panels(tile, coordinates, barrier, Some(Kernel::current().var(blocks)));
    }

    /// As [`TensorMapPtr::store`].
    #[track_caller]
    pub fn store<T: Data>(self, tile: Tile<T>, coordinates: &[Reg<u32>]) {
        let k = Kernel::current();
        for (panel, tensor) in self.panels(&k, tile, coordinates) {
            let mut operands = OperandList::new();
            operands.push_bracket(&tensor);
            operands.push(panel.start().at(0));
            self.issue(&k, coordinates.len(), ".global.shared::cta.bulk_group", operands);
        }
        ptx!(k, cp.async.bulk.commit_group);
    }

    #[track_caller]
    fn load_panels<T: Data>(
        self,
        tile: Tile<T>,
        coordinates: &[Reg<u32>],
        barrier: Barrier,
        blocks: Option<Reg<u16>>,
    ) {
        let k = Kernel::current();
        let leader = barrier.in_leader();
        let multicast = if blocks.is_some() { ".multicast::cluster" } else { "" };
        let group = if leader.is_some() { ".cta_group::2" } else { "" };
        let copy = |destination: &str| {
            let modifiers =
                format!("{destination}.global.mbarrier::complete_tx::bytes{multicast}{group}");
            for (panel, tensor) in self.panels(&k, tile, coordinates) {
                let mut operands = OperandList::new();
                operands.push(panel.start().at(0));
                operands.push_bracket(&tensor);
                match leader {
                    Some(leader) => operands.push(leader.at(0)),
                    None => operands.push(barrier.address().at(0)),
                }
                blocks.into_iter().for_each(|blocks| operands.push(blocks));
                self.issue(&k, coordinates.len(), &modifiers, operands);
            }
        };
        k.attributed(|| {
            if blocks.is_some() || leader.is_some() {
                return copy(".shared::cluster");
            }
            // On sm_120 the cluster's form is a system call, after which ptxas ignores `setmaxnreg`.
            // The block's form needs PTX 8.6, which older toolkits for sm_90 lack.
            k.if_else(k.target_from(100), || copy(".shared::cta"), || copy(".shared::cluster"));
        });
    }

    /// Each panel of `tile`, with the map and the coordinates of its box.
    #[track_caller]
    fn panels<T: Data>(
        self,
        k: &Kernel,
        tile: Tile<T>,
        coordinates: &[Reg<u32>],
    ) -> Vec<(Tile<T>, OperandList)> {
        let rank = coordinates.len();
        let is_legal = k.ensure(
            (1..=5).contains(&rank),
            format_args!("a tensor has from 1 to 5 coordinates, not {rank}"),
        );
        let count = if is_legal { tile.shape().panels() } else { 0 };
        let mut panels = Vec::new();
        for index in 0..count {
            let mut coordinates = coordinates.to_vec();
            if index > 0 {
                let first = coordinates[0];
                coordinates[0] = first + index * tile.shape().panel_columns();
            }
            let mut tensor = OperandList::new();
            tensor.push(self.map);
            tensor.push(&coordinates);
            panels.push((if index == 0 { tile } else { tile.panel(index) }, tensor));
        }
        panels
    }

    #[track_caller]
    fn issue(self, k: &Kernel, rank: usize, modifiers: &str, mut operands: OperandList) {
        let mut opcode = format!("cp.async.bulk.tensor.{rank}d{modifiers}");
        if let Some(policy) = self.policy {
            opcode += ".L2::cache_hint";
            operands.push(policy.bits());
        }
        k.instruction(&opcode, &operands);
    }
}
