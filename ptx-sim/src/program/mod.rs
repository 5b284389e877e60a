//! A module decoded for execution, once.

#[cfg(test)]
mod coverage;
mod decoder;
mod discarded;
mod instruction;
mod lanewise;
mod lower;
mod operand;
mod order;
mod paths;
mod unwritten;
mod uses;
mod variables;

pub(crate) use decoder::{Argument, Decoded, Decoder, Model, Unmodelled};
pub(crate) use instruction::{
    Barrier, BarrierAction, Call, Callee, Collective, Exchange, Instruction, Router, Slot,
};
pub(crate) use lower::lower;
pub(crate) use operand::{Address, Operand, Storage};
use ptx_program::{FunctionId, Location, SourcePosition, Span, VariableId};
pub(crate) use variables::{Home, function_address, lay_out};

use crate::SourceLine;
use crate::machine::Stored;

/// One step of a warp.
pub(crate) struct Op {
    pub(crate) instruction: Instruction,
    pub(crate) guard: Option<Operand>,
    /// Whether the whole warp must execute it together.
    pub(crate) is_aligned: bool,
    pub(crate) rank: order::Rank,
    /// How many operations from here on lead to the next, and have no guard or barrier.
    pub(crate) straight: u32,
}

/// A kernel or function.
#[derive(Default)]
pub(crate) struct Routine {
    /// Its first operation, if the module defines it.
    pub(crate) entry: Option<u32>,
    /// For each statement, the operation that carries it out.
    pub(crate) statement_pcs: Vec<u32>,
    /// For each register of the function, its rows.
    pub(crate) registers: Vec<Operand>,
    pub(crate) rows: u32,
    /// For a kernel, the rows that a thread might read before it has written them.
    pub(crate) unwritten_rows: Option<Vec<u32>>,
    pub(crate) local_bytes: u32,
    pub(crate) local_alignment: u32,
    pub(crate) parameters: Vec<Slot>,
    pub(crate) results: Vec<Slot>,
    /// The functions that it may call.
    pub(crate) callees: Vec<FunctionId>,
    /// The shared variables that it names.
    pub(crate) shared: Vec<VariableId>,
    /// Whether it asks where the reserved shared memory is.
    pub(crate) uses_reserved_shared: bool,
    /// The first thing in it that is not modelled, and its line.
    pub(crate) unmodelled: Option<(u32, String)>,
}

pub(crate) struct Program {
    pub(crate) text: String,
    pub(crate) module: ptx_program::Module,
    /// For each variable of the module.
    pub(crate) homes: Vec<Home>,
    /// For each function of the module.
    pub(crate) routines: Vec<Routine>,
    /// The code of all routines. A program counter is an index into it.
    pub(crate) ops: Vec<Op>,
    /// For each operation, where it came from.
    origins: Vec<(Span, Option<Location>)>,
    pub(crate) constants: Vec<Stored>,
    /// The operations that are an `atom` whose result nothing reads.
    pub(crate) discarded_atoms: rustc_hash::FxHashSet<u32>,
    pub(crate) wgmma_uses: crate::units::RegisterUses,
}

impl Program {
    pub(crate) fn line(&self, pc: u32) -> u32 {
        self.origins[pc as usize].0.line
    }

    /// The statement, from its opcode on, on one line and cut short if it is long.
    pub(crate) fn statement(&self, pc: u32) -> String {
        const LONGEST: usize = 160;
        let rest = self.text.get(self.origins[pc as usize].0.start as usize..).unwrap_or_default();
        let words = rest.split([';', '\n']).next().unwrap_or_default().split_whitespace();
        let text = words.collect::<Vec<_>>().join(" ");
        match text.char_indices().nth(LONGEST) {
            Some((end, _)) => format!("{} ...", &text[..end]),
            None => text,
        }
    }

    pub(crate) fn source(&self, pc: u32) -> Option<SourceLine> {
        let chain: Vec<_> = self.module.source_positions(self.origins[pc as usize].1).collect();
        chain.into_iter().rfold(None, |outer, SourcePosition { file, line, column }| {
            let inlined_at = outer.map(Box::new);
            Some(SourceLine { file: file.to_owned(), line, column, inlined_at })
        })
    }

    pub(crate) fn describe_line(&self, pc: u32) -> String {
        match self.source(pc) {
            Some(source) => format!("PTX line {}, {source}", self.line(pc)),
            None => format!("PTX line {}", self.line(pc)),
        }
    }
}
