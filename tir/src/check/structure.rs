//! Whether a module is well formed. Every later pass relies on it:
//!
//! - function names differ, and tables of one name are equal;
//! - blocks nest, no deeper than [`MAX_NESTING`];
//! - `break`, `continue` and `else` have a block to belong to, on the same side;
//! - each statement has the operands, types and guard that its [`Op`] describes;
//! - calls, launches and returns agree with signatures, and formats with their arguments.
//!
//! Instructions are not looked at: `push_instruction` is their only way in. Stored texts and
//! artifacts are held to these rules, so none may be added that refuses what a release took.

use ptx_table::{Space, Type};
use rustc_hash::{FxHashMap, FxHashSet};

use super::printf;
use crate::ir::*;
use crate::{Finding, FindingKind};

/// NVRTC gives out not far beyond this.
pub(crate) const MAX_NESTING: usize = 200;
/// The most statements that a function may have once its loops are unrolled.
const MAX_UNROLLED: u64 = 1 << 24;

type Verdict = Result<(), String>;

fn demand(holds: bool, problem: &str) -> Verdict {
    if holds { Ok(()) } else { Err(problem.to_owned()) }
}

pub(crate) fn structure(module: &Module) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut names = FxHashSet::default();
    let mut tables = FxHashMap::default();
    for function in &module.functions {
        let mut report = |site, message: String| {
            findings.push(Finding::new(FindingKind::Structure, module.locate(site), message))
        };
        if !names.insert(&function.name) {
            report(function.site, format!("there are two functions named `{}`", function.name));
        }
        if let Err(message) = header(function) {
            report(function.site, message);
        }
        for (site, table) in function.declarations().filter(|(_, array)| array.is_table()) {
            if *tables.entry(&table.name).or_insert(table) != table {
                report(site, format!("the module has a different table named `{}`", table.name));
            }
        }
        let mut walk = Walk::new(module, function);
        for statement in &function.statements {
            if let Err(message) = walk.operands(statement) {
                report(statement.site, message);
            }
            if let Err(message) = walk.nesting(statement) {
                report(statement.site, message);
                break;
            }
        }
    }
    findings
}

/// What a pass has broken: operands that do not fit, or blocks that do not close. Limits on size
/// are for the author's code, and do not apply. The optimiser keeps only the widths of types.
pub(crate) fn verify(module: &Module, is_optimized: bool) -> Vec<String> {
    let mut faults = Vec::new();
    for function in &module.functions {
        let mut walk = Walk { is_optimized, ..Walk::new(module, function) };
        for (at, statement) in function.statements.iter().enumerate() {
            for fault in [walk.operands(statement), walk.blocks(statement)]
                .into_iter()
                .filter_map(Result::err)
            {
                faults.push(format!("`{}`, statement {at}: {fault}", function.name));
            }
        }
        faults.extend(walk.open.first().map(|_| format!("`{}` has an open block", function.name)));
    }
    faults
}

fn header(function: &Function) -> Verdict {
    let returns = function.statements.last().is_some_and(|last| last.op == Op::Return);
    demand(function.results.is_empty() || returns, "a function with results ends with `return`")?;
    let mut registers = FxHashSet::default();
    demand(
        function.parameters.iter().all(|p| registers.insert(p.register)),
        "two parameters share a register",
    )?;
    let plain_kernel = function.is_device() && function.results.is_empty() && !function.exposed;
    demand(
        function.kernel.is_none() || plain_kernel,
        "a kernel is private, bound to a device, and has no results",
    )
}

struct Block {
    op: Op,
    /// How many times its body is printed.
    copies: u64,
}

struct Walk<'a> {
    module: &'a Module,
    function: &'a Function,
    open: Vec<Block>,
    unrolled: u64,
    /// If so, a register may stand for one of another type that is as wide.
    is_optimized: bool,
}

impl<'a> Walk<'a> {
    fn new(module: &'a Module, function: &'a Function) -> Self {
        Self { module, function, open: Vec::new(), unrolled: 0, is_optimized: false }
    }

    /// How many times the statement at hand is printed.
    fn copies(&self) -> u64 {
        self.open.last().map_or(1, |block| block.copies)
    }

    fn nesting(&mut self, statement: &Statement) -> Verdict {
        self.unrolled = self.unrolled.saturating_add(self.copies());
        if self.unrolled > MAX_UNROLLED {
            return Err(format!("unrolled, this function has more than {MAX_UNROLLED} statements"));
        }
        self.blocks(statement)?;
        if self.open.len() > MAX_NESTING {
            return Err(format!("blocks are nested more than {MAX_NESTING} deep"));
        }
        Ok(())
    }

