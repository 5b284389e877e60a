//! For the simulator: makes an access fault if the library was given an index out of range for it.
//!
//! Row 15 of one tile may well be row 7 of the next, so the address alone does not show it. Such an
//! access is sent out of reach. The pointer itself keeps its value, since a pointer to the end of a
//! tile is no mistake until it is used.

use ptx_table::Type;
use rustc_hash::FxHashMap;

use crate::ir::ScalarOp::*;
use crate::ir::*;

/// Past all shared and tensor memory, and yet short of the bits that give a block's rank.
const OUT_OF_REACH: i64 = 1 << 23;

pub(super) fn misdirect_accesses(function: &mut Function) {
    let statements = std::mem::take(&mut function.statements);
    // For each pointer that may come from a `Confine`, a register with what to add to it at an
    // access: 0, or `OUT_OF_REACH`.
    let mut distances: FxHashMap<Register, Operand> = FxHashMap::default();
    for statement in &statements {
        let is_suspect = matches!(statement.op, Op::Confine(_))
            || base(function, statement).is_some_and(|base| distances.contains_key(&base));
        let result = function.writes(statement).next().filter(|_| is_suspect);
        if let Some(result) = result {
            let zero =
                || function.compute(Copy, Type::U32, &[Operand::Integer(0)], statement.site).into();
            distances.entry(result).or_insert_with(zero);
        }
    }
    for statement in statements {
        misdirect(function, &statement, &distances);
        let site = statement.site;
        let inherited = base(function, &statement).and_then(|base| distances.get(&base).copied());
        let mut distance = inherited.unwrap_or(Operand::Integer(0));
        if let (Op::Confine(_), &[_, _, index, count]) =
            (statement.op, function.operands(&statement))
        {
            let index = function.compute(Copy, Type::U32, &[index], site);
            let fits = function.compute(Lt, Type::Pred, &[index.into(), count], site);
            let choices = [distance, Operand::Integer(OUT_OF_REACH), fits.into()];
            distance = function.compute(Select, Type::U32, &choices, site).into();
        }
        let written: Vec<Operand> =
            function.writes(&statement).filter_map(|it| distances.get(&it).copied()).collect();
        for own in written {
            function.push(Op::Compute(Copy), None, &[own, distance], site);
        }
        function.statements.push(statement);
    }
}

/// The pointer that a statement's result is made from, unless it may step back, and so into the tile.
fn base(function: &Function, statement: &Statement) -> Option<Register> {
    let goes_on = |index: Operand| match index {
        Operand::Integer(elements) => elements >= 0,
        register => function.common_type(&[register]).is_some_and(|ty| !ty.is_signed()),
    };
    let is_pointer = |operand: Operand| {
        operand.register().is_some_and(|it| matches!(function.type_of(it), ValueType::Pointer(..)))
    };
    match (statement.op, function.operands(statement)) {
        (Op::Confine(_) | Op::Compute(Copy), &[to, from, ..]) if is_pointer(to) => from.register(),
        (Op::Compute(Index), &[_, from, index, _]) if goes_on(index) => from.register(),
        (
            Op::Instruction { .. }
            | Op::Call { .. }
            | Op::Launch(_)
            | Op::Debug(..)
            | Op::AssumeDefined
            | one_value!()
            | control_flow!()
            | gpu_scope!(),
            _,
        ) => None,
    }
}

/// Adds its distance to each address of an instruction.
fn misdirect(
    function: &mut Function,
    statement: &Statement,
    distances: &FxHashMap<Register, Operand>,
) {
    for (leaf, at) in statement.op.leaves().iter().zip(statement.start as usize..) {
        if let Operand::Register { register, offset: offset @ 0.., decoration } = function.arena[at]
            && let Some(&distance) = distances.get(&register).filter(|_| leaf.is_address)
        {
            let moved = function.add_register(function.type_of(register));
            let sum = [moved.into(), register.into(), distance, Operand::Integer(1)];
            function.push(Op::Compute(Index), None, &sum, statement.site);
            function.arena[at] = Operand::Register { register: moved, offset, decoration };
        }
    }
}
