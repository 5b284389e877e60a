//! Interprets the host part of a function. It launches nothing, but lists the launches.

use std::sync::Arc;

use ptx_table::Type;
use rustc_hash::FxHashSet;

use super::argument::Given;
use super::driver::{Command, Kernel, KernelLaunch};
#[cfg(feature = "sim")]
use super::slices::Slices;
use super::{Error, Result, guard};
use crate::ir::*;
use crate::{Finding, FindingKind};

const MAX_CALL_DEPTH: usize = 500;
const MAX_STATEMENTS: u64 = 1 << 24;
const MAX_LAUNCHES: usize = 1 << 20;

/// One variant of a module, loaded on a device.
pub(super) struct Variant {
    pub module: Module,
    /// For each function, its code if it is a kernel.
    kernels: Vec<Option<Arc<Kernel>>>,
    /// For each host function, its [`partners`].
    partners: Vec<Vec<usize>>,
    shared_limit: u32,
}

/// For each statement of control flow, the one that it jumps by: the next part of a block's opening
/// or `Else`, the opening of an `End`, and the loop of a `Break` or `Continue`.
fn partners(function: &Function) -> Vec<usize> {
    let statements = if function.is_device() { &[] } else { &function.statements[..] };
    let mut partners = vec![0; statements.len()];
    let mut open = Vec::<usize>::new();
    for (at, Statement { op, .. }) in statements.iter().enumerate() {
        if let Some(opening) = open.pop_if(|_| matches!(op, Op::Else | Op::End)) {
            (partners[opening], partners[at]) = (at, opening);
        }
        if op.opens_block() || *op == Op::Else {
            open.push(at);
        }
        if matches!(op, Op::Break | Op::Continue) {
            let innermost = open.iter().rfind(|&&opening| statements[opening].op.is_loop());
            partners[at] = innermost.copied().unwrap_or_default();
        }
    }
    partners
}

impl Variant {
    pub fn new(module: Module, kernels: Vec<Kernel>, shared_limit: u32) -> Self {
        let mut loaded = kernels.into_iter().map(Arc::new);
        let kernels = module.functions.iter().map(|it| it.kernel.and_then(|_| loaded.next()));
        let partners = module.functions.iter().map(partners).collect();
        Self { kernels: kernels.collect(), partners, shared_limit, module }
    }

    /// Whether the function, or any that it leads to on either side, indexes with 32 bits.
    pub fn indexes_narrowly(&self, id: FunctionId) -> bool {
        let mut seen = vec![false; self.kernels.len()];
        let mut pending = vec![id];
        while let Some(id) = pending.pop() {
            let function = &self.module.functions[id.index()];
            if function.narrow_indexing {
                return true;
            }
            if !std::mem::replace(&mut seen[id.index()], true) {
                pending.extend(function.callees().map(|(_, callee)| callee));
            }
        }
        false
    }

    /// The launches and the results of a call whose arguments fit the signature.
    pub fn run(
        &self,
        id: FunctionId,
        arguments: &[Given],
        narrow: bool,
    ) -> Result<(Vec<Command>, Vec<u64>)> {
        let values = arguments.iter().enumerate().map(|(at, given)| match given {
            Given::Scalar { ty, bits, .. } => extend(*ty, *bits),
            Given::Memory(memory) => memory.address,
            // A tensor map's register holds its place among the arguments.
            Given::TensorMap(_) => at as u64,
            Given::Aggregate(_) => unreachable!("no parameter of the IR takes an aggregate"),
        });
        let mut run = Run {
            variant: self,
            arguments,
            #[cfg(feature = "sim")]
            slices: Slices::of(&self.module, id, arguments),
            narrow,
            commands: Vec::new(),
            steps: 0,
            blamed: Vec::new(),
        };
        let results = run.call(id, values.map(Ok).collect(), 0);
        let results = results.map_err(|error| run.name_blamed(id, error))?;
        let results = used(&self.module, results)?;
        Ok((run.commands, results))
    }
}

struct Run<'a> {
    variant: &'a Variant,
    arguments: &'a [Given],
    #[cfg(feature = "sim")]
    slices: Slices<'a>,
    narrow: bool,
    commands: Vec<Command>,
    steps: u64,
    /// After a refusal, the parameters that it depends on, of the function that returned it.
    blamed: Vec<usize>,
}

/// A register's bits, or else the place of the division by zero that they come from. That is an
/// error only once the value is used, so it may be selected away.
type Value = std::result::Result<u64, Site>;

struct Frame<'a> {
    function: &'a Function,
    registers: Vec<Value>,
}

