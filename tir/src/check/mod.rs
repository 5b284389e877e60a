//! The checks. They are always on, and take time in proportion to the module.
//!
//! [`structure`] runs when a module is built or parsed. [`values`] runs before host and device are
//! split, so that what the host knows of a value still holds in a kernel. [`kernels`] runs after,
//! when each function is wholly on one side.
//!
//! The rules that hold for any PTX are in `ptx-program`. This folder applies them, words what they
//! find for a Rust author, and has the rules about what only the IR knows.

mod body;
mod calls;
mod constants;
mod flow;
mod launch;
mod printf;
mod program;
mod structure;
mod target;

pub(crate) use calls::call_graph;
pub(crate) use constants::no_such;
use ptx_program::Rule;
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

pub(crate) fn kind_of(rule: Rule) -> FindingKind {
    match rule {
        Rule::Syntax | Rule::Parameter => FindingKind::Structure,
        Rule::Target | Rule::Directive | Rule::StaticShared | Rule::Limit => FindingKind::Target,
        Rule::Mixed => FindingKind::Mixed,
        Rule::Unwritten => FindingKind::Unwritten,
        Rule::Undefined => FindingKind::Undefined,
        Rule::Overlap => FindingKind::Overlap,
        Rule::InFlight => FindingKind::InFlight,
        Rule::Divergent => FindingKind::Divergent,
        Rule::Range => FindingKind::Range,
        Rule::Misaligned => FindingKind::Misaligned,
    }
}

/// The mistakes in what registers hold, in a module whose only GPU scope is `device_entry`.
pub(crate) fn values(module: &Module) -> Vec<Finding> {
    let mut report = Report { module, findings: Vec::new() };
    for function in &module.functions {
        let operands = body::Operands::of(function);
        let body = operands.body(function);
        let reached = flow::flow(&mut report, function, &body);
        constants::constants(&mut report, function, &body, &reached);
    }
    report.findings
}

/// The mistakes in a split module, and the lowest PTX version that it needs.
pub(crate) fn kernels(module: &Module, target: Target) -> (Vec<Finding>, Version) {
    let mut report = Report { module, findings: Vec::new() };
    let graph = call_graph(module);
    calls::depth(&mut report, &graph);
    calls::sides(&mut report, &graph);
    target::target(&mut report, target);
    let (findings, version) = program::check(module, target);
    report.findings.extend(findings);
    launch::launches(&mut report, &graph);
    (report.findings, version)
}

/// What would stop a split module from being printed or run at all, and the lowest PTX version that
/// it needs. No rule is ever added here, since stored artifacts are held to it.
pub(crate) fn runnable(module: &Module, target: Target) -> (Vec<Finding>, Version) {
    let graph = call_graph(module);
    let (_, version) = program::check(module, target);
    let mut report = Report { module, findings: Vec::new() };
    calls::sides(&mut report, &graph);
    (report.findings, version)
}
