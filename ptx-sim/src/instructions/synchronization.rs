//! Barriers, fences, and control over which clusters start.

use Modifier::*;

use super::invalid;
use super::load_store::take_semantics;
use crate::machine::{Semantics, groups, mask_where};
use crate::prelude::*;
use crate::program::{Barrier, BarrierAction};
use crate::race::{Objects, Proxy};

pub(super) static MODELS: &[Model] = &[
    Model::new("bar", barrier),
    Model::new("barrier", barrier),
    Model::new("barrier.cluster.arrive", |d| {
        let releases = d.take_any(&[Release, Relaxed]) != Some(Relaxed);
        Ok(Instruction::new(move |warp| warp.arrive_in_cluster(releases)))
    }),
    Model::new("barrier.cluster.wait", |d| {
        d.accept(&[Acquire]);
        Ok(Instruction::retry("the cluster's barrier", |warp| Ok(warp.try_wait_in_cluster())))
    }),
    Model::new("fence", fence).note("`.sc` is `.acq_rel`"),
    Model::new("membar", fence),
    Model::new("fence.proxy", proxy_fence)
        .note("`.alias` has no effect, as no memory has two addresses"),
    Model::new("membar.proxy", proxy_fence),
    Model::new("griddepcontrol", |d| match d.take_any(&[Wait, LaunchDependents]) {
        Some(Wait) => always(|warp| warp.wait_for_predecessor()),
        _ => Ok(Instruction::new(|warp| warp.launch_dependents())),
    })
    .note("a grid ends before the next starts, and the two are checked as if they overlapped"),
    Model::new("clusterlaunchcontrol.try_cancel", try_cancel),
    Model::new("clusterlaunchcontrol.query_cancel", query_cancel),
];

fn barrier(d: &mut Decoder) -> Decoded {
    d.accept(&[Cta, Red, U32, Pred]);
    let action = match d.take_any(&[Popc, And, Or]) {
        Some(operation) => {
            let destination = d.operand("d")?;
            let predicate = d.operand("c")?;
            BarrierAction::Reduce { operation, destination, predicate }
        }
        None if d.take(Arrive) => BarrierAction::Arrive,
        None => BarrierAction::Sync,
    };
    let number = d.operand("a")?;
    let threads = d.optional("b");
    Ok(Instruction::Barrier(Box::new(Barrier { number, threads, action })))
}

/// Takes the state space that a fence is restricted to, if any. It depends on the block's rank.
fn take_objects(d: &mut Decoder) -> fn(u8) -> Objects {
    let objects = d.take_map(|space| -> Option<fn(u8) -> Objects> {
        match space {
            Global => Some(|_| Objects::Global),
            SharedCta | SyncRestrictSharedCta => Some(Objects::SharedOf),
            SharedCluster | SyncRestrictSharedCluster => Some(|_| Objects::Shared),
            _ => None,
        }
    });
    objects.unwrap_or(|_| Objects::All)
}

fn always(effect: impl Fn(&mut Warp) + Send + std::marker::Sync + 'static) -> Decoded {
    Ok(Instruction::new(move |warp| {
        effect(warp);
        Ok(())
    }))
}

fn fence(d: &mut Decoder) -> Decoded {
    d.accept(&[Alias]);
    let semantics =
        take_semantics(d, Semantics { acquires: true, releases: true, ..Semantics::WEAK });
    let objects = take_objects(d);
    match d.take(MbarrierInit) {
        true => always(|warp| warp.fence_mbarrier_inits()),
        false => always(move |warp| warp.fence(semantics, objects(warp.rank()))),
    }
}

fn proxy_fence(d: &mut Decoder) -> Decoded {
    let semantics = take_semantics(d, Semantics::WEAK);
    if d.take(TensormapGeneric) {
        return tensor_map_fence(d, semantics);
    }
    if d.take_any(&[Async, AsyncGeneric]).is_none() {
        d.accept(&[Alias, GenericFabric, FabricGeneric, FabricFabric]);
        return Ok(Instruction::nothing());
    }
    // Taking it for all accesses to shared memory can only miss a fault.
    let objects = match d.take(SyncRestrictSharedClusterRead) {
        true => |_| Objects::Shared,
        false => take_objects(d),
    };
    // With a direction, it is also one end of a release and acquire pattern.
    always(move |warp| {
        let objects = objects(warp.rank());
        warp.fence(Semantics { releases: false, ..semantics }, objects);
        warp.fence_async_proxy(objects);
        warp.fence(Semantics { acquires: false, ..semantics }, objects);
    })
}

