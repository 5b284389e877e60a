//! The call graph, and the rule that each statement is on a side that can run it.

use std::collections::VecDeque;

use super::Report;
use crate::ir::*;
use crate::{Finding, FindingKind};

/// The longest chain of calls, recursion aside.
const MAX_CALL_DEPTH: usize = 200;

/// For each function, its calls and launches.
pub(crate) struct CallGraph(pub Vec<Vec<(Site, FunctionId)>>);

impl CallGraph {
    pub fn new(module: &Module) -> Self {
        let calls = |function: &Function| {
            function.callees().map(|(statement, callee)| (statement.site, callee)).collect()
        };
        Self(module.functions.iter().map(calls).collect())
    }

    /// What `roots` reach, themselves included, nearest first; each with the call that reached it.
    pub fn reach(
        &self,
        roots: impl IntoIterator<Item = usize>,
    ) -> Vec<(usize, Option<(usize, Site)>)> {
        let mut pending: VecDeque<_> = roots.into_iter().map(|root| (root, None)).collect();
        let (mut seen, mut reached) = (rustc_hash::FxHashSet::default(), Vec::new());
        while let Some((index, call)) = pending.pop_front() {
            if seen.insert(index) {
                reached.push((index, call));
                pending.extend(
                    self.0[index]
                        .iter()
                        .map(|&(site, callee)| (callee.index(), Some((index, site)))),
                );
            }
        }
        reached
    }

    /// Every function, callees before their callers wherever there is no recursion.
    pub fn bottom_up(&self) -> Vec<usize> {
        let (mut order, mut seen) = (Vec::new(), vec![false; self.0.len()]);
        let mut stack: Vec<(usize, bool)> = (0..self.0.len()).map(|index| (index, false)).collect();
        while let Some((index, finished)) = stack.pop() {
            if finished {
                order.push(index);
            } else if !std::mem::replace(&mut seen[index], true) {
                stack.push((index, true));
                stack.extend(self.0[index].iter().map(|(_, callee)| (callee.index(), false)));
            }
        }
        order
    }
}

pub(super) fn depth(report: &mut Report, graph: &CallGraph) {
    let mut depths = vec![0; graph.0.len()];
    for index in graph.bottom_up() {
        depths[index] =
            1 + graph.0[index].iter().map(|(_, callee)| depths[callee.index()]).max().unwrap_or(0);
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
        for &(site, callee) in &graph.0[index] {
            let callee = &functions[callee.index()];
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
    let callers: rustc_hash::FxHashMap<_, _> = graph.reach(exposed).into_iter().collect();
    while let Some(&Some((caller, site))) = callers.get(&index) {
        let why =
            format!("`{}` calls `{}` on the host", functions[caller].name, functions[index].name);
        finding = finding.related(report.module.locate(site), why);
        index = caller;
    }
    finding
}
