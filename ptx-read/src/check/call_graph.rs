//! Which functions a kernel can reach.

use crate::{Callee, FunctionId, FunctionKind, Module, Operation, Symbol, Term};

/// A node for each function, then one that stands for every indirect call.
///
/// As ptxas does, it takes a function to be called wherever its address is taken, and an indirect
/// call to reach every function whose address is taken anywhere.
pub(super) struct CallGraph {
    pub callees: Vec<Vec<usize>>,
}

impl CallGraph {
    pub fn of(module: &Module) -> Self {
        let indirect = module.functions.len();
        let mut callees = vec![Vec::new(); indirect + 1];
        let node = |id: FunctionId| {
            (module[id].kind == FunctionKind::Func).then(|| module.definition(id).index())
        };
        for relocation in module.variables.iter().flat_map(|variable| &variable.relocations) {
            if let Symbol::Function(id) = relocation.symbol {
                callees[indirect].extend(node(id));
            }
        }
        for (caller, function) in module.functions.iter().enumerate() {
            for statement in &function.statements {
                if let Operation::Call(call) = statement.operation {
                    callees[caller].extend(match call.callee {
                        Callee::Direct(id) => node(id),
                        Callee::Indirect(_) => Some(indirect),
                    });
                }
            }
            for operand in &function.operands {
                if let Term::Function(id) = operand.term {
                    callees[caller].extend(node(id));
                    callees[indirect].extend(node(id));
                }
            }
        }
        for list in &mut callees {
            list.sort_unstable();
            list.dedup();
        }
        Self { callees }
    }

    /// Gives each node with no mark that of some marked node that it reaches.
    pub fn spread_to_callers<T: Copy>(&self, marks: &mut [Option<T>]) {
        let mut callers = vec![Vec::new(); self.callees.len()];
        for (caller, callees) in self.callees.iter().enumerate() {
            callees.iter().for_each(|&callee| callers[callee].push(caller));
        }
        let mut pending: Vec<usize> = (0..marks.len()).filter(|&at| marks[at].is_some()).collect();
        while let Some(callee) = pending.pop() {
            for &caller in &callers[callee] {
                if marks[caller].is_none() {
                    marks[caller] = marks[callee];
                    pending.push(caller);
                }
            }
        }
    }
}
