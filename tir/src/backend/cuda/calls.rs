//! What NVRTC must be told about calls, which it would otherwise inline or drop without limit.

use crate::check::call_graph;
use crate::ir::Module;

/// The most statements that a function may grow to by inlining, and still be inlined twice itself.
const BUDGET: u64 = 2048;

#[derive(Clone, Copy)]
pub(super) struct Callee {
    /// Whether it leads to a recursion, and so may never return.
    pub may_recurse: bool,
    pub stays_a_call: bool,
    /// The statements that each call of it becomes.
    size: u64,
}

/// One for each function.
pub(super) fn callees(module: &Module) -> Vec<Callee> {
    let copies = module.printed_calls();
    // Callees come first, so one that is not finished when its caller is lies on a cycle.
    let unfinished = Callee { may_recurse: true, stays_a_call: false, size: 1 };
    let mut callees = vec![unfinished; copies.len()];
    for index in call_graph(module).bottom_up() {
        let mut own = Callee { may_recurse: false, ..unfinished };
        for (statement, count) in module.functions[index].printed() {
            let called = statement.op.callee().map(|callee| callees[callee.index()]);
            own.may_recurse |= called.is_some_and(|callee| callee.may_recurse);
            own.size =
                own.size.saturating_add(count.saturating_mul(called.map_or(1, |it| it.size)));
        }
        if own.size > BUDGET && copies[index] > 1 {
            own = Callee { stays_a_call: true, size: 1, ..own };
        }
        callees[index] = own;
    }
    callees
}
