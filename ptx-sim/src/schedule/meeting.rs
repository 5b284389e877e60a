//! Where the strands of a warp wait for each other: aligned instructions, collectives, barriers.

use ptx_table::Modifier;
use smallvec::SmallVec;

use super::strand::{State, Strand};
use super::warp::Flow;
use crate::fault::{FaultKind, Outcome, Violation};
use crate::machine::{
    Arrival, FULL, Lanes, Mask, NAMED_BARRIERS, Queue, Release, Undefined, WARP, Warp, Word,
    groups, lanes_of, permute,
};
use crate::pointers::Moment;
use crate::program::{Barrier, BarrierAction, Collective, Instruction};
use crate::race::Custom;

/// Points `warp` at some lanes of a strand, and returns the instruction there.
fn focus<'a>(warp: &mut Warp<'a>, strand: &Strand, lanes: Mask) -> &'a Instruction {
    (warp.active, warp.pc, warp.frame) = (strand.lanes & lanes, strand.pc, strand.frame);
    &warp.launch.program.ops[strand.pc as usize].instruction
}

fn invalid(message: String) -> Violation {
    Violation::new(FaultKind::InvalidOperand, message)
}

impl Flow {
    /// Lets the strands go on whose wait for other lanes is over.
    pub(super) fn settle(&mut self, warp: &mut Warp) -> Outcome {
        while let Some((collective, lanes)) = self.complete_collective(warp)? {
            self.exchange(warp, collective, lanes);
        }
        match &mut self.strands[..] {
            [] => {}
            [only] if only.state == State::Converging => only.state = State::Ready,
            all if all.iter().all(|strand| strand.state == State::Meeting) => self.arrive(warp)?,
            _ => {}
        }
        Ok(())
    }

    /// Finds a collective that all its live members have reached, and returns them.
    fn complete_collective<'a>(
        &self,
        warp: &mut Warp<'a>,
    ) -> Outcome<Option<(&'a Collective, Mask)>> {
        // Each collective and mask that is waited at, with the lanes that wait there.
        let mut meetings = SmallVec::<[(&Collective, Mask, Mask); 4]>::new();
        for strand in self.strands.iter().filter(|strand| strand.state == State::Exchanging) {
            let Instruction::Collective(collective) = focus(warp, strand, FULL) else { continue };
            let masks = warp.read_defined::<Mask>(collective.members, "a member mask")?;
            for (lanes, members) in groups(strand.lanes, masks) {
                if let Some(lane) = lanes_of(lanes & !members).next() {
                    let message = format!("lane {lane} is not in its member mask {members:#010x}");
                    return Err(invalid(message).in_lane(lane));
                }
                let mut known = meetings.iter_mut();
                match known.find(|known| known.0.form == collective.form && known.1 == members) {
                    Some(meeting) => meeting.2 |= lanes,
                    None => meetings.push((collective, members, lanes)),
                }
            }
        }
        let complete =
            meetings.iter().find(|(_, members, lanes)| members & warp.state.live == *lanes);
        Ok(complete.map(|&(collective, _, lanes)| (collective, lanes)))
    }

    fn exchange(&mut self, warp: &mut Warp, collective: &Collective, lanes: Mask) {
        let involved = self.strands.iter_mut().filter(|strand| strand.lanes & lanes != 0);
        let members: SmallVec<[Strand; 2]> =
            involved.map(|strand| strand.split_off(strand.lanes & lanes)).collect();
        self.strands.retain(|strand| strand.lanes != 0);

        let mut inputs = [Word::ZERO; 3];
        for strand in &members {
            let Instruction::Collective(own) = focus(warp, strand, FULL) else { continue };
            for (input, &(operand, word)) in inputs.iter_mut().zip(&own.inputs) {
                *input = warp.read_any(operand, word).or_else(strand.lanes, input);
            }
        }
        let (value, holds, undefined) = (collective.exchange)(lanes, &inputs);
        for mut strand in members {
            if let Instruction::Collective(own) = focus(warp, &strand, FULL) {
                warp.write_exact(own.value, 0, &value);
                warp.write_predicate(own.predicate, holds, undefined);
            }
            strand.step(warp.launch.program);
            self.add(strand);
        }
        order_members(warp, collective, lanes);
    }

    /// Counts the warp as arrived, if all its strands are at the same barrier.
    fn arrive(&mut self, warp: &mut Warp) -> Outcome {
        let mut agreed = None;
        let mut votes = [0; 2];
        for strand in &self.strands {
            let Instruction::Barrier(barrier) = focus(warp, strand, FULL) else { continue };
            let own = (identify(barrier, warp)?, barrier.action == BarrierAction::Arrive);
            if *agreed.get_or_insert(own) != own {
                return Ok(());
            }
            if let BarrierAction::Reduce { predicate, .. } = barrier.action {
                let (holds, undefined) = warp.read_predicate(predicate);
                warp.require_defined(undefined, "a barrier")?;
                votes[0] += (holds & strand.lanes).count_ones();
                votes[1] += (!holds & strand.lanes).count_ones();
            }
        }
        let Some(((number, wants), only_arrives)) = agreed else { return Ok(()) };
        for strand in &self.strands {
            let Instruction::Barrier(barrier) = focus(warp, strand, FULL) else { continue };
            warp.check_arrival((number, wants), barrier, strand.kernel_pc())?;
        }
        warp.state.order.synchronize(FULL);
        warp.check_turn(number, !only_arrives)?;
        let own = Release { votes, has_passers: only_arrives, ..Release::default() };
        let ticket = warp.arrive(number, wants, own)?;
        warp.inspect(|it, warp| it.enter_barrier(warp, &ticket, !only_arrives));
        match only_arrives {
            true => self.step_all(warp),
            false => self.ticket = Some(ticket),
        }
        Ok(())
    }

    /// Waits for the rest of the warpgroup, which orders nothing but its matrix operations.
    pub(super) fn meet_warpgroup(&mut self, strand: Strand, warp: &mut Warp) -> Outcome {
        let group = warp.index_in_block() as u32 / 4;
        let wants = Arrival::Warps(0b1111 << (4 * group));
        let ticket = warp.arrive(NAMED_BARRIERS + group, wants, Release::default())?;
        warp.inspect(|it, warp| it.enter_barrier(warp, &ticket, true));
        self.ticket = Some(ticket);
        self.add(Strand { state: State::Meeting, ..strand });
        Ok(())
    }

    /// Says whether the warp is free to run, after moving it past a barrier that has opened.
    pub(super) fn pass_barrier(&mut self, warp: &mut Warp) -> Outcome<bool> {
        let Some(ticket) = &self.ticket else { return Ok(true) };
        let Some(Release { clock, votes: [ayes, noes], warps, is_for_all, .. }) = ticket.get()
        else {
            return Ok(false);
        };
        warp.state.order.acquire(FULL, clock);
        warp.inspect(|it, warp| it.leave_barrier(warp, ticket));
        for strand in &self.strands {
            let Instruction::Barrier(barrier) = focus(warp, strand, FULL) else {
                warp.observe(Queue::Warpgroup);
                continue;
            };
            if *is_for_all {
                warp.check_passage(strand.kernel_pc(), *warps)?;
            }
            if let BarrierAction::Reduce { operation, destination, .. } = barrier.action {
                let holds = if operation == Modifier::And { *noes == 0 } else { *ayes > 0 };
                match operation {
                    Modifier::Popc => warp.write(destination, &Lanes::splat(*ayes)),
                    _ => {
                        warp.write_predicate(destination, Mask::from(holds) * FULL, Undefined::NONE)
                    }
                }
            }
        }
        self.ticket = None;
        self.step_all(warp);
        Ok(true)
    }

    fn step_all(&mut self, warp: &Warp) {
        self.strands.iter_mut().for_each(|strand| strand.step(warp.launch.program));
    }
}

