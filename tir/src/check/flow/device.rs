//! A kernel gets the host's registers by value, so what it writes to them ends with it.

use ptx_program::flow::Formula;

use super::Walk;
use crate::ir::*;

impl Walk<'_, '_> {
    /// Goes back to the host, whose `alive` no return in the kernel has changed.
    pub(super) fn close_device(&mut self, opening: usize, alive: Formula) {
        self.flow.alive = alive;
        self.flow.land_all();
        // With nothing after it, there is no one to miss the values.
        if self.at + 1 == self.function.statements.len() {
            return;
        }
        for at in opening..self.at {
            if self.flow.has_reached(at) {
                self.flow.lose_writes(at);
            }
        }
    }
}

/// Whether each statement is run by a kernel. The operands of a launch are read by the host.
pub(super) fn on_device(function: &Function) -> Vec<bool> {
    let mut scope = ScopeTracker::default();
    let is_inside = |statement: &Statement| {
        let was_open = scope.is_open();
        scope.step(statement.op);
        was_open
    };
    function.statements.iter().map(is_inside).collect()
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
