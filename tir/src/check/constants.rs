//! What is known of registers that are written once: constants out of range, steps that go nowhere,
//! and constant offsets that leave an array or break an access's alignment.

use std::fmt::Display;

use ptx_table::{Leaf, Range, Space};

use super::Report;
use super::meaning::{Meaning, meaning};
use crate::FindingKind;
use crate::ir::*;

/// Says that an index is out of range; `what` names one of the `count` things.
pub(crate) fn no_such(what: &str, index: u64, count: impl Display) -> String {
    format!("there is no {what} {index} among {count}")
}

#[derive(Clone, Copy)]
enum Known {
    Nothing,
    Constant(u64),
    /// From 0 to this, which is too small to wrap an address.
    AtMost(u64),
    Pointer(Pointer),
    /// Made from a pointer whose index is out of range, by the `Confine` statement at this index.
    Astray(usize),
}

/// An array's start, plus `offset`, plus a multiple of `stride` that is not known.
#[derive(Clone, Copy)]
struct Pointer {
    array: ArrayId,
    offset: i64,
    /// A power of two, or 0 if nothing unknown was added.
    stride: u64,
    /// Whether the unknown part may be negative.
    may_go_back: bool,
}

const SMALL: u64 = 1 << 20;

struct Walk<'a, 'm> {
    report: &'a mut Report<'m>,
    function: &'a Function,
    known: Vec<Known>,
    /// The size of the dynamic shared memory, if it is a constant.
    dynamic_bytes: Option<u32>,
}

/// `reached` says of each statement whether any thread may run it.
pub(super) fn constants(report: &mut Report, function: &Function, reached: &[bool]) {
    let once = function.written_once();
    let known = vec![Known::Nothing; function.registers.len()];
    let dynamic_bytes = function.kernel.and_then(|attributes| attributes.shared_bytes);
    let mut walk = Walk { report, function, known, dynamic_bytes };
    for (at, statement) in function.statements.iter().enumerate() {
        if reached[at] {
            walk.check(statement);
        }
        if let Some(result) = function.writes(statement).next().filter(|it| once[it.index()]) {
            walk.known[result.index()] = walk.learn(at, result);
        }
    }
}

impl Walk<'_, '_> {
    fn check(&mut self, statement: &Statement) {
        let operands = self.function.operands(statement);
        match (statement.op, operands) {
            (Op::DeviceEntry(_), &[.., bytes]) => {
                self.dynamic_bytes = bytes.bits().map(|it| it as u32)
            }
            (Op::For(_), &[variable, _, _, step]) => self.step(statement, variable, step),
            // A register's index is a mistake only once it is used, since the use may be guarded.
            (Op::Confine(_), &[_, _, Operand::Integer(_), _]) => self.index(statement),
            (op, _) => {
                for (leaf, &operand) in leaves_to_check(self.function, op).iter().zip(operands) {
                    self.operand(statement, leaf, operand);
                }
            }
        }
    }

    fn step(&mut self, statement: &Statement, variable: Operand, step: Operand) {
        let ty = self.function.common_type(&[variable]);
        if let (Some(ty), Known::Constant(bits)) = (ty, look_up(&self.known, step))
            && to_integer(ty, bits) <= 0
        {
            let message = format!("a loop's step must be positive, not {}", to_integer(ty, bits));
            let finding = self.report.finding(FindingKind::Range, statement.site, message);
            self.report
                .findings
                .push(finding.help("count up, and subtract the variable from the start"));
        }
    }

    /// The index and the count of a `Confine` statement, if the index is known to be out of range.
    fn stray_index(&self, statement: &Statement) -> Option<(u64, u64)> {
        let &[_, _, index, count] = self.function.operands(statement) else { return None };
        let Known::Constant(index) = look_up(&self.known, index) else { return None };
        Some((index, count.bits()?)).filter(|(index, count)| index >= count)
    }

    fn index(&mut self, statement: &Statement) {
        if let (Op::Confine(what), Some((index, count))) =
            (statement.op, self.stray_index(statement))
        {
            let message = no_such(&self.function.texts[what.index()], index, count);
            self.report.add(FindingKind::Range, statement.site, message);
        }
    }

    fn operand(&mut self, statement: &Statement, leaf: &Leaf, operand: Operand) {
        if !leaf.is_address && matches!((&leaf.range, &leaf.sensible), (Range::Any, Range::Any)) {
            return;
        }
        match (look_up(&self.known, operand), leaf.is_address) {
            (Known::Constant(bits), false) => range(self.report, statement, leaf, bits),
            (Known::Pointer(pointer), true) => {
                let offset = pointer.offset.saturating_add(operand.offset().into());
                self.access(statement, leaf, Pointer { offset, ..pointer });
            }
            (Known::Astray(at), true) => self.index(&self.function.statements[at]),
            _ => {}
        }
    }

    /// What the statement at `at` is known to put in `result`.
    fn learn(&self, at: usize, result: Register) -> Known {
        let statement = &self.function.statements[at];
        match (statement.op, meaning(self.function, statement)) {
            (Op::AddressOf(array), _) => {
                Known::Pointer(Pointer { array, offset: 0, stride: 0, may_go_back: false })
            }
            (Op::Confine(_), _) if self.stray_index(statement).is_some() => Known::Astray(at),
            (Op::Confine(_), _) => look_up(&self.known, self.function.operands(statement)[1]),
            (_, Some(meaning)) => derive(&self.known, self.function.type_of(result), meaning),
            (_, None) => Known::Nothing,
        }
    }

