//! From a program's statements to operations.
//!
//! Constants become rows of a pool. What only the launch knows, such as `%tid` or the address of a
//! shared variable, is put in a spare register by an operation of its own. A model thus sees only
//! rows.

use ptx_program::{Function, FunctionId, FunctionKind, Module, Operation, Parameter, RegisterId};
use ptx_program::{Location, Span, Statement, Term, VariableId};
use ptx_table::{Form, Leaf, Space, Special, Traits, Type};
use rustc_hash::FxHashMap;

use super::{Argument, Call, Callee, Decoded, Home, Instruction, Op, Operand, Program, Routine};
use super::{Slot, Storage, Unmodelled, decoder, function_address, order, unwritten, variables};
use crate::instructions;
use crate::machine::{Stored, Value, Warp};
use crate::memory::{Heap, window};

pub(crate) fn lower(
    text: &str,
    module: Module,
    homes: Vec<Home>,
    mut routines: Vec<Routine>,
) -> Program {
    let mut code = Code::default();
    for (function, routine) in module.functions.iter().zip(&mut routines) {
        if function.is_defined {
            let registers = Vec::new();
            let spare = 0;
            let module = &module;
            let homes = &homes[..];
            let code = &mut code;
            let origin = (function.span, None);
            Lowering { module, homes, function, routine, code, registers, spare, origin }.run();
        }
    }
    let Code { ops, origins, constants, .. } = code;
    let wgmma_uses = crate::units::RegisterUses::find(&module, &routines);
    let discarded_atoms = super::discarded::find(&module, &routines);
    Program {
        text: text.to_owned(),
        module,
        homes,
        routines,
        ops,
        origins,
        constants,
        discarded_atoms,
        wgmma_uses,
    }
}

#[derive(Default)]
struct Code {
    ops: Vec<Op>,
    origins: Vec<(Span, Option<Location>)>,
    constants: Vec<Stored>,
    pooled: FxHashMap<u64, u32>,
}

struct Lowering<'a> {
    module: &'a Module,
    homes: &'a [Home],
    function: &'a Function,
    routine: &'a mut Routine,
    code: &'a mut Code,
    registers: Vec<Operand>,
    /// The first row that the current statement does not use.
    spare: u32,
    origin: (Span, Option<Location>),
}

fn bytes_of(ty: Type) -> u8 {
    (ty.bits() / 8) as u8
}

