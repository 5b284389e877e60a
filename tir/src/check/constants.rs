//! What is known of registers that are written once: constants out of range, and constant offsets
//! that leave a shared array or break an access's alignment.

use ptx_table::{Leaf, Range, Space, Special};

use super::Report;
use super::meaning::{Meaning, meaning};
use crate::FindingKind;
use crate::ir::*;

/// Whether each register has exactly one write, and so one value wherever it is read.
pub(super) fn written_once(function: &Function) -> Vec<bool> {
    let mut writes = vec![0_u8; function.registers.len()];
    let parameters = function.parameters.iter().map(|parameter| parameter.register);
    parameters.for_each(|register| writes[register.index()] = 1);
    for statement in &function.statements {
        for register in function.writes(statement) {
            writes[register.index()] = writes[register.index()].saturating_add(1);
        }
    }
    writes.into_iter().map(|writes| writes == 1).collect()
}

#[derive(Clone, Copy)]
enum Known {
    Nothing,
    Constant(u64),
    /// From 0 to this, which is too small to wrap an address.
    AtMost(u64),
    Pointer(Pointer),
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

pub(super) fn constants(report: &mut Report, function: &Function, once: &[bool]) {
    let mut known = vec![Known::Nothing; function.registers.len()];
    for statement in &function.statements {
        let leaves = leaves_to_check(function, statement.op);
        if !leaves.is_empty() {
            check(report, function, statement, leaves, &known);
        }
        if let Some(result) = function.writes(statement).next().filter(|it| once[it.index()]) {
            known[result.index()] = learn(function, statement, result, &known);
        }
    }
}

#[inline(never)]
fn check(
    report: &mut Report,
    function: &Function,
    statement: &Statement,
    leaves: &[Leaf],
    known: &[Known],
) {
    for (leaf, &operand) in leaves.iter().zip(function.operands(statement)) {
        if !leaf.is_address && matches!((&leaf.range, &leaf.sensible), (Range::Any, Range::Any)) {
            continue;
        }
        match look_up(known, operand) {
            Known::Constant(bits) if !leaf.is_address => range(report, statement, leaf, bits),
            Known::Pointer(pointer) if leaf.is_address => {
                let offset = pointer.offset.saturating_add(operand.offset().into());
                access(report, function, statement, leaf, Pointer { offset, ..pointer });
            }
            _ => {}
        }
    }
}

/// What `statement` is known to put in `result`.
#[inline(never)]
fn learn(function: &Function, statement: &Statement, result: Register, known: &[Known]) -> Known {
    match (statement.op, meaning(function, statement)) {
        (Op::AddressOf(array), _) => {
            Known::Pointer(Pointer { array, offset: 0, stride: 0, may_go_back: false })
        }
        (_, Some(meaning)) => derive(known, function.type_of(result), meaning),
        (_, None) => Known::Nothing,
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
        Operand::Special(special) if matches!(special.special, Special::Tid | Special::Laneid) => {
            Known::AtMost(ptx_table::Target::MAX_BLOCK_THREADS.into())
        }
        Operand::Single(_) | Operand::Double(_) | Operand::Sink | Operand::Special(_) => {
            Known::Nothing
        }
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
        (Copy, [same, ..]) => same,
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

fn access(
    report: &mut Report,
    function: &Function,
    statement: &Statement,
    leaf: &Leaf,
    pointer: Pointer,
) {
    let (array, Pointer { offset, stride, may_go_back, .. }) =
        (&function.arrays[pointer.array.index()], pointer);
    // An instruction that does not say how much it accesses, such as a masked copy, may access nothing.
    let (width, name) = (i64::from(leaf.access), &array.name);
    if width == 0 {
        return;
    }
    let dynamic = function.kernel.and_then(|attributes| attributes.shared_bytes).map(u64::from);
    let size = array.bytes().or(dynamic).map(u64::cast_signed);
    let beyond = size.filter(|&size| {
        (offset.saturating_add(width) > size && !may_go_back) || (offset < 0 && stride == 0)
    });
    let space = if array.space == Space::Shared { "shared" } else { "local" };
    let certain = [stride.cast_signed(), array.align.into()]
        .into_iter()
        .filter(|&step| step > 0)
        .fold(width, i64::min);
    if let Some(size) = beyond {
        let least = if stride == 0 { "" } else { " or more" };
        let message = format!(
            "a {width}-byte access at byte {offset}{least} is outside the {space} array `{name}`, of {size} bytes"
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
