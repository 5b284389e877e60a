//! The walk's faults, as findings.

use std::cell::LazyCell;

use ptx_program::flow::{Cause, Fault, Found};
use ptx_table::{Effect, Role, Traits};
use rustc_hash::FxHashSet;

use super::device;
use crate::check::Report;
use crate::ir::*;
use crate::{Finding, FindingKind};

pub(super) fn report(report: &mut Report, function: &Function, faults: Vec<Found>) {
    let on_device = LazyCell::new(|| device::on_device(function));
    // A write that a kernel takes with it is reported once for the host, and once for later kernels.
    let mut lost = FxHashSet::default();
    for Found { at, register, fault } in faults {
        let it = Wording { report, function, statement: &function.statements[at], register };
        let other = |at: u32| &function.statements[at as usize];
        let finding = match fault {
            Fault::Unwritten { never } => it.unwritten(never),
            Fault::Undefined(Cause::Unwritten(_)) => it.unwritten(false),
            Fault::Undefined(Cause::Guarded(write)) => it.undefined(other(write)),
            Fault::Undefined(Cause::Repeated(write)) => it.repeated(other(write)),
            Fault::Undefined(Cause::Lost(write)) if lost.insert((write, on_device[at])) => {
                it.left_on_device(write as usize, on_device[at])
            }
            Fault::Undefined(Cause::Lost(_)) => continue,
            Fault::InFlight(issue) => it.in_flight(other(issue)),
            Fault::Unfenced(touch) => it.unfenced(other(touch)),
            Fault::FilledLate(touch) => it.unfenced(other(touch)).into_warning(),
        };
        report.findings.push(finding);
    }
}

/// A register at the statement where something is wrong with it.
struct Wording<'a> {
    report: &'a Report<'a>,
    function: &'a Function,
    statement: &'a Statement,
    register: Register,
}

impl Wording<'_> {
    fn finding(&self, kind: FindingKind, message: String) -> Finding {
        self.report.finding(kind, self.statement.site, message)
    }

    fn locate(&self, statement: &Statement) -> crate::Location {
        self.report.module.locate(statement.site)
    }

    fn subject(&self) -> String {
        subject(self.function, self.statement, self.register).0
    }

    fn unwritten(&self, never: bool) -> Finding {
        if self.register.index() == self.function.registers.len() {
            let reader = name(self.statement.op);
            let message = format!("{reader} reads the carry flag, which may not have been set");
            let help = "start the chain with a `.cc` instruction, with no call in between";
            return self.finding(FindingKind::Unwritten, message).help(help);
        }
        let (subject, role) = subject(self.function, self.statement, self.register);
        let when = match never {
            true => "before anything writes it",
            false => "on a path where nothing has written it",
        };
        let message = match role {
            Role::Source => format!("{subject} is read {when}"),
            Role::Destination => format!("`preserve_dst` keeps the old value of {subject} {when}"),
            Role::Accumulator => format!("{subject} is accumulated into {when}"),
        };
        let finding = self
            .finding(FindingKind::Unwritten, message)
            .help("give it a value first, as `kernel.var(0)` does");
        let in_body = "in a body, write it with `set`, since Rust's `=` only renames";
        if never { finding } else { finding.help(in_body) }
    }

    fn undefined(&self, write: &Statement) -> Finding {
        let sink = sink(self.statement, self.register, self.function);
        let message =
            format!("a value that may be undefined reaches {sink}, as {}", self.subject());
        let writer = name(write.op);
        let why = format!("{writer} leaves its destination undefined where its predicate is false");
        self.finding(FindingKind::Undefined, message)
            .related(self.locate(write), why)
            .help("merge it: `selp` on that predicate, or a `@!p` write with `preserve_dst`")
            .help("or give the register a value first, and add `preserve_dst` to the predicated write")
    }

    fn repeated(&self, write: &Statement) -> Finding {
        let message = format!("{} has one register as two destinations", name(write.op));
        self.report
            .finding(FindingKind::Overlap, write.site, message)
            .related(self.locate(self.statement), "its value is used here")
            .help("`[k.var(0.0); 4]` is one register four times; `k.vars(0.0)` and `k.regs()` make four")
    }

    fn left_on_device(&self, write: usize, by_kernel: bool) -> Finding {
        let reader = if by_kernel { "a later kernel" } else { "the host" };
        let written = self.locate(&self.function.statements[write]);
        let finding = self
            .finding(FindingKind::Side, format!("{reader} reads a register that the device wrote"))
            .related(written, "the device writes only its own copy here")
            .help("to pass the value on, store it to a buffer")
            .help("to keep it in the kernel, write a copy: `k.var(x)`, or `p.cast()` of a pointer");
        let may_be_meant = by_kernel && device::is_used_as_own(self.function, self.register, write);
        if may_be_meant { finding.into_warning() } else { finding }
    }

    fn in_flight(&self, issue: &Statement) -> Finding {
        let subject = self.subject();
        let message =
            format!("{subject} is touched while an asynchronous instruction still has it");
        self.finding(FindingKind::InFlight, message)
            .related(self.locate(issue), format!("{} is issued here", name(issue.op)))
            .help("commit its group and wait for it first, with `wgmma.commit_group` and `wgmma.wait_group`")
    }

    fn unfenced(&self, touch: &Statement) -> Finding {
        let message = format!("{} has had no fence since it was last touched", self.subject());
        self.finding(FindingKind::InFlight, message)
            .related(self.locate(touch), format!("{} touches it here", name(touch.op)))
            .help("put `wgmma.fence` between the two")
    }
}

