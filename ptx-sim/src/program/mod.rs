//! A module decoded for execution.

mod decoder;
mod instruction;
mod operand;

pub(crate) use decoder::{Decoded, Decoder, Model};
pub(crate) use instruction::Instruction;
pub(crate) use operand::{Address, Operand, Storage};

use crate::machine::Row;

pub(crate) struct Program {
    pub(crate) constants: Vec<Row>,
}

impl Program {
    pub(crate) fn describe_line(&self, pc: u32) -> String {
        format!("PTX line {pc}")
    }
}