    fn blocks(&mut self, statement: &Statement) -> Verdict {
        match statement.op {
            Op::End => self.open.pop().map(drop).ok_or("there is no block to close")?,
            Op::Else => {
                self.open
                    .last_mut()
                    .filter(|block| block.op == Op::If)
                    .ok_or("`else` needs an `if`")?
                    .op = Op::Else
            }
            Op::Break | Op::Continue => {
                let nearest = self
                    .open
                    .iter()
                    .rfind(|block| block.op.is_loop() || block.op.opens_gpu_scope());
                demand(
                    nearest.is_some_and(|block| block.op.is_loop()),
                    "`break` and `continue` need a loop around them, in the same GPU scope",
                )?;
            }
            op @ (Op::If | Op::Loop | Op::For(_) | gpu_scope!()) => {
                let copies = self.copies().saturating_mul(self.function.copies(statement));
                self.open.push(Block { op, copies });
            }
            Op::Instruction { .. }
            | Op::Return
            | Op::Call { .. }
            | Op::Launch(_)
            | Op::Debug(..)
            | Op::AssumeDefined
            | one_value!() => {}
        }
        Ok(())
    }

    /// Whether `operand` is a register or a constant of type `ty`.
    fn is(&self, operand: Operand, ty: ValueType) -> bool {
        match (operand.register(), ty) {
            (Some(register), _) if self.is_optimized => {
                self.function.type_of(register).storage().bits() == ty.storage().bits()
            }
            (Some(register), _) => self.function.type_of(register) == ty,
            (None, ValueType::Scalar(ty)) => {
                operand.bits().is_some_and(|bits| Operand::constant(ty, bits) == operand)
            }
            (None, _) => false,
        }
    }

    fn are(&self, operands: &[Operand], types: impl IntoIterator<Item = ValueType>) -> bool {
        let mut types = types.into_iter();
        operands.iter().all(|&operand| types.next().is_some_and(|ty| self.is(operand, ty)))
            && types.next().is_none()
    }

    fn operands(&self, statement: &Statement) -> Verdict {
        let function = self.function;
        let op = statement.op;
        if let Some(guard) = statement.guard {
            demand(
                function.type_of(guard.register) == ValueType::Scalar(Type::Pred),
                "a condition is a predicate register",
            )?;
        }
        if let Op::Instruction { .. } = op {
            return Ok(());
        }
        let needs_guard = matches!(op, Op::If | Op::Debug(Debug::Assert | Debug::Require, _));
        let guard_fits =
            matches!(op, Op::Break | Op::Continue) || needs_guard == statement.guard.is_some();
        demand(guard_fits, "this statement lacks its condition, or has one that it cannot have")?;
        let operands = function.operands(statement);
        let registers =
            |operands: &[Operand]| operands.iter().all(|operand| operand.register().is_some());
        demand(
            operands.len() >= op.outputs() && registers(&operands[..op.outputs()]),
            "a destination is a register",
        )?;
        let words = |count| std::iter::repeat_n(ValueType::Scalar(Type::U32), count);
        let parameters = |id: FunctionId| {
            let callee = &self.module.functions[id.index()];
            callee.parameters.iter().map(|parameter| callee.type_of(parameter.register))
        };
        let is_kernel = |id: FunctionId| self.module.functions[id.index()].kernel.is_some();
        let fits = match op {
            Op::Instruction { .. } => true,
            Op::Compute(op) => operands.len() == 1 + op.sources() && self.computes(op, operands),
            Op::AddressOf(id) => {
                let array = function.arrays.get(id.index()).ok_or("there is no such array")?;
                declaration(array)?;
                self.are(operands, [ValueType::Pointer(array.space, array.element)])
            }
            Op::Confine(_) => {
                let pointer = operands[0].register().map(|register| function.type_of(register));
                let pointer = pointer.filter(|ty| matches!(ty, ValueType::Pointer(..)));
                pointer.is_some_and(|ty| self.are(operands, [ty; 2].into_iter().chain(words(2))))
                    && !registers(&operands[3..])
            }
            Op::TargetFrom(_) => self.are(operands, [ValueType::Scalar(Type::Pred)]),
            Op::If | Op::Else | Op::Loop | Op::End | Op::Break | Op::Continue => {
                operands.is_empty()
            }
            Op::Debug(Debug::Assert | Debug::Require, _) => operands.is_empty(),
            Op::For(unroll) => return self.counts(unroll, operands),
            Op::DeviceEntry(_) => self.are(operands, words(LAUNCH_OPERANDS)),
            Op::ThreadExtent(_) | Op::VirtualThread => self.are(operands, words(2)),
            Op::ThreadLoop(_) => self.are(operands, words(3)),
            Op::Return if self.open.iter().any(|block| block.op.opens_gpu_scope()) => {
                return demand(
                    operands.is_empty(),
                    "in GPU scope, `return` ends the thread and takes no results",
                );
            }
            Op::Return => {
                return demand(
                    self.are(operands, function.results.iter().copied()),
                    "these are not the function's result types",
                );
            }
            Op::Call { callee, results } => {
                let wanted = &self.module.functions[callee.index()].results;
                let types = wanted.iter().copied().chain(parameters(callee));
                !is_kernel(callee)
                    && usize::from(results) == wanted.len()
                    && registers(operands)
                    && self.are(operands, types)
            }
            Op::Launch(kernel) => {
                is_kernel(kernel)
                    && self.are(operands, words(LAUNCH_OPERANDS).chain(parameters(kernel)))
            }
            Op::Debug(Debug::Printf, format) if registers(operands) => {
                let types = operands
                    .iter()
                    .filter_map(|operand| operand.register())
                    .map(|register| function.type_of(register));
                return printf::check(&function.texts[format.index()], types);
            }
            Op::Debug(Debug::Printf, _) | Op::AssumeDefined => registers(operands),
        };
        demand(fits, "these operands do not fit the statement, in number or in type")
    }

