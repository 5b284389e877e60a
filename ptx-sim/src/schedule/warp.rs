//! Runs one warp for a turn.

use std::hash::{Hash, Hasher};

use super::meeting::exchange_at_once;
use super::strand::{Caller, Spin, State, Strand};
use crate::fault::{FaultKind, Outcome, Violation};
use crate::limits;
use crate::machine::{FULL, Mask, Queue, Ticket, Warp, groups};
use crate::memory::window;
use crate::pointers::Moment;
use crate::program::{Call, Callee, Instruction, Op, Operand, Program, Slot};
use crate::race::Custom;

/// How many laps a loop that polls may take, with things changing, before others get to run.
const POLLING_LAPS: u32 = 32;

/// Why a turn ended, from the least sign of life to the most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Pause {
    /// It waits for other warps, or has exited.
    #[default]
    Blocked,
    /// It polls the same things in vain.
    Spinning,
    /// It keeps polling, but not the same things.
    Polling,
    /// It used up its steps.
    Busy,
}

/// Where a warp's lanes are.
#[derive(Default)]
pub(super) struct Flow {
    pub(super) strands: Vec<Strand>,
    /// Set while the whole warp waits for other warps.
    pub(super) ticket: Option<Ticket>,
    /// How its last turn ended.
    pub(super) pause: Pause,
}

/// Why a strand stopped running.
enum Stop {
    /// It has caught up with another, or used up the turn's steps.
    Interrupted,
    Yielded(Pause),
    /// The instruction there is the scheduler's business, for these lanes.
    At(Mask),
}

impl Flow {
    /// Makes it that of a new warp.
    pub(super) fn restart(&mut self, only: Strand) {
        self.strands.clear();
        self.strands.push(only);
        self.ticket = None;
        self.pause = Pause::default();
    }

    /// Runs for up to `steps` instructions, and takes off those that it used.
    pub(super) fn run(&mut self, warp: &mut Warp, steps: &mut u32) -> Outcome<Pause> {
        let program = warp.launch.program;
        let mut pause = Pause::Blocked;
        while self.pass_barrier(warp)? {
            if *steps == 0 {
                return Ok(Pause::Busy);
            }
            let Some((at, limit)) = self.choose(program) else {
                if self.strands.is_empty() || self.wake_yielded() {
                    break;
                }
                return Err(self.stuck(warp));
            };
            let stop = match warp.world.inspector {
                None => advance::<false>(&mut self.strands[at], warp, limit, steps)?,
                Some(_) => advance::<true>(&mut self.strands[at], warp, limit, steps)?,
            };
            let mut strand = self.strands.remove(at);
            match stop {
                Stop::Interrupted => self.add(strand),
                Stop::Yielded(why) => {
                    pause = pause.max(why);
                    self.add(Strand { state: State::Yielded, ..strand });
                }
                Stop::At(lanes) => {
                    if lanes != strand.lanes {
                        let mut rest = strand.split_off(strand.lanes & !lanes);
                        rest.step(program);
                        self.add(rest);
                    }
                    self.direct(strand, warp, &mut pause)?;
                }
            }
        }
        Ok(pause)
    }

    /// The ready strand that is furthest behind, and the rank at which it would meet another.
    #[inline]
    fn choose(&self, program: &Program) -> Option<(usize, u32)> {
        if let [Strand { state: State::Ready, .. }] = self.strands[..] {
            return Some((0, u32::MAX));
        }
        let ready = self.strands.iter().enumerate().filter(|(_, one)| one.state == State::Ready);
        let (at, strand) = ready.clone().min_by(|(_, a), (_, b)| a.compare(b, program))?;
        let others = ready.filter(|(other, one)| *other != at && one.is_in_call_of(strand));
        Some((at, others.map(|(_, other)| other.rank(program)).min().unwrap_or(u32::MAX)))
    }

    #[inline]
    pub(super) fn add(&mut self, strand: Strand) {
        if strand.lanes != 0 && !self.strands.iter_mut().any(|other| other.absorb(&strand)) {
            self.strands.push(strand);
        }
    }

    /// Readies the strands that yielded, for the next turn, and says whether there were any.
    fn wake_yielded(&mut self) -> bool {
        let yielded = self.strands.iter_mut().filter(|strand| strand.state == State::Yielded);
        yielded.map(|strand| strand.state = State::Ready).count() > 0
    }

