//! The checks. They are always on, and take time in proportion to the module.
//!
//! [`structure`] runs when a module is built or parsed. The rest run on a module that has been
//! bound and split, so that each function is wholly on one side.

mod calls;
mod constants;
mod divergence;
mod flow;
mod meaning;
mod printf;
mod structure;
mod target;

pub(crate) use calls::CallGraph;
use ptx_table::{Target, Version};
pub(crate) use structure::structure;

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

/// Every mistake in a split module, and the lowest PTX version that it needs.
pub(crate) fn all(module: &Module, target: Target) -> (Vec<Finding>, Version) {
    let (mut report, graph) =
        (Report { module, findings: Vec::new() }, calls::CallGraph::new(module));
    calls::depth(&mut report, &graph);
    calls::sides(&mut report, &graph);
    let version = target::target(&mut report, &graph, target);
    let aligned = divergence::aligned_instructions(module, &graph);
    for (function, reached) in module.functions.iter().zip(&aligned) {
        flow::flow(&mut report, function);
        if function.is_device() {
            let once = constants::written_once(function);
            constants::constants(&mut report, function, &once);
            if reached.is_some() {
                divergence::divergence(&mut report, function, &once, &aligned);
            }
        }
    }
    (report.findings, version)
}

/// What would stop a split module from being printed or run at all, and the lowest PTX version that
/// it needs. No rule is ever added here, since stored artifacts are held to it.
pub(crate) fn runnable(module: &Module, target: Target) -> (Vec<Finding>, Version) {
    let graph = CallGraph::new(module);
    let version = target::target(&mut Report { module, findings: Vec::new() }, &graph, target);
    let mut report = Report { module, findings: Vec::new() };
    calls::sides(&mut report, &graph);
    (report.findings, version)
}
