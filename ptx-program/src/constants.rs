//! What is known of registers that are written once: constants out of range, and constant offsets
//! that leave an array or break an access's alignment.

use ptx_table::{Leaf, Range, ScalarOp, Space, Type};

use crate::flow::Rigor;
use crate::step::Meaning;
use crate::{Action, Body, Operand, RegisterId, Rule, Step, Term, VariableId};

/// The variable behind an address.
#[derive(Clone, Copy)]
pub struct Array<'a> {
    /// Its name.
    pub name: &'a str,
    /// Its state space.
    pub space: Space,
    /// The alignment of its address.
    pub align: u32,
    /// How far after its address its first byte is.
    pub start: u64,
    /// Its size, if that is known.
    pub bytes: Option<u64>,
}

/// What is wrong with an operand.
pub enum Mistake {
    /// It breaks this rule, as the message says.
    Broken(Rule, String),
    /// It is an address that was [forbidden](Constants::forbid) with this number.
    Forbidden(usize),
}

#[derive(Clone, Copy)]
enum Known {
    Nothing,
    Constant(u64),
    /// From 0 to this, which is too small to wrap an address.
    AtMost(u64),
    Pointer(Pointer),
    Forbidden(usize),
}

/// An array's address, plus `offset`, plus a multiple of `stride` that is not known.
#[derive(Clone, Copy)]
struct Pointer {
    array: VariableId,
    offset: i64,
    /// A power of two, or 0 if nothing unknown was added.
    stride: u64,
    /// Whether the unknown part may be negative.
    may_go_back: bool,
}

const SMALL: u64 = 1 << 20;

/// A walk through a body's steps in their order, whatever the flow of control.
pub struct Constants<'a> {
    body: &'a Body<'a>,
    rigor: Rigor,
    is_written_once: Vec<bool>,
    known: Vec<Known>,
}

impl<'a> Constants<'a> {
    /// Starts a walk.
    pub fn new(body: &'a Body<'a>, rigor: Rigor) -> Self {
        let known = vec![Known::Nothing; body.registers.len()];
        Self { body, rigor, is_written_once: body.written_once(), known }
    }

    /// Notes what a step puts in its destination.
    #[inline]
    pub fn learn(&mut self, step: &Step) {
        if let Some(result) = step.writes().next().filter(|it| self.is_written_once[it.index()])
            && let Some(meaning) = step.meaning(&self.body.registers)
        {
            self.known[result.index()] = self.derive(meaning);
        }
    }

    /// Makes it a mistake to access memory through `pointer`, or through one that comes after it.
    pub fn forbid(&mut self, pointer: RegisterId, number: usize) {
        if self.is_written_once[pointer.index()] {
            self.known[pointer.index()] = Known::Forbidden(number);
        }
    }

    /// The bits of an operand, if they are always the same.
    pub fn value(&self, operand: &Operand) -> Option<u64> {
        if let Known::Constant(bits) = self.look_up(operand) { Some(bits) } else { None }
    }

