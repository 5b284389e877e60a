//! Reads statements as flows of provenance: from some sources, by a rule, into a cell.

use ptx_program::{Call, Callee, Constant, FunctionId, Operation, Parameter, RegisterId};
use ptx_program::{Operand as Written, Term, VariableId};
use ptx_table::{Form, Leaf, Modifier, Role, Space, Type};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::provenance::Rule;
use super::{Origins, Provenance};
use crate::program::{Home, Operand, Program};

/// So few low bits of an address say only how it is aligned, or where it is in a swizzle.
const ALIGNMENT_BITS: u64 = 10;

/// The number of a register, or of a scalar `.param` variable that a call passes.
pub(super) type Cell = u32;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    Register(FunctionId, RegisterId),
    Variable(VariableId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Fixed(Provenance),
    Cell(Cell),
}

const INTEGER: Source = Source::Fixed(Provenance::INTEGER);

/// When a flow takes place, which also says whose frame its cells are in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Moment {
    /// With its statement.
    Statement,
    /// As its call starts, into the callee's frame.
    Call,
    /// As its call returns, from the callee's frame.
    Return,
}

pub(super) struct Flow {
    pub(super) pc: u32,
    pub(super) moment: Moment,
    /// A predicate that must hold, besides the statement's guard.
    pub(super) condition: Option<Operand>,
    pub(super) to: Cell,
    pub(super) rule: Rule,
    pub(super) sources: [Source; Rule::SOURCES],
}

/// The two registers that a `setp` tests for equality, and their provenance.
pub(super) type Equality = [(Operand, Source); 2];

/// What the functions of a kernel do with provenance. Every write to a cell has a flow.
#[derive(Default)]
pub(super) struct Flows {
    pub(super) flows: Vec<Flow>,
    /// The base of each address operand, by its operation and its place among the operands.
    pub(super) addresses: Vec<((u32, u16), Source)>,
    /// By operation.
    pub(super) equalities: Vec<(u32, Equality)>,
    /// The cells that are written with no flow: parameters, where a call is indirect.
    pub(super) lost: Vec<Cell>,
    cells: FxHashMap<Holder, Cell>,
}

impl Flows {
    pub(super) fn read(program: &Program, functions: &[FunctionId], origins: &Origins) -> Self {
        let mut all = Self::default();
        let mut calls_indirectly = false;
        for &id in functions {
            let function = &program.module[id];
            let pcs = &program.routines[id.index()].statement_pcs;
            for (statement, &pc) in function.statements.iter().zip(pcs) {
                let operands = function.operands(statement);
                let mut reader = Reader { program, origins, function: id, pc, all: &mut all };
                match statement.operation {
                    Operation::Instruction { form, signature } => {
                        reader.instruction(form, &form.signatures()[signature].leaves, operands);
                    }
                    Operation::Call(call) => {
                        calls_indirectly |= matches!(call.callee, Callee::Indirect(_));
                        reader.call(call, operands);
                    }
                }
            }
        }
        for &id in functions.iter().filter(|_| calls_indirectly) {
            for &parameter in &program.module[id].parameters {
                let cell = all.parameter(id, parameter);
                all.lost.push(cell);
            }
        }
        all
    }

    pub(super) fn cell_count(&self) -> usize {
        self.cells.len()
    }

    fn cell(&mut self, holder: Holder) -> Cell {
        let next = self.cells.len() as Cell;
        *self.cells.entry(holder).or_insert(next)
    }

    fn parameter(&mut self, function: FunctionId, parameter: Parameter) -> Cell {
        self.cell(match parameter {
            Parameter::Register(id) => Holder::Register(function, id),
            Parameter::Variable(id) => Holder::Variable(id),
        })
    }
}

/// Reads one statement.
struct Reader<'a> {
    program: &'a Program,
    origins: &'a Origins,
    function: FunctionId,
    pc: u32,
    all: &'a mut Flows,
}

