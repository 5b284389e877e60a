//! The rules for the registers of `wgmma.mma_async`: its accumulator, and A.
//!
//! ```text
//! add.f32 %d0, ...;          // touches %d0, so a fence is needed
//! wgmma.fence;
//! wgmma.mma_async {%d0 ..};  // %d0 is in flight from here,
//! wgmma.commit_group;
//! wgmma.wait_group 0;        // to here
//! ```
//!
//! 1. Nothing may read or write a register in flight.
//! 2. A fence must lie between the last touch of a register and a multiply that uses it.
//!
//! Multiplies of one shape may share an accumulator, and any multiplies may share an A.
//!
//! Triton leaves `mov`s in both windows for ptxas to remove, so a `mov` itself is only a warning,
//! unless it destroys a value in flight, or sets a constant after a wait. What it has copied in
//! flight is *stale*, and to use that is an error. But a `mov` that splits two `.f16` sums only
//! renames them, as Triton does: the halves are in flight, and are right after the wait.

use super::uses::{Use, Watched};
use crate::prelude::*;

/// M, N and K.
pub(super) type Shape = [usize; 3];

/// What a register is to a multiply.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Accumulator(Shape),
    A,
}

/// The latest multiply to have a register, which may have completed since.
#[derive(Clone, Copy)]
struct Flight {
    pc: u32,
    /// How many groups were committed before it.
    group: u64,
    part: Part,
    /// Whether each of the multiply's registers holds two `.f16` sums.
    holds_halves: bool,
    /// Whether the register is only a copy of its accumulator.
    is_copy: bool,
}

/// A `mov` that copied a register in flight.
#[derive(Clone, Copy)]
struct EarlyCopy {
    pc: u32,
    flight: Flight,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Manner {
    Read,
    Write,
    Copy,
    Multiply(Part),
}

/// The latest access to a register.
#[derive(Clone, Copy)]
struct Touch {
    pc: u32,
    /// How many fences came before it.
    fences: u64,
    manner: Manner,
}

#[derive(Clone, Copy, Default)]
struct Register {
    flight: Option<Flight>,
    touch: Option<Touch>,
    /// Where its value is from, if that is stale.
    stale: Option<EarlyCopy>,
}

/// Where a warp stands with `wgmma`.
#[derive(Default)]
pub(crate) struct Progress {
    fences: u64,
    committed_groups: u64,
    completed_groups: u64,
    has_waited_since_fence: bool,
    /// Empty until a watched register is used.
    registers: Vec<Register>,
}

impl Progress {
    pub(super) fn fence(&mut self) {
        self.fences += 1;
        self.has_waited_since_fence = false;
    }

    pub(super) fn commit(&mut self) {
        self.committed_groups += 1;
    }

    /// Completes the committed groups but the `newest`.
    pub(crate) fn wait(&mut self, newest: u32) {
        let due = self.committed_groups.saturating_sub(newest.into());
        self.completed_groups = self.completed_groups.max(due);
        self.has_waited_since_fence = true;
    }

    fn in_flight(&self, register: Watched) -> Option<Flight> {
        self.registers[register].flight.filter(|flight| flight.group >= self.completed_groups)
    }

    /// The multiply that a write of the register would disturb.
    fn owner(&self, register: Watched) -> Option<Flight> {
        self.in_flight(register).filter(|flight| !flight.is_copy)
    }

    fn unfenced(&self, register: Watched) -> Option<Touch> {
        self.registers[register].touch.filter(|touch| touch.fences == self.fences)
    }
}

impl Warp<'_> {
    fn progress(&mut self) -> &mut Progress {
        let progress = &mut self.state.units.wgmma;
        progress.registers.resize(self.launch.program.wgmma_uses.watched, Register::default());
        progress
    }

    fn touch(&self, manner: Manner) -> Touch {
        Touch { pc: self.pc, fences: self.state.units.wgmma.fences, manner }
    }

    /// Precedes each operation of a module that has `wgmma`.
    pub(crate) fn check_wgmma_registers(&mut self) -> Outcome {
        match self.launch.program.wgmma_uses.at(self.pc) {
            // No compiler has moved this constant past a fence: the fence is missing.
            Some(Use::Copy { from, to })
                if from.is_empty() && self.state.units.wgmma.has_waited_since_fence =>
            {
                self.check_other(from, to)
            }
            Some(Use::Copy { from, to }) => self.check_copy(from, to),
            Some(Use::Other { reads, writes }) => self.check_other(reads, writes),
            // A multiply checks itself, once its warp is together.
            Some(Use::Multiply { .. }) | None => Ok(()),
        }
    }

    fn check_other(&mut self, reads: &[Watched], writes: &[Watched]) -> Outcome {
        for &register in reads {
            if let Some(flight) = self.progress().in_flight(register) {
                return Err(self.too_early("reads", flight));
            }
            if let Some(copy) = self.progress().registers[register].stale {
                return Err(self.uses_stale(copy));
            }
            let touch = self.touch(Manner::Read);
            let progress = self.progress();
            // A copy inherits a write, so a read must not hide one.
            if progress.unfenced(register).is_none_or(|last| last.manner != Manner::Write) {
                progress.registers[register].touch = Some(touch);
            }
        }
        for &register in writes {
            if let Some(flight) = self.progress().owner(register) {
                return Err(self.too_early("writes", flight));
            }
            let touch = Some(self.touch(Manner::Write));
            self.progress().registers[register] = Register { touch, ..Register::default() };
        }
        Ok(())
    }

