//! Simple facts about a function's body, which the builder, checks, passes and back ends share.

use std::ops::Range;

use ptx_table::Type;
use rustc_hash::FxHashMap;

use super::*;

/// Where each register is written and read, as indices of statements in rising order.
pub(crate) struct Uses {
    writes: Vec<Vec<usize>>,
    reads: Vec<Vec<usize>>,
}

impl Uses {
    pub fn new(function: &Function) -> Self {
        let mut writes = vec![Vec::new(); function.registers.len()];
        let mut reads = writes.clone();
        for (at, statement) in function.statements.iter().enumerate() {
            function.writes(statement).for_each(|register| writes[register.index()].push(at));
            function.reads(statement).for_each(|register| reads[register.index()].push(at));
        }
        Self { writes, reads }
    }

    pub fn writes(&self, register: Register) -> &[usize] {
        &self.writes[register.index()]
    }

    pub fn reads(&self, register: Register) -> &[usize] {
        &self.reads[register.index()]
    }

    pub fn first_write_in(&self, register: Register, range: Range<usize>) -> Option<usize> {
        first_in(self.writes(register), range)
    }

    pub fn first_read_in(&self, register: Register, range: Range<usize>) -> Option<usize> {
        first_in(self.reads(register), range)
    }
}

fn first_in(places: &[usize], range: Range<usize>) -> Option<usize> {
    let first = places.partition_point(|&at| at < range.start);
    places.get(first).copied().filter(|&at| at < range.end)
}

/// The registers that hold one integer wherever they are read.
pub(crate) struct Constants {
    once: Vec<bool>,
    values: FxHashMap<Register, u64>,
}

impl Constants {
    pub fn new(function: &Function) -> Self {
        let mut constants = Self { once: function.written_once(), values: FxHashMap::default() };
        for statement in &function.statements {
            let value = constants.result(function, statement);
            constants.values.extend(value);
        }
        constants
    }

    fn result(&self, function: &Function, statement: &Statement) -> Option<(Register, u64)> {
        let Op::Compute(op) = statement.op else { return None };
        let operands = function.operands(statement);
        let register = operands[0].register().filter(|&register| self.is_written_once(register))?;
        let result = Some(function.type_of(register).storage()).filter(|ty| ty.is_integer())?;
        let ty = function.common_type(op.typed_operands(operands)).unwrap_or(Type::S64);
        let mut sources = [0; 3];
        for (source, &operand) in sources.iter_mut().zip(&operands[1..]) {
            *source = self.of(operand)?;
        }
        Some((register, op.evaluate(result, ty, &sources)?))
    }

    pub fn is_written_once(&self, register: Register) -> bool {
        self.once[register.index()]
    }

    /// The operand's bits, if it is a constant or such a register.
    pub fn of(&self, operand: Operand) -> Option<u64> {
        operand.bits().or_else(|| self.values.get(&operand.register()?).copied())
    }
}

impl Function {
    /// Whether each register has exactly one write, and so one value wherever it is read.
    pub fn written_once(&self) -> Vec<bool> {
        let mut writes = vec![0_u8; self.registers.len()];
        self.parameters.iter().for_each(|parameter| writes[parameter.register.index()] = 1);
        for register in self.statements.iter().flat_map(|statement| self.writes(statement)) {
            writes[register.index()] = writes[register.index()].saturating_add(1);
        }
        writes.into_iter().map(|writes| writes == 1).collect()
    }

    /// For each statement that opens a block, the index of its `End`; 0 for any other.
    pub fn block_ends(&self) -> Vec<usize> {
        let mut ends = vec![0; self.statements.len()];
        let mut open = Vec::new();
        for (at, statement) in self.statements.iter().enumerate() {
            if statement.op.opens_block() {
                open.push(at);
            } else if let Some(opening) = open.pop_if(|_| statement.op == Op::End) {
                ends[opening] = at;
            }
        }
        ends
    }

    /// Whether the first value of `register`, or one computed from it, is used under no condition.
    #[cfg(any(feature = "sim", feature = "driver"))]
    pub fn always_uses(&self, register: Register) -> bool {
        let mut derived = rustc_hash::FxHashSet::from_iter([register]);
        let mut depth = 0;
        for statement in self.statements.iter().take_while(|statement| statement.op != Op::Return) {
            let is_derived = |register| derived.contains(&register);
            let is_choice = statement.op == Op::Compute(ScalarOp::Select);
            if depth == 0 && statement.guard.is_some_and(|guard| is_derived(guard.register)) {
                return true;
            }
            if depth == 0
                && statement.guard.is_none()
                && !is_choice
                && self.reads(statement).any(is_derived)
            {
                if !matches!(statement.op, Op::Compute(_)) {
                    return true;
                }
                derived.extend(self.writes(statement));
            }
            depth += i32::from(statement.op.opens_block()) - i32::from(statement.op == Op::End);
        }
        false
    }

    /// The outermost GPU scopes, each with its opening and its `End`.
    pub fn gpu_scopes(&self) -> Vec<Range<usize>> {
        let mut tracker = ScopeTracker::default();
        let mut scopes = Vec::new();
        let mut start = 0;
        for (at, statement) in self.statements.iter().enumerate() {
            if !tracker.step(statement.op) {
                start = at + 1;
            } else if !tracker.is_open() {
                scopes.push(start..at + 1);
                start = at + 1;
            }
        }
        scopes
    }

    /// Each statement, with how many times unrolling prints it.
    pub fn printed(&self) -> impl Iterator<Item = (&Statement, u64)> {
        let mut open: Vec<u64> = Vec::new();
        self.statements.iter().map(move |statement| {
            let count = open.last().copied().unwrap_or(1);
            if statement.op.opens_block() {
                open.push(count.saturating_mul(self.copies(statement)));
            } else if statement.op == Op::End {
                open.pop();
            }
            (statement, count)
        })
    }

    /// How many times the block that `opening` opens is printed, once it is unrolled.
    pub fn copies(&self, opening: &Statement) -> u64 {
        let operands = self.operands(opening);
        let turns = match opening.op {
            Op::For(Unroll::By(turns)) => Some(turns.into()),
            Op::For(Unroll::Full) => {
                self.common_type(operands).and_then(|ty| trip_count(ty, operands))
            }
            Op::VirtualThread => operands.get(1).and_then(|extent| extent.bits()),
            Op::For(Unroll::Auto | Unroll::Never) => None,
            Op::Instruction { .. }
            | Op::If
            | Op::Else
            | Op::Loop
            | Op::End
            | Op::Break
            | Op::Continue
            | Op::Return
            | Op::DeviceEntry(_)
            | Op::ThreadExtent(_)
            | Op::ThreadLoop(_)
            | Op::Call { .. }
            | Op::Launch(_)
            | Op::Debug(..)
            | Op::AssumeDefined
            | one_value!() => None,
        };
        turns.unwrap_or(1).max(1)
    }
}

impl Module {
    /// For each function, how many times a call of it is printed once loops are unrolled.
    pub(crate) fn printed_calls(&self) -> Vec<u64> {
        let mut copies = vec![0_u64; self.functions.len()];
        for (statement, count) in self.functions.iter().flat_map(Function::printed) {
            if let Some(callee) = statement.op.callee() {
                copies[callee.index()] = copies[callee.index()].saturating_add(count);
            }
        }
        copies
    }
}