impl Reader<'_> {
    fn register(&mut self, operand: &Written) -> Option<Cell> {
        let Term::Register(id) = operand.term else { return None };
        Some(self.all.cell(Holder::Register(self.function, id)))
    }

    /// The register as the warp reads it.
    fn rows(&self, operand: &Written) -> Option<Operand> {
        let Term::Register(id) = operand.term else { return None };
        let rows = self.program.routines[self.function.index()].registers[id.index()];
        Some(rows.with_negation(operand.decoration.not))
    }

    /// The operand as a value, in which a variable's name is its address.
    fn value(&mut self, operand: &Written) -> Source {
        if let Some(cell) = self.register(operand) {
            return Source::Cell(cell);
        }
        let is_shared = |id: &VariableId| self.program.module[*id].space == Space::Shared;
        let symbol = operand.term.variable().filter(is_shared).and_then(|id| self.origins.id(id));
        symbol.map_or(INTEGER, |origin| Source::Fixed(Provenance::pointer(origin)))
    }

    /// The cell of the `.param` variable in a frame that the operand names.
    fn passed(&mut self, operand: &Written) -> Option<Cell> {
        let id = operand.term.variable()?;
        let is_passed = self.program.module[id].space == Space::Param
            && matches!(self.program.homes[id.index()], Home::Frame(_));
        is_passed.then(|| self.all.cell(Holder::Variable(id)))
    }

    /// Whether an access at `address` is to the start of a variable that holds one number.
    fn is_scalar(&self, address: &Written) -> bool {
        let size = address.term.variable().map(|id| self.program.module[id].size);
        address.offset == 0 && size.is_some_and(|size| size <= 8)
    }

    fn push(&mut self, moment: Moment, to: Cell, rule: Rule, given: &[Source]) -> &mut Flow {
        let sources = std::array::from_fn(|at| given.get(at).copied().unwrap_or(INTEGER));
        self.all.flows.push(Flow { pc: self.pc, moment, condition: None, to, rule, sources });
        self.all.flows.last_mut().expect("it was just pushed")
    }

    fn copy(&mut self, moment: Moment, to: Cell, from: Source) -> &mut Flow {
        self.push(moment, to, Rule::Add, &[from])
    }

    fn instruction(&mut self, form: &Form, leaves: &[Leaf], operands: &[Written]) {
        for (at, _) in (0..).zip(leaves).filter(|(_, leaf)| leaf.is_address) {
            let base = self.value(&operands[usize::from(at)]);
            self.all.addresses.push(((self.pc, at), base));
        }
        let written = leaves.iter().take_while(|leaf| leaf.role != Role::Source).count();
        let (results, sources) = operands.split_at(written);
        let name = form.entry().name;
        if let ("st", [address, values @ ..]) = (name, sources)
            && let Some(variable) = self.passed(address)
        {
            let is_whole = self.is_scalar(address) && values.len() == 1;
            let value = if is_whole { self.value(&values[0]) } else { INTEGER };
            self.copy(Moment::Statement, variable, value);
        }
        if let ("setp", [a, b, ..]) = (name, sources)
            && (form.has(Modifier::Eq) || form.has(Modifier::Ne))
            && let (Some(rows_a), Some(rows_b)) = (self.rows(a), self.rows(b))
        {
            let equality = [(rows_a, self.value(a)), (rows_b, self.value(b))];
            self.all.equalities.push((self.pc, equality));
        }
        let (rule, used) = rule(form, leaves, written, sources);
        let used: SmallVec<[_; Rule::SOURCES]> = used.iter().map(|one| self.value(one)).collect();
        for (result, leaf) in results.iter().zip(leaves) {
            let Some(to) = self.register(result) else { continue };
            match (name, sources) {
                // Comparing pointers says nothing of where a later access may go.
                _ if leaf.ty == Type::Pred => _ = self.copy(Moment::Statement, to, INTEGER),
                ("ld", [address, ..]) => {
                    let loaded = self.loaded(address, written);
                    self.copy(Moment::Statement, to, loaded);
                }
                ("selp", [a, b, predicate]) if self.rows(predicate).is_some() => {
                    let holds = self.rows(predicate);
                    let fails = holds.map(|it| it.with_negation(!it.negated));
                    for (choice, condition) in [(a, holds), (b, fails)] {
                        let choice = self.value(choice);
                        self.copy(Moment::Statement, to, choice).condition = condition;
                    }
                }
                _ => _ = self.push(Moment::Statement, to, rule, &used),
            }
        }
    }

    /// What `ld` gives each of its `count` destinations.
    fn loaded(&mut self, address: &Written, count: usize) -> Source {
        let is_whole = count == 1 && self.is_scalar(address);
        let is_parameter = |id: &VariableId| self.program.module[*id].space == Space::Param;
        let parameter = address.term.variable().filter(is_parameter);
        match parameter.and_then(|id| self.origins.id(id)) {
            Some(origin) if is_whole => Source::Fixed(Provenance::pointer(origin)),
            Some(_) => Source::Fixed(Provenance::Unknown),
            None => self.passed(address).filter(|_| is_whole).map_or(INTEGER, Source::Cell),
        }
    }

    fn call(&mut self, call: Call, operands: &[Written]) {
        let module = &self.program.module;
        let (results, arguments) = operands.split_at(call.results as usize);
        let callee = match call.callee {
            Callee::Direct(id) => Some(module.definition(id)).filter(|&id| module[id].is_defined),
            Callee::Indirect(_) => None,
        };
        for (at, result) in results.iter().enumerate() {
            let Some(to) = self.passed(result).or_else(|| self.register(result)) else { continue };
            match callee.and_then(|id| Some((id, *module[id].results.get(at)?))) {
                Some((id, result)) => {
                    let result = self.all.parameter(id, result);
                    self.copy(Moment::Return, to, Source::Cell(result))
                }
                None => self.copy(Moment::Statement, to, INTEGER),
            };
        }
        let Some(callee) = callee else { return };
        for (argument, &parameter) in arguments.iter().zip(&module[callee].parameters) {
            let argument = self.passed(argument).map_or_else(|| self.value(argument), Source::Cell);
            let parameter = self.all.parameter(callee, parameter);
            self.copy(Moment::Call, parameter, argument);
        }
    }
}

