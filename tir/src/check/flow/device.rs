//! A kernel gets the host's registers by value, so what it writes to them ends with it.

use rustc_hash::FxHashSet;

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
        self.faults.add(self.at, register, Fault::LeftOnDevice { write, by_kernel });
    }
}

/// Whether the kernel that has the statement at `write` seems to use the host's `register` as a
/// variable of its own, as in `p += tid`. It then reads the register, and makes it a pointer or a
/// value that the host could not have computed.
pub(super) fn is_used_as_own(function: &Function, register: Register, write: usize) -> bool {
    let is_entry = |statement: &Statement| matches!(statement.op, Op::DeviceEntry(_));
    let opening = function.statements[..write].iter().rposition(is_entry).unwrap_or(0);
    let mut device_values = FxHashSet::default();
    let mut is_read = false;
    // For each open block, whether it is a loop.
    let mut open = Vec::new();
    for statement in &function.statements[opening..] {
        let writes_it = function.writes(statement).any(|written| written == register);
        is_read |= !writes_it && function.reads(statement).any(|read| read == register);
        let is_device_value = !matches!(statement.op, Op::Compute(_))
            || open.contains(&true)
            || function.reads(statement).any(|read| device_values.contains(&read));
        device_values.extend(function.writes(statement).filter(|_| is_device_value));
        open.extend(statement.op.opens_block().then_some(statement.op.is_loop()));
        if statement.op == Op::End && open.pop().is_some() && open.is_empty() {
            break;
        }
    }
    let is_pointer = matches!(function.type_of(register), ValueType::Pointer(..));
    is_read && (is_pointer || device_values.contains(&register))
}
