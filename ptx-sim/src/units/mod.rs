//! The asynchronous units of Hopper and Blackwell: bulk and tensor copies, `wgmma`, `tcgen05`, and
//! the pool of registers.

mod copy;
mod descriptor;
mod register_pool;
mod shared_matrix;
mod tcgen05;
mod wgmma;

use std::ops::Range;

use ptx_table::Swizzle;
pub(crate) use register_pool::starting_registers;
pub(crate) use wgmma::RegisterUses;

use crate::matrix::owner;
use crate::prelude::*;

pub(crate) static MODELS: &[Model] = &[
    Model::new("cp.async.bulk", copy::bulk),
    Model::new("cp.reduce.async.bulk", copy::bulk),
    Model::new("cp.async.bulk.tensor", copy::tensor).note("interleaved layouts fault"),
    Model::new("cp.reduce.async.bulk.tensor", copy::tensor),
    Model::new("cp.async.bulk.prefetch", copy::prefetch),
    Model::new("cp.async.bulk.prefetch.tensor", copy::prefetch_tensor),
    Model::new("cp.async.bulk.commit_group", |_| commit(Queue::Bulk)),
    Model::new("cp.async.bulk.wait_group", copy::wait_group),
    Model::new("tensormap.replace", copy::replace),
    Model::new("tensormap.cp_fenceproxy", copy::cp_fenceproxy),
    Model::new("wgmma.mma_async", wgmma::mma_async),
    Model::new("wgmma.fence", wgmma::fence),
    Model::new("wgmma.commit_group", wgmma::commit_group),
    Model::new("wgmma.wait_group", |decoder| wait_group(decoder, Queue::Warpgroup)),
    Model::new("setmaxnreg", register_pool::setmaxnreg),
    Model::new("tcgen05.alloc", tcgen05::alloc),
    Model::new("tcgen05.dealloc", tcgen05::dealloc),
    Model::new("tcgen05.relinquish_alloc_permit", tcgen05::relinquish_alloc_permit),
    Model::new("tcgen05.ld", tcgen05::ld),
    Model::new("tcgen05.ld.red", tcgen05::ld),
    Model::new("tcgen05.st", tcgen05::st),
    Model::new("tcgen05.cp", tcgen05::cp),
    Model::new("tcgen05.shift", tcgen05::shift),
    Model::new("tcgen05.mma", tcgen05::mma),
    Model::new("tcgen05.mma.ws", tcgen05::mma).note("a zero-column mask other than 0 faults"),
    Model::new("tcgen05.commit", tcgen05::commit),
    Model::new("tcgen05.wait::ld", tcgen05::wait_ld),
    Model::new("tcgen05.wait::st", tcgen05::wait_st),
    Model::new("tcgen05.fence::before_thread_sync", tcgen05::fence_before_thread_sync),
    Model::new("tcgen05.fence::after_thread_sync", tcgen05::fence_after_thread_sync),
];

/// What the units keep for each block.
#[derive(Default)]
pub(crate) struct BlockState {
    allocator: tcgen05::Allocator,
    tensor_records: Vec<tcgen05::Record>,
    /// What `setmaxnreg` has released and not taken, in registers for each thread of one warp.
    spare_registers: u32,
    /// Whether one of its threads has found that a `clusterlaunchcontrol.try_cancel` failed.
    pub(crate) has_failed_to_cancel: bool,
}

impl BlockState {
    /// Checks what the block leaves behind, once its cluster has ended.
    pub(crate) fn finish(&self) -> Outcome {
        self.allocator.finish()
    }

    /// Faults if the block's peer has allocated for both, and the block has not.
    pub(crate) fn require_matched_allocations(&self) -> Outcome {
        self.allocator.require_matched_allocations()
    }

    /// Whether an operation has reached the tensor memory that the block now holds.
    pub(crate) fn has_tensor_accesses(&self) -> bool {
        !self.tensor_records.is_empty()
    }
}

/// What the units keep for each warp.
#[derive(Default)]
pub(crate) struct WarpState {
    pub(crate) wgmma: wgmma::Progress,
    tensor_fences: tcgen05::Fences,
    /// How many registers each thread has, once `setmaxnreg` has changed that.
    registers: Option<u32>,
}

fn commit(queue: Queue) -> Decoded {
    Ok(Instruction::new(move |warp| {
        warp.commit(queue);
        Ok(())
    }))
}

fn wait_group(decoder: &mut Decoder, queue: Queue) -> Decoded {
    Ok(Instruction::Wait { queue, newest: Some(decoder.constant("n")? as u32) })
}

/// An instruction that each active lane issues for itself. `issue` sees a warp of that one lane.
fn by_each_lane(issue: impl Fn(&mut Warp) -> Outcome + Send + Sync + 'static) -> Decoded {
    Ok(Instruction::new(move |warp| {
        let active = warp.active;
        let outcome = lanes_of(active).try_for_each(|lane| {
            warp.active = 1 << lane;
            issue(warp).map_err(|violation| violation.in_lane(lane))
        });
        warp.active = active;
        outcome
    }))
}

/// Where an address that is the same in every active lane points.
fn locate(warp: &Warp, address: Address) -> Outcome<Location> {
    warp.read_uniform::<u64>(address.base, "an address")?;
    warp.locate(address.space, warp.addresses(address)?[warp.first_lane()])
}

/// Faults if `bytes`, counted from `address`, leave the slice or array that it came from.
fn confine(warp: &Warp, address: Address, bytes: Range<usize>, verb: Verb) -> Outcome {
    let offset = address.offset.wrapping_add(bytes.start as i64);
    warp.accessed(Address { offset, ..address }, bytes.len(), verb).map(drop)
}

/// [Locates](locate) an object that is as large as its alignment, and [confines](confine) it.
fn locate_object(warp: &Warp, address: Address, size: usize, verb: Verb) -> Outcome<Location> {
    let at = locate(warp, address)?.aligned(size)?;
    confine(warp, address, 0..size, verb)?;
    Ok(at)
}

/// The memory of an operation that one lane issued.
fn memory<'a>(agent: &'a mut Agent) -> Port<'a> {
    agent.memory(agent.lanes.trailing_zeros() as usize)
}

fn invalid(message: impl Into<String>) -> Violation {
    Violation::new(FaultKind::InvalidOperand, message)
}

/// The same shared address as `at`, in the block of `rank`.
fn in_block(at: Location, rank: u8) -> Location {
    Location { region: Region::Shared(rank), ..at }
}

/// Takes `.multicast::cluster`, and gives the mask that comes with it.
fn take_multicast(decoder: &mut Decoder) -> Option<Operand> {
    decoder.take_slot("multicast").and(decoder.optional("cta_mask"))
}

/// The ranks of the blocks that a multicast `mask` names, or else just `own`.
fn destinations(
    warp: &Warp,
    mask: Option<Operand>,
    own: u8,
) -> Outcome<impl Iterator<Item = u8> + use<>> {
    let ranks = match mask {
        Some(mask) if mask.bytes > 2 => warp.read_uniform::<u32>(mask, "a multicast mask")?,
        Some(mask) => warp.read_uniform::<u16>(mask, "a multicast mask")?.into(),
        None => 1 << own,
    };
    let blocks = warp.cluster_size();
    if u64::from(ranks) >> blocks != 0 {
        return Err(invalid(format!(
            "the multicast mask {ranks:#b} names a block outside a cluster of {blocks}"
        )));
    }
    Ok(lanes_of(ranks).map(|rank| rank as u8))
}
