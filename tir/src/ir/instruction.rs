//! The one way into the IR for a PTX instruction, whether typed, spelt at run time or parsed.

use ptx_render::Predication;
use ptx_stubs::Element;
use ptx_table::{Argument, Form, Leaf, Outline, Range, Type, Value};
use smallvec::SmallVec;

use super::{Function, Guard, Op, Operand, Register, ScalarOp, Site, Statement, ValueType};
use crate::FindingKind;

pub(crate) struct Request<'a> {
    pub form: &'static Form,
    /// A register's bits are `owner` in the high half, and its index here in the low.
    pub elements: &'a [Element],
    pub owner: u32,
    pub guard: Option<Guard>,
    pub keep: bool,
    pub site: Site,
}

impl Request<'_> {
    #[inline]
    fn register(&self, element: &Element) -> Option<Register> {
        (element.bits >> 32 == u64::from(self.owner)).then_some(Register(element.bits as u32))
    }
}

impl Function {
    /// Appends an instruction, if the table takes it.
    pub fn push_instruction(&mut self, request: &Request) -> Result<(), (FindingKind, String)> {
        let Request { form, elements, owner: _, guard, keep, site } = *request;
        if form.traits().contains(ptx_table::Traits::BRANCHES) {
            let message =
                format!("a kernel has no `{form}`; use its `if_`, `while_`, `for_` and `return_`");
            return Err((FindingKind::Structure, message));
        }
        let mut arguments = SmallVec::<[Argument; 8]>::new();
        for element in elements {
            arguments.push(element.argument());
        }
        let arguments = &arguments[..];
        let signature = form
            .match_operands(arguments)
            .map_err(|error| (FindingKind::Operand, error.message))?;
        let leaves = &form.signatures()[signature].leaves;
        if keep {
            check_keep(leaves, arguments, guard.is_some())?;
        }
        let start = self.arena.len();
        for (at, leaf) in leaves.iter().enumerate() {
            let Some(operand) = operand(request, leaf, &arguments[at], &elements[at]) else {
                self.arena.truncate(start);
                return self.widen_or_refuse(request, leaves, at);
            };
            self.arena.push(operand);
        }
        let op = Op::instruction(form, signature as u16, keep);
        let end = self.arena.len() as u32;
        self.statements.push(Statement { op, guard, start: start as u32, end, site });
        Ok(())
    }

    /// Where the IR refused the element at `at` only for being too narrow a pointer, tries again
    /// with a copy in a 64-bit register. Otherwise says why it was refused.
    fn widen_or_refuse(
        &mut self,
        request: &Request,
        leaves: &[Leaf],
        at: usize,
    ) -> Result<(), (FindingKind, String)> {
        let leaf = &leaves[at];
        let element = &request.elements[at];
        let site = request.site;
        let is_narrow =
            needs_widening(leaf) && matches!(element.argument().value, Value::Pointer(_));
        let Some(pointer) = request.register(element).filter(|_| is_narrow) else {
            let name = leaf.name;
            let form = request.form;
            let problem = problem(leaf, element);
            return Err((FindingKind::Operand, format!("operand `{name}` of `{form}` {problem}")));
        };
        let [bits, wide] =
            [Type::U32, Type::U64].map(|ty| self.add_register(ValueType::Scalar(ty)));
        self.push(Op::Compute(ScalarOp::Copy), None, &[bits.into(), pointer.into()], site);
        self.push(Op::Compute(ScalarOp::Cast), None, &[wide.into(), bits.into()], site);
        let outline = Outline::of(Value::Register(Type::U64)).punctuated(leaf.punctuation);
        let mut elements = request.elements.to_vec();
        elements[at] = Element {
            outline: outline.decorated(element.argument().decoration),
            bits: u64::from(request.owner) << 32 | u64::from(wide.0),
            offset: element.offset,
        };
        self.push_instruction(&Request { elements: &elements, ..*request })
    }
}

fn check_keep(
    leaves: &[Leaf],
    arguments: &[Argument],
    guarded: bool,
) -> Result<(), (FindingKind, String)> {
    let places = leaves.iter().zip(arguments).filter(|(_, argument)| argument.value != Value::Sink);
    Predication::new(places.map(|(leaf, _)| leaf.role), guarded, true)
        .map(drop)
        .map_err(|error| (FindingKind::PreserveDst, error.to_string()))
}

/// Whether this is an address that ptxas wants in 64 bits, although its space's pointers have 32.
#[inline]
fn needs_widening(leaf: &Leaf) -> bool {
    leaf.is_address && leaf.space.is_some_and(|space| !leaf.holds(space))
}

/// The operand in the one form that the IR has for it. The IR is stricter than ptxas: an address is
/// a pointer, and a constant fits its type.
#[inline]
fn operand(
    request: &Request,
    leaf: &Leaf,
    argument: &Argument,
    element: &Element,
) -> Option<Operand> {
    match argument.value {
        Value::Register(_) if leaf.is_address && !needs_widening(leaf) => None,
        Value::Pointer(_) if needs_widening(leaf) => None,
        Value::Integer(_) if leaf.is_address => None,
        Value::Register(_) | Value::Pointer(_) => Some(Operand::Register {
            register: request.register(element)?,
            offset: element.offset.try_into().ok()?,
            decoration: argument.decoration,
        }),
        _ if argument.decoration != ptx_table::Decoration::NONE => None,
        Value::Integer(value) if !matches!(leaf.range, Range::Any) => Some(Operand::Integer(value)),
        Value::Integer(value) => {
            let bits = u32::from(leaf.ty.bits());
            let fits = bits >= 64 || (-(1_i64 << (bits - 1))..1 << bits).contains(&value);
            fits.then(|| Operand::constant(leaf.ty, value.cast_unsigned()))
        }
        Value::Float(written) => Some(match (written, leaf.ty) {
            (Type::F64, Type::F32) => {
                Operand::Single((f64::from_bits(element.bits) as f32).to_bits())
            }
            (Type::F32, Type::F64) => {
                Operand::Double(f64::from(f32::from_bits(element.bits as u32)).to_bits())
            }
            _ => Operand::constant(written, element.bits),
        }),
        Value::Sink => Some(Operand::Sink),
        Value::Special(special) => Some(Operand::Special(special)),
        Value::Symbol(_) | Value::Label => None,
    }
}

fn problem(leaf: &Leaf, element: &Element) -> String {
    let argument = element.argument();
    match argument.value {
        _ if i32::try_from(element.offset).is_err() => {
            format!("has the offset {}, which does not fit in 32 bits", element.offset)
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
