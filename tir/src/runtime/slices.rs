//! Which slices a kernel's parameters come from, so that the simulator can hold it to them.
//!
//! An address cannot say: the end of one slice is the start of the next. So each buffer among a
//! call's arguments is followed through the host part, over all its paths at once. A parameter that
//! several buffers may reach gets them all, and one that was made from an integer gets none.
//!
//! Where the program subtracts addresses in two buffers, a parameter that gets one gets both. The
//! simulator cannot see to that: the distance may come from the host, and NVRTC turns `a + (b - a)`
//! into `b`.

use std::ops::Range;

use ptx_sim::Slice;
use ptx_table::Type;
use rustc_hash::{FxHashMap, FxHashSet};

use super::argument::{Given, Memory};
use crate::ir::*;

/// What holds a value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    Register(FunctionId, Register),
    Result(FunctionId, usize),
    /// One of a kernel's.
    Parameter(FunctionId, usize),
}

#[derive(Default)]
struct Flows {
    /// Where each holder's value goes, and whether arithmetic changes it on the way.
    next: FxHashMap<Holder, Vec<(Holder, bool)>>,
    /// The pointers that are made from integers.
    forged: Vec<Holder>,
    /// The results of subtractions.
    differences: FxHashSet<Holder>,
}

/// Where some values go.
#[derive(Default)]
struct Reach {
    /// Each kernel's parameter among those places, and whether they may have been moved on the way.
    parameters: Vec<((FunctionId, usize), bool)>,
    differences: FxHashSet<Holder>,
}

impl Flows {
    /// Those of a host function, and of all that it calls and launches.
    fn of(module: &Module, entry: FunctionId) -> Self {
        let mut flows = Self::default();
        let mut seen = FxHashSet::from_iter([entry]);
        let mut pending = vec![entry];
        while let Some(id) = pending.pop() {
            let function = &module.functions[id.index()];
            function.statements.iter().for_each(|statement| flows.add(module, id, statement));
            let callees = function.callees().map(|(_, callee)| callee);
            pending.extend(callees.filter(|&callee| seen.insert(callee)));
        }
        flows
    }

    fn add(&mut self, module: &Module, id: FunctionId, statement: &Statement) {
        let function = &module.functions[id.index()];
        let operands = function.operands(statement);
        let (results, sources) = operands.split_at(statement.op.written());
        let holder = |operand: &Operand| Some(Holder::Register(id, operand.register()?));
        let is_pointer = |operand: &Operand| {
            operand
                .register()
                .is_some_and(|it| matches!(function.type_of(it), ValueType::Pointer(..)))
        };
        if let (Op::Compute(_), [result], [first, ..]) = (statement.op, results, sources)
            && is_pointer(result)
            && !is_pointer(first)
            && first.bits() != Some(0)
        {
            self.forged.extend(holder(result));
        }
        if statement.op == Op::Compute(ScalarOp::Sub) {
            self.differences.extend(holder(&results[0]));
        }
        let mut link = |from: Option<Holder>, to: Option<Holder>, moves: bool| {
            if let (Some(from), Some(to)) = (from, to) {
                self.next.entry(from).or_default().push((to, moves));
            }
        };
        match statement.op {
            Op::Compute(_) | Op::For(_) | Op::Confine(_) => {
                let moves = match statement.op {
                    Op::Compute(ScalarOp::Index) => sources[1].bits() != Some(0),
                    op => !matches!(op, Op::Compute(ScalarOp::Copy | ScalarOp::Select)),
                };
                // A comparison of pointers holds nothing of them.
                if function.common_type(results) != Some(Type::Pred) {
                    sources.iter().for_each(|it| link(holder(it), holder(&results[0]), moves));
                }
            }
            Op::Call { callee, .. } => {
                let parameters = &module.functions[callee.index()].parameters;
                for (argument, parameter) in sources.iter().zip(parameters) {
                    link(
                        holder(argument),
                        Some(Holder::Register(callee, parameter.register)),
                        false,
                    );
                }
                for (at, result) in results.iter().enumerate() {
                    link(Some(Holder::Result(callee, at)), holder(result), false);
                }
            }
            Op::Return => {
                for (at, result) in sources.iter().enumerate() {
                    link(holder(result), Some(Holder::Result(id, at)), false);
                }
            }
            Op::Launch(kernel) => {
                let parameters = &module.functions[kernel.index()].parameters;
                let pairs = sources[LAUNCH_OPERANDS..].iter().zip(parameters);
                for (at, (argument, parameter)) in pairs.enumerate() {
                    let passed = Some(Holder::Parameter(kernel, at));
                    link(holder(argument), passed, false);
                    link(passed, Some(Holder::Register(kernel, parameter.register)), false);
                }
            }
            // These write nothing, or are only in kernels, where the simulator follows them.
            Op::If
            | Op::Else
            | Op::Loop
            | Op::End
            | Op::Break
            | Op::Continue
            | Op::Debug(..)
            | Op::AssumeDefined
            | Op::Instruction { .. }
            | Op::AddressOf(_)
            | Op::TargetFrom(_)
            | Op::DeviceEntry(_)
            | Op::ThreadExtent(_)
            | Op::ThreadLoop(_)
            | Op::VirtualThread => {}
        }
    }

