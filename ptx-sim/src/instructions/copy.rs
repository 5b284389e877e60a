//! Small asynchronous copies, stores and reductions.

use Modifier::*;

use super::atomic::Update;
use super::invalid;
use super::load_store::{accept_cache_hints, take_element, take_semantics};
use crate::machine::Semantics;
use crate::prelude::*;
use crate::race::Proxy;

pub(super) static MODELS: &[Model] = &[
    Model::new("cp.async", copy),
    Model::new("cp.async.commit_group", |_| {
        Ok(Instruction::new(|warp| {
            warp.commit(Queue::Copy);
            Ok(())
        }))
    }),
    Model::new("cp.async.wait_group", |d| {
        let newest = d.constant(d.leaves[0].name)?.min(u32::MAX.into()) as u32;
        Ok(Instruction::Wait { queue: Queue::Copy, newest: Some(newest) })
    }),
    Model::new("cp.async.wait_all", |_| Ok(Instruction::Wait { queue: Queue::Copy, newest: None })),
    Model::new("cp.async.mbarrier.arrive", arrive),
    Model::new("st.async", store).note("with `.release`, it completes at once"),
    Model::new("red.async", store).note("with `.release`, it completes at once"),
];

fn copy(d: &mut Decoder) -> Decoded {
    accept_cache_hints(d);
    d.accept(&[Shared, SharedCta, Global]);
    let [to, from] = d.addresses()?;
    let size = d.constant("cp_size")?.clamp(4, 16) as usize;
    let src_size = d.optional("src_size");
    let ignore_src = d.optional("ignore_src");
    Ok(Instruction::new(move |warp| {
        let lengths = match (src_size, ignore_src) {
            (Some(length), _) => warp.read_defined::<u32>(length, "a size")?,
            (_, Some(ignores)) => warp
                .read_defined::<bool>(ignores, "a size")?
                .map(|no| if no { 0 } else { size as u32 }),
            (None, None) => [size as u32; WARP],
        };
        let targets = warp.accessed(to, size, Verb::Write)?;
        let sources = warp.addresses(from)?;
        warp.confine(from, &sources, |lane| lengths[lane].min(size as u32).into(), Verb::Read)?;
        let mut copies = [(Location::global(0), Location::global(0), 0); WARP];
        for lane in lanes_of(warp.active) {
            let length = lengths[lane] as usize;
            if length > size {
                return Err(invalid(format!("a copy of {size} bytes reads {length}")).in_lane(lane));
            }
            // A copy that reads nothing may have any source.
            let alignment = if length == 0 { 1 } else { size };
            let source = warp.locate_in_lane(lane, Space::Global, sources[lane], alignment)?;
            copies[lane] =
                (warp.locate_in_lane(lane, to.space, targets[lane], size)?, source, length);
        }
        warp.defer(Queue::Copy, move |agent| {
            lanes_of(agent.lanes).try_for_each(|lane| {
                let (target, source, length) = copies[lane];
                let mut data = [0; 16];
                let mut memory = agent.memory(lane);
                let holes = match length {
                    0 => Holes::NONE,
                    _ => memory.read(source, &mut data[..length])?,
                };
                memory.write(target, &data[..size], &holes)
            })
        });
        Ok(())
    }))
}

fn arrive(d: &mut Decoder) -> Decoded {
    let increments = !d.take(Noinc);
    let _ = take_element(d)?;
    let [address] = d.addresses()?;
    Ok(Instruction::new(move |warp| {
        let addresses = warp.accessed(address, 8, Verb::Access)?;
        let mut mbarriers = Vec::new();
        for lane in lanes_of(warp.active) {
            let at = warp.locate_in_lane(lane, address.space, addresses[lane], 8)?;
            warp.mbarrier(1 << lane, at)?.pending += u32::from(increments);
            mbarriers.push((lane, at));
        }
        let has_waited = warp.state.queues.has_waited_for_copies;
        warp.signal_after(Queue::Copy, move |agent| {
            mbarriers.iter().try_for_each(|&(lane, at)| {
                if has_waited {
                    agent.release_waited_copies(lane, at)?;
                }
                agent.arrive_for(lane, at)
            })
        });
        Ok(())
    }))
}

/// `st.async` and `red.async`.
fn store(d: &mut Decoder) -> Decoded {
    let semantics = take_semantics(d, Semantics::WEAK);
    let (ty, width) = take_element(d)?;
    let update = (d.name() == "red.async").then(|| Update::take(d, ty, width)).transpose()?;
    let mbarrier = d.take(MbarrierCompleteTxBytes).then(|| d.address("mbar")).transpose()?;
    let address = d.address("a")?;
    let sources = d.vector("b");
    let perform = move |mut memory: Port, at, data: &[u8], holes: &Holes| match update {
        Some(update) => {
            memory.update(at, data.len(), |old| update.apply(at, old, data, &[])).map(drop)
        }
        None => memory.write(at, data, holes),
    };
    Ok(Instruction::new(move |warp| {
        let values = warp.pack(&sources, width);
        let addresses = warp.accessed(address, values.length, Verb::Write)?;
        let all = warp.active;
        if update.is_some() {
            warp.require_defined(values.undefined(), "an atomic update")?;
        }
        let mbarriers =
            mbarrier.map(|mbarrier| warp.accessed(mbarrier, 8, Verb::Access)).transpose()?;
        for lane in lanes_of(all) {
            let at = warp.locate_in_lane(lane, address.space, addresses[lane], values.length)?;
            let data = values.bytes(lane).to_vec();
            let holes = values.holes(lane);
            let Some(mbarriers) = mbarriers else {
                perform(warp.memory(lane).strong(semantics.scope), at, &data, &holes)?;
                warp.after_strong_write(lane, at, semantics, update.is_some())?;
                continue;
            };
            let mbarrier = warp.locate_in_lane(lane, address.space, mbarriers[lane], 8)?;
            if mbarrier.region != at.region {
                let message = format!("the mbarrier at {mbarrier} is not in the block of {at}");
                return Err(invalid(message).in_lane(lane));
            }
            warp.active = 1 << lane;
            warp.start(mbarrier, Proxy::Generic, move |agent| {
                perform(agent.memory(lane), at, &data, &holes)?;
                agent.complete_tx(mbarrier, data.len() as u32)
            });
            warp.active = all;
        }
        Ok(())
    }))
}