    /// Gives `report` each mistake in a step's operands.
    #[inline]
    pub fn check<'n>(
        &self,
        step: &Step,
        arrays: impl Fn(VariableId) -> Array<'n>,
        mut report: impl FnMut(Mistake),
    ) {
        let Action::Instruction { form, signature, .. } = step.action else { return };
        for (leaf, operand) in signature.leaves.iter().zip(step.operands) {
            if !leaf.is_address && matches!((&leaf.range, &leaf.sensible), (Range::Any, Range::Any))
            {
                continue;
            }
            let broken = match (self.look_up(operand), leaf.is_address) {
                (Known::Constant(bits), false) => broken_range(leaf, bits).map(|range| {
                    let value = bits.cast_signed();
                    let name = leaf.name;
                    (
                        Rule::Range,
                        format!("operand `{name}` of `{form}` must be {range}, not {value}"),
                    )
                }),
                (Known::Pointer(pointer), true) => {
                    self.access(leaf, arrays(pointer.array), pointer)
                }
                (Known::Forbidden(number), true) => {
                    report(Mistake::Forbidden(number));
                    None
                }
                _ => None,
            };
            if let Some((rule, message)) = broken {
                report(Mistake::Broken(rule, message));
            }
        }
    }

    #[inline(never)]
    fn access(&self, leaf: &Leaf, array: Array, pointer: Pointer) -> Option<(Rule, String)> {
        let Pointer { array: _, offset, stride, may_go_back } = pointer;
        let Array { name, space, align, start, bytes } = array;
        // An instruction that does not say how much it accesses, such as a masked copy, may access
        // nothing.
        let width = Some(i64::from(leaf.access)).filter(|&width| width > 0)?;
        // Compilers widen loads past the end of an array, and count on where ptxas puts it.
        let is_strict = self.rigor == Rigor::Strict;
        let needed = if is_strict { width } else { 1 };
        let byte = offset.saturating_sub_unsigned(start);
        let is_outside = |&size: &u64| {
            let is_after = byte.saturating_add(needed) > size.cast_signed();
            (is_after && !may_go_back) || (byte < 0 && stride == 0)
        };
        let steps = [stride.cast_signed(), align.into()].into_iter().filter(|&step| step > 0);
        let certain_alignment = steps.fold(width, i64::min);
        let array = format_args!("the {space} array `{name}`");
        let (rule, what) = if let Some(size) = bytes.filter(is_outside) {
            let least = if stride == 0 { "" } else { " or more" };
            (Rule::Range, format!("at byte {byte}{least} is outside {array}, of {size} bytes"))
        } else if offset % certain_alignment != 0 {
            (Rule::Misaligned, format!("is misaligned by its offset of {offset} in {array}"))
        } else if i64::from(align) < width && stride == 0 && is_strict {
            (
                Rule::Misaligned,
                format!("needs more than the alignment of {array}, which is {align}"),
            )
        } else {
            return None;
        };
        Some((rule, format!("a {width}-byte access {what}")))
    }

    #[inline]
    fn look_up(&self, operand: &Operand) -> Known {
        let known = match operand.term {
            Term::Register(register) => self.known[register.index()],
            Term::Constant(crate::Constant::Integer(value)) => {
                Known::Constant(value.cast_unsigned())
            }
            Term::Special(special) => {
                special.highest().map_or(Known::Nothing, |it| Known::AtMost(it.into()))
            }
            Term::Variable(array) => {
                Known::Pointer(Pointer { array, offset: 0, stride: 0, may_go_back: false })
            }
            Term::Constant(_)
            | Term::Sink
            | Term::Element { .. }
            | Term::Function(_)
            | Term::Label(_)
            | Term::BranchTargets(_) => Known::Nothing,
        };
        match known {
            Known::Pointer(pointer) => {
                let offset = pointer.offset.saturating_add(operand.offset);
                Known::Pointer(Pointer { offset, ..pointer })
            }
            Known::Constant(_) | Known::AtMost(_) if operand.offset != 0 => Known::Nothing,
            Known::Nothing | Known::Constant(_) | Known::AtMost(_) | Known::Forbidden(_) => known,
        }
    }

    fn derive(&self, Meaning { op, ty, result, sources }: Meaning) -> Known {
        use {Known::*, ScalarOp::*};
        let sources = sources.map(|source| self.look_up(source));
        let [a, b, c] = sources.map(|source| match source {
            Constant(bound) | AtMost(bound) => Some(bound).filter(|&bound| bound < SMALL),
            Nothing | Pointer(_) | Forbidden(_) => None,
        });
        let is_wide = |ty: Type| ty.bits() >= 32 && !ty.is_float();
        let bounded = |bound: Option<u64>| {
            let fits = |&bound: &u64| bound < SMALL && is_wide(ty) && is_wide(result);
            bound.filter(fits).map_or(Nothing, AtMost)
        };
        match (op, sources) {
            _ if ty.is_float() => Nothing,
            (_, [Constant(a), Constant(b), Constant(c)]) => {
                op.evaluate(result, ty, &[a, b, c]).map_or(Nothing, Constant)
            }
            (Copy, [same, ..]) | (Index, [same @ Forbidden(_), Constant(0..SMALL), _]) => same,
            (Index, [Pointer(base), index, Constant(stride)]) => moved(base, index, stride, result),
            (Add, [Pointer(base), bytes, _] | [bytes, Pointer(base), _]) => {
                moved(base, bytes, 1, result)
            }
            (Index, _) => bounded(a.zip(b).zip(c).map(|((a, b), c)| a + b * c)),
            (Add, _) => bounded(a.zip(b).map(|(a, b)| a + b)),
            (Mul, _) => bounded(a.zip(b).map(|(a, b)| a * b)),
            (Shl, _) => bounded(a.zip(b).map(|(a, b)| a << b.min(32))),
            (Cast | Shr | And, _) => bounded(a),
            (Div | Rem, _) => bounded(b.and(a)),
            (Neg | Not | Sub | Min | Max | Or | Xor | Select, _) => Nothing,
            (Eq | Ne | Lt | Le | Gt | Ge, _) => Nothing,
        }
    }
}

fn moved(base: Pointer, index: Known, stride: u64, address: Type) -> Known {
    if let Known::Constant(index) = index {
        // Addresses wrap, so a large constant is a step back.
        let bytes = index.wrapping_mul(stride);
        let bytes = if address.bits() == 64 { bytes.cast_signed() } else { (bytes as i32).into() };
        let offset = base.offset.saturating_add(bytes);
        return Known::Pointer(Pointer { offset, ..base });
    }
    let strides = stride | base.stride | 1 << 31;
    let may_go_back = base.may_go_back || !matches!(index, Known::AtMost(_));
    Known::Pointer(Pointer { stride: 1 << strides.trailing_zeros(), may_go_back, ..base })
}

fn broken_range(leaf: &Leaf, bits: u64) -> Option<&Range> {
    // A register holds the constant in its own type, and a range may be written either way.
    let readings = [bits.cast_signed(), (bits as i32).into()];
    let mut ranges = [&leaf.range, &leaf.sensible].into_iter();
    ranges.find(|range| !readings.iter().any(|&value| range.contains(value)))
}