/// The rule for the results of an instruction, and the sources that it takes.
fn rule<'a>(
    form: &Form,
    leaves: &[Leaf],
    results: usize,
    sources: &'a [Written],
) -> (Rule, &'a [Written]) {
    let integer = (Rule::Add, &sources[..0]);
    // Results from memory or of a matrix instruction are data.
    if leaves.iter().any(|leaf| leaf.is_address) || sources.len() > Rule::SOURCES {
        return integer;
    }
    let is_plain = |leaf: &Leaf| leaf.ty.bits() >= 32 && !leaf.ty.is_float();
    if results != 1 || !leaves.iter().all(is_plain) || form.has(Modifier::Sat) {
        return (Rule::Opaque, sources);
    }
    let ty = leaves[0].ty;
    let constant = |operand: &Written| match operand.term {
        Term::Constant(constant @ Constant::Integer(_)) => Some(constant.bits(ty)),
        _ => None,
    };
    match (form.entry().name, sources.len(), sources.last().and_then(constant)) {
        ("mov" | "cvt" | "cvta", 1, _) | ("add", 2, _) => (Rule::Add, sources),
        ("mapa", ..) => (Rule::Add, &sources[..1]),
        ("sub", 2, _) => (Rule::Subtract, sources),
        ("mad", 3, _) => (Rule::MultiplyAdd, sources),
        ("or" | "xor", 2, _) => (Rule::Bitwise, sources),
        ("min" | "max", 2, _) => (Rule::Either, sources),
        // A mask with its top bit set aligns an address, or clears the rank in it.
        ("and", 2, Some(mask)) if mask.leading_zeros() == 64 - u32::from(ty.bits()) => {
            (Rule::Bitwise, sources)
        }
        ("and", 2, Some(mask)) if mask < 1 << ALIGNMENT_BITS => integer,
        ("rem", 2, Some(divisor)) if divisor <= 1 << ALIGNMENT_BITS => integer,
        ("bfe", 3, Some(length)) if length <= ALIGNMENT_BITS => integer,
        _ => (Rule::Opaque, sources),
    }
}
