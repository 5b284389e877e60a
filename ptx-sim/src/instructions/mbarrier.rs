//! The instructions on mbarrier objects.
//!
//! A state is the phase of its arrival in the low word, and the count then pending in the high.

use Modifier::{B64, ExpectTx, LayoutV0, NoComplete, Parity, PhaseTypePrimary};

use super::invalid;
use super::load_store::{take_element, take_semantics};
use crate::inspect::Meeting;
use crate::machine::{Mbarrier, Semantics, groups, mask_where};
use crate::prelude::*;
use crate::race::{Claim, Role, Scope};

pub(super) static MODELS: &[Model] = &[
    Model::new("mbarrier.init", init),
    Model::new("mbarrier.inval", inval),
    Model::new("mbarrier.expect_tx", |d| transact(d, 1)),
    Model::new("mbarrier.complete_tx", |d| transact(d, -1)),
    Model::new("mbarrier.arrive", |d| arrive(d, false)),
    Model::new("mbarrier.arrive_drop", |d| arrive(d, true)),
    Model::new("mbarrier.test_wait", test),
    Model::new("mbarrier.try_wait", test).note("it never suspends, and so is `test_wait`"),
    Model::new("mbarrier.pending_count", |d| {
        d.accept(&[LayoutV0, B64]);
        Ok(Instruction::map1(d.operands()?, |state: u64| (state >> 32) as u32))
    }),
];

const RELAXED: Semantics = Semantics { scope: Scope::Block, ..Semantics::WEAK };

/// The object's address, after taking all that qualifies it.
fn take_object(d: &mut Decoder) -> Decoded<Address> {
    d.accept(&[LayoutV0]);
    take_element(d)?;
    d.address("addr")
}

/// Calls `f` for each active lane, with the place of its mbarrier.
fn each(
    warp: &mut Warp,
    address: Address,
    f: &mut dyn FnMut(&mut Warp, usize, Location) -> Outcome,
) -> Outcome {
    let addresses = warp.accessed(address, 8, Verb::Access)?;
    lanes_of(warp.active).try_for_each(|lane| {
        let at = warp.locate_in_lane(lane, address.space, addresses[lane], 8)?;
        f(warp, lane, at).map_err(|violation| violation.in_lane(lane))
    })
}

/// The mbarriers that the active lanes name, each with its lanes.
fn objects(
    warp: &Warp,
    address: Address,
) -> Outcome<impl Iterator<Item = Outcome<(Mask, Location)>> + use<>> {
    let rank = warp.rank();
    let blocks = warp.cluster_size();
    Ok(groups(warp.active, warp.accessed(address, 8, Verb::Access)?).map(move |(lanes, object)| {
        let at =
            Location::resolve(address.space, object, rank, blocks).and_then(|at| at.aligned(8));
        Ok((lanes, at.map_err(|violation| violation.in_lane(lanes.trailing_zeros() as usize))?))
    }))
}

impl Warp<'_> {
    /// The mbarrier at `at`, whose initialisation must be ordered before each of `lanes`.
    pub(crate) fn mbarrier(&mut self, lanes: Mask, at: Location) -> Outcome<&mut Mbarrier> {
        let mut rest = lanes;
        while let Some(lane) = lanes_of(rest).next() {
            let alike = rest & self.state.order.lanes_like(lane);
            self.memory(lane).in_lanes(alike).use_mbarrier(at)?;
            rest &= !alike;
        }
        let first = lanes.trailing_zeros() as usize;
        self.cluster.mbarrier(at).map_err(|violation| violation.in_lane(first))
    }
}

fn init(d: &mut Decoder) -> Decoded {
    let address = take_object(d)?;
    let count = d.operand("count")?;
    Ok(Instruction::new(move |warp| {
        let counts = warp.read_defined::<u32>(count, "an mbarrier")?;
        each(warp, address, &mut |warp, lane, at| {
            if at.region != Region::Shared(warp.rank()) {
                return Err(invalid(format!("{at} is not in the block's own shared memory")));
            }
            warp.memory(lane).in_role(Role::MbarrierInit).write(at, &[0; 8], &Holes::NONE)?;
            warp.cluster.mbarriers.insert(at, Mbarrier::new(counts[lane])?);
            warp.inspect(|it, warp| it.initialize(warp, at));
            Ok(())
        })
    }))
}

fn inval(d: &mut Decoder) -> Decoded {
    let address = take_object(d)?;
    Ok(Instruction::new(move |warp| {
        each(warp, address, &mut |warp, lane, at| {
            warp.memory(lane).in_role(Role::MbarrierInval).write(at, &[0; 8], &Holes::NONE)?;
            warp.cluster.mbarriers.remove(&at);
            Ok(())
        })
    }))
}

