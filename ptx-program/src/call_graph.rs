//! Which functions call which.

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Bfs, Dfs, DfsPostOrder, EdgeRef, Reversed, VisitMap, Visitable, Walker};
use rustc_hash::FxHashMap;

use crate::{Callee, Function, FunctionId, FunctionKind, Module, Operation, Symbol, Term};

/// A node for each function, by its index, and an edge for each call. `Call` says where that is.
///
/// No search here recurses, because a chain of calls can be of any length.
pub struct CallGraph<Call = ()>(DiGraph<(), Call, usize>);

impl<Call: Copy> CallGraph<Call> {
    /// Takes the calls of each function in turn, each with its callee.
    pub fn new(functions: Vec<Vec<(Call, usize)>>) -> Self {
        let mut graph = DiGraph::default();
        let nodes: Vec<_> = functions.iter().map(|_| graph.add_node(())).collect();
        for (&caller, calls) in nodes.iter().zip(functions) {
            // The graph lists a node's edges from the last that was added.
            for (call, callee) in calls.into_iter().rev() {
                graph.add_edge(caller, nodes[callee], call);
            }
        }
        Self(graph)
    }

    /// How many nodes it has.
    pub fn node_count(&self) -> usize {
        self.0.node_count()
    }

    /// The calls of `caller`, in order, each with its callee.
    pub fn calls(&self, caller: usize) -> impl Iterator<Item = (Call, usize)> {
        self.0.edges(NodeIndex::new(caller)).map(|call| (*call.weight(), call.target().index()))
    }

    /// What `caller` calls.
    pub fn callees(&self, caller: usize) -> impl Iterator<Item = usize> {
        self.calls(caller).map(|(_, callee)| callee)
    }

    /// What `roots` reach, themselves included, nearest first. Each but a root comes with the
    /// caller and the call that reached it.
    pub fn reach(
        &self,
        roots: impl IntoIterator<Item = usize>,
    ) -> Vec<(usize, Option<(usize, Call)>)> {
        let mut discovered = self.0.visit_map();
        let roots = roots.into_iter().map(NodeIndex::new);
        let stack = roots.filter(|&root| discovered.visit(root)).collect();
        let search = Bfs { stack, discovered };
        let mut first_calls: FxHashMap<_, _> =
            search.stack.iter().map(|root| (root.index(), None)).collect();
        let mut reached = Vec::new();
        for index in search.iter(&self.0).map(NodeIndex::index) {
            reached.push((index, first_calls[&index]));
            for (call, callee) in self.calls(index) {
                first_calls.entry(callee).or_insert(Some((index, call)));
            }
        }
        reached
    }

    /// Every function, callees before their callers wherever there is no recursion.
    pub fn bottom_up(&self) -> Vec<usize> {
        let mut search = DfsPostOrder::empty(&self.0);
        search.stack.extend(self.0.node_indices());
        search.iter(&self.0).map(NodeIndex::index).collect()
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

impl Module {
    /// The functions whose address is in an initialiser.
    pub(crate) fn addressed_in_data(&self) -> impl Iterator<Item = FunctionId> {
        let relocations = self.variables.iter().flat_map(|variable| &variable.relocations);
        relocations.filter_map(|relocation| match relocation.symbol {
            Symbol::Function(id) => Some(id),
            Symbol::Variable(_) => None,
        })
    }

    /// A node for each function, then one that stands for every indirect call. A callee is listed
    /// once.
    ///
    /// As ptxas does, it takes a function to be called wherever its address is taken, and an
    /// indirect call to reach every function whose address is taken anywhere.
    pub(crate) fn call_graph(&self) -> CallGraph {
        let indirect = self.functions.len();
        let mut callees = vec![Vec::new(); indirect + 1];
        let node = |id: FunctionId| {
            (self[id].kind == FunctionKind::Func).then(|| ((), self.definition(id).index()))
        };
        callees[indirect].extend(self.addressed_in_data().filter_map(node));
        // Only a `.func` can be called, and most modules have none.
        let has_callee = self.functions.iter().any(|function| function.kind == FunctionKind::Func);
        for (caller, function) in self.functions.iter().enumerate().filter(|_| has_callee) {
            for statement in &function.statements {
                if let Operation::Call(call) = statement.operation {
                    callees[caller].extend(match call.callee {
                        Callee::Direct(id) => node(id),
                        Callee::Indirect(_) => Some(((), indirect)),
                    });
                }
            }
            for callee in addressed_in(function).filter_map(node) {
                callees[caller].push(callee);
                callees[indirect].push(callee);
            }
        }
        for list in &mut callees {
            list.sort_unstable();
            list.dedup();
        }
        CallGraph::new(callees)
    }
}

/// The functions whose address a function takes.
pub(crate) fn addressed_in(function: &Function) -> impl Iterator<Item = FunctionId> {
    let terms = function.operands.iter().map(|operand| operand.term);
    terms.filter_map(|term| if let Term::Function(id) = term { Some(id) } else { None })
}
