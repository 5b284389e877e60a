//! `!p` and `tile.start()` are values: writing `p` does not change the first, and moving the second
//! does not move the tile. So each is made from a snapshot, which is a copy of the register.
//!
//! Nearly always neither is written while the snapshot is in use. Those snapshots are taken out
//! again when the function is finished, and so cost nothing.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Kernel, Variable};
use crate::ir::*;

impl Kernel {
    /// The present value of `variable`, in a register that is the caller's own.
    #[track_caller]
    pub(crate) fn snapshot<V: Variable>(&self, variable: V) -> V {
        let snapshot: V = self.compute(ScalarOp::Copy, [variable.as_source()]);
        self.draft().snapshots.push(snapshot.handle().register());
        snapshot
    }
}

/// Replaces each of `snapshots` by the register that it copies, where that means the same.
pub(super) fn drop_needless(function: &mut Function, snapshots: &[Register]) {
    if snapshots.is_empty() {
        return;
    }
    let uses = Uses::new(function);
    let loops = Loops::new(function);
    let mut originals = FxHashMap::default();
    for &snapshot in snapshots {
        let &[taken] = uses.writes(snapshot) else { continue };
        // A later register is the stand-in for one of another function.
        let original = function.operands(&function.statements[taken])[1].register();
        let Some(original) = original.filter(|&original| original < snapshot) else { continue };
        let original = originals.get(&original).copied().unwrap_or(original);
        let last_use = uses.reads(snapshot).last().copied().unwrap_or(taken);
        let changes = uses.first_write_in(original, loops.between(taken, last_use)).is_some();
        // One that has no value yet can only be meant as a name for the later one.
        let has_value = uses.first_write_in(original, 0..taken).is_some()
            || function.parameters.iter().any(|parameter| parameter.register == original);
        if !(changes && has_value) {
            originals.insert(snapshot, original);
        }
    }
    remove(function, &originals);
}

/// Takes out the snapshots, their statements and their register numbers.
fn remove(function: &mut Function, originals: &FxHashMap<Register, Register>) {
    for statement in std::mem::take(&mut function.statements) {
        if !function.writes(&statement).any(|register| originals.contains_key(&register)) {
            function.statements.push(statement);
        }
    }
    let mut numbers: Vec<Register> = Vec::new();
    for (register, ty) in (0..).map(Register).zip(std::mem::take(&mut function.registers)) {
        let original = originals.get(&register).map(|original| numbers[original.index()]);
        numbers.push(original.unwrap_or_else(|| function.add_register(ty)));
    }
    function.rename_registers(|register| numbers[register.index()]);
}

/// Which loops each statement is in.
struct Loops {
    ends: Vec<usize>,
    /// For each statement, the opening of the innermost loop around it.
    around: Vec<Option<usize>>,
}

impl Loops {
    fn new(function: &Function) -> Self {
        let ends = function.block_ends();
        let mut open: Vec<usize> = Vec::new();
        let mut around = Vec::new();
        for (at, statement) in function.statements.iter().enumerate() {
            around.push(open.last().copied());
            open.pop_if(|opening| ends[*opening] == at);
            open.extend(super::blocks::repeats(statement.op).then_some(at));
        }
        Self { ends, around }
    }

    /// The statements that can run between those at `from` and `to`. If only one of the two is in a
    /// loop, all of that loop can.
    fn between(&self, from: usize, to: usize) -> Range<usize> {
        let enclosing =
            |at: usize| std::iter::successors(self.around[at], |&opening| self.around[opening]);
        let left = enclosing(from).take_while(|&opening| self.ends[opening] < to).last();
        let entered = enclosing(to).take_while(|&opening| opening > from).last();
        left.unwrap_or(from)..entered.map_or(to, |opening| self.ends[opening])
    }
}