fn transact(d: &mut Decoder, sign: i64) -> Decoded {
    take_semantics(d, RELAXED);
    let address = take_object(d)?;
    let bytes = d.operand("tx_count")?;
    Ok(Instruction::new(move |warp| {
        let bytes = warp.read_defined::<u32>(bytes, "an mbarrier")?;
        warp.world.changes += 1;
        each(warp, address, &mut |warp, lane, at| {
            warp.mbarrier(1 << lane, at)?;
            if sign < 0 {
                warp.inspect(|it, warp| it.arrive_at(warp, at));
            }
            let executed = warp.state.order.release_as(1 << lane, Claim::executed);
            let mbarrier = warp.cluster.mbarrier(at)?;
            mbarrier.release(&executed, false, Scope::Block);
            mbarrier.transact(sign * i64::from(bytes[lane]))
        })
    }))
}

fn arrive(d: &mut Decoder, drops: bool) -> Decoded {
    d.accept(&[ExpectTx]);
    let semantics = take_semantics(d, Semantics { releases: true, ..RELAXED });
    let must_not_complete = d.take(NoComplete);
    let address = take_object(d)?;
    let state = d.operand("state")?;
    let count = d.optional("count");
    let bytes = d.optional("tx_count").unwrap_or(Operand::SINK);
    Ok(Instruction::new(move |warp| {
        let read = |operand| warp.read_defined::<u32>(operand, "an mbarrier");
        let counts = count.map_or(Ok([1; WARP]), read)?;
        let bytes = read(bytes)?;
        let mut states = Lanes::splat(0_u64);
        warp.world.changes += 1;
        for object in objects(warp, address)? {
            let (lanes, at) = object?;
            // The arrival's own look at the object is part of what it releases.
            warp.mbarrier(lanes, at)?;
            warp.inspect(|it, warp| it.arrive_at(warp, at));
            let is_remote = at.region != Region::Shared(warp.rank());
            let distance = if is_remote { Scope::Cluster } else { Scope::Block };
            let clock = match semantics.releases {
                true => warp.state.order.release(lanes),
                false => warp.state.order.release_relaxed(lanes, distance),
            };
            let mbarrier = warp.cluster.mbarrier(at)?;
            mbarrier.release(&clock, is_remote, semantics.scope);
            for lane in lanes_of(lanes) {
                let phase = mbarrier.phase;
                states.values[lane] = u64::from(mbarrier.pending) << 32 | u64::from(phase);
                let arrived = mbarrier.transact(bytes[lane].into()).and_then(|()| {
                    let dropped = u32::from(drops) * counts[lane];
                    mbarrier.expected = mbarrier.expected.saturating_sub(dropped);
                    mbarrier.arrive(counts[lane])
                });
                arrived.map_err(|violation| violation.in_lane(lane))?;
                if must_not_complete && mbarrier.phase != phase {
                    return Err(
                        invalid("a `.noComplete` arrival completes the phase").in_lane(lane)
                    );
                }
            }
        }
        warp.write(state, &states);
        Ok(())
    }))
}

fn test(d: &mut Decoder) -> Decoded {
    d.accept(&[PhaseTypePrimary]);
    if d.optional("report_predicate").is_some() {
        return Err(d.unmodelled("a report predicate"));
    }
    let semantics = take_semantics(d, Semantics { acquires: true, ..RELAXED });
    let by_parity = d.take(Parity);
    let awaited = d.operand(if by_parity { "phase_parity" } else { "state" })?;
    let address = take_object(d)?;
    let result = d.operand("wait_complete")?;
    let significant = if by_parity { 1 } else { u32::MAX };
    Ok(Instruction::new(move |warp| {
        let objects = objects(warp, address)?;
        let mut complete = 0;
        // A parity may come from a `bool`, whose other bytes are anything.
        let phases = match by_parity {
            true => warp.read_defined::<u8>(awaited, "an mbarrier")?.map(u32::from),
            false => warp.read_defined::<u32>(awaited, "an mbarrier")?,
        };
        for object in objects {
            let (lanes, at) = object?;
            let phase = warp.mbarrier(lanes, at)?.phase;
            let ended = lanes & mask_where(|lane| (phase ^ phases[lane]) & significant != 0);
            warp.inspect(|it, warp| it.test(warp, Meeting::Mbarrier(at), phase, ended == lanes));
            if ended != lanes {
                warp.poll(at);
            }
            if ended != 0 {
                warp.cluster.mbarrier(at)?.acquire(&mut warp.state.order, ended, semantics);
            }
            complete |= ended;
        }
        warp.write_predicate(result, complete, Undefined::NONE);
        Ok(())
    }))
}