    /// Carries out an instruction that moves or holds the strand, in all of its lanes.
    fn direct(&mut self, mut strand: Strand, warp: &mut Warp, pause: &mut Pause) -> Outcome {
        let program = warp.launch.program;
        let op = &program.ops[strand.pc as usize];
        warp.active = strand.lanes;
        if op.is_aligned && strand.lanes != warp.state.live {
            self.add(Strand { state: State::Converging, ..strand });
            return self.settle(warp);
        }
        warp.follow_pointers(strand.pc, Moment::Statement);
        match &op.instruction {
            Instruction::Run(_) => unreachable!("`advance` runs these once the warp is together"),
            Instruction::Retry { attempt, .. } => {
                converge_if_aligned(op, warp);
                let has_succeeded = attempt(warp)?;
                warp.inspect(|it, warp| it.attempt(warp, has_succeeded));
                if has_succeeded {
                    strand.step(program);
                } else {
                    strand.state = State::Yielded;
                    *pause = Pause::Spinning.max(*pause);
                }
            }
            Instruction::Wait { queue, newest } => {
                warp.drain(*queue, *newest)?;
                converge_if_aligned(op, warp);
                if *queue == Queue::Warpgroup {
                    warp.state.units.wgmma.wait(newest.unwrap_or(0));
                    return self.meet_warpgroup(strand, warp);
                }
                strand.step(program);
            }
            Instruction::Collective(_) | Instruction::Barrier(_) => {
                let is_barrier = matches!(op.instruction, Instruction::Barrier(_));
                strand.state = if is_barrier { State::Meeting } else { State::Exchanging };
                self.add(strand);
                return self.settle(warp);
            }
            Instruction::Branch(target) => strand.go_to(*target, program),
            Instruction::BranchTable(index, targets) => {
                let indices = warp.read_defined::<u32>(*index, "a branch")?;
                for (lanes, index) in groups(strand.lanes, indices) {
                    let target = targets.get(index as usize).ok_or_else(|| {
                        let message = format!("index {index} into {} targets", targets.len());
                        Violation::new(FaultKind::OutOfBounds, message).at(warp.site(), lanes)
                    })?;
                    let mut taken = strand.split_off(lanes);
                    taken.go_to(*target, program);
                    self.add(taken);
                }
            }
            Instruction::Call(call) => match call.callee {
                Callee::Direct(callee) => enter(&mut strand, warp, call, callee)?,
                Callee::Indirect(address) => {
                    let addresses = warp.read_defined::<u64>(address, "a call")?;
                    for (lanes, address) in groups(strand.lanes, addresses) {
                        let mut caller = strand.split_off(lanes);
                        let callee = address.wrapping_sub(window::FUNCTIONS) as usize;
                        enter(&mut caller, warp, call, callee)?;
                        self.add(caller);
                    }
                }
            },
            Instruction::Return | Instruction::Exit => match strand.callers.pop() {
                Some(caller) if matches!(op.instruction, Instruction::Return) => {
                    leave(&mut strand, warp, caller)?;
                }
                caller => {
                    if caller.is_none() && op.guard.is_none() {
                        warp.note_ending();
                    }
                    warp.exit()?;
                    warp.note_exit();
                    return self.settle(warp);
                }
            },
        }
        self.add(strand);
        Ok(())
    }

    pub(super) fn hash(&self, hasher: &mut impl Hasher) {
        for strand in &self.strands {
            (strand.lanes, strand.pc, strand.state, &strand.callers).hash(hasher);
        }
    }
}

#[inline]
fn converge_if_aligned(op: &Op, warp: &mut Warp) {
    if op.is_aligned && warp.needs_every_order() {
        warp.state.order.converge(FULL, Custom::Aligned);
    }
}

/// The active lanes in which `guard` holds.
#[inline]
fn guarded(op: &Op, guard: Operand, warp: &Warp) -> Outcome<Mask> {
    let (holds, undefined) = warp.read_predicate(guard);
    warp.require_decided(undefined)?;
    let lanes = warp.active & holds;
    if op.is_aligned && lanes != 0 && lanes != warp.active {
        let message = format!(
            "the whole warp must execute this, but its guard holds only in lanes {lanes:#010x}"
        );
        return Err(Violation::new(FaultKind::DivergentBarrier, message));
    }
    Ok(lanes)
}