impl Frame<'_> {
    fn get(&self, operand: Operand) -> Value {
        match operand.register() {
            Some(register) => self.registers[register.index()],
            None => Ok(operand.bits().unwrap_or_default()),
        }
    }

    fn get_all(&self, operands: &[Operand]) -> Vec<Value> {
        operands.iter().map(|&operand| self.get(operand)).collect()
    }

    fn set(&mut self, operand: Operand, value: Value) {
        if let Some(register) = operand.register() {
            self.registers[register.index()] = value;
        }
    }

    fn holds(&self, guard: Option<Guard>) -> Result<bool, Site> {
        let Some(guard) = guard else { return Ok(true) };
        Ok((self.get(guard.register.into())? & 1 != 0) != guard.negated)
    }

    fn compute(&self, op: ScalarOp, operands: &[Operand], site: Site) -> Value {
        let result = self.function.common_type(operands).unwrap_or(Type::B32);
        let ty = self.function.common_type(op.typed_operands(operands)).unwrap_or(Type::S64);
        let [a, b, c] = [1, 2, 3].map(|at| operands.get(at).map_or(Ok(0), |&it| self.get(it)));
        let either_is =
            |bits: u64| ty == Type::Pred && [a, b].iter().any(|it| it.is_ok_and(|own| own == bits));
        let sources = match op {
            ScalarOp::Select => return if c? & 1 != 0 { a } else { b },
            ScalarOp::And if either_is(0) => return Ok(0),
            ScalarOp::Or if either_is(1) => return Ok(1),
            _ => [a?, b?, c?],
        };
        op.evaluate(result, ty, &sources).ok_or(site)
    }

    /// The variable, the end and the step of a counted loop, as numbers that cannot wrap.
    fn counters(&self, bounds: &[Operand]) -> Result<[i128; 3], Site> {
        let ty = self.function.common_type(bounds).unwrap_or(Type::S64);
        let number = |at: usize| self.get(bounds[at]).map(|bits| to_integer(ty, bits));
        Ok([number(0)?, number(2)?, number(3)?])
    }
}

fn divides_by_zero(module: &Module, site: Site) -> Error {
    Error::Host(format!("the host part divides by zero, at {}", module.locate(site)))
}

/// The values' bits, now that they are used.
fn used(module: &Module, values: Vec<Value>) -> Result<Vec<u64>> {
    values.into_iter().map(|value| value.map_err(|site| divides_by_zero(module, site))).collect()
}

/// The values of a launch. A kernel that uses a quotient only under a condition may well have ruled
/// out the zero, so it gets one with a warning.
fn arguments_of(module: &Module, kernel: FunctionId, mut values: Vec<Value>) -> Result<Vec<u64>> {
    let kernel = &module.functions[kernel.index()];
    for (parameter, value) in kernel.parameters.iter().zip(&mut values[LAUNCH_OPERANDS..]) {
        if let Err(site) = *value
            && !kernel.always_uses(parameter.register)
        {
            let message = "the host part divides by zero, and a kernel gets the undefined result";
            let finding = Finding::new(FindingKind::Undefined, module.locate(site), message);
            crate::warning::warn(finding.help("select it away before the GPU scope"));
            *value = Ok(0);
        }
    }
    used(module, values)
}

/// The parameters of `function` that the values of `registers` may be computed from.
fn parameters_behind(function: &Function, registers: impl Iterator<Item = Register>) -> Vec<usize> {
    let mut behind = FxHashSet::from_iter(registers);
    let mut known = 0;
    while std::mem::replace(&mut known, behind.len()) < behind.len() {
        for statement in function.statements.iter().rev() {
            if function.writes(statement).any(|written| behind.contains(&written)) {
                behind.extend(function.reads(statement));
            }
        }
    }
    let parameters = function.parameters.iter().enumerate();
    parameters.filter(|(_, it)| behind.contains(&it.register)).map(|(at, _)| at).collect()
}