fn tensor_map_fence(d: &mut Decoder, semantics: Semantics) -> Decoded {
    if semantics.releases {
        return always(move |warp| warp.release_tensor_maps(semantics.scope));
    }
    let map = d.address("addr")?;
    Ok(Instruction::new(move |warp| {
        let active = warp.active;
        for (lanes, address) in groups(active, warp.addresses(map)?) {
            warp.active = lanes;
            warp.acquire_tensor_map(address, semantics.scope);
        }
        warp.active = active;
        Ok(())
    }))
}

/// The response is the cancelled cluster's first block, then 1; or all zeros.
fn try_cancel(d: &mut Decoder) -> Decoded {
    d.accept(&[Async, SharedCta, MbarrierCompleteTxBytes, B128]);
    let to_all = d.take(MulticastClusterAll);
    let [response, mbarrier] = d.addresses()?;
    Ok(Instruction::new(move |warp| {
        warp.world.communicate()?;
        if warp.units(warp.rank()).has_failed_to_cancel {
            return Err(invalid(
                "the block asks to cancel a cluster after it has seen such a request fail",
            ));
        }
        let responses = warp.accessed(response, 16, Verb::Write)?;
        let mbarriers = warp.accessed(mbarrier, 8, Verb::Access)?;
        for lane in lanes_of(warp.active) {
            let target = warp.locate_in_lane(lane, response.space, responses[lane], 16)?;
            let signal = warp.locate_in_lane(lane, mbarrier.space, mbarriers[lane], 8)?;
            let words = warp.launch.take_cluster().map_or([0; 4], |cluster| {
                let [x, y, z] = warp.launch.geometry.block_id(cluster, 0);
                [x, y, z, 1]
            });
            let own = warp.rank();
            for rank in (0..warp.cluster_size() as u8).filter(|&rank| to_all || rank == own) {
                let [target, signal] =
                    [target, signal].map(|at| Location { region: Region::Shared(rank), ..at });
                warp.start(signal, Proxy::Async, move |agent| {
                    let bytes = words.map(u32::to_le_bytes);
                    agent.memory(lane).write(target, bytes.as_flattened(), &Holes::NONE)?;
                    agent.complete_tx(signal, 16)
                });
            }
        }
        Ok(())
    }))
}

fn query_cancel(d: &mut Decoder) -> Decoded {
    d.accept(&[V4, Pred, B32, B128]);
    let destinations = d.vector("d");
    let response = d.operand("try_cancel_response")?;
    let failures = move |warp: &Warp| {
        let flags = warp.read_word(response, 3);
        (warp.active & mask_where(|lane| flags[lane] == 0), flags.undefined)
    };
    if d.take(IsCanceled) {
        let [result, _] = d.operands()?;
        return Ok(Instruction::new(move |warp| {
            let (failed, undefined) = failures(warp);
            warp.units(warp.rank()).has_failed_to_cancel |= failed & !undefined.lanes() != 0;
            warp.write_predicate(result, !failed, undefined);
            Ok(())
        }));
    }
    let first = d.take_map(|query| match query {
        GetFirstCtaid | GetFirstCtaidX => Some(0),
        GetFirstCtaidY => Some(1),
        GetFirstCtaidZ => Some(2),
        _ => None,
    });
    Ok(Instruction::new(move |warp| {
        let (failed, _) = failures(warp);
        for (word, &destination) in (first.unwrap_or(0)..).zip(&destinations) {
            let mut index = warp.read_word(response, word);
            index.undefined |=
                Undefined::new(if word < 3 { failed } else { FULL }, Cause::Unspecified);
            warp.write_word(destination, 0, &index);
        }
        Ok(())
    }))
}
