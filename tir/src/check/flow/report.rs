//! The walk's faults, as findings.

use std::mem::{Discriminant, discriminant};

use ptx_table::{Effect, Role, Traits};
use rustc_hash::FxHashSet;

use super::{Cause, device};
use crate::FindingKind;
use crate::check::Report;
use crate::ir::*;

#[derive(Clone, Copy)]
pub(super) enum Fault {
    Unwritten {
        never: bool,
    },
    Undefined {
        cause: Cause,
    },
    /// A kernel wrote the register at `write`, and the host reads it.
    LeftForHost {
        write: u32,
    },
    /// The same, where a later kernel reads it.
    LeftForKernel {
        write: u32,
    },
    InFlight {
        issue: u32,
    },
}

/// A mistake is reported where it first shows, and a statement once for each kind.
#[derive(Default)]
pub(super) struct Faults {
    found: Vec<(usize, Register, Fault)>,
    /// Each kind with the registers or statements that caused one.
    causes: FxHashSet<(Discriminant<Fault>, u32)>,
    places: FxHashSet<(Discriminant<Fault>, usize)>,
}

impl Faults {
    #[cold]
    pub fn add(&mut self, at: usize, register: Register, fault: Fault) {
        let kind = discriminant(&fault);
        let cause = match fault {
            Fault::Unwritten { .. } => register.0,
            Fault::Undefined {
                cause: Cause::Guarded(at) | Cause::Repeated(at) | Cause::OnDevice(at),
            } => at,
            Fault::LeftForHost { write } | Fault::LeftForKernel { write } => write,
            Fault::InFlight { issue } => issue,
        };
        if self.causes.insert((kind, cause)) && self.places.insert((kind, at)) {
            self.found.push((at, register, fault));
        }
    }

    /// Whether a value seems to be missing where it is read.
    pub fn lacks_a_value(&self) -> bool {
        self.found.iter().any(|(.., fault)| !matches!(fault, Fault::InFlight { .. }))
    }

    pub fn report(mut self, report: &mut Report, function: &Function) {
        self.found.sort_by_key(|&(at, ..)| at);
        for (at, register, fault) in self.found {
            let statement = &function.statements[at];
            let (subject, role) = subject(function, statement, register);
            let finding = |kind, message: String| report.finding(kind, statement.site, message);
            let finding = match fault {
                Fault::Unwritten { .. } if register.index() == function.registers.len() => finding(
                    FindingKind::Unwritten,
                    format!(
                        "{} reads the carry flag, which may not have been set",
                        name(statement.op)
                    ),
                )
                .help("start the chain with a `.cc` instruction, with no call in between"),
                Fault::Unwritten { never } => {
                    let when = if never {
                        "before anything writes it"
                    } else {
                        "on a path where nothing has written it"
                    };
                    let message = match role {
                        Role::Source => format!("{subject} is read {when}"),
                        Role::Destination => {
                            format!("`preserve_dst` keeps the old value of {subject} {when}")
                        }
                        Role::Accumulator => format!("{subject} is accumulated into {when}"),
                    };
                    let finding = finding(FindingKind::Unwritten, message)
                        .help("give it a value first, as `kernel.var(0)` does");
                    let in_body = "in a body, write it with `set`, since Rust's `=` only renames";
                    if never { finding } else { finding.help(in_body) }
                }
                Fault::Undefined { cause: Cause::Repeated(write) } => {
                    let write = &function.statements[write as usize];
                    let message =
                        format!("{} has one register as two destinations", name(write.op));
                    report
                        .finding(FindingKind::Overlap, write.site, message)
                        .related(report.module.locate(statement.site), "its value is used here")
                        .help("`[k.var(0.0); 4]` is one register four times; `[0.0; 4].map(|x| k.var(x))` and `k.regs()` make four")
                }
                Fault::LeftForHost { write } | Fault::LeftForKernel { write } => {
                    let by_kernel = matches!(fault, Fault::LeftForKernel { .. });
                    let reader = if by_kernel { "a later kernel" } else { "the host" };
                    let written = function.statements[write as usize].site;
                    let finding = finding(FindingKind::Side, format!("{reader} reads a register that the device wrote"))
                        .related(report.module.locate(written), "the device writes only its own copy here")
                        .help("to pass the value on, store it to a buffer")
                        .help("to keep it in the kernel, write a copy: `k.var(x)`, or `p.cast()` of a pointer");
                    let may_be_meant =
                        by_kernel && device::is_used_as_own(function, register, write as usize);
                    if may_be_meant { finding.into_warning() } else { finding }
                }
                Fault::Undefined { cause: Cause::Guarded(cause) | Cause::OnDevice(cause) } => {
                    let write = &function.statements[cause as usize];
                    let why = format!(
                        "{} leaves its destination undefined where its predicate is false",
                        name(write.op)
                    );
                    finding(FindingKind::Undefined, format!("a value that may be undefined reaches {}, as {subject}", sink(statement, register, function)))
                        .related(report.module.locate(write.site), why)
                        .help("merge it: `selp` on that predicate, or a `@!p` write with `preserve_dst`")
                        .help("or give the register a value first, and add `preserve_dst` to the predicated write")
                }
                Fault::InFlight { issue } => {
                    let issue = &function.statements[issue as usize];
                    finding(
                        FindingKind::InFlight,
                        format!(
                            "{subject} is touched while an asynchronous instruction still has it"
                        ),
                    )
                    .related(
                        report.module.locate(issue.site),
                        format!("{} is issued here", name(issue.op)),
                    )
                    .help("commit its group and wait for it first, with `wgmma.commit_group` and `wgmma.wait_group`")
                }
            };
            report.findings.push(finding);
        }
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
        _ => "this statement".to_owned(),
    }
}

fn position(function: &Function, statement: &Statement, register: Register) -> Option<usize> {
    function.operands(statement).iter().rposition(|operand| operand.register() == Some(register))
}

/// How to speak of `register` in `statement`, and what the statement does with it.
fn subject(function: &Function, statement: &Statement, register: Register) -> (String, Role) {
    let (leaves, own) = (statement.op.leaves(), name(statement.op));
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
        _ => "a branch",
    }
}
