//! Works out each launch from the scopes in its kernel, and refuses what it would run wrongly.

use std::ops::Range;

use super::exposure::{Risk, exposures};
use super::summary::Summary;
use super::{Axes, Extent};
use crate::ir::*;
use crate::{Finding, FindingKind};

/// What the scopes of one `device_entry` make of its launch.
pub(super) struct Launch {
    /// Along each axis.
    pub extents: [Extent; 6],
    /// Further scopes' extents, which only the host can compare with the launch's.
    pub must_equal: Vec<(Axis, Extent, Site)>,
    /// The axes along which a thread must run even if the scopes have no turn.
    pub never_empty: Axes,
}

/// A launch for each GPU scope of the host function `function`. The axes along which a launch is
/// known only at run time are added to the `unproven` ones of each function that its kernel calls.
pub(super) fn plan(
    module: &Module,
    function: &Function,
    summaries: &[Summary],
    unproven: &mut [Axes],
    findings: &mut Vec<Finding>,
) -> Vec<Launch> {
    let uses = Uses::new(function);
    let launch = |scope: Range<usize>| {
        let given = function.operands(&function.statements[scope.start]);
        let extents = Axis::ALL.map(|axis| Extent::up_to(given[axis as usize]));
        let launch = Launch { extents, must_equal: Vec::new(), never_empty: Axes::default() };
        let body = &function.statements[scope.start + 1..scope.end - 1];
        let mut planner = Planner {
            module,
            function,
            summaries,
            body,
            launch,
            set_by: [None; 6],
            scoped: [None; 6],
            findings,
        };
        planner.scopes(extents, |register| uses.first_write_in(register, scope.clone()).is_some());
        planner.calls(unproven);
        planner.effects();
        planner.launch
    };
    function.gpu_scopes().into_iter().map(launch).collect()
}

struct Planner<'a> {
    module: &'a Module,
    function: &'a Function,
    summaries: &'a [Summary],
    body: &'a [Statement],
    launch: Launch,
    /// The scope that gave each axis an extent, where the `Launch` left it at 1.
    set_by: [Option<Site>; 6],
    /// A scope on each axis that has any, in the kernel or in what it calls.
    scoped: [Option<Site>; 6],
    findings: &'a mut Vec<Finding>,
}

impl Planner<'_> {
    fn finding(&self, kind: FindingKind, site: Site, message: impl ToString) -> Finding {
        Finding::new(kind, self.module.locate(site), message)
    }

    fn scopes(&mut self, given: [Extent; 6], is_device_value: impl Fn(Register) -> bool) {
        for statement in self.body {
            let Some((axis, extent)) = Extent::of_scope(self.function, statement) else { continue };
            let site = statement.site;
            let launched = self.launch.extents[axis as usize];
            self.scoped[axis as usize].get_or_insert(site);
            if self.function.reads(statement).any(&is_device_value) {
                let message = "the extent of a launch must be known on the host";
                let finding = self.finding(FindingKind::Side, site, message);
                self.findings.push(finding.help("compute it before the outermost GPU scope"));
            } else if extent == launched || [extent, given[axis as usize]] == [Extent::ONE; 2] {
                // It fits; or it has one turn, and counts as code outside the scopes.
            } else if launched == Extent::ONE {
                self.launch.extents[axis as usize] = extent;
                self.set_by[axis as usize] = Some(site);
            } else if extent.constant().is_some() && launched.constant().is_some() {
                let message = "this axis of the launch has another extent already";
                let finding = self.finding(FindingKind::Side, site, message);
                self.findings.push(finding.help("give every scope on one axis the same extent"));
            } else {
                self.launch.must_equal.push((axis, extent, site));
            }
        }
    }

    fn calls(&mut self, unproven: &mut [Axes]) {
        for call in self.body {
            let Some(callee) = call.op.callee() else { continue };
            for demand in &self.summaries[callee.index()].demands {
                let axis = demand.axis;
                self.scoped[axis as usize].get_or_insert(demand.site);
                match (demand.extent, self.launch.extents[axis as usize].constant()) {
                    (_, None) => {
                        unproven[callee.index()] = unproven[callee.index()].with(Axes::of(axis))
                    }
                    (Some(wanted), Some(launched)) if wanted != launched => {
                        let message = format!(
                            "this scope has {wanted} turns, but its kernel is launched with \
                             {launched} along `{axis}`"
                        );
                        let finding = self.finding(FindingKind::Scope, demand.site, message);
                        self.findings.push(
                            finding
                                .related(self.module.locate(call.site), "the kernel calls it here")
                                .help("a called function cannot size the launch; give the launch this extent, or use `for_`"),
                        );
                    }
                    (_, Some(_)) => {}
                }
            }
        }
    }

    /// An effect outside the scopes on an axis is repeated by all the threads along it. That is a
    /// mistake where a scope sized the axis. Where the `Launch` did, it is what the author asked
    /// for, unless the effect is in a scope on another axis and so seems to run once a turn.
    fn effects(&mut self) {
        let exposures = exposures(self.function, self.body, self.summaries);
        for axis in Axis::ALL {
            let at = axis as usize;
            match (
                self.set_by[at].zip(exposures.anywhere[at]),
                self.scoped[at].zip(exposures.in_other_scope[at]),
            ) {
                (Some((scope, (risk, site))), _) => {
                    self.launch.never_empty = self.launch.never_empty.with(Axes::of(axis));
                    let finding = self
                        .repeated(site, axis, scope)
                        .help("to run it in every thread, give the `Launch` that extent");
                    match risk {
                        Risk::Chosen => {}
                        Risk::Aware | Risk::Repeats => self.findings.push(finding.into_warning()),
                        Risk::Multiplies => self.findings.push(finding),
                    }
                }
                (None, Some((scope, (Risk::Repeats | Risk::Multiplies, site))))
                    if self.launch.extents[at] != Extent::ONE =>
                {
                    let finding = self
                        .repeated(site, axis, scope)
                        .help("to run it in every thread, put it in a scope on that axis too");
                    self.findings.push(finding.into_warning());
                }
                (None, _) => {}
            }
        }
    }

    fn repeated(&self, site: Site, axis: Axis, scope: Site) -> Finding {
        let message = format!(
            "this is outside the scope on `{axis}`, but would run once for each of that scope's turns"
        );
        let index = axis.special();
        self.finding(FindingKind::Scope, site, message)
            .related(self.module.locate(scope), "the whole launch has this scope's extent")
            .help(format!(
                "to run it once, put it in an `if_` on `{index}` being 0, or in a kernel of its own"
            ))
    }
}
