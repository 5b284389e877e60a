//! Puts a device function's body in the place of its calls. ptxas never does, and a call costs
//! moves, registers and often a stack.

use ptx_table::{Space, Type};

use crate::check::CallGraph;
use crate::ir::*;
use crate::list::List;

/// The most statements, its own inlined calls included, of a function that is inlined in more than
/// one place. So no call grows by more than this, unless it is the only one.
const BUDGET: usize = 500;

pub(super) fn inline(module: &mut Module) {
    let graph = CallGraph::new(module);
    let mut calls = vec![0_usize; module.functions.len()];
    graph.0.iter().flatten().for_each(|(_, callee)| calls[callee.index()] += 1);
    let mut bodies: Vec<Option<Function>> = vec![None; calls.len()];
    // Callees come first, so one that is not finished when its caller is lies on a cycle.
    let mut is_acyclic = vec![false; calls.len()];
    for index in graph.bottom_up() {
        let function = &mut module.functions[index];
        if !function.is_device() {
            continue;
        }
        let own =
            if graph.0[index].is_empty() { List::default() } else { function.statements.restart() };
        for &statement in &own {
            match statement.op.callee().and_then(|callee| bodies[callee.index()].as_ref()) {
                Some(callee) => splice(function, &statement, callee),
                None => function.statements.push(statement),
            }
        }
        is_acyclic[index] = graph.0[index].iter().all(|(_, callee)| is_acyclic[callee.index()]);
        if is_acyclic[index] && function.kernel.is_none() && suits(function, calls[index]) {
            // What stays behind is unbound, and so is not printed.
            let unbound = Function::new(function.name.clone(), function.site);
            bodies[index] = Some(std::mem::replace(function, unbound));
        }
    }
}

fn suits(function: &Function, calls: usize) -> bool {
    // A failed assertion names its function.
    let asserts = function.statements.iter().any(|it| matches!(it.op, Op::Debug(Debug::Assert, _)));
    // All calls share one static array, and copies of the body would each have their own.
    let has_state =
        (function.used_arrays()).any(|(_, it)| it.space == Space::Shared && it.length.is_some());
    let can_repeat = !has_state && function.statements.len() <= BUDGET;
    !asserts && (calls == 1 || (calls > 1 && can_repeat))
}

/// Appends the body of `callee` to `caller`, in the place of `call`.
///
/// A body that returns early goes in a loop of one turn, and a return breaks out of that. From
/// within the body's own loops it gets there through a flag.
fn splice(caller: &mut Function, call: &Statement, callee: &Function) {
    let (first_register, first_array) = (caller.registers.len() as u32, caller.arrays.len() as u32);
    caller.registers.extend(&callee.registers);
    caller.arrays.extend_from_slice(&callee.arrays);
    let moved = |register: Register| Register(first_register + register.0);
    let copy = |caller: &mut Function, to: Operand, from: Operand, site| {
        caller.push(Op::Compute(ScalarOp::Copy), None, &[to, from], site);
    };

    let call_operands = caller.operands(call).to_vec();
    let (results, arguments) = call_operands.split_at(callee.results.len());
    for (parameter, &argument) in callee.parameters.iter().zip(arguments) {
        copy(caller, moved(parameter.register).into(), argument, call.site);
    }
    let returns_early = callee.statements.iter().rev().skip(1).any(|it| it.op == Op::Return);
    let returned = caller.add_register(ValueType::Scalar(Type::Pred));
    if returns_early {
        copy(caller, returned.into(), Operand::Integer(0), call.site);
        caller.push(Op::Loop, None, &[], call.site);
    }

    // For each open block, whether it is a loop; and for each open loop, whether it holds a return.
    let (mut blocks, mut loops) = (Vec::new(), Vec::new());
    for statement in &callee.statements {
        let (site, mut operands) = (statement.site, callee.operands(statement).to_vec());
        for operand in &mut operands {
            if let Operand::Register { register, .. } = operand {
                *register = moved(*register);
            }
        }
        let op = match statement.op {
            Op::Return => {
                results.iter().zip(operands).for_each(|(&to, from)| copy(caller, to, from, site));
                if !loops.is_empty() {
                    loops.fill(true);
                    copy(caller, returned.into(), Operand::Integer(1), site);
                }
                if returns_early {
                    caller.push(Op::Break, None, &[], site);
                }
                continue;
            }
            Op::AddressOf(id) => Op::AddressOf(ArrayId(first_array + id.0)),
            Op::Debug(kind, id) => {
                Op::Debug(kind, caller.add_text(callee.texts[id.index()].clone()))
            }
            other => other,
        };
        let guard = statement.guard.map(|guard| Guard { register: moved(guard.register), ..guard });
        caller.push(op, guard, &operands, site);
        blocks.extend(op.opens_block().then_some(op.is_loop()));
        loops.extend(op.is_loop().then_some(false));
        if op == Op::End && blocks.pop() == Some(true) && loops.pop() == Some(true) {
            caller.push(Op::Break, Some(Guard { register: returned, negated: false }), &[], site);
        }
    }
    if returns_early {
        caller.push(Op::Break, None, &[], call.site);
        caller.push(Op::End, None, &[], call.site);
    }
}
