//! A kernel gets the host's registers by value, so what it writes to them ends with it.

use super::logic::Formula;
use super::report::Fault;
use super::{Block, Cause, Definedness, Flow};
use crate::ir::*;

impl Flow<'_> {
    /// Goes back to the host, whose `alive` no return in the kernel has changed.
    pub(super) fn close_device(&mut self, opening: usize, alive: Formula) {
        self.alive = alive;
        self.flights = Default::default();
        // With nothing after it, there is no one to miss the values.
        if self.at + 1 == self.function.statements.len() {
            return;
        }
        for at in opening..self.at {
            for register in self.function.writes(&self.function.statements[at]) {
                if self.reached[at] {
                    let lost = Definedness(Formula::FALSE, Some(Cause::OnDevice(at as u32)));
                    self.write(register, self.here, lost, None);
                }
            }
        }
    }

    #[cold]
    pub(super) fn read_after_kernel(&mut self, register: Register, write: u32) {
        let by_kernel = self.open.iter().any(|block| matches!(block, Block::Device { .. }));
        let fault =
            if by_kernel { Fault::LeftForKernel { write } } else { Fault::LeftForHost { write } };
        self.faults.add(self.at, register, fault);
    }
}

/// Whether the kernel that has the statement at `write` seems to use the host's `register` as a
/// variable of its own, as in `p += tid`: it starts from the host's value, and uses the new one.
pub(super) fn is_used_as_own(function: &Function, register: Register, write: usize) -> bool {
    let is_entry = |statement: &Statement| matches!(statement.op, Op::DeviceEntry(_));
    let opening = function.statements[..write].iter().rposition(is_entry).unwrap_or(0);
    let mut is_written = false;
    let mut uses_old_value = false;
    let mut uses_new_value = false;
    // For each open block, whether it is a loop.
    let mut open = Vec::new();
    for statement in &function.statements[opening..] {
        let reads = function.reads(statement).any(|read| read == register);
        let writes = function.writes(statement).any(|written| written == register);
        uses_old_value |= reads && !is_written && !is_entry(statement);
        uses_new_value |= reads && !writes && (is_written || open.contains(&true));
        is_written |= writes;
        open.extend(statement.op.opens_block().then_some(statement.op.is_loop()));
        if statement.op == Op::End && open.pop().is_some() && open.is_empty() {
            break;
        }
    }
    uses_old_value && uses_new_value
}