fn name(op: Op) -> String {
    match op {
        Op::Instruction { form, .. } => format!("`{form}`"),
        Op::Compute(op) => format!("this `{op}`"),
        Op::Call { .. } => "this call".to_owned(),
        Op::Launch(_) => "this launch".to_owned(),
        Op::Debug(kind, _) => format!("this `{kind}`"),
        Op::For(_) | Op::End => "this loop".to_owned(),
        Op::AddressOf(_)
        | Op::Confine(_)
        | Op::TargetFrom(_)
        | Op::If
        | Op::Else
        | Op::Loop
        | gpu_scope!()
        | Op::Break
        | Op::Continue
        | Op::Return
        | Op::AssumeDefined => "this statement".to_owned(),
    }
}

fn position(function: &Function, statement: &Statement, register: Register) -> Option<usize> {
    function.operands(statement).iter().rposition(|operand| operand.register() == Some(register))
}

/// How to speak of `register` in `statement`, and what the statement does with it.
fn subject(function: &Function, statement: &Statement, register: Register) -> (String, Role) {
    let leaves = statement.op.leaves();
    let own = name(statement.op);
    if statement.guard.is_some_and(|guard| guard.register == register) {
        return (format!("the condition of {own}"), Role::Source);
    }
    match position(function, statement, register).and_then(|at| Some((at, leaves.get(at)?))) {
        None => (format!("an operand of {own}"), Role::Source),
        Some((at, leaf)) => {
            let elements = |among: &[ptx_table::Leaf]| {
                among.iter().filter(|other| other.name == leaf.name).count()
            };
            let element = if elements(leaves) > 1 {
                format!("element {} of ", elements(&leaves[..at]))
            } else {
                String::new()
            };
            (format!("{element}operand `{}` of {own}", leaf.name), leaf.role)
        }
    }
}

fn sink(statement: &Statement, register: Register, function: &Function) -> &'static str {
    let leaf = position(function, statement, register).and_then(|at| statement.op.leaves().get(at));
    match statement.op {
        Op::Instruction { form, .. } => match leaf {
            None => "a guard",
            Some(leaf) if leaf.is_address => "an address",
            Some(_) if form.traits().intersects(Traits::COLLECTIVE | Traits::ALIGNED) => {
                "a collective"
            }
            Some(_) if form.effect() == Effect::Memory => "memory",
            Some(_) => "an instruction with side effects",
        },
        Op::Call { .. } | Op::Launch(_) | Op::Debug(Debug::Printf, _) => "a call",
        Op::Return => "a result",
        gpu_scope!() => "a launch",
        Op::If | Op::Else | Op::Loop | Op::For(_) | Op::End | Op::Break | Op::Continue => {
            "a branch"
        }
        Op::Debug(Debug::Assert | Debug::Require, _) => "a branch",
        Op::Compute(_)
        | Op::AddressOf(_)
        | Op::Confine(_)
        | Op::TargetFrom(_)
        | Op::AssumeDefined => "a guard",
    }
}
