//! Rewrites the loads inside an atomic update, so that none reads the updated element again.

use std::ops::Range;

use ptx_stubs::{Data, StateSpace};
use ptx_table::{Form, Modifier, Space, Type};

use super::address::{Relation, Sum, Values};
use super::atomic_space;
use crate::ir::*;
use crate::{FindingKind, Kernel, Ptr, Reg, Variable};

/// How far before the update addresses are followed. It keeps a kernel with many updates linear.
const LOOK_BACK: usize = 2048;

/// The element that is being updated.
struct Element {
    pointer: Register,
    space: Space,
    size: u32,
    /// The bits that the `atom.cas` compares.
    compared: Register,
}

/// An `ld`, with how each of the values that it loads stands to the element.
struct Load {
    address: Operand,
    /// Where the address is among the operands; the destinations come before it.
    count: usize,
    space: Space,
    relations: Vec<Relation>,
}

fn register(k: &Kernel, variable: impl Variable) -> Register {
    let mut draft = k.draft();
    let operand = draft.operand(variable.as_source(), Site::caller());
    operand.register().expect("a variable is a register")
}

/// Whether an address in one space can be an address in the other.
fn may_meet(one: Space, other: Space) -> bool {
    let shared = |space| matches!(space, Space::Shared | Space::SharedCluster);
    let either_generic = one == Space::Generic || other == Space::Generic;
    atomic_space(one).is_some()
        && (one == other || either_generic || (shared(one) && shared(other)))
}

/// `body` is where the update's own statements are, inside a loop that has been closed.
pub(super) fn forward_loads<T: Data, S: StateSpace, B: Data>(
    k: &Kernel,
    body: Range<usize>,
    target: Ptr<T, S>,
    compared: Reg<B>,
) {
    let pointer = register(k, target);
    let compared = register(k, compared);
    let element = Element { pointer, space: S::SPACE, size: size_of_type(T::TYPE), compared };
    let loads = element.find_loads(k, body.clone());
    let statements = k.draft().function.statements.split_off(body.start);
    let mut loads = loads.into_iter().peekable();
    for (at, statement) in (body.start..).zip(statements) {
        match loads.next_if(|(place, _)| *place == at) {
            Some((_, load)) => Rewrite { k, element: &element, statement }.load(&load),
            None => k.draft().function.statements.push(statement),
        }
    }
}

impl Element {
    /// The loads to rewrite. It reports what could read the element and cannot be rewritten.
    fn find_loads(&self, k: &Kernel, body: Range<usize>) -> Vec<(usize, Load)> {
        let mut draft = k.draft();
        let mut values = Values::default();
        let function = &draft.function;
        let mut loads = Vec::new();
        let mut mistakes = Vec::new();
        for at in body.start.saturating_sub(LOOK_BACK)..body.end {
            let statement = &function.statements[at];
            if at >= body.start {
                match self.as_load(function, statement, &mut values) {
                    Some(load) if load.relations.contains(&Relation::Overlapping) => {
                        mistakes.push((statement.site, OTHER_WIDTH));
                    }
                    Some(load) if load.relations.iter().all(|it| *it == Relation::Different) => {}
                    Some(load) => loads.push((at, load)),
                    None if self.escapes(function, statement) => {
                        mistakes.push((statement.site, CALL));
                    }
                    None => {}
                }
            }
            values.step(function, at);
        }
        mistakes
            .into_iter()
            .for_each(|(site, message)| draft.report(FindingKind::Operand, site, message));
        loads
    }

    fn escapes(&self, function: &Function, statement: &Statement) -> bool {
        let arguments = function.operands(statement).iter().skip(statement.op.outputs());
        let mut types = arguments.filter_map(|it| Some(function.type_of(it.register()?)));
        statement.op.callee().is_some()
            && types.any(|ty| {
                matches!(ty, ValueType::Pointer(space, pointee)
                    if may_meet(space, self.space) && size_of_type(pointee) == self.size)
            })
    }

    fn as_load(&self, function: &Function, load: &Statement, values: &mut Values) -> Option<Load> {
        let Op::Instruction { form, .. } = load.op else { return None };
        let count = load.op.leaves().iter().position(|leaf| leaf.is_address)?;
        let address = function.operands(load)[count];
        let ValueType::Pointer(space, _) = function.type_of(address.register()?) else {
            return None;
        };
        if !form.traits().contains(ptx_table::Traits::LOADS_BYTES) || !may_meet(space, self.space) {
            return None;
        }
        let size = u64::from(load.op.leaves()[count].access) / count as u64;
        let base = values.of(address);
        let target = values.of(self.pointer.into());
        let bits = space.address_type().bits();
        let relation = |lane: usize| {
            let offset =
                i64::from(address.offset()).cast_unsigned().wrapping_add(lane as u64 * size);
            let own = base.clone().plus(1, &Sum::constant(offset), bits);
            let relation = match space == self.space {
                true => values.relate((&own, size), (&target, self.size.into()), bits),
                false => Relation::Undecided,
            };
            // Elements of another width are taken to be those of another buffer.
            let is_foreign = relation == Relation::Undecided && size != u64::from(self.size);
            if is_foreign { Relation::Different } else { relation }
        };
        Some(Load { address, count, space, relations: (0..count).map(relation).collect() })
    }
}

