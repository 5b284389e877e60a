//! The checks. They are always on, and take time in proportion to the module.
//!
//! [`structure`] runs when a module is built or parsed. [`values`] runs before host and device are
//! split, so that what the host knows of a value still holds in a kernel. [`kernels`] runs after,
//! when each function is wholly on one side.

mod calls;
mod constants;
mod divergence;
mod flow;
mod launch;
mod meaning;
mod printf;
mod structure;
mod target;

pub(crate) use calls::call_graph;
pub(crate) use constants::no_such;
use ptx_table::{Target, Version};
pub(crate) use structure::{structure, verify};

use crate::ir::{Module, Site};
use crate::{Finding, FindingKind};

/// Collects findings about a module.
struct Report<'m> {
    module: &'m Module,
    findings: Vec<Finding>,
}

impl Report<'_> {
    fn finding(&self, kind: FindingKind, site: Site, message: impl ToString) -> Finding {
        Finding::new(kind, self.module.locate(site), message)
    }

    #[cold]
    fn add(&mut self, kind: FindingKind, site: Site, message: impl ToString) {
        self.findings.push(self.finding(kind, site, message));
    }
}

/// The mistakes in what registers hold, in a module whose only GPU scope is `device_entry`.
pub(crate) fn values(module: &Module) -> Vec<Finding> {
    let mut report = Report { module, findings: Vec::new() };
    for function in &module.functions {
        let reached = flow::flow(&mut report, function);
        constants::constants(&mut report, function, &reached);
    }
    report.findings
}

/// The mistakes in a split module, and the lowest PTX version that it needs.
pub(crate) fn kernels(module: &Module, target: Target) -> (Vec<Finding>, Version) {
    let mut report = Report { module, findings: Vec::new() };
    let graph = call_graph(module);
    calls::depth(&mut report, &graph);
    calls::sides(&mut report, &graph);
    let version = target::target(&mut report, &graph, target);
    launch::launches(&mut report, &graph);
    let aligned = divergence::aligned_instructions(module, &graph);
    for (function, reached) in module.functions.iter().zip(&aligned) {
        if function.is_device() && reached.is_some() {
            divergence::divergence(&mut report, function, &function.written_once(), &aligned);
        }
    }
    (report.findings, version)
}

/// What would stop a split module from being printed or run at all, and the lowest PTX version that
/// it needs. No rule is ever added here, since stored artifacts are held to it.
pub(crate) fn runnable(module: &Module, target: Target) -> (Vec<Finding>, Version) {
    let graph = call_graph(module);
    let version = target::target(&mut Report { module, findings: Vec::new() }, &graph, target);
    let mut report = Report { module, findings: Vec::new() };
    calls::sides(&mut report, &graph);
    (report.findings, version)
}