    fn reach(&self, starts: &[Holder]) -> Reach {
        let mut reached = FxHashMap::<Holder, bool>::default();
        let mut pending: Vec<_> = starts.iter().map(|&start| (start, false)).collect();
        while let Some((holder, is_moved)) = pending.pop() {
            if reached.get(&holder).is_none_or(|&was_moved| is_moved && !was_moved) {
                reached.insert(holder, is_moved);
                let next = self.next.get(&holder).into_iter().flatten();
                pending.extend(next.map(|&(to, moves)| (to, is_moved || moves)));
            }
        }
        let mut reach = Reach::default();
        for (holder, is_moved) in reached {
            if let Holder::Parameter(kernel, at) = holder {
                reach.parameters.push(((kernel, at), is_moved));
            }
            reach.differences.extend(self.differences.get(&holder));
        }
        reach
    }
}

impl Memory {
    fn addresses(&self) -> Range<u64> {
        self.address..self.address + self.len as u64 * u64::from(size_of_type(self.element))
    }

    /// Whether its device holds kernels to these bytes of a larger allocation.
    fn is_slice(&self) -> bool {
        let driver = self.allocation.as_ref().map(|allocation| &allocation.driver);
        driver.is_some_and(|driver| driver.checks_as_slice(self.addresses()))
    }
}

/// The slices of a launch with no host part, whose parameters are just the `arguments`.
pub(super) fn given_directly<'a>(
    names: impl Iterator<Item = &'a str>,
    arguments: &[Given],
) -> Vec<Slice> {
    let slices = names.zip(arguments).enumerate().filter_map(|(at, (name, given))| {
        let Given::Memory(memory) = given else { return None };
        memory.is_slice().then(|| Slice::new(at, name, memory.addresses()))
    });
    slices.collect()
}

/// A buffer among a call's arguments that may reach a kernel's parameter.
#[derive(Clone, Copy)]
struct Source<'a> {
    name: &'a str,
    memory: &'a Memory,
    is_slice: bool,
    is_moved: bool,
}

/// For each kernel's parameter, the buffers of one call that may reach it.
#[derive(Default)]
pub(super) struct Slices<'a>(FxHashMap<(FunctionId, usize), Vec<Source<'a>>>);

impl<'a> Slices<'a> {
    /// This is empty, and costs nothing, unless the device checks one of the arguments as a slice.
    pub fn of(module: &'a Module, id: FunctionId, arguments: &'a [Given]) -> Self {
        let parameters = module.functions[id.index()].parameters.iter();
        let buffers = parameters.zip(arguments).filter_map(|(parameter, given)| match given {
            Given::Memory(memory) => Some((parameter, memory)),
            Given::Scalar { .. } | Given::TensorMap(_) | Given::Aggregate(_) => None,
        });
        let mut slices = Self::default();
        if !buffers.clone().any(|(_, memory)| memory.is_slice()) {
            return slices;
        }
        let flows = Flows::of(module, id);
        let followed = Vec::from_iter(buffers.map(|(Parameter { name, register, .. }, memory)| {
            let source = Source { name, memory, is_slice: memory.is_slice(), is_moved: true };
            (source, flows.reach(&[Holder::Register(id, *register)]))
        }));
        for (own, (source, reach)) in followed.iter().enumerate() {
            let partners = followed.iter().enumerate().filter(|&(other, (_, theirs))| {
                other != own && !theirs.differences.is_disjoint(&reach.differences)
            });
            let partners = Vec::from_iter(partners.map(|(_, (partner, _))| *partner));
            for &(parameter, is_moved) in &reach.parameters {
                let sources = slices.0.entry(parameter).or_default();
                sources.push(Source { is_moved, ..*source });
                sources.extend(&partners);
            }
        }
        for (parameter, _) in flows.reach(&flows.forged).parameters {
            slices.0.remove(&parameter);
        }
        slices
    }

    /// The slices of a launch of `kernel` whose parameters have these values.
    pub fn for_launch(&self, module: &Module, kernel: FunctionId, values: &[u64]) -> Vec<Slice> {
        let function = &module.functions[kernel.index()];
        let mut slices = Vec::new();
        for (at, (parameter, &value)) in function.parameters.iter().zip(values).enumerate() {
            let Some(sources) = self.0.get(&(kernel, at)) else { continue };
            let ty = function.type_of(parameter.register);
            if matches!(ty, ValueType::Pointer(..)) {
                let sources = sources.iter().filter(|it| it.is_moved || it.memory.address == value);
                if sources.clone().any(|it| it.is_slice) {
                    slices.extend(sources.map(|it| Slice::new(at, it.name, it.memory.addresses())));
                }
            } else if ty.storage().bits() == 64 {
                // It may be an address as a number, so what it is added to has no bounds.
                slices.push(Slice::new(at, &parameter.name, 0..u64::MAX));
            }
        }
        slices
    }
}