impl Run<'_> {
    /// Adds to a refusal by the function `id` the arguments that it depends on, unless it names one.
    fn name_blamed(&self, id: FunctionId, mut error: Error) -> Error {
        let parameters = &self.variant.module.functions[id.index()].parameters;
        let names =
            Vec::from_iter(self.blamed.iter().map(|&at| format!("`{}`", parameters[at].name)));
        if let Error::Refused(reasons) = &mut error
            && let [reason] = &mut reasons[..]
            && !names.is_empty()
            && !names.iter().any(|name| reason.contains(name))
        {
            *reason += &format!("; this depends on {}", names.join(", "));
        }
        error
    }

    fn call(&mut self, id: FunctionId, arguments: Vec<Value>, depth: usize) -> Result<Vec<Value>> {
        let module = &self.variant.module;
        let function = &module.functions[id.index()];
        let partners = &self.variant.partners[id.index()];
        let mut frame = Frame { function, registers: vec![Ok(0); function.registers.len()] };
        for (parameter, value) in function.parameters.iter().zip(arguments) {
            frame.set(parameter.register.into(), value);
        }
        let undefined = |site| divides_by_zero(module, site);
        let mut at = 0;
        while let Some(statement) = function.statements.get(at) {
            let operands = function.operands(statement);
            let partner = partners[at];
            let placed = |message: &str| format!("{message}, at {}", module.locate(statement.site));
            let fail = |message: &str| Err(Error::Host(placed(message)));
            self.steps += 1;
            if self.steps > MAX_STATEMENTS || self.commands.len() > MAX_LAUNCHES {
                return fail(&format!(
                    "the host part has not ended within {MAX_STATEMENTS} statements and \
                     {MAX_LAUNCHES} launches"
                ));
            }
            at += 1;
            match (statement.op, frame.holds(statement.guard).map_err(undefined)?) {
                (Op::If, false) | (Op::Else, _) => at = partner + 1,
                (Op::Debug(Debug::Require, text), false) => {
                    self.blamed = parameters_behind(function, function.reads(statement));
                    let message = format!("`{}` requires", function.name);
                    let message = format!("{message}: {}", function.texts[text.index()]);
                    return Err(Error::refused(placed(&message)));
                }
                (Op::Debug(Debug::Assert, text), false) => {
                    return fail(&format!("assertion failed: {}", function.texts[text.index()]));
                }
                (_, false) | (Op::If | Op::Loop | Op::Debug(..) | Op::AssumeDefined, true) => {}
                (Op::Compute(op), true) => {
                    frame.set(operands[0], frame.compute(op, operands, statement.site));
                }
                (Op::Confine(_), true) => frame.set(operands[0], frame.get(operands[1])),
                (Op::For(_), true) => {
                    frame.set(operands[0], frame.get(operands[1]));
                    let [start, end, _] = frame.counters(operands).map_err(undefined)?;
                    if start >= end {
                        at = partner + 1;
                    }
                }
                (Op::End, true) => {
                    let opening = &function.statements[partner];
                    let mut repeats = opening.op.is_loop();
                    if let bounds @ &[variable, ..] = function.operands(opening) {
                        let [last, end, step] = frame.counters(bounds).map_err(undefined)?;
                        let step_on = [variable, variable, bounds[3]];
                        frame.set(variable, frame.compute(ScalarOp::Add, &step_on, opening.site));
                        repeats = last + step < end;
                    }
                    if repeats {
                        at = partner + 1;
                    }
                }
                (Op::Break, true) => at = partners[partner] + 1,
                (Op::Continue, true) => at = partners[partner],
                (Op::Return, true) => return Ok(frame.get_all(operands)),
                (Op::Call { .. }, true) if depth == MAX_CALL_DEPTH => {
                    return fail(&format!("host calls go more than {MAX_CALL_DEPTH} deep"));
                }
                (Op::Call { callee, results }, true) => {
                    let (results, arguments) = operands.split_at(results.into());
                    let values = self.call(callee, frame.get_all(arguments), depth + 1);
                    let values = values.inspect_err(|_| {
                        let blamed = self.blamed.iter().filter_map(|&at| arguments[at].register());
                        self.blamed = parameters_behind(function, blamed);
                    })?;
                    results.iter().zip(values).for_each(|(&to, value)| frame.set(to, value));
                }
                (Op::Launch(kernel), true) => {
                    let values = arguments_of(module, kernel, frame.get_all(operands))?;
                    if let Err(reason) = self.launch(kernel, &values) {
                        let shape =
                            operands[..LAUNCH_OPERANDS].iter().filter_map(|it| it.register());
                        self.blamed = parameters_behind(function, shape);
                        return Err(Error::refused(placed(&reason)));
                    }
                }
                (
                    Op::Instruction { .. }
                    | Op::AddressOf(_)
                    | Op::TargetFrom(_)
                    | Op::DeviceEntry(_)
                    | Op::ThreadExtent(_)
                    | Op::ThreadLoop(_)
                    | Op::VirtualThread,
                    true,
                ) => unreachable!("checked host code has no {:?}", statement.op),
            }
        }
        Ok(Vec::new())
    }

    fn launch(&mut self, id: FunctionId, values: &[u64]) -> Result<(), String> {
        let function = &self.variant.module.functions[id.index()];
        let kernel = self.variant.kernels[id.index()].clone().expect("only kernels are launched");
        let (extents, values) = values.split_at(LAUNCH_OPERANDS);
        let [grid, block] = [0, 3].map(|x| [x, x + 1, x + 2].map(|at| extents[at] as u32));
        // An empty problem needs no launch, and the driver would refuse one.
        if grid.contains(&0) || block.contains(&0) {
            return Ok(());
        }
        let mut parameters = Vec::new();
        for ((parameter, &(offset, size)), &value) in
            function.parameters.iter().zip(&kernel.layout).zip(values)
        {
            parameters.resize(offset as usize, 0);
            match (function.type_of(parameter.register), self.arguments.get(value as usize)) {
                (ValueType::TensorMap, Some(Given::TensorMap(map))) => {
                    parameters.extend(map.bytes.0);
                }
                _ => parameters.extend(value.to_le_bytes()),
            }
            parameters.resize((offset + size) as usize, 0);
        }
        let dynamic_shared_bytes = extents[6] as u32;
        let launch = KernelLaunch {
            kernel,
            grid,
            block,
            dynamic_shared_bytes,
            parameters,
            #[cfg(feature = "sim")]
            slices: self.slices.for_launch(&self.variant.module, id, values),
        };
        if let Some(reason) = guard::shape(&launch, self.variant.shared_limit, self.narrow) {
            return Err(format!("cannot launch `{}`: {reason}", function.name));
        }
        self.commands.push(Command::Launch(launch));
        Ok(())
    }
}
