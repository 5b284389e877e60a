//! Puts a device function's body in the place of its calls. ptxas never does, and a call costs
//! moves, registers and often a stack.

use ptx_table::{Space, Type};

use crate::check::call_graph;
use crate::ir::*;

/// The most statements or registers, its own inlined calls' included, of a function that is printed
/// more than once.
const BUDGET: usize = 500;
/// What all such copies may add to a module once it is unrolled: so many statements, and so many
/// times its own size. Nested calls and unrolled loops would otherwise multiply without bound.
const GROWTH_STATEMENTS: u64 = 1 << 15;
const GROWTH_FACTOR: u64 = 32;
/// Calls take turns with the stack, but inlined arrays lie side by side. So only small ones move.
const MAX_LOCAL_BYTES: u64 = 1024;

pub(super) fn inline(module: &mut Module) {
    let graph = call_graph(module);
    let copies = module.printed_calls();
    let module_size = module.functions.iter().map(printed_size).fold(0, u64::saturating_add);
    let mut room = module_size.saturating_mul(GROWTH_FACTOR).saturating_add(GROWTH_STATEMENTS);
    let mut bodies: Vec<Option<Function>> = vec![None; copies.len()];
    // Callees come first, so one that is not finished when its caller is lies on a cycle.
    let mut is_acyclic = vec![false; copies.len()];
    for index in graph.bottom_up() {
        let function = &mut module.functions[index];
        if !function.is_device() {
            continue;
        }
        for statement in function.take_from_first(|_, it| it.op.callee().is_some()) {
            match statement.op.callee().and_then(|callee| bodies[callee.index()].as_ref()) {
                Some(callee) => splice(function, &statement, callee),
                None => function.statements.push(statement),
            }
        }
        is_acyclic[index] = graph.calls(index).all(|(_, callee)| is_acyclic[callee]);
        if !is_acyclic[index] || function.kernel.is_some() || !suits(function, copies[index]) {
            continue;
        }
        let size = printed_size(function);
        if let Some(left) = room.checked_sub(size.saturating_mul(copies[index] - 1)) {
            room = left;
            // What stays behind is unbound, and so is not printed.
            let unbound = Function::new(function.name.clone(), function.site);
            bodies[index] = Some(std::mem::replace(function, unbound));
        }
    }
}

fn printed_size(function: &Function) -> u64 {
    function.printed().map(|(_, count)| count).fold(0, u64::saturating_add)
}

fn suits(function: &Function, copies: u64) -> bool {
    // A failed assertion names its function.
    let asserts = function.statements.iter().any(|it| matches!(it.op, Op::Debug(Debug::Assert, _)));
    let arrays = || function.used_arrays().map(|(_, array)| array);
    let local_bytes: u64 =
        arrays().filter(|it| it.space == Space::Local).filter_map(Array::bytes).sum();
    // All calls share one array, and copies of the body would each have their own.
    let has_array = arrays().any(|array| array.length.is_some() && !array.is_table());
    let is_small = function.statements.len().max(function.registers.len()) <= BUDGET;
    let can_repeat = !has_array && is_small;
    !asserts && local_bytes <= MAX_LOCAL_BYTES && (copies == 1 || (copies > 1 && can_repeat))
}

/// Appends the body of `callee` to `caller`, in the place of `call`.
///
/// A body that returns early goes in a loop of one turn, and a return breaks out of that. From
/// within the body's own loops it gets there through a flag.
fn splice(caller: &mut Function, call: &Statement, callee: &Function) {
    let first_register = caller.registers.len() as u32;
    let first_array = caller.arrays.len() as u32;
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
    let returned = returns_early.then(|| {
        let flag = caller.compute(ScalarOp::Copy, Type::Pred, &[Operand::Integer(0)], call.site);
        caller.push(Op::Loop, None, &[], call.site);
        flag
    });

    // For each open block, whether it is a loop; and for each open loop, whether it holds a return.
    let mut blocks = Vec::new();
    let mut loops = Vec::new();
    for statement in &callee.statements {
        let site = statement.site;
        let mut operands = callee.operands(statement).to_vec();
        for operand in &mut operands {
            if let Operand::Register { register, .. } = operand {
                *register = moved(*register);
            }
        }
        let op = match statement.op {
            Op::Return => {
                results.iter().zip(operands).for_each(|(&to, from)| copy(caller, to, from, site));
                if let Some(returned) = returned.filter(|_| !loops.is_empty()) {
                    loops.fill(true);
                    copy(caller, returned.into(), Operand::Integer(1), site);
                }
                if returns_early {
                    caller.push(Op::Break, None, &[], site);
                }
                continue;
            }
            Op::AddressOf(id) => Op::AddressOf(ArrayId(first_array + id.0)),
            other => caller.adopt(other, callee),
        };
        let guard = statement.guard.map(|guard| Guard { register: moved(guard.register), ..guard });
        caller.push(op, guard, &operands, site);
        blocks.extend(op.opens_block().then_some(op.is_loop()));
        loops.extend(op.is_loop().then_some(false));
        if op == Op::End && blocks.pop() == Some(true) && loops.pop() == Some(true) {
            caller.push(Op::Break, returned.map(Guard::from), &[], site);
        }
    }
    if returns_early {
        caller.push(Op::Break, None, &[], call.site);
        caller.push(Op::End, None, &[], call.site);
    }
}
