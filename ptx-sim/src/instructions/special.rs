//! Special registers.

use ptx_table::{Special, SpecialRegister, Variation};

use crate::limits::MULTIPROCESSORS;
use crate::memory::{SharedLayout, window};
use crate::prelude::*;
use crate::program::Unmodelled;

/// What a read of a clock takes, so that a timed loop soon ends.
const CLOCK_READ_CYCLES: u64 = 16;

/// A register's value, given the lane and the component.
type Reading = fn(&Warp, usize, usize) -> u64;

/// Reads a special register into `destination`.
pub(crate) fn read_special(destination: Operand, register: SpecialRegister) -> Decoded {
    let read = reading(register.special).ok_or_else(|| Unmodelled(format!("`{register}`")))?;
    let part = register.part.unwrap_or(0).into();
    let variation = register.variation();
    let words = move |warp: &Warp, part| match (register.special, variation) {
        (Special::Tid, _) => warp.launch.geometry.thread_ids(warp.state.index.into(), part),
        (_, Variation::Thread) => tabulate(|lane| read(warp, lane, part) as u32),
        (_, _) => [read(warp, 0, part) as u32; WARP],
    };
    let ty = register.ty();
    let is_vector = register.is_vector();
    Ok(Instruction::new(move |warp| {
        warp.cluster.cycles += CLOCK_READ_CYCLES;
        match ty {
            _ if is_vector => {
                (0..4).for_each(|word| warp.write_defined(destination, word, &words(warp, word)));
            }
            Type::Pred => warp.write(destination, &Lanes::splat(read(warp, 0, part) != 0)),
            // No register that varies within a warp has more than a word.
            _ if destination.words() > 1 => warp.write_uniform(destination, read(warp, 0, part)),
            _ => warp.write_defined(destination, 0, &words(warp, part)),
        }
        Ok(())
    }))
}

fn axis(vector: [u32; 3], part: usize) -> u64 {
    vector.get(part).map_or(0, |component| (*component).into())
}

fn own_shared(warp: &Warp, offset: usize) -> u64 {
    u64::from(warp.rank()) << window::RANK_SHIFT | offset as u64
}

fn reading(special: Special) -> Option<Reading> {
    use Special::*;
    Some(match special {
        Tid => |w, lane, at| axis(w.launch.geometry.thread_id(w.state.index.into(), lane), at),
        Ntid => |w, _, at| axis(w.launch.geometry.block, at),
        Ctaid => |w, _, at| axis(w.launch.geometry.block_id(w.cluster.index, w.rank().into()), at),
        Nctaid => |w, _, at| axis(w.launch.geometry.grid, at),
        Clusterid => |w, _, at| axis(w.launch.geometry.cluster_id(w.cluster.index), at),
        Nclusterid => |w, _, at| axis(w.launch.geometry.cluster_grid(), at),
        ClusterCtaid => |w, _, at| axis(w.launch.geometry.block_in_cluster(w.rank().into()), at),
        ClusterNctaid => |w, _, at| axis(w.launch.geometry.cluster, at),
        ClusterCtarank => |w, _, _| w.rank().into(),
        ClusterNctarank => |w, _, _| w.cluster_size() as u64,
        IsExplicitCluster => |w, _, _| w.launch.geometry.is_explicit_cluster.into(),
        Laneid => |_, lane, _| lane as u64,
        LanemaskEq => |_, lane, _| 1 << lane,
        LanemaskLt => |_, lane, _| (1 << lane) - 1,
        LanemaskLe => |_, lane, _| (2 << lane) - 1,
        LanemaskGe => |_, lane, _| !0 << lane,
        LanemaskGt => |_, lane, _| !1 << lane,
        Warpid => |w, _, _| w.state.index.into(),
        Nwarpid => |_, _, _| 64,
        Smid => |w, _, _| {
            let block = w.cluster.index * w.cluster_size() as u32 + u32::from(w.rank());
            (block % MULTIPROCESSORS).into()
        },
        Nsmid => |_, _, _| MULTIPROCESSORS.into(),
        Gridid => |w, _, _| w.launch.number,
        Clock | Clock64 | Globaltimer | GlobaltimerLo => |w, _, _| w.cluster.cycles,
        ClockHi | GlobaltimerHi => |w, _, _| w.cluster.cycles >> 32,
        DynamicSmemSize => |w, _, _| w.launch.geometry.dynamic_shared_bytes.into(),
        TotalSmemSize | AggrSmemSize => {
            |w, _, _| (w.launch.static_shared_bytes + w.launch.geometry.dynamic_shared_bytes).into()
        }
        ReservedSmemOffsetBegin => |w, _, _| own_shared(w, SharedLayout::RESERVED.start),
        ReservedSmemOffsetEnd => |w, _, _| own_shared(w, SharedLayout::RESERVED.end),
        ReservedSmemOffsetCap => |_, _, _| SharedLayout::RESERVED.len() as u64,
        ReservedSmemOffset => |w, _, at| own_shared(w, 64 + 64 * at),
        // The driver gives cooperative groups the address of their workspace here.
        Envreg => |w, _, number| match number {
            1 => w.launch.workspace >> 32,
            2 => w.launch.workspace & u64::from(u32::MAX),
            _ => 0,
        },
        Pm | Pm64 | CurrentGraphExec => |_, _, _| 0,
        _ => return None,
    })
}