/// Carries out a collective that all live lanes have reached together, and says so, if they are all
/// its members. No strand then has to wait.
pub(super) fn exchange_at_once(warp: &mut Warp, collective: &Collective) -> bool {
    warp.active = warp.state.live;
    let Some(masks) = warp.defined_row(collective.members, 0) else { return false };
    let members = masks[warp.first_lane()];
    if warp.active & !members != 0 || masks.iter().fold(0, |any, mask| any | mask ^ members) != 0 {
        return false;
    }
    warp.follow_pointers(warp.pc, Moment::Statement);
    if shuffle_whole_warp(warp, collective).is_none() {
        let mut inputs = [Word::ZERO; 3];
        for (input, &(operand, word)) in inputs.iter_mut().zip(&collective.inputs) {
            *input = warp.read_any(operand, word).or_else(warp.active, input);
        }
        let (value, holds, undefined) = &(collective.exchange)(warp.active, &inputs);
        warp.write_exact(collective.value, 0, value);
        warp.write_predicate(collective.predicate, *holds, *undefined);
    }
    order_members(warp, collective, warp.active);
    true
}

/// Moves values between lanes, if that is all that the collective does, and none is undefined.
#[inline(always)]
fn shuffle_whole_warp(warp: &mut Warp, collective: &Collective) -> Option<()> {
    let route = collective.route.filter(|_| warp.active == FULL)?;
    let input = |at: usize| warp.defined_row(collective.inputs[at].0, 0);
    let values = input(0)?;
    let mut sources = [0; WARP];
    let holds = route(input(1)?, input(2)?, &mut sources);
    let mut row = [0; WARP];
    permute(&mut row, values, &sources);
    warp.write_defined(collective.value, 0, &row);
    warp.write_predicate(collective.predicate, holds, Undefined::NONE);
    Some(())
}

fn order_members(warp: &mut Warp, collective: &Collective, lanes: Mask) {
    if !warp.needs_every_order() {
        return;
    }
    // Like a barrier of the block, one of all live lanes orders those that have exited too.
    let lanes = if lanes == warp.state.live { FULL } else { lanes };
    match collective.orders_memory {
        true => warp.state.order.synchronize(lanes),
        false => warp.state.order.converge(lanes, Custom::Collective),
    }
}

/// The barrier's number, and whom it waits for.
fn identify(barrier: &Barrier, warp: &Warp) -> Outcome<(u32, Arrival)> {
    let number = warp.read_uniform::<u32>(barrier.number, "a barrier's number")?;
    if number >= NAMED_BARRIERS {
        return Err(invalid(format!("there is no barrier {number}; they go from 0 to 15")));
    }
    let threads = barrier.threads.map(|count| warp.read_uniform(count, "a barrier's thread count"));
    let whole_block = warp.launch.geometry.warps_per_block() * WARP as u32;
    let wants = match threads.transpose()?.unwrap_or(0_u32) {
        threads if threads == 0 || threads == whole_block => Arrival::Warps(u32::MAX),
        threads if threads % WARP as u32 == 0 => Arrival::Count(threads / WARP as u32),
        threads => {
            return Err(invalid(format!("a barrier waits for whole warps, not {threads} threads")));
        }
    };
    Ok((number, wants))
}
