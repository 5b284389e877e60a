//! The direct back end, which lowers device functions to a PTX program. No NVIDIA tool is needed.
//!
//! Every statement that it adds is a form of the table, with operands that the table has matched.
//! A register keeps its number, and is declared as bits, which every operand of that width takes.

mod calls;
mod control;
mod debug;
mod emit;
mod scalar;

use ptx_program::{self as program, FunctionKind, KnownLaunch, Linkage, Requirement, Term, Tuning};
use ptx_table::{Availability, Modifier, Target, Type, Version, limits};
use rustc_hash::FxHashMap;

use super::{Unit, names};
use crate::ir::*;

/// What a program is wanted for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// The module has passed the checks, and has been legalised.
    Printing,
    /// The module may have mistakes. What has no form in PTX is left out, and no loop is unrolled.
    Checking,
}

pub(crate) fn lower(
    unit: Unit,
    target: Target,
    version: Version,
    purpose: Purpose,
) -> program::Module {
    let mut shared = Shared {
        program: program::Module::new(target, version),
        unit,
        purpose,
        ids: Vec::new(),
        files: Vec::new(),
        system_calls: FxHashMap::default(),
        texts: FxHashMap::default(),
        tables: FxHashMap::default(),
    };
    for (name, names::Table { array, symbol, site }) in names::tables(unit.module) {
        let initializer = Some(array.initial_bytes().collect());
        let location = Some(shared.locate(site));
        let variable = program::Variable { initializer, location, ..variable(array, symbol) };
        shared.tables.insert(name, shared.program.add_variable(variable));
    }
    for (function, symbol) in unit.module.functions.iter().zip(unit.symbols) {
        let id = function.is_device().then(|| shared.declare(function, symbol));
        shared.ids.push(id);
    }
    for (function, id) in unit.module.functions.iter().zip(shared.ids.clone()) {
        if let Some(id) = id {
            let lowered = Lowering::new(&mut shared, function, id).run();
            shared.program.functions[id.index()] = lowered;
        }
    }
    shared.program.files = (1..).zip(shared.files.into_iter().map(str::to_owned)).collect();
    shared.program
}

/// What the lowerings of all functions share.
struct Shared<'a> {
    program: program::Module,
    unit: Unit<'a>,
    purpose: Purpose,
    /// What each function of the IR has become, if it is on the device.
    ids: Vec<Option<program::FunctionId>>,
    /// The source files named so far.
    files: Vec<&'a str>,
    /// The functions of the driver that have been declared.
    system_calls: FxHashMap<&'static str, program::FunctionId>,
    /// The variable that holds each text of `printf` and `assert`.
    texts: FxHashMap<String, program::VariableId>,
    /// What each table has become, by its name.
    tables: FxHashMap<&'a str, program::VariableId>,
}

fn variable(array: &Array, symbol: String) -> program::Variable {
    program::Variable::new(symbol, array.space, Type::B8, array.bytes().unwrap_or(0), array.align)
}

impl<'a> Shared<'a> {
    fn add_function(&mut self, function: program::Function) -> program::FunctionId {
        self.program.functions.push(function);
        program::FunctionId(self.program.functions.len() as u32 - 1)
    }

    fn declare(&mut self, function: &Function, symbol: &str) -> program::FunctionId {
        let mut declared =
            program::Function::new(symbol.to_owned(), FunctionKind::Func, Linkage::Internal);
        declared.is_defined = true;
        declared.location = Some(self.locate(function.site));
        if let Some(attributes) = function.kernel {
            declared.kind = FunctionKind::Entry;
            declared.linkage = Linkage::Visible;
            declared.tuning = tuning(&attributes);
            let Attributes { block, shared_bytes, .. } = attributes;
            declared.launch = KnownLaunch { block, dynamic_shared_bytes: shared_bytes };
        }
        let mut require = |what, availability: Availability| {
            let place = declared.place();
            self.program.requirements.push(Requirement { place, what, availability });
        };
        if declared.tuning.explicit_cluster {
            require("a cluster", limits::CLUSTERS);
        }
        if function.registers.contains(&ValueType::Scalar(Type::B128)) {
            require("a 128-bit register", limits::WIDE_REGISTERS);
        }
        self.add_function(declared)
    }

    #[inline]
    fn locate(&mut self, site: Site) -> program::Location {
        let (file, line, column) = site.parts(&self.unit.module.origin);
        let index = self
            .files
            .iter()
            .position(|known| std::ptr::eq(*known, file) || *known == file)
            .unwrap_or_else(|| {
                self.files.push(file);
                self.files.len() - 1
            });
        program::Location { file: index as u32 + 1, line, column, inlined_at: None }
    }
}