    fn counts(&self, unroll: Unroll, operands: &[Operand]) -> Verdict {
        let ty =
            self.function.common_type(operands).filter(|ty| ty.is_integer() && ty.bits() >= 16);
        let ty = ty.filter(|&ty| self.are(operands, [ValueType::Scalar(ty); 4]));
        let ty =
            ty.ok_or("a loop takes a start, an end and a step, of its variable's integer type")?;
        // The optimiser may find a step to be 0, in a loop that is never reached.
        let backwards = !self.is_optimized
            && matches!(operands[3], Operand::Integer(step) if step == 0 || (step < 0 && ty.is_signed()));
        demand(!backwards, "a loop's step must be positive")?;
        demand(unroll != Unroll::By(0), "a loop cannot be unrolled by 0")?;
        demand(
            unroll != Unroll::Full || trip_count(ty, operands).is_some(),
            "only a loop with constant bounds can be fully unrolled",
        )
    }

    fn computes(&self, op: ScalarOp, operands: &[Operand]) -> bool {
        use {ScalarOp::*, ValueType::Scalar};
        let type_at =
            |at: usize| operands[at].register().map(|register| self.function.type_of(register));
        let Some(result) = type_at(0) else { return false };
        let ty = self.function.common_type(op.typed_operands(operands)).unwrap_or(Type::S64);
        let float = |ty| matches!(ty, Type::F32 | Type::F64);
        let integer = ty.is_integer() && ty.bits() >= 16;
        let number = integer || float(ty);
        let bitwise = integer || ty == Type::Pred;
        let own = Scalar(ty);
        let predicate = Scalar(Type::Pred);
        let word = Scalar(Type::U32);
        let are = |types: &[ValueType]| self.are(operands, types.iter().copied());
        match op {
            Copy => type_at(1)
                .map_or_else(|| are(&[result, own]), |source| source.storage().bits() == ty.bits()),
            Cast => {
                let to = result.storage();
                let convertible = float(to) || (to.is_integer() && (!float(ty) || to.bits() >= 32));
                type_at(1).is_some()
                    && (ty.is_integer() || float(ty))
                    && convertible
                    && are(&[Scalar(to), own])
            }
            Neg => number && (ty.is_signed() || float(ty)) && are(&[own; 2]),
            Not => bitwise && are(&[own; 2]),
            Add | Sub | Mul | Div | Min | Max => number && are(&[own; 3]),
            Rem => integer && are(&[own; 3]),
            And | Or | Xor => bitwise && are(&[own; 3]),
            Shl | Shr => integer && are(&[own, own, word]),
            Eq | Ne | Lt | Le | Gt | Ge => {
                number && type_at(1).is_some() && are(&[predicate, own, own])
            }
            Select => type_at(3).is_some() && are(&[own, own, own, predicate]),
            Index => {
                let is_pointer = matches!(result, ValueType::Pointer(..));
                is_pointer
                    && integer
                    && ty.bits() >= 32
                    && type_at(3).is_none()
                    && are(&[result, result, own, word])
            }
        }
    }
}

fn declaration(array: &Array) -> Verdict {
    const MAX_ALIGN: u32 = 1 << 16;
    match &array.values {
        Some(values) => table(array, values)?,
        None => demand(
            array.space == Space::Shared || (array.space == Space::Local && array.length.is_some()),
            "an array is in shared memory, or in local memory with a length",
        )?,
    }
    demand(
        array.part.as_ref().is_none_or(|part| array.length.is_none() && part.start <= part.end),
        "`bytes` gives a start and a later end in the dynamic shared memory",
    )?;
    demand(array.length != Some(0), "an array has at least one element")?;
    let aligned = array.align.is_power_of_two()
        && (size_of_type(array.element)..=MAX_ALIGN).contains(&array.align);
    demand(aligned, "an array's alignment is a power of two, from its element's size to 65536")
}

fn table(array: &Array, values: &[u64]) -> Verdict {
    let placed = matches!(array.space, Space::Const | Space::Global);
    demand(placed, "a table is in constant or global memory")?;
    let is_whole = array.length.is_some_and(|length| length as usize == values.len());
    demand(is_whole, "a table has one value for each of its elements")?;
    let fits = |bits: &u64| bits.unbounded_shr(array.element.bits().into()) == 0;
    demand(values.iter().all(fits), "a table's value has more bits than its type")
}
