//! The one way into the IR for a PTX instruction, whether typed, spelt at run time or parsed.

use ptx_render::Predication;
use ptx_stubs::{OperandList, Payload};
use ptx_table::{Argument, Form, Leaf, Range, Type, Value};

use super::{Function, Guard, Op, Operand, Register, ScalarOp, Site, Statement, ValueType};
use crate::Kind;

pub(crate) struct Request<'a> {
    pub form: &'static Form,
    /// The low half of a register's payload is its index here.
    pub operands: &'a OperandList,
    pub guard: Option<Guard>,
    pub keep: bool,
    pub site: Site,
}

impl Function {
    /// Appends an instruction, if the table takes it.
    #[inline]
    pub fn push_instruction(&mut self, request: Request) -> Result<(), (Kind, String)> {
        let Request { form, operands, guard, keep, site } = request;
        if form.traits().contains(ptx_table::Traits::BRANCHES) {
            let message =
                format!("a kernel has no `{form}`; use its `if_`, `while_`, `for_` and `return_`");
            return Err((Kind::Structure, message));
        }
        let signature = form
            .match_operands(&operands.arguments)
            .map_err(|error| (Kind::Operand, error.message))?;
        let leaves = &form.signatures()[signature].leaves;
        if keep {
            let places = leaves.iter().zip(&operands.arguments);
            let roles = places
                .filter(|(_, argument)| argument.value != Value::Sink)
                .map(|(leaf, _)| leaf.role);
            Predication::new(roles, guard.is_some(), keep)
                .map_err(|error| (Kind::PreserveDst, error.to_string()))?;
        }
        let start = self.arena.len();
        self.arena.reserve(leaves.len());
        for ((leaf, argument), payload) in
            leaves.iter().zip(&operands.arguments).zip(&operands.payloads)
        {
            let Some(operand) = operand(leaf, argument, payload) else {
                self.arena.truncate(start);
                if needs_widening(leaf) && matches!(argument.value, Value::Pointer(_)) {
                    let operands = &self.widen(leaves, operands, site);
                    return self.push_instruction(Request { operands, ..request });
                }
                let problem = problem(leaf, argument, payload);
                return Err((
                    Kind::Operand,
                    format!("operand `{}` of `{form}` {problem}", leaf.name),
                ));
            };
            self.arena.push(operand);
        }
        let op = Op::instruction(form, signature as u16, keep);
        self.statements.push(Statement {
            op,
            guard,
            start: start as u32,
            end: self.arena.len() as u32,
            site,
        });
        Ok(())
    }

    /// `operands`, with each pointer that is too narrow for its place copied to a 64-bit register.
    #[cold]
    fn widen(&mut self, leaves: &[Leaf], operands: &OperandList, site: Site) -> OperandList {
        let mut widened = operands.clone();
        let places = leaves.iter().zip(&mut widened.arguments).zip(&mut widened.payloads);
        for ((leaf, argument), payload) in places.filter(|((leaf, _), _)| needs_widening(leaf)) {
            let pointer = Register(payload.bits as u32);
            let [bits, wide] =
                [Type::U32, Type::U64].map(|ty| self.add_register(ValueType::Scalar(ty)));
            self.push(Op::Compute(ScalarOp::Copy), None, &[bits.into(), pointer.into()], site);
            self.push(Op::Compute(ScalarOp::Cast), None, &[wide.into(), bits.into()], site);
            (argument.value, argument.punctuation) = (Value::Register(Type::U64), leaf.punctuation);
            payload.bits = wide.0.into();
        }
        widened
    }
}

/// Whether this is an address that ptxas wants in 64 bits, although its space's pointers have 32.
#[inline]
fn needs_widening(leaf: &Leaf) -> bool {
    leaf.is_address && leaf.space.is_some_and(|space| !leaf.holds(space))
}

/// The operand in the one form that the IR has for it. The IR is stricter than ptxas: an address is
/// a pointer, and a constant fits its type.
#[inline]
fn operand(leaf: &Leaf, argument: &Argument, payload: &Payload) -> Option<Operand> {
    match argument.value {
        Value::Register(_) if leaf.is_address && !needs_widening(leaf) => None,
        Value::Pointer(_) if needs_widening(leaf) => None,
        Value::Integer(_) if leaf.is_address => None,
        Value::Register(_) | Value::Pointer(_) => Some(Operand::Register {
            register: Register(payload.bits as u32),
            offset: payload.offset.try_into().ok()?,
            decoration: argument.decoration,
        }),
        _ if argument.decoration != ptx_table::Decoration::NONE => None,
        Value::Integer(value) if leaf.range != Range::Any => Some(Operand::Integer(value)),
        Value::Integer(value) => {
            let bits = u32::from(leaf.ty.bits());
            let fits = bits >= 64 || (-(1_i64 << (bits - 1))..1 << bits).contains(&value);
            fits.then(|| Operand::constant(leaf.ty, value.cast_unsigned()))
        }
        Value::Float(written) => Some(match (written, leaf.ty) {
            (Type::F64, Type::F32) => {
                Operand::Single((f64::from_bits(payload.bits) as f32).to_bits())
            }
            (Type::F32, Type::F64) => {
                Operand::Double(f64::from(f32::from_bits(payload.bits as u32)).to_bits())
            }
            _ => Operand::constant(written, payload.bits),
        }),
        Value::Sink => Some(Operand::Sink),
        Value::Special(special) => Some(Operand::Special(special)),
        Value::Symbol(_) | Value::Label => None,
    }
}

#[cold]
fn problem(leaf: &Leaf, argument: &Argument, payload: &Payload) -> String {
    match argument.value {
        _ if i32::try_from(payload.offset).is_err() => {
            format!("has the offset {}, which does not fit in 32 bits", payload.offset)
        }
        value if leaf.is_address => {
            format!("must be a pointer, which knows its state space, not {value}")
        }
        Value::Integer(value) if argument.decoration == ptx_table::Decoration::NONE => {
            format!("is a `.{}`, in which {value} does not fit", leaf.ty)
        }
        value => format!("must be a register to have a sign or a selector, not {value}"),
    }
}
