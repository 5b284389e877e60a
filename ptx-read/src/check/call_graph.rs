//! Which functions a kernel can reach.

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Reversed};

use crate::{Callee, FunctionId, FunctionKind, Module, Operation, Symbol, Term};

/// A node for each function, then one that stands for every indirect call.
///
/// As ptxas does, it takes a function to be called wherever its address is taken, and an indirect
/// call to reach every function whose address is taken anywhere.
pub(super) struct CallGraph(DiGraph<(), (), usize>);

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
        let mut graph = DiGraph::default();
        let nodes: Vec<_> = callees.iter().map(|_| graph.add_node(())).collect();
        for (&caller, mut list) in nodes.iter().zip(callees) {
            list.sort_unstable();
            list.dedup();
            graph.extend_with_edges(list.into_iter().map(|callee| (caller, nodes[callee])));
        }
        Self(graph)
    }

    pub fn node_count(&self) -> usize {
        self.0.node_count()
    }

    /// What `caller` calls directly, each once.
    pub fn callees(&self, caller: usize) -> impl Iterator<Item = usize> {
        self.0.neighbors(NodeIndex::new(caller)).map(NodeIndex::index)
    }

    /// Gives each node with no mark that of some marked node that it reaches.
    pub fn spread_to_callers<T: Copy>(&self, marks: &mut [Option<T>]) {
        let callers = Reversed(&self.0);
        let mut search = Dfs::empty(callers);
        search.stack.extend(self.0.node_indices().filter(|node| marks[node.index()].is_some()));
        // The search comes to a node from one of its callees, which has a mark by then.
        while let Some(node) = search.next(callers).map(NodeIndex::index) {
            marks[node] =
                marks[node].or_else(|| self.callees(node).find_map(|callee| marks[callee]));
        }
    }
}
