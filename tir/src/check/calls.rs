//! The call graph, and the rule that each statement is on a side that can run it.

use rustc_hash::FxHashMap;

use super::Report;
use crate::ir::*;
use crate::{Finding, FindingKind};

/// The longest chain of calls, recursion aside.
const MAX_CALL_DEPTH: usize = 200;

/// An edge for each call and launch, on either side.
pub(crate) type CallGraph = ptx_program::CallGraph<Site>;

pub(crate) fn call_graph(module: &Module) -> CallGraph {
    let calls = |function: &Function| {
        function.callees().map(|(call, callee)| (call.site, callee.index())).collect()
    };
    CallGraph::new(module.functions.iter().map(calls).collect())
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
            .find_map(|statement| Some((statement.site, misplaced(function, statement.op)?)));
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

fn misplaced(function: &Function, op: Op) -> Option<String> {
    let on_device = function.is_device();
    let what = match op {
        Op::Instruction { form, .. } => {
            (!on_device).then(|| format!("the PTX instruction `{form}`"))?
        }
        Op::AddressOf(id) if function.arrays[id.index()].is_table() => {
            (!on_device).then_some("a table's address")?.to_owned()
        }
        Op::AddressOf(_) => {
            (!on_device).then_some("an array in shared or local memory")?.to_owned()
        }
        Op::Debug(Debug::Printf, _) => (!on_device).then_some("`printf`")?.to_owned(),
        Op::Debug(Debug::Require, _) => on_device.then_some("a precondition")?.to_owned(),
        Op::Launch(_) | gpu_scope!() => on_device.then_some("a launch")?.to_owned(),
        Op::Compute(_) | Op::Confine(_) | Op::TargetFrom(_) | Op::Call { .. } => return None,
        Op::Debug(Debug::Assert, _) | Op::AssumeDefined | control_flow!() => return None,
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