impl Lowering<'_> {
    fn run(mut self) {
        let function = self.function;
        let registers = function.registers.iter().map(|register| bytes_of(register.ty));
        self.registers = registers.map(|bytes| self.new_register(bytes)).collect();
        let entry = self.code.ops.len();
        let first_spare = self.spare;
        let slots = |list: &[Parameter]| list.iter().filter_map(|&one| self.slot(one)).collect();
        (self.routine.parameters, self.routine.results) =
            (slots(&function.parameters), slots(&function.results));

        let mut starts = Vec::with_capacity(function.statements.len() + 1);
        for statement in &function.statements {
            starts.push(self.code.ops.len() as u32);
            (self.spare, self.origin) = (first_spare, (statement.span, statement.location));
            if let Err(Unmodelled(what)) = self.statement(statement) {
                self.routine.unmodelled.get_or_insert((statement.span.line, what));
            }
        }
        starts.push(self.code.ops.len() as u32);
        self.push(Instruction::Return, None, false);

        let ops = &mut self.code.ops[entry..];
        for op in ops.iter_mut() {
            let targets = match &mut op.instruction {
                Instruction::Branch(target) => std::slice::from_mut(target),
                Instruction::BranchTable(_, targets) => targets,
                _ => continue,
            };
            targets.iter_mut().for_each(|target| *target = starts[*target as usize]);
        }
        let graph = ptx_program::ControlFlow::of(function);
        order::rank(&mut self.code.ops, &starts, &graph);
        if function.kind == FunctionKind::Entry {
            let registers = self.registers.iter().zip(unwritten::find(function, &graph));
            let registers = registers.filter_map(|(register, is_one)| is_one.then_some(register));
            let rows = registers.flat_map(|it| it.row..it.row + it.words() as u32);
            self.routine.unwritten_rows = Some(rows.collect());
        }
        order::find_straights(&mut self.code.ops[entry..]);
        self.routine.entry = Some(entry as u32);
        self.routine.registers = self.registers;
    }

    fn push(&mut self, instruction: Instruction, guard: Option<Operand>, is_aligned: bool) {
        self.code.ops.push(Op {
            instruction,
            guard,
            is_aligned,
            rank: Default::default(),
            straight: 0,
        });
        self.code.origins.push(self.origin);
    }

    fn new_register(&mut self, bytes: u8) -> Operand {
        let operand = Operand::new(Storage::Register, self.spare, bytes);
        self.spare += operand.words() as u32;
        self.routine.rows = self.routine.rows.max(self.spare);
        operand
    }

    fn register(&self, id: RegisterId, negated: bool) -> Operand {
        self.registers[id.index()].with_negation(negated)
    }

    fn constant(&mut self, bits: u64, bytes: u8) -> Operand {
        let Code { constants, pooled, .. } = self.code;
        let row = *pooled.entry(bits).or_insert_with(|| {
            constants.extend([0, 1].map(|word| Stored::constant(bits.word(word))));
            constants.len() as u32 - 2
        });
        Operand::new(Storage::Constant, row, bytes.min(8))
    }

    fn statement(&mut self, statement: &Statement) -> Decoded<()> {
        let operands = self.function.operands(statement);
        let guard = statement.guard.map(|guard| self.register(guard.register, guard.negated));
        let (instruction, is_aligned) = match statement.operation {
            Operation::Call(call) => (self.call(call, operands)?, false),
            Operation::Instruction { form, signature } => {
                let decoded =
                    self.instruction(form, &form.signatures()[signature].leaves, operands);
                let in_form = |Unmodelled(what)| Unmodelled(format!("{what} in `{form}`"));
                (decoded.map_err(in_form)?, form.traits().contains(Traits::ALIGNED))
            }
        };
        self.routine.statement_pcs.push(self.code.ops.len() as u32);
        self.push(instruction, guard, is_aligned);
        Ok(())
    }

    fn instruction(
        &mut self,
        form: &'static Form,
        leaves: &'static [Leaf],
        operands: &[ptx_program::Operand],
    ) -> Decoded {
        let arguments = operands.iter().zip(leaves).map(|(one, leaf)| self.argument(one, leaf));
        let arguments: Vec<_> = arguments.collect::<Decoded<_>>()?;
        let mut instruction = decoder::decode(form, leaves, &arguments)?;
        if let (Instruction::BranchTable(_, targets), [_, list]) = (&mut instruction, operands)
            && let Term::BranchTargets(list) = list.term
        {
            *targets = self.function.branch_targets[list as usize][..].into();
        }
        Ok(instruction)
    }

    fn argument(&mut self, written: &ptx_program::Operand, leaf: &Leaf) -> Decoded<Argument> {
        let ptx_program::Operand { term, mut offset, decoration, .. } = *written;
        let is_generic = leaf.is_address && leaf.space == Some(Space::Generic);
        let mut constant = None;
        let operand = match term {
            Term::Register(id) if leaf.is_address && self.register(id, false).bytes < 4 => {
                self.sum(self.register(id, false), 0)
            }
            Term::Register(id) => self.register(id, decoration.not),
            Term::Constant(value) => {
                self.constant(*constant.insert(value.bits(leaf.ty)), bytes_of(leaf.ty))
            }
            Term::Sink | Term::BranchTargets(_) => Operand::SINK,
            Term::Label(statement) => {
                constant = Some(statement.into());
                Operand::SINK
            }
            Term::Special(special) => {
                self.routine.uses_reserved_shared |= matches!(
                    special.special,
                    Special::ReservedSmemOffset | Special::ReservedSmemOffsetBegin
                );
                let bytes = if special.is_vector() { 16 } else { bytes_of(special.ty()) };
                let spare = self.new_register(bytes);
                self.push(instructions::read_special(spare, special)?, None, false);
                spare.with_negation(decoration.not)
            }
            Term::Function(id) => self.constant(function_address(self.module.definition(id)), 8),
            Term::Element { array, index } => {
                let size = bytes_of(self.module[array].ty);
                let start = self.address_of(array, 0, is_generic)?;
                let skipped = std::mem::take(&mut offset) / i64::from(size.max(1));
                let index = self.sum(self.register(index, false), skipped);
                let spare = self.new_register(8);
                self.push(instructions::element_address([spare, start, index], size), None, false);
                spare
            }
            Term::Variable(id) => self.address_of(id, std::mem::take(&mut offset), is_generic)?,
        };
        let is_sum = decoration.offset && !leaf.is_address && term.variable().is_none();
        let operand = match is_sum {
            true => self.sum(operand, std::mem::take(&mut offset)),
            false => operand,
        };
        let is_fixed = term.variable().is_some() && operand.storage == Storage::Constant;
        let rows = is_fixed.then(|| &self.code.constants[operand.row as usize..]);
        let address = rows.map(|rows| u64::from_words(|word| rows[word].row[0]));
        Ok(Argument { operand, offset, constant, address, decoration })
    }

    /// A spare register that holds `register + constant`.
    fn sum(&mut self, register: Operand, constant: i64) -> Operand {
        let spare = self.new_register(register.bytes.max(4));
        let constant = self.constant(constant as u64, 8);
        self.push(instructions::sum([spare, register, constant]), None, false);
        spare
    }

    fn address_of(&mut self, id: VariableId, offset: i64, is_generic: bool) -> Decoded<Operand> {
        let variable = &self.module[id];
        let start = |window: u64| if is_generic { window } else { 0 }.wrapping_add_signed(offset);
        Ok(match self.homes[id.index()] {
            Home::Device(address) if variable.space == Space::Const && !is_generic => {
                self.constant(Heap::generic_to_constant(address).wrapping_add(start(0)), 8)
            }
            Home::Device(address) => self.constant(address.wrapping_add(start(0)), 8),
            Home::Parameter(at) => {
                let address = window::KERNEL_PARAMETERS + u64::from(at);
                self.constant(address.wrapping_add(start(window::PARAM)), 8)
            }
            Home::Frame(at) => {
                self.computed(start(window::LOCAL), move |warp| warp.frame.local + at)
            }
            Home::Shared => {
                self.routine.shared.push(id);
                self.computed(start(window::SHARED), move |warp| {
                    let rank = u32::from(warp.rank()) << window::RANK_SHIFT;
                    rank | warp.launch.shared_addresses[id.index()]
                })
            }
            Home::Nowhere => return Err(Unmodelled(format!("the variable `{}`", variable.name))),
        })
    }

    /// A spare register that holds `start + address`.
    fn computed(
        &mut self,
        start: u64,
        address: impl Fn(&Warp) -> u32 + Send + Sync + 'static,
    ) -> Operand {
        let spare = self.new_register(8);
        let compute = Instruction::new(move |warp| {
            warp.write_uniform(spare, start.wrapping_add(address(warp).into()));
            Ok(())
        });
        self.push(compute, None, false);
        spare
    }

    fn slot(&self, parameter: Parameter) -> Option<Slot> {
        match parameter {
            Parameter::Register(id) => Some(Slot::Register(self.register(id, false))),
            Parameter::Variable(id) => match self.homes[id.index()] {
                Home::Frame(offset) => {
                    let bytes = variables::frame_bytes(self.module, &self.module[id]);
                    Some(Slot::Frame { offset, words: bytes.div_ceil(4) as u32 })
                }
                Home::Device(_) | Home::Shared | Home::Parameter(_) | Home::Nowhere => None,
            },
        }
    }

    fn call(&mut self, call: ptx_program::Call, operands: &[ptx_program::Operand]) -> Decoded {
        let module = self.module;
        let direct = match call.callee {
            ptx_program::Callee::Direct(id) => Ok(module.definition(id)),
            ptx_program::Callee::Indirect(register) => Err(self.register(register, false)),
        };
        let mut slots = Vec::new();
        for (at, operand) in operands.iter().enumerate() {
            let slot = match operand.term {
                Term::Register(id) => self.slot(Parameter::Register(id)),
                Term::Variable(id) => self.slot(Parameter::Variable(id)),
                Term::Sink => Some(Slot::Register(Operand::SINK)),
                Term::Constant(value) => {
                    let ty = direct.ok().and_then(|callee| self.declared_type(callee, at));
                    let ty = ty.unwrap_or(match value {
                        ptx_program::Constant::F32(_) => Type::F32,
                        _ => Type::B64,
                    });
                    Some(Slot::Register(self.constant(value.bits(ty), bytes_of(ty))))
                }
                Term::Element { .. }
                | Term::Special(_)
                | Term::Function(_)
                | Term::Label(_)
                | Term::BranchTargets(_) => None,
            };
            slots.push(slot.ok_or_else(|| Unmodelled("this kind of argument".to_owned()))?);
        }
        let mut arguments = slots.split_off(call.results as usize);
        let results = slots;
        let callee = match direct {
            Ok(id) if !module[id].is_defined => {
                return instructions::system_call(&module[id].name, arguments, results);
            }
            Ok(id) => {
                self.routine.callees.push(id);
                // A call may leave out the variable arguments.
                arguments.resize(module[id].parameters.len(), Slot::Frame { offset: 0, words: 0 });
                Callee::Direct(id.index())
            }
            Err(register) => {
                let callable = |id: &FunctionId| module[*id].kind == FunctionKind::Func;
                self.routine.callees.extend(module.function_ids().filter(callable));
                Callee::Indirect(register)
            }
        };
        Ok(Instruction::Call(Box::new(Call { callee, arguments, results })))
    }

    /// The type of a function's result or parameter, counting results first.
    fn declared_type(&self, callee: FunctionId, at: usize) -> Option<Type> {
        let callee = &self.module[callee];
        Some(match *callee.results.iter().chain(&callee.parameters).nth(at)? {
            Parameter::Variable(id) => self.module[id].ty,
            Parameter::Register(id) => callee.registers.get(id.index())?.ty,
        })
    }
}