fn tuning(attributes: &Attributes) -> Tuning {
    // As in CUDA C++, a limit on registers takes the place of the launch bounds.
    let threads = attributes.launch_bound().filter(|_| attributes.max_registers.is_none());
    Tuning {
        max_registers: attributes.max_registers,
        max_threads: threads.map(|threads| [threads, 1, 1]),
        min_blocks_per_multiprocessor: threads.and(attributes.min_blocks),
        explicit_cluster: attributes.cluster.is_some(),
        required_cluster: attributes.cluster,
        ..Tuning::default()
    }
}

/// The untyped bits that are as wide as `ty`.
fn bits_of(ty: Type) -> Type {
    match ty.bits() {
        1 => Type::Pred,
        8 => Type::B8,
        16 => Type::B16,
        32 => Type::B32,
        64 => Type::B64,
        _ => Type::B128,
    }
}

/// One function on its way.
struct Lowering<'s, 'a> {
    shared: &'s mut Shared<'a>,
    function: &'a Function,
    id: program::FunctionId,
    lowered: program::Function,
    /// Where the statement at hand was written.
    location: Option<program::Location>,
    /// What each array whose address is taken has become.
    arrays: FxHashMap<ArrayId, program::VariableId>,
    /// The index of the statement after each label.
    labels: Vec<u32>,
    /// The indices of the operands that are labels.
    jumps: Vec<usize>,
    open: Vec<control::Block>,
}

impl<'s, 'a> Lowering<'s, 'a> {
    fn new(shared: &'s mut Shared<'a>, function: &'a Function, id: program::FunctionId) -> Self {
        let mut lowered = shared.program[id].clone();
        let register =
            |ty: &ValueType| program::Register { name: String::new(), ty: bits_of(ty.storage()) };
        lowered.registers = function.registers.iter().map(register).collect();
        // Most statements become one, and a few more come before and after them.
        let spare = 16 + function.parameters.len() + function.statements.len() / 4;
        lowered.statements.reserve(function.statements.len() + spare);
        lowered.operands.reserve(function.arena.len() + 3 * spare);
        Self {
            location: lowered.location,
            shared,
            function,
            id,
            lowered,
            arrays: FxHashMap::default(),
            labels: Vec::new(),
            jumps: Vec::new(),
            open: Vec::new(),
        }
    }

    fn run(mut self) -> program::Function {
        for (id, array) in self.function.used_arrays() {
            let variable = self.array(id, array);
            self.arrays.insert(id, variable);
        }
        self.receive_parameters();
        let mut at = 0;
        while let Some(statement) = self.function.statements.get(at) {
            self.location = Some(self.shared.locate(statement.site));
            at = self.statement(at, statement);
        }
        self.return_(&[]);
        self.resolve_labels();
        self.lowered
    }

    fn array(&mut self, id: ArrayId, array: &Array) -> program::VariableId {
        if array.is_table() {
            return self.shared.tables[array.name.as_str()];
        }
        let variable = variable(array, names::array(self.function, &self.lowered.name, id));
        if array.length.is_some() {
            return self.add_own_variable(variable);
        }
        self.shared.program.add_variable(program::Variable { linkage: Linkage::Extern, ..variable })
    }

    /// Lowers the statement at `at`, and returns the index of the next one to lower.
    fn statement(&mut self, at: usize, statement: &Statement) -> usize {
        let operands = self.function.operands(statement);
        match statement.op {
            Op::Instruction { form, signature, .. } => {
                let operation =
                    program::Operation::Instruction { form, signature: signature.into() };
                self.push(operation, statement.guard, operands.iter().map(|&it| it.into()));
            }
            Op::Compute(op) => self.compute(op, operands),
            Op::Confine(_) => self.compute(ScalarOp::Copy, &operands[..2]),
            Op::AddressOf(id) => {
                let ty = Modifier::of_type(self.function.arrays[id.index()].space.address_type());
                self.emit(
                    "mov",
                    &[ty],
                    [operands[0].into(), Term::Variable(self.arrays[&id]).into()],
                );
            }
            Op::If => self.open_if(statement.guard),
            Op::Else => self.open_else(),
            Op::Loop | Op::For(_) => self.open_loop(at, statement),
            Op::End => return self.close(at),
            Op::Break | Op::Continue => self.leave(statement),
            Op::Return => self.return_(operands),
            Op::Call { callee, results } => self.call(callee, operands.split_at(results.into())),
            Op::Debug(Debug::Printf, text) => self.printf(text, operands),
            Op::Debug(Debug::Assert, text) => self.assert(text, statement),
            Op::AssumeDefined => {}
            gpu_scope!() => {
                self.leave_out(statement.op);
                self.open_if(None);
            }
            Op::TargetFrom(_) | Op::Launch(_) | Op::Debug(Debug::Require, _) => {
                self.leave_out(statement.op);
            }
        }
        at + 1
    }

    /// Passes over what has no form in PTX. The checks of the IR report it.
    #[cold]
    fn leave_out(&self, what: impl std::fmt::Debug) {
        assert!(self.shared.purpose == Purpose::Checking, "checked device code has no {what:?}");
    }
}
