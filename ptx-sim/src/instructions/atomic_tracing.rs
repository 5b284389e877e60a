//! Atomic updates of, or with, values that have undefined bits.

use super::atomic::Update;
use crate::machine::Transfer;
use crate::memory::Hole;
use crate::prelude::*;

const ROLE: &str = "an atomic update";

/// One lane's update.
pub(super) struct Operands<'a> {
    pub(super) lane: usize,
    pub(super) at: Location,
    /// What memory held, which the thread gets.
    pub(super) old: &'a mut Transfer,
    /// The undefined bits of that.
    pub(super) held: Holes,
    pub(super) b: &'a Transfer,
    pub(super) c: &'a Transfer,
}

impl Update {
    /// Faults if the operand `b` has undefined bits that it may not have.
    #[inline]
    pub(super) fn require_operand(self, warp: &mut Warp, b: Undefined) -> Outcome {
        match self {
            // What is only stored may have padding.
            Self::Exchange => {}
            // The bits that it may expect depend on what memory holds.
            Self::CompareAndSwap => warp.note_swap(b),
            Self::Reduce(..) => warp.require_defined(b, ROLE)?,
        }
        Ok(())
    }

    /// Follows one lane's update, and stores its bytes again with the undefined bits that they now
    /// have. It returns whether the update has confirmed a [guess](Cause::Guess).
    #[cold]
    pub(super) fn trace(self, memory: &mut Port, mut operands: Operands) -> Outcome<bool> {
        let Operands { lane, at, b, c, .. } = operands;
        let mut new = operands.old.bytes(lane).to_vec();
        let is_expected = new == b.bytes(lane);
        self.apply(at, &mut new, b.bytes(lane), c.bytes(lane));
        let holes = match self {
            Self::Exchange => b.holes(lane),
            Self::CompareAndSwap => operands.swapped(memory)?,
            Self::Reduce(op, width, _) => reduced(op, width, &operands.held, b.bytes(lane)),
        };
        memory.write(at, &new, &holes)?;
        Ok(is_expected && operands.expects_guess())
    }
}

impl Operands<'_> {
    fn expects_guess(&self) -> bool {
        self.b.holes(self.lane).find(0..self.b.length) == Some(Cause::Guess)
    }

    /// The undefined bits that a compare-and-swap leaves.
    fn swapped(&mut self, memory: &Port) -> Outcome<Holes> {
        let Self { lane, b, c, .. } = *self;
        let length = b.length;
        let mut held = self.held.clone();
        let is_expected = self.old.bytes(lane) == b.bytes(lane);
        if self.expects_guess() {
            // The pass in which guesses are defined judges the bits that nothing wrote.
            if held.find(0..length).is_some_and(Cause::is_unwritten) {
                self.old.set_cause(Cause::Surround);
            }
            let new = c.holes(lane);
            let confirmed = |byte| new.get(byte).filter(|hole| hole.cause != Cause::Guess);
            return Ok(if is_expected { (0..length).map(confirmed).collect() } else { held });
        }
        if let Some(cause) = self.unwritten_surround() {
            self.old.set_cause(Cause::Surround);
            let new = c.holes(lane);
            let stored = |hole: Hole| match hole.cause {
                Cause::Surround => Hole { cause, ..hole },
                _ => hole,
            };
            let swapped = (0..length).map(|byte| new.get(byte).map(stored));
            return Ok(if is_expected { swapped.collect() } else { held });
        }
        memory.require_defined(&b.holes(lane), ROLE)?;
        let differs = |byte: usize| {
            (self.old.bytes(lane)[byte] ^ b.bytes(lane)[byte]) & !held.bits(byte) != 0
        };
        if (0..length).any(differs) {
            return Ok(held);
        }
        let Some(cause) = held.find(0..length) else { return Ok(c.holes(lane)) };
        // Whether it swapped is undefined.
        held.insert(0..length, cause);
        Ok(held)
    }

    /// Libraries update a field that is narrower than a word by swapping the word. They then expect
    /// the bits around the field to be as they read them, even if nothing wrote those. If that is
    /// what is undefined in `b`, this says why the bits are undefined in memory.
    fn unwritten_surround(&self) -> Option<Cause> {
        let held = &self.held;
        let expected = self.b.holes(self.lane);
        let is_as_held = |(byte, hole): (usize, Hole)| {
            hole.cause.is_unwritten() && hole.bits & !held.bits(byte) == 0
        };
        let has_field = (0..self.b.length).any(|byte| expected.bits(byte) != u8::MAX);
        let is_surround = !expected.is_empty() && has_field && expected.iter().all(is_as_held);
        held.find(0..self.b.length).filter(|cause| is_surround && cause.is_unwritten())
    }
}

fn reduced(op: Modifier, width: usize, old: &Holes, operand: &[u8]) -> Holes {
    let hole = |(byte, &operand): (usize, &u8)| {
        let kept = |mask: u8| old.get(byte).and_then(|old| Hole::new(old.bits & mask, old.cause));
        let element = byte - byte % width;
        match op {
            Modifier::And => kept(operand),
            Modifier::Or => kept(!operand),
            Modifier::Xor => kept(u8::MAX),
            _ => Hole::new(u8::MAX, old.find(element..element + width)?),
        }
    };
    operand.iter().enumerate().map(hole).collect()
}