    fn check_copy(&mut self, from: &[Watched], to: &[Watched]) -> Outcome {
        let own = self.touch(Manner::Copy);
        let mut copied = Register { touch: Some(own), ..Register::default() };
        for &register in from {
            copied.stale = copied.stale.or(self.progress().registers[register].stale);
            if let Some(flight) = self.progress().in_flight(register) {
                self.warn(self.too_early("copies", flight))?;
                let renames = flight.is_copy || (flight.holds_halves && to.len() == 2);
                if !renames {
                    copied.stale = Some(EarlyCopy { pc: self.pc, flight });
                }
                if flight.part != Part::A {
                    copied.flight = Some(Flight { is_copy: true, ..flight });
                }
            }
            let progress = self.progress();
            let last = progress.unfenced(register);
            match last.map(|last| last.manner) {
                Some(Manner::Write) => copied.touch = last,
                Some(Manner::Read) => {}
                Some(Manner::Copy | Manner::Multiply(_)) | None => {
                    progress.registers[register].touch = Some(own);
                }
            }
        }
        for &register in to {
            let mut copied = copied;
            match (self.progress().owner(register), &mut copied.flight) {
                (None, _) => {}
                (Some(owner), None) => return Err(self.too_early("writes", owner)),
                // A loop copies its accumulator back.
                (Some(_), Some(flight)) => {
                    flight.is_copy = false;
                    copied.stale = None;
                }
            }
            self.progress().registers[register] = copied;
        }
        Ok(())
    }

    /// Puts the registers of the multiply here in flight, if it may have them.
    pub(super) fn claim_wgmma_registers(&mut self, shape: Shape) -> Outcome {
        if self.progress().fences == 0 {
            let message = "a `wgmma.fence` must come before a warp's first `wgmma.mma_async`";
            return Err(Violation::new(FaultKind::MissingWait, message));
        }
        let Some(Use::Multiply { accumulator, a }) = self.launch.program.wgmma_uses.at(self.pc)
        else {
            return Ok(());
        };
        let a = a.iter().map(|&register| (register, Part::A));
        let parts =
            a.chain(accumulator.iter().map(|&register| (register, Part::Accumulator(shape))));
        let mut copy = None;
        for (register, part) in parts.clone() {
            let progress = self.progress();
            let changes_part = |flight: &Flight| match part {
                Part::A => flight.part != Part::A,
                Part::Accumulator(_) => flight.part == Part::A,
            };
            if let Some(flight) = progress.in_flight(register).filter(changes_part) {
                return Err(self.too_early("uses", flight));
            }
            // ptxas chains two multiplies whose accumulators only a `mov` connects.
            if let Some(copy) =
                progress.registers[register].stale.filter(|it| changes_part(&it.flight))
            {
                return Err(self.uses_stale(copy));
            }
            match progress.unfenced(register) {
                None => {}
                Some(touch) if touch.manner == Manner::Multiply(part) => {}
                Some(touch) if touch.manner == Manner::Copy => {
                    _ = copy.get_or_insert((part, touch))
                }
                Some(touch) => return Err(self.lacks_fence(part, touch)),
            }
        }
        if let Some((part, touch)) = copy {
            self.warn(self.lacks_fence(part, touch))?;
        }
        for (register, part) in parts {
            let group = self.progress().committed_groups;
            let holds_halves = part != Part::A && accumulator.len() == shape[1] / 4;
            let flight = Some(Flight { pc: self.pc, group, part, holds_halves, is_copy: false });
            let touch = Some(self.touch(Manner::Multiply(part)));
            self.progress().registers[register] = Register { flight, touch, stale: None };
        }
        Ok(())
    }

    #[cold]
    fn too_early(&self, verb: &str, flight: Flight) -> Violation {
        let message = format!(
            "this {verb} {} of a `wgmma.mma_async` ({}) before the wait for it; a \
             `wgmma.commit_group` and a `wgmma.wait_group` that covers its group belong in between",
            flight.part.describe(),
            self.launch.program.describe_line(flight.pc),
        );
        Violation::new(FaultKind::MissingWait, message)
    }

    #[cold]
    fn uses_stale(&self, EarlyCopy { pc, flight }: EarlyCopy) -> Violation {
        let message = format!(
            "this uses a copy of {} of a `wgmma.mma_async` ({}), which was made before the wait for \
             it ({}); the `mov` belongs after the `wgmma.wait_group`",
            flight.part.describe(),
            self.launch.program.describe_line(flight.pc),
            self.launch.program.describe_line(pc),
        );
        Violation::new(FaultKind::MissingWait, message)
    }

    #[cold]
    fn lacks_fence(&self, part: Part, touch: Touch) -> Violation {
        let how = match touch.manner {
            Manner::Read => "read",
            Manner::Write => "written",
            Manner::Copy => "in a `mov`",
            Manner::Multiply(Part::A) => "the A of another multiply",
            Manner::Multiply(Part::Accumulator(_)) if part == Part::A => "an accumulator",
            Manner::Multiply(Part::Accumulator(_)) => "the accumulator of another shape",
        };
        let message = format!(
            "{} was {how} since the last `wgmma.fence` ({}); a `wgmma.fence` belongs in between",
            part.describe(),
            self.launch.program.describe_line(touch.pc),
        );
        Violation::new(FaultKind::MissingWait, message)
    }
}

impl Part {
    fn describe(self) -> &'static str {
        match self {
            Self::Accumulator(_) => "a register of the accumulator",
            Self::A => "a register of the matrix A",
        }
    }
}