const OTHER_WIDTH: &str = "this load reads the element of an `atomic_update` at another width; \
    take the bits from the value that the update is given";
const CALL: &str = "this call could load the element of an `atomic_update` a second time; \
    pass it values, not a pointer";

/// Emits what stands in for one load.
struct Rewrite<'a> {
    k: &'a Kernel,
    element: &'a Element,
    statement: Statement,
}

impl Rewrite<'_> {
    fn push(&self, op: Op, guard: Option<Guard>, operands: &[Operand]) {
        self.k.draft().function.push(op, guard, operands, self.statement.site);
    }

    fn compute(&self, ty: ValueType, op: ScalarOp, sources: &[Operand]) -> Operand {
        let result = self.k.draft().function.add_register(ty).into();
        self.push(Op::Compute(op), None, &[&[result], sources].concat());
        result
    }

    /// An address as an integer: as it is, or in the generic space if it must meet one of another.
    fn integer(&self, pointer: Register, space: Space, make_generic: bool) -> Operand {
        let bits = ValueType::Scalar(space.address_type());
        let own = self.compute(bits, ScalarOp::Copy, &[pointer.into()]);
        let wide = self.k.reg::<u64>();
        let result = register(self.k, wide).into();
        self.push(Op::Compute(ScalarOp::Cast), None, &[result, own]);
        if let Some(space) = atomic_space(space).filter(|name| make_generic && !name.is_empty()) {
            self.k.instruction(&format!("cvta{space}.u64"), (wide, wide));
        }
        result
    }

    /// Whether the load's value number `lane` is at the element's address.
    fn is_element(&self, load: &Load, lane: usize) -> Option<Operand> {
        let &Element { pointer, space, size, .. } = self.element;
        let wide = Type::U64;
        let offset = i64::from(load.address.offset()) + lane as i64 * i64::from(size);
        let base = self.integer(load.address.register()?, load.space, load.space != space);
        let own =
            self.compute(ValueType::Scalar(wide), ScalarOp::Add, &[base, Operand::Integer(offset)]);
        let target = self.integer(pointer, space, load.space != space);
        Some(self.compute(ValueType::Scalar(Type::Pred), ScalarOp::Eq, &[own, target]))
    }

    /// The compared bits, as the load would have left them in a register of type `ty`.
    fn compared_as(&self, ty: ValueType, form: &Form) -> Operand {
        let mut value = self.element.compared.into();
        let bits = u32::from(ty.storage().bits());
        if bits > self.element.size * 8 {
            for (modifier, signed) in [(Modifier::S16, Type::S16), (Modifier::S32, Type::S32)] {
                if form.has(modifier) {
                    value = self.compute(ValueType::Scalar(signed), ScalarOp::Copy, &[value]);
                }
            }
            let wide = if bits == 32 { Type::U32 } else { Type::U64 };
            value = self.compute(ValueType::Scalar(wide), ScalarOp::Cast, &[value]);
        }
        self.compute(ty, ScalarOp::Copy, &[value])
    }

    fn load(&self, load: &Load) {
        let Op::Instruction { form, signature, .. } = self.statement.op else { return };
        let mut operands = self.k.draft().function.operands(&self.statement).to_vec();
        if self.statement.guard.is_some() {
            self.push(Op::If, self.statement.guard, &[]);
        }
        // Each value that may be the element's is loaded into a new register, and chosen afterwards.
        let mut choices = Vec::new();
        for (lane, &relation) in load.relations.iter().enumerate() {
            let Some(destination) = operands[lane].register() else { continue };
            if relation != Relation::Different {
                let ty = self.k.draft().function.type_of(destination);
                let loaded = self.k.draft().function.add_register(ty).into();
                let test =
                    if relation == Relation::Same { None } else { self.is_element(load, lane) };
                choices.push((destination.into(), self.compared_as(ty, form), loaded, test));
                operands[lane] = loaded;
            }
        }
        // A lone value is not loaded at all where it is the element, so it races with no update.
        let op = Op::instruction(form, signature, false);
        match choices[..] {
            [(.., None)] if load.count == 1 => {}
            [(.., Some(test))] if load.count == 1 => {
                let unless = test.register().map(|register| Guard { register, negated: true });
                self.push(op, unless, &operands);
            }
            _ => self.push(op, None, &operands),
        }
        for (to, compared, loaded, test) in choices {
            match test {
                None => self.push(Op::Compute(ScalarOp::Copy), None, &[to, compared]),
                Some(test) => {
                    self.push(Op::Compute(ScalarOp::Select), None, &[to, compared, loaded, test]);
                }
            }
        }
        if self.statement.guard.is_some() {
            self.push(Op::End, None, &[]);
        }
    }
}