    fn access(&mut self, statement: &Statement, leaf: &Leaf, pointer: Pointer) {
        let Pointer { array, offset, stride, may_go_back } = pointer;
        let array = &self.function.arrays[array.index()];
        let report = &mut *self.report;
        // An instruction that does not say how much it accesses, such as a masked copy, may access nothing.
        let (width, name) = (i64::from(leaf.access), &array.name);
        if width == 0 {
            return;
        }
        let part = array.part.clone().or(self.dynamic_bytes.map(|bytes| 0..bytes));
        let part = part.filter(|_| array.length.is_none());
        let byte = offset.saturating_sub(part.as_ref().map_or(0, |part| part.start.into()));
        let size = array.bytes().or(part.map(|part| part.len() as u64)).map(u64::cast_signed);
        let beyond = size.filter(|&size| {
            (byte.saturating_add(width) > size && !may_go_back) || (byte < 0 && stride == 0)
        });
        let space = if array.space == Space::Shared { "shared" } else { "local" };
        let certain = [stride.cast_signed(), array.align.into()]
            .into_iter()
            .filter(|&step| step > 0)
            .fold(width, i64::min);
        if let Some(size) = beyond {
            let least = if stride == 0 { "" } else { " or more" };
            let message = format!(
                "a {width}-byte access at byte {byte}{least} is outside the {space} array `{name}`, of {size} bytes"
            );
            report.add(FindingKind::Range, statement.site, message);
        } else if offset % certain != 0 {
            let message = format!(
                "a {width}-byte access is misaligned by its offset of {offset} in the {space} array `{name}`"
            );
            report.add(FindingKind::Misaligned, statement.site, message);
        } else if i64::from(array.align) < width && stride == 0 {
            let message = format!(
                "a {width}-byte access needs more than the alignment of the {space} array `{name}`, which is {}",
                array.align
            );
            report.add(FindingKind::Misaligned, statement.site, message);
        }
    }
}

/// An instruction's places, unless none can be at fault: only pointers into arrays are followed.
#[inline]
fn leaves_to_check(function: &Function, op: Op) -> &'static [Leaf] {
    let Op::Instruction { form, signature, .. } = op else { return &[] };
    let signature = &form.signatures()[usize::from(signature)];
    if signature.limits_constants || !function.arrays.is_empty() { &signature.leaves } else { &[] }
}

#[inline]
fn look_up(known: &[Known], operand: Operand) -> Known {
    match operand {
        Operand::Register { register, .. } => known[register.index()],
        Operand::Integer(value) => Known::Constant(value.cast_unsigned()),
        Operand::Special(special) => {
            special.highest().map_or(Known::Nothing, |it| Known::AtMost(it.into()))
        }
        Operand::Single(_) | Operand::Double(_) | Operand::Sink => Known::Nothing,
    }
}

fn derive(known: &[Known], result: ValueType, Meaning { op, ty, operands }: Meaning) -> Known {
    use {Known::*, ScalarOp::*};
    let sources = [1, 2, 3]
        .map(|at| operands.get(at).map_or(Constant(0), |&operand| look_up(known, operand)));
    let bound = |source| match source {
        Constant(bound) | AtMost(bound) if bound < SMALL => Some(bound),
        _ => None,
    };
    let (a, b) = (bound(sources[0]), bound(sources[1]));
    let wide = ty.bits() >= 32 && result.storage().bits() >= 32 && !result.storage().is_float();
    let bounded =
        |bound: Option<u64>| bound.filter(|&bound| bound < SMALL && wide).map_or(Nothing, AtMost);
    match (op, sources) {
        _ if ty.is_float() => Nothing,
        (_, [Constant(a), Constant(b), Constant(c)]) => {
            op.evaluate(result.storage(), ty, &[a, b, c]).map_or(Nothing, Constant)
        }
        (Copy, [same, ..]) | (Index, [same @ Astray(_), Constant(0..SMALL), _]) => same,
        (Index, [Pointer(base), index, Constant(stride)]) => moved(base, index, stride),
        (Add, [Pointer(base), bytes, _]) => moved(base, bytes, 1),
        (Add, _) => bounded(a.zip(b).map(|(a, b)| a + b)),
        (Mul, _) => bounded(a.zip(b).map(|(a, b)| a * b)),
        (Cast | Shr | And, _) => bounded(a),
        (Div | Rem, _) => bounded(b.and(a)),
        _ => Nothing,
    }
}

fn moved(base: Pointer, index: Known, stride: u64) -> Known {
    Known::Pointer(match index {
        // Shared addresses wrap at 32 bits, so a large constant is a step back.
        Known::Constant(index) => Pointer {
            offset: base.offset.saturating_add((index.wrapping_mul(stride) as i32).into()),
            ..base
        },
        _ => {
            let strides = stride | base.stride | 1 << 31;
            let may_go_back = base.may_go_back || !matches!(index, Known::AtMost(_));
            Pointer { stride: 1 << strides.trailing_zeros(), may_go_back, ..base }
        }
    })
}

#[inline]
fn range(report: &mut Report, statement: &Statement, leaf: &Leaf, bits: u64) {
    // A register holds the constant in its own type, and a range may be written either way.
    let readings = [bits.cast_signed(), (bits as i32).into()];
    let broken = [&leaf.range, &leaf.sensible]
        .into_iter()
        .find(|range| !readings.iter().any(|&value| range.contains(value)));
    if let (Some(range), Op::Instruction { form, .. }) = (broken, statement.op) {
        report.add(
            FindingKind::Range,
            statement.site,
            format!("operand `{}` of `{form}` must be {range}, not {}", leaf.name, readings[0]),
        );
    }
}
