//! The IR as text: a statement a line, in the format that `docs/ir.md` describes.

mod cursor;
mod parse;
mod parse_statement;
mod print;

use super::{Function, Module, Op};

/// The format's newest version. Text with no `tir N` line is version 1.
const VERSION: u32 = 2;

/// The oldest version that can hold `module`, so that older releases read what they can.
fn version_of(module: &Module) -> u32 {
    let needs_2 = |function: &Function| {
        let is_new = |op| matches!(op, Op::Confine(_) | Op::TargetFrom(_));
        function.arrays.iter().any(|array| array.part.is_some() || array.is_table())
            || function.parameters.iter().any(|parameter| parameter.format.is_some())
            || function.statements.iter().any(|statement| is_new(statement.op))
    };
    if module.functions.iter().any(needs_2) { 2 } else { 1 }
}
