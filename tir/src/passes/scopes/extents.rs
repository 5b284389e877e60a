//! Works out each launch from the scopes in its kernel, and refuses what it would run wrongly.

use std::ops::Range;

use ptx_table::{Effect, SpecialRegister, Variation};
use rustc_hash::{FxHashMap, FxHashSet};

use super::summary::{self, Summary};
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

/// A launch for each GPU scope of the host function `function`. A function whose scope on an axis
/// can be compared with the launch only on the device is added to `unproven`.
pub(super) fn plan(
    module: &Module,
    function: &Function,
    summaries: &[Summary],
    unproven: &mut FxHashSet<(FunctionId, Axis)>,
    findings: &mut Vec<Finding>,
) -> Vec<Launch> {
    let uses = Uses::new(function);
    let launch = |scope: Range<usize>| {
        let given = function.operands(&function.statements[scope.start]);
        let extents = Axis::ALL.map(|axis| Extent::up_to(given[axis as usize]));
        let launch = Launch { extents, must_equal: Vec::new(), never_empty: Axes::default() };
        let body = &function.statements[scope.start + 1..scope.end - 1];
        let mut planner =
            Planner { module, function, summaries, body, launch, set_by: [None; 6], findings };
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

    fn calls(&mut self, unproven: &mut FxHashSet<(FunctionId, Axis)>) {
        for call in self.body {
            let Some(callee) = call.op.callee() else { continue };
            for demand in &self.summaries[callee.index()].demands {
                let axis = demand.axis;
                match demand.extent.zip(self.launch.extents[axis as usize].constant()) {
                    None => _ = unproven.insert((demand.owner, axis)),
                    Some((wanted, launched)) if wanted != launched => {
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
                    Some(_) => {}
                }
            }
        }
    }

    /// An effect outside the scopes that gave an axis its extent is repeated by all their threads.
    fn effects(&mut self) {
        let function = self.function;
        let mut dependence = Dependence::default();
        let mut open: Vec<Block> = Vec::new();
        // The axes on whose index some threads have returned.
        let mut returned = Axes::default();
        let mut reported = Axes::default();
        for statement in self.body {
            let operands = dependence.step(function, statement);
            let guard =
                statement.guard.map(|guard| dependence.of(guard.register)).unwrap_or_default();
            let tested = || open.iter().map(|block| block.tests).collect::<Axes>().with(guard);
            let summary = summary::of_statement(function, statement, self.summaries);
            if summary.has_effect {
                let inside =
                    open.iter().map(|block| block.scope).collect::<Axes>().with(summary.axes());
                for axis in Axis::ALL.into_iter().filter(|&axis| !inside.has(axis)) {
                    let Some(scope) = self.set_by[axis as usize] else { continue };
                    self.launch.never_empty = self.launch.never_empty.with(Axes::of(axis));
                    if !tested().with(returned).with(reported).has(axis) {
                        reported = reported.with(Axes::of(axis));
                        self.repeated(statement.site, axis, scope, operands.has(axis));
                    }
                }
            }
            if statement.op == Op::Return {
                returned = returned.with(tested());
            } else if statement.op == Op::End {
                open.pop();
            } else if statement.op.opens_block() {
                let scope =
                    Extent::of_scope(function, statement).filter(|(_, it)| *it != Extent::ONE);
                let scope = scope.map(|(axis, _)| Axes::of(axis)).unwrap_or_default();
                open.push(Block { scope, tests: guard });
            }
        }
    }

    /// An effect that itself uses the index along `axis` may be meant for each thread.
    fn repeated(&mut self, site: Site, axis: Axis, scope: Site, uses_index: bool) {
        let message = format!(
            "this is outside the scope on `{axis}`, but would run once for each of that scope's turns"
        );
        let index = axis.special();
        let finding = self
            .finding(FindingKind::Scope, site, message)
            .related(self.module.locate(scope), "this scope sizes the whole launch")
            .help(format!(
                "to run it once, put it in an `if_` on `{index}` being 0, or in a kernel of its own"
            ))
            .help("to run it in every thread, give the `Launch` that extent");
        self.findings.push(if uses_index { finding.into_warning() } else { finding });
    }
}

struct Block {
    /// The axis that it is a scope on, if any.
    scope: Axes,
    /// The axes whose index its condition depends on.
    tests: Axes,
}

/// Which axes' indices each register depends on, as far as a walk has come.
#[derive(Default)]
struct Dependence(FxHashMap<Register, Axes>);

impl Dependence {
    fn of(&self, register: Register) -> Axes {
        self.0.get(&register).copied().unwrap_or_default()
    }

    /// Passes a statement, and returns what its operands depend on.
    fn step(&mut self, function: &Function, statement: &Statement) -> Axes {
        let of_operand = |operand: &Operand| match *operand {
            Operand::Special(special) => of_special(special),
            other => other.register().map(|register| self.of(register)).unwrap_or_default(),
        };
        let mut axes: Axes = function.operands(statement).iter().map(of_operand).collect();
        if let Op::Instruction { form, .. } = statement.op
            && form.effect() == Effect::Collective
        {
            axes = axes.with(thread_axes());
        }
        if let Some((axis, Extent::Between(..) | Extent::Constant(2..))) =
            Extent::of_scope(function, statement)
        {
            axes = axes.with(Axes::of(axis));
        }
        self.0.extend(function.writes(statement).map(|register| (register, axes)));
        axes
    }
}

fn thread_axes() -> Axes {
    [Axis::ThreadX, Axis::ThreadY, Axis::ThreadZ].into_iter().map(Axes::of).collect()
}

fn of_special(special: SpecialRegister) -> Axes {
    match Axis::ALL.into_iter().find(|axis| axis.special() == special) {
        Some(axis) => Axes::of(axis),
        None if special.variation() == Variation::Thread => thread_axes(),
        None => Axes::default(),
    }
}
