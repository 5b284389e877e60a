//! The checks of values on a PTX function, and how their faults are worded.

use ptx_table::{Effect, Role, Space, Traits};

use crate::constants::{Array, Constants, Mistake};
use crate::flow::{self, Cause, Fault, Found, Outcome, Rigor};
use crate::{Body, ControlFlow, Diagnostic, Function, Module, RegisterId, Rule, Step};
use crate::{FunctionId, Variable, VariableId};

pub(super) fn check(module: &Module, found: &mut Vec<Diagnostic>) {
    let never_returns: Vec<bool> =
        module.function_ids().map(|id| never_returns(&module[module.definition(id)])).collect();
    for function in &module.functions {
        check_function(module, function, |callee| never_returns[callee.index()], found);
    }
}

fn never_returns(function: &Function) -> bool {
    let mut statements = function.statements.iter();
    let leaves = Traits::BRANCHES | Traits::TERMINATES;
    let first_to_leave = statements.find(|it| it.operation.traits().intersects(leaves));
    let always_ends = first_to_leave
        .is_some_and(|it| it.guard.is_none() && it.operation.traits().contains(Traits::TERMINATES));
    // Compilers do not mark the driver's function behind `assert`.
    function.tuning.no_return || always_ends || function.name == "__assertfail"
}

fn check_function(
    module: &Module,
    function: &Function,
    never_returns: impl Fn(FunctionId) -> bool,
    found: &mut Vec<Diagnostic>,
) {
    let body = Body::of(function, never_returns);
    let Outcome { faults, reached } = match ControlFlow::for_checks(function) {
        Some(graph) => flow::follow(&body, Rigor::Lenient, |flow| flow::walk_graph(flow, &graph)),
        None => Outcome { faults: Vec::new(), reached: vec![true; body.steps.len()] },
    };
    found.extend(faults.into_iter().map(|fault| describe(function, &body, fault)));

    let mut constants = Constants::new(&body, Rigor::Lenient);
    for ((step, statement), is_reached) in body.steps.iter().zip(&function.statements).zip(reached)
    {
        let report = |mistake| match mistake {
            Mistake::Broken(rule, why) => found.push(Diagnostic::of(rule, statement.place(), why)),
            Mistake::Forbidden(_) => {}
        };
        if is_reached {
            constants.check(step, |id| array(module, id), report);
        }
        constants.learn(step);
    }
}

fn array(module: &Module, id: VariableId) -> Array<'_> {
    let Variable { name, space, size, align, .. } = &module[id];
    // The arguments of a variadic function go on past their array.
    let bytes = Some(*size).filter(|&size| size > 0 && *space != Space::Param);
    Array { name, space: *space, align: *align, start: 0, bytes }
}

fn describe(function: &Function, body: &Body, Found { at, register, fault }: Found) -> Diagnostic {
    let place = |at: u32| function.statements[at as usize].place();
    let name = |register: RegisterId| match function.registers.get(register.index()) {
        Some(register) => format!("`{}`", register.name),
        None => "the carry flag".to_owned(),
    };
    let here = |rule, message: String| Diagnostic::of(rule, place(at as u32), message);
    let subject = name(register);
    let used_as = use_of(&body.steps[at], register);
    match fault {
        Fault::Unwritten { .. } => {
            here(Rule::Unwritten, format!("{subject} is updated before anything writes it"))
                .with_help("give it a first value")
        }
        Fault::Undefined(Cause::Unwritten(origin)) => {
            let why = match origin == register {
                true => "nothing has written it".to_owned(),
                false => format!("it comes from {}, which nothing has written", name(origin)),
            };
            here(Rule::Unwritten, format!("{subject} {used_as} on a path where {why}"))
                .with_help(format!("give {} a value before the paths part", name(origin)))
        }
        Fault::Undefined(Cause::Guarded(write) | Cause::Lost(write)) => {
            here(Rule::Undefined, format!("{subject} {used_as}, but may be undefined"))
                .with_related(place(write), "this writes nothing where its guard is false")
                .with_help("give its destination a value first, or guard the use in the same way")
        }
        Fault::Undefined(Cause::Repeated(write)) => {
            here(Rule::Overlap, format!("{subject} {used_as}, but may be undefined"))
                .with_related(place(write), "this has one register as two destinations")
        }
        Fault::InFlight(issue) => {
            let message = format!("{subject} is touched while an asynchronous instruction has it");
            here(Rule::InFlight, message)
                .with_related(place(issue), "that instruction is issued here")
                .with_help("commit its group and wait for it first")
        }
        Fault::Unfenced(touch) | Fault::FilledLate(touch) => {
            let message = format!("this takes {subject} with no fence since it was last touched");
            here(Rule::InFlight, message)
                .with_related(place(touch), "it is touched here")
                .with_help("put `wgmma.fence` between the two")
        }
    }
}

fn use_of(step: &Step, register: RegisterId) -> &'static str {
    let mut places = step.leaves().iter().zip(step.operands);
    let leaf = places.rfind(|(_, operand)| operand.term.register() == Some(register));
    let writes_memory = step.form().is_some_and(|form| form.effect() == Effect::Memory)
        && step.leaves().iter().any(|leaf| leaf.is_address);
    match leaf {
        None => "is used as a guard",
        Some((leaf, _)) if leaf.is_address => "is used as an address",
        Some((leaf, _)) if leaf.role == Role::Accumulator => "is accumulated into",
        Some(_) if writes_memory => "reaches memory",
        Some(_) => "is used",
    }
}
