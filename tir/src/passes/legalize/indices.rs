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
    let once = function.written_once();
    // For each pointer that comes from a `Confine`, what to add to it: 0, or `OUT_OF_REACH`.
    let mut distances: FxHashMap<Register, Operand> = FxHashMap::default();
    for statement in std::mem::take(&mut function.statements) {
        let site = statement.site;
        let operands = function.operands(&statement).to_vec();
        let distance_of = |operand: Operand| distances.get(&operand.register()?).copied();
        for ((leaf, &operand), at) in
            statement.op.leaves().iter().zip(&operands).zip(statement.start as usize..)
        {
            if let Operand::Register { register, offset: offset @ 0.., decoration } = operand
                && let Some(distance) = distance_of(operand).filter(|_| leaf.is_address)
            {
                let moved = function.add_register(function.type_of(register));
                let sum = [moved.into(), register.into(), distance, Operand::Integer(1)];
                function.push(Op::Compute(Index), None, &sum, site);
                function.arena[at] = Operand::Register { register: moved, offset, decoration };
            }
        }
        let distance = match (statement.op, &operands[..]) {
            (Op::Confine(_), &[_, pointer, index, count]) => {
                let index = function.compute(Copy, Type::U32, &[index], site);
                let fits = function.compute(Lt, Type::Pred, &[index.into(), count], site);
                let so_far = distance_of(pointer).unwrap_or(Operand::Integer(0));
                let choices = [so_far, Operand::Integer(OUT_OF_REACH), fits.into()];
                Some(function.compute(Select, Type::U32, &choices, site).into())
            }
            // Any other step might lead back into the tile.
            (Op::Compute(Copy), &[_, pointer])
            | (Op::Compute(Index), &[_, pointer, Operand::Integer(0..), _]) => distance_of(pointer),
            _ => None,
        };
        let is_pointer =
            |register: &Register| matches!(function.type_of(*register), ValueType::Pointer(..));
        let result =
            function.writes(&statement).next().filter(|it| once[it.index()] && is_pointer(it));
        distances.extend(result.zip(distance));
        function.statements.push(statement);
    }
}
