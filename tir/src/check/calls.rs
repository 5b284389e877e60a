//! The call graph, and the rule that each statement is on a side that can run it.

use petgraph::adj;
use petgraph::visit::{
    Bfs, DfsPostOrder, EdgeRef, IntoEdges, IntoNodeIdentifiers, VisitMap, Visitable, Walker,
};
use rustc_hash::FxHashMap;

use super::Report;
use crate::ir::*;
use crate::{Finding, FindingKind};

/// The longest chain of calls, recursion aside.
const MAX_CALL_DEPTH: usize = 200;

/// A node for each function, by its index, and an edge for each call and launch.
///
/// No search here recurses, because a chain of calls can be of any length until [`depth`] has run.
pub(crate) struct CallGraph(adj::List<Site, usize>);

impl CallGraph {
    pub fn new(module: &Module) -> Self {
        let mut graph = adj::List::with_capacity(module.functions.len());
        for function in &module.functions {
            let calls = function.callees();
            graph.add_node_from_edges(calls.map(|(call, callee)| (callee.index(), call.site)));
        }
        Self(graph)
    }

    /// The calls and launches of the function at `caller`, in order, each with its callee.
    pub fn calls(&self, caller: usize) -> impl Iterator<Item = (Site, usize)> {
        self.0.edges(caller).map(|call| (*call.weight(), call.target()))
    }

    /// What `roots` reach, themselves included, nearest first; each with the call that reached it.
    pub fn reach(
        &self,
        roots: impl IntoIterator<Item = usize>,
    ) -> Vec<(usize, Option<(usize, Site)>)> {
        let mut discovered = self.0.visit_map();
        let stack = roots.into_iter().filter(|&root| discovered.visit(root)).collect();
        let search = Bfs { stack, discovered };
        let mut first_calls: FxHashMap<_, _> =
            search.stack.iter().map(|&root| (root, None)).collect();
        let mut reached = Vec::new();
        for index in search.iter(&self.0) {
            reached.push((index, first_calls[&index]));
            for (site, callee) in self.calls(index) {
                first_calls.entry(callee).or_insert(Some((index, site)));
            }
        }
        reached
    }

    /// Every function, callees before their callers wherever there is no recursion.
    pub fn bottom_up(&self) -> Vec<usize> {
        let mut search = DfsPostOrder::empty(&self.0);
        search.stack.extend(self.0.node_identifiers());
        search.iter(&self.0).collect()
    }
}

pub(super) fn depth(report: &mut Report, graph: &CallGraph) {
    let mut depths = vec![0; report.module.functions.len()];
    for index in graph.bottom_up() {
        depths[index] = 1 + graph.calls(index).map(|(_, callee)| depths[callee]).max().unwrap_or(0);
        if depths[index] > MAX_CALL_DEPTH {
            let function = &report.module.functions[index];
            let message =
                format!("calls from `{}` go more than {MAX_CALL_DEPTH} deep", function.name);
            return report.add(FindingKind::Structure, function.site, message);
        }
    }
}

pub(super) fn sides(report: &mut Report, graph: &CallGraph) {
    let functions = &report.module.functions;
    for (index, function) in functions.iter().enumerate() {
        let on_device = function.is_device();
        let misplaced = function
            .statements
            .iter()
            .find_map(|statement| Some((statement.site, misplaced(statement.op, on_device)?)));
        if let Some((site, message)) = misplaced {
            let mut finding = report.finding(FindingKind::Side, site, message);
            if !on_device {
                finding = chain(report, graph, index, finding)
                    .help("put the code, or the call that leads to it, inside `device_entry`");
            }
            report.findings.push(finding);
        }
        for (site, callee) in graph.calls(index) {
            let callee = &functions[callee];
            if callee.kernel.is_none() && callee.is_device() != on_device {
                let [here, there] = if on_device { ["device", "host"] } else { ["host", "device"] };
                let message = format!(
                    "`{}` is bound to the {there}, but is called on the {here}",
                    callee.name
                );
                report.add(FindingKind::Side, site, message);
            }
        }
    }
}

fn misplaced(op: Op, on_device: bool) -> Option<String> {
    let what = match (op, on_device) {
        (Op::Instruction { form, .. }, false) => format!("the PTX instruction `{form}`"),
        (Op::AddressOf(_), false) => "an array in shared or local memory".to_owned(),
        (Op::Debug(Debug::Printf, _), false) => "`printf`".to_owned(),
        (Op::Debug(Debug::Require, _), true) => "a precondition".to_owned(),
        (Op::DeviceEntry(_) | Op::Launch(_), true) => "a launch".to_owned(),
        _ => return None,
    };
    Some(format!("{what} ends up on the {}", if on_device { "device" } else { "host" }))
}

/// Adds the calls that put the function at `index` on the host, innermost first.
fn chain(report: &Report, graph: &CallGraph, mut index: usize, mut finding: Finding) -> Finding {
    let functions = &report.module.functions;
    let exposed = (0..functions.len()).filter(|&index| functions[index].exposed);
    let callers: FxHashMap<_, _> = graph.reach(exposed).into_iter().collect();
    while let Some(&Some((caller, site))) = callers.get(&index) {
        let why =
            format!("`{}` calls `{}` on the host", functions[caller].name, functions[index].name);
        finding = finding.related(report.module.locate(site), why);
        index = caller;
    }
    finding
}
