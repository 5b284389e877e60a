//! The frames of calls, and what passes between them.

use ptx_table::Space;

use super::{Cause, Frame, Lanes, Semantics, Transfer, WARP, Warp, Word, lanes_of};
use crate::fault::{FaultKind, Outcome, Violation};
use crate::limits;
use crate::program::{Routine, Slot};

/// The rows that a warp's calls may take beyond its kernel's, which bounds a recursion's memory.
const MAX_ROWS: u32 = 1 << 19;

fn overflow(message: String) -> Violation {
    Violation::new(FaultKind::StackOverflow, message)
}

impl Warp<'_> {
    /// Gives the active lanes a frame for `routine` above the current one.
    pub(crate) fn enter(&mut self, routine: &Routine) -> Outcome {
        let rows = self.frame.rows_end;
        if rows > MAX_ROWS {
            return Err(overflow(format!("calls hold more than {MAX_ROWS} registers")));
        }
        let local = self.grow_stack(routine.local_bytes.into(), routine.local_alignment)?;
        self.frame = Frame { rows, rows_end: rows + routine.rows, local, ..self.frame };
        self.state.registers.make_room(self.frame.rows_end as usize, &mut self.world.headroom)?;
        self.state.registers.open(rows as usize, routine, self.active, self.launch.fill);
        Ok(())
    }

    /// Adds undefined bytes to the active lanes' stacks, and returns their address.
    pub(crate) fn grow_stack(&mut self, bytes: u64, alignment: u32) -> Outcome<u32> {
        let start = u64::from(self.frame.local_end).next_multiple_of(alignment.max(16).into());
        let end = start.saturating_add(bytes);
        if end > limits::STACK_BYTES + u64::from(super::STACK_START) {
            let limit = limits::STACK_BYTES;
            return Err(overflow(format!("the thread needs more than {limit} bytes of stack")));
        }
        self.frame.local_end = end as u32;
        if bytes > 0 {
            let cause = self.launch.checks.then_some(Cause::LocalMemory);
            self.state.stacks.resize_with(WARP, Default::default);
            for lane in lanes_of(self.active) {
                let stack = &mut self.state.stacks[lane];
                stack.make_room(end as usize, &mut self.world.headroom)?;
                stack.forget(start as usize..end as usize, self.launch.fill, cause);
            }
        }
        Ok(start as u32)
    }

    /// The words of an argument or result.
    pub(crate) fn take(&mut self, slot: Slot) -> Outcome<Vec<Word>> {
        match slot {
            Slot::Register(operand) => {
                Ok((0..operand.words()).map(|word| self.read_any(operand, word)).collect())
            }
            Slot::Frame { offset, words } => (0..words)
                .map(|word| {
                    let mut transfer = Transfer::new(4);
                    let at = self.word_at(offset, word);
                    self.load(&mut transfer, Space::Local, &at, Semantics::WEAK)?;
                    Ok(transfer.word(0, 4))
                })
                .collect(),
        }
    }

    /// Sets an argument or result.
    pub(crate) fn give(&mut self, slot: Slot, values: &[Word]) -> Outcome {
        for (word, value) in (0..).zip(values) {
            match slot {
                Slot::Register(operand) if operand.bytes == 0 => {
                    self.write(
                        operand,
                        &Lanes::from_fn(value.undefined(), |lane| value[lane] != 0),
                    );
                    break;
                }
                Slot::Register(operand) => self.write_exact(operand, word as usize, value),
                Slot::Frame { words, .. } if word >= words => break,
                Slot::Frame { offset, .. } => {
                    let mut transfer = Transfer::new(4);
                    transfer.set_word(0, 4, value);
                    self.store(
                        &transfer,
                        Space::Local,
                        &self.word_at(offset, word),
                        Semantics::WEAK,
                    )?;
                }
            }
        }
        Ok(())
    }

    fn word_at(&self, offset: u32, word: u32) -> [u64; WARP] {
        [(self.frame.local + offset + 4 * word).into(); WARP]
    }
}