/// The interpreter's inner loop: runs a strand until it has to stop, or has reached `limit`.
fn advance<const IS_INSPECTED: bool>(
    strand: &mut Strand,
    warp: &mut Warp,
    limit: u32,
    steps: &mut u32,
) -> Outcome<Stop> {
    let ops = &warp.launch.program.ops[..];
    (warp.pc, warp.frame) = (strand.pc, strand.frame);
    let mut op = &ops[strand.pc as usize];
    strand.spin.watched = None;
    let checks_wgmma = warp.launch.checks && !warp.launch.program.wgmma_uses.is_empty();
    // Whether nothing needs to see each operation.
    let is_unobserved = !(IS_INSPECTED || checks_wgmma || warp.launch.pointers.need_following());
    let stop = loop {
        if std::mem::take(&mut strand.is_lapping)
            && let Some(digest) = warp.state.polled.take()
            && let Some(pause) = spin(&mut strand.spin, digest, warp.world.changes)
        {
            strand.spin.watched = warp.state.watched;
            break Stop::Yielded(pause);
        }
        if is_unobserved && op.straight > 0 {
            // The ranks of a straight rise by two, and it must stop short of the limit.
            let most = op.straight.min(*steps - 1).min((limit - 1).saturating_sub(op.rank.own) / 2);
            *steps -= run_straight(warp, strand.lanes, most)?;
            op = &ops[warp.pc as usize];
        }
        *steps -= 1;
        warp.active = strand.lanes;
        if IS_INSPECTED {
            warp.inspect(|it, warp| it.step(warp));
        }
        let lanes = op.guard.map_or(Ok(strand.lanes), |guard| guarded(op, guard, warp))?;
        if checks_wgmma && lanes != 0 {
            warp.active = lanes;
            warp.check_wgmma_registers()?;
        }
        warp.pc = match &op.instruction {
            _ if lanes == 0 => warp.pc + 1,
            Instruction::Run(body) if !op.is_aligned || lanes == warp.state.live => {
                warp.active = lanes;
                converge_if_aligned(op, warp);
                body(warp)?;
                warp.follow_pointers(warp.pc, Moment::Statement);
                warp.pc + 1
            }
            Instruction::Branch(target) if lanes == strand.lanes => *target,
            Instruction::Collective(it)
                if lanes == warp.state.live && exchange_at_once(warp, it) =>
            {
                warp.pc + 1
            }
            _ => break Stop::At(lanes),
        };
        let next = &ops[warp.pc as usize];
        strand.is_lapping = next.rank.own <= op.rank.own;
        op = next;
        if *steps == 0 || if strand.is_lapping { op.rank.lap } else { op.rank.own } >= limit {
            break Stop::Interrupted;
        }
    };
    (strand.pc, strand.frame) = (warp.pc, warp.frame);
    Ok(stop)
}

/// Runs up to so many operations of a [straight](Op::straight), and says how many it did.
#[inline(never)]
fn run_straight(warp: &mut Warp, lanes: Mask, most: u32) -> Outcome<u32> {
    let first = warp.pc;
    warp.active = lanes;
    for (pc, op) in (first + 1..).zip(&warp.launch.program.ops[first as usize..][..most as usize]) {
        match &op.instruction {
            Instruction::Run(body) => body(warp)?,
            Instruction::Collective(it)
                if lanes == warp.state.live && exchange_at_once(warp, it) => {}
            _ => break,
        }
        warp.pc = pc;
    }
    Ok(warp.pc - first)
}

/// Judges a lap that has polled, and says if the strand should now let others run.
fn spin(last: &mut Spin, digest: u64, changes: u64) -> Option<Pause> {
    let in_vain = (last.digest, last.changes) == (digest, changes);
    let gives_up = in_vain || last.laps >= POLLING_LAPS;
    let laps = if gives_up { 0 } else { last.laps + 1 };
    *last = Spin { digest, changes, laps, watched: None };
    gives_up.then_some(if in_vain { Pause::Spinning } else { Pause::Polling })
}

/// Moves the values in `from` to `to`, with a change of frame in between.
fn pass(
    warp: &mut Warp,
    [from, to]: [&[Slot]; 2],
    change_frame: impl FnOnce(&mut Warp) -> Outcome,
) -> Outcome {
    let values: Vec<_> = from.iter().map(|slot| warp.take(*slot)).collect::<Outcome<_>>()?;
    change_frame(warp)?;
    to.iter().zip(&values).try_for_each(|(slot, value)| warp.give(*slot, value))
}

fn enter(strand: &mut Strand, warp: &mut Warp, call: &Call, callee: usize) -> Outcome {
    (warp.active, warp.frame) = (strand.lanes, strand.frame);
    let program = warp.launch.program;
    let routine = program.routines.get(callee).filter(|routine| {
        program.module.functions[callee].kind == ptx_program::FunctionKind::Func
            && routine.parameters.len() == call.arguments.len()
            && routine.results.len() == call.results.len()
    });
    let Some((routine, entry)) = routine.and_then(|routine| Some((routine, routine.entry?))) else {
        let message = "the address called is not that of a function with this prototype";
        return Err(Violation::new(FaultKind::InvalidOperand, message));
    };
    if strand.callers.len() as u64 >= limits::CALL_DEPTH {
        let message = format!("calls are nested more than {} deep", limits::CALL_DEPTH);
        return Err(Violation::new(FaultKind::StackOverflow, message));
    }
    warp.follow_pointers(strand.pc, Moment::Call);
    pass(warp, [&call.arguments, &routine.parameters], |warp| warp.enter(routine))?;
    strand.callers.push(Caller { pc: strand.pc, frame: strand.frame, callee });
    (strand.pc, strand.frame) = (entry, warp.frame);
    Ok(())
}

fn leave(strand: &mut Strand, warp: &mut Warp, caller: Caller) -> Outcome {
    let program = warp.launch.program;
    (strand.pc, strand.frame) = (caller.pc, caller.frame);
    if let Instruction::Call(call) = &program.ops[caller.pc as usize].instruction {
        pass(warp, [&program.routines[caller.callee].results, &call.results], |warp| {
            warp.frame = caller.frame;
            Ok(())
        })?;
        warp.follow_pointers(caller.pc, Moment::Return);
    }
    strand.step(program);
    Ok(())
}
