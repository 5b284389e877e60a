//! The instructions on mbarrier objects.
//!
//! A state is the phase of its arrival in the low word, and the count then pending in the high.

use Modifier::{Acquire, B64, Cluster, Cta, ExpectTx, LayoutV0, NoComplete, Parity};
use Modifier::{PhaseTypePrimary, Relaxed, Release};

use super::invalid;
use super::load_store::take_element;
use crate::machine::Mbarrier;
use crate::prelude::*;
use crate::race::Scope;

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

/// The object's address, after taking all that qualifies it.
fn take_object(d: &mut Decoder) -> Decoded<Address> {
    d.accept(&[Cta, Cluster, LayoutV0]);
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

impl Warp<'_> {
    /// The mbarrier at `at`, whose initialisation must be ordered before this.
    pub(crate) fn mbarrier(&mut self, lane: usize, at: Location) -> Outcome<&mut Mbarrier> {
        self.memory(lane).strong(Scope::Cluster).touch(at, 8)?;
        self.cluster.mbarrier(at)
    }
}

fn init(d: &mut Decoder) -> Decoded {
    let (address, count) = (take_object(d)?, d.operand("count")?);
    Ok(Instruction::new(move |warp| {
        let counts = warp.read_defined::<u32>(count, "an mbarrier")?;
        each(warp, address, &mut |warp, lane, at| {
            if at.region != Region::Shared(warp.rank()) {
                return Err(invalid(format!("{at} is not in the block's own shared memory")));
            }
            warp.memory(lane).write(at, &[0; 8], &Holes::NONE)?;
            warp.cluster.mbarriers.insert(at, Mbarrier::new(counts[lane])?);
            Ok(())
        })
    }))
}

fn inval(d: &mut Decoder) -> Decoded {
    let address = take_object(d)?;
    Ok(Instruction::new(move |warp| {
        each(warp, address, &mut |warp, lane, at| {
            warp.memory(lane).strong(Scope::Cluster).touch(at, 8)?;
            warp.cluster.mbarriers.remove(&at);
            Ok(())
        })
    }))
}

fn transact(d: &mut Decoder, sign: i64) -> Decoded {
    d.accept(&[Relaxed]);
    let (address, bytes) = (take_object(d)?, d.operand("tx_count")?);
    Ok(Instruction::new(move |warp| {
        let bytes = warp.read_defined::<u32>(bytes, "an mbarrier")?;
        warp.world.changes += 1;
        each(warp, address, &mut |warp, lane, at| {
            warp.mbarrier(lane, at)?.transact(sign * i64::from(bytes[lane]))
        })
    }))
}

fn arrive(d: &mut Decoder, drops: bool) -> Decoded {
    d.accept(&[Release, ExpectTx]);
    let (is_relaxed, must_not_complete) = (d.take(Relaxed), d.take(NoComplete));
    let (address, state) = (take_object(d)?, d.operand("state")?);
    let (count, bytes) = (d.optional("count"), d.optional("tx_count").unwrap_or(Operand::SINK));
    Ok(Instruction::new(move |warp| {
        let read = |operand| warp.read_defined::<u32>(operand, "an mbarrier");
        let (counts, bytes) = (count.map_or(Ok([1; WARP]), read)?, read(bytes)?);
        // The arrival's own look at the object is part of what it releases.
        each(warp, address, &mut |warp, lane, at| warp.mbarrier(lane, at).map(drop))?;
        let order = &mut warp.state.order;
        let clock = if is_relaxed {
            order.fenced(Scope::Cluster).clone()
        } else {
            order.release(warp.active)
        };
        let (mut states, mut last) = (Lanes::splat(0_u64), None);
        warp.world.changes += 1;
        each(warp, address, &mut |warp, lane, at| {
            let mbarrier = warp.cluster.mbarrier(at)?;
            let phase = mbarrier.phase;
            states.values[lane] = u64::from(mbarrier.pending) << 32 | u64::from(phase);
            if last.replace(at) != Some(at) {
                mbarrier.gathered.join(&clock);
            }
            mbarrier.transact(bytes[lane].into())?;
            mbarrier.expected = mbarrier.expected.saturating_sub(u32::from(drops) * counts[lane]);
            mbarrier.arrive(counts[lane])?;
            match must_not_complete && mbarrier.phase != phase {
                true => Err(invalid("a `.noComplete` arrival completes the phase")),
                false => Ok(()),
            }
        })?;
        warp.write(state, &states);
        Ok(())
    }))
}

fn test(d: &mut Decoder) -> Decoded {
    d.accept(&[Acquire, PhaseTypePrimary]);
    if d.optional("report_predicate").is_some() {
        return Err(d.unmodelled("a report predicate"));
    }
    let (by_parity, is_relaxed) = (d.take(Parity), d.take(Relaxed));
    let awaited = d.operand(if by_parity { "phase_parity" } else { "state" })?;
    let (address, result) = (take_object(d)?, d.operand("wait_complete")?);
    let significant = if by_parity { 1 } else { u32::MAX };
    Ok(Instruction::new(move |warp| {
        let addresses = warp.accessed(address, 8, Verb::Access)?;
        let mut complete = 0;
        // A parity may come from a `bool`, whose other bytes are anything.
        let phases = match by_parity {
            true => warp.read_defined::<u8>(awaited, "an mbarrier")?.map(u32::from),
            false => warp.read_defined::<u32>(awaited, "an mbarrier")?,
        };
        let waits: [_; WARP] = tabulate(|lane| (addresses[lane], phases[lane]));
        for (lanes, (object, phase)) in crate::machine::groups(warp.active, waits) {
            let lane = lanes.trailing_zeros() as usize;
            let at = warp.locate_in_lane(lane, address.space, object, 8)?;
            if (warp.mbarrier(lane, at)?.phase ^ phase) & significant == 0 {
                warp.poll(at);
                continue;
            }
            complete |= lanes;
            let clock = &warp.cluster.mbarrier(at)?.completed;
            match is_relaxed {
                true => warp.state.order.observe(Scope::Cluster, clock),
                false => warp.state.order.acquire(lanes, clock),
            }
        }
        warp.write_predicate(result, complete, Undefined::NONE);
        Ok(())
    }))
}
