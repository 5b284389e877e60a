//! What device code does that matters to the scopes around it, and the rules that need no launch.

use std::ops::Range;

use ptx_table::Traits;

use super::Extent;
use super::exposure::{Exposures, exposures};
use crate::ir::*;
use crate::{Finding, FindingKind};

/// A scope on an axis in a device function, which cannot decide a launch and must fit its caller's.
#[derive(Clone, Copy)]
pub(super) struct Demand {
    pub axis: Axis,
    pub extent: Option<u32>,
    pub site: Site,
}

/// About a device function, with all that it calls.
#[derive(Clone, Default)]
pub(super) struct Summary {
    pub exposures: Exposures,
    /// Whether threads meet in it, at a barrier or a collective.
    pub meets: bool,
    pub demands: Vec<Demand>,
}

impl Summary {
    fn demand(&mut self, demand: Demand) {
        // Of three different ones, two are constants, and no launch fits both. More add nothing.
        const ENOUGH: usize = 3;
        let rivals = || self.demands.iter().filter(|known| known.axis == demand.axis);
        if rivals().count() < ENOUGH && rivals().all(|known| known.extent != demand.extent) {
            self.demands.push(demand);
        }
    }
}

fn meets(op: Op, summaries: &[Summary]) -> bool {
    op.traits().intersects(Traits::MEETS | Traits::COLLECTIVE)
        || op.callee().is_some_and(|callee| summaries[callee.index()].meets)
}

/// A summary of each function, which for a host function is empty.
pub(super) fn summarize(
    module: &Module,
    callees_first: &[usize],
    findings: &mut Vec<Finding>,
) -> Vec<Summary> {
    let mut summaries = vec![Summary::default(); module.functions.len()];
    for &index in callees_first.iter().filter(|&&index| module.functions[index].is_device()) {
        let function = &module.functions[index];
        let exposures = exposures(function, &function.statements, &summaries);
        let mut summary = Summary { exposures, ..Summary::default() };
        for statement in &function.statements {
            summary.meets |= meets(statement.op, &summaries);
            if let Some(callee) = statement.op.callee() {
                summaries[callee.index()].demands.iter().for_each(|&demand| summary.demand(demand));
            }
            if let Some((axis, extent)) = Extent::of_scope(function, statement) {
                summary.demand(Demand { axis, extent: extent.constant(), site: statement.site });
            }
        }
        summaries[index] = summary;
    }
    for function in &module.functions {
        let mut rules = Rules { module, function, summaries: &summaries, findings };
        rules.nesting();
        rules.virtual_threads();
    }
    summaries
}

struct Rules<'a> {
    module: &'a Module,
    function: &'a Function,
    summaries: &'a [Summary],
    findings: &'a mut Vec<Finding>,
}

impl Rules<'_> {
    /// An inner scope on the same axis would get the outer one's threads, and no turns of its own.
    fn nesting(&mut self) {
        let function = self.function;
        let mut open: Vec<Option<(Axis, Site)>> = Vec::new();
        for statement in &function.statements {
            let own =
                Extent::of_scope(function, statement).filter(|(_, extent)| *extent != Extent::ONE);
            let own = own.map(|(axis, _)| (axis, statement.site));
            let called =
                statement.op.callee().map(|callee| &self.summaries[callee.index()].demands);
            let called = called.into_iter().flatten().filter(|demand| demand.extent != Some(1));
            for (axis, site) in called.map(|demand| (demand.axis, demand.site)).chain(own) {
                if let Some(&(_, outer)) = open.iter().flatten().find(|(other, _)| *other == axis) {
                    let message = format!("this scope is inside another on the axis `{axis}`");
                    self.findings.push(
                        Finding::new(FindingKind::Scope, self.module.locate(site), message)
                            .related(self.module.locate(outer), "that axis' threads are taken here")
                            .help("use another axis, or `for_`; or use the outer scope's index"),
                    );
                }
            }
            if statement.op.opens_block() {
                open.push(own);
            } else if statement.op == Op::End {
                open.pop();
            }
        }
    }

    fn virtual_threads(&mut self) {
        let function = self.function;
        let ends = function.block_ends();
        for (at, opening) in function.statements.iter().enumerate() {
            if opening.op == Op::VirtualThread
                && function.operands(opening)[1] != Operand::Integer(1)
            {
                self.virtual_thread(opening, at + 1..ends[at]);
            }
        }
    }

    fn virtual_thread(&mut self, opening: &Statement, body: Range<usize>) {
        let function = self.function;
        let body = &function.statements[body];
        let index = function.writes(opening).next();
        let locate = |statement: &Statement| self.module.locate(statement.site);
        if let Some(write) = body.iter().find(|it| function.writes(it).any(|to| Some(to) == index))
        {
            let message = "a virtual thread's index is written, which would change what others run";
            let finding = Finding::new(FindingKind::Scope, locate(write), message);
            self.findings.push(finding.help("write a copy of it, from `k.var(index)`"));
        }
        if let Some(meeting) = body.iter().find(|it| meets(it.op, self.summaries)) {
            let message =
                "virtual threads do not meet here: each runs to its end before the next starts";
            self.findings.push(
                Finding::new(FindingKind::Synchronization, locate(meeting), message)
                    .related(locate(opening), "they are made here")
                    .help("if they must meet, end the `virtual_thread` before this, and open another after")
                    .help("if only the real threads must, use `for_`")
                    .into_warning(),
            );
        }
    }
}
