//! Logic, shifts and bit fields.

use Modifier::{And, B4e, Clamp, Ecl, Ecr, F4e, L, Or, Pred, R, Rc8, Rc16, Shiftamt, Wrap};

use super::exact::{Integer, exact, partial, traced};
use super::tracing::{bitwise, traced3};
use crate::prelude::*;

pub(super) static MODELS: &[Model] = &[
    Model::new("and", |d| logic(d, |a, b| a & b)),
    Model::new("or", |d| logic(d, |a, b| a | b)),
    Model::new("xor", |d| logic(d, |a, b| a ^ b)),
    Model::new("not", |d| logic(d, |a, _| !a)),
    Model::new("cnot", |d| count(d, |a, _| (a == 0).into())),
    Model::new("lop3", lop3),
    Model::new("shl", shl),
    Model::new("shr", shr),
    Model::new("shf", shf),
    Model::new("prmt", prmt),
    Model::new("popc", |d| count(d, |a, _| a.count_ones().into())),
    Model::new("clz", |d| count(d, |a, bits| (a.leading_zeros() + bits - 64).into())),
    Model::new("brev", brev),
    Model::new("bfind", bfind),
    Model::new("fns", fns),
    Model::new("bfe", bfe),
    Model::new("bfi", bfi),
    Model::new("szext", szext),
    Model::new("bmsk", bmsk),
];

/// `d = f(sources)`, where each bit of the result depends on at most one bit of each of the first
/// `data` sources. Undefined bits of those are followed exactly, so one that is masked or shifted
/// away does no harm.
fn moving<T: Value, const N: usize>(
    destination: Operand,
    sources: [Operand; N],
    data: usize,
    f: impl Fn([T; N]) -> T + Copy + Send + Sync + 'static,
) -> Instruction {
    const { assert!(N <= 3) };
    let [a, b, c] = std::array::from_fn(|at| sources.get(at).copied().unwrap_or(Operand::SINK));
    let widened = move |bits: [u64; 4]| {
        let result = f(tabulate(|at| T::from_words(|word| bits[at].word(word))));
        u64::from_words(|word| result.word(word))
    };
    let operands = [destination, a, b, c];
    let rule = move |bits| bitwise(bits, data, &widened);
    if const { N == 3 } {
        traced3(operands, move |a, b, c| f(tabulate(|at| [a, b, c][at])), rule)
    } else {
        traced3(operands, move |a, b, ()| f(tabulate(|at| [a, b][at])), rule)
    }
}

/// `f` on whole masks of lanes. A lane is undefined only if its result depends on what is.
pub(super) fn combine_predicates(
    (a, a_undefined): (Mask, Undefined),
    (b, b_undefined): (Mask, Undefined),
    f: impl Fn(Mask, Mask) -> Mask,
) -> (Mask, Undefined) {
    let result = f(a, b);
    let x = a_undefined.lanes();
    let y = b_undefined.lanes();
    let changed = (f(a ^ x, b) ^ result) | (f(a, b ^ y) ^ result) | (f(a ^ x, b ^ y) ^ result);
    (result, (a_undefined | b_undefined).in_lanes(changed))
}

fn logic(d: &mut Decoder, f: impl Fn(u64, u64) -> u64 + Copy + Send + Sync + 'static) -> Decoded {
    let destination = d.arguments[0].operand;
    let a = d.operand("a")?;
    let b = d.optional("b").unwrap_or(Operand::SINK);
    if d.take(Pred) {
        return Ok(Instruction::new(move |warp| {
            let (a, b) = (warp.read_predicate(a), warp.read_predicate(b));
            let (mask, undefined) = combine_predicates(a, b, |a, b| f(a.into(), b.into()) as Mask);
            warp.write_predicate(destination, mask, undefined);
            Ok(())
        }));
    }
    Ok(match Integer::take(d)?.bits {
        64 => moving(destination, [a, b], 2, move |[a, b]| f(a, b)),
        _ => moving(destination, [a, b], 2, move |[a, b]: [u32; 2]| f(a.into(), b.into()) as u32),
    })
}

fn lop3(d: &mut Decoder) -> Decoded {
    Integer::take(d)?;
    let table = d.constant("lut")?;
    let destination = d.operand("d")?;
    let sources = [d.operand("a")?, d.operand("b")?, d.operand("c")?];
    let look_up = move |[a, b, c]: [u32; 3]| {
        let term = |row: u32, bit, value: u32| if row & bit != 0 { value } else { !value };
        let rows = (0..8).filter(|row| table >> row & 1 != 0);
        rows.fold(0, |bits, row| bits | term(row, 4, a) & term(row, 2, b) & term(row, 1, c))
    };
    let Some(operation) = d.take_any(&[And, Or]) else {
        return Ok(moving(destination, sources, 3, look_up));
    };
    let (p, q) = (d.operand("p")?, d.operand("q")?);
    Ok(Instruction::new(move |warp| {
        let [a, b, c] = sources.map(|source| warp.read::<u32>(source));
        let undefined = a.undefined | b.undefined | c.undefined;
        let result = Lanes::from_fn(undefined, |lane| look_up([a[lane], b[lane], c[lane]]));
        let nonzero = (crate::machine::mask_where(|lane| result[lane] != 0), undefined);
        let combine = |a, b| if operation == And { a & b } else { a | b };
        let (mask, undefined) = combine_predicates(nonzero, warp.read_predicate(q), combine);
        warp.write(destination, &result);
        warp.write_predicate(p, mask, undefined);
        Ok(())
    }))
}

fn shl(d: &mut Decoder) -> Decoded {
    let [destination, a, b] = d.operands()?;
    Ok(match Integer::take(d)?.bits {
        64 => moving(destination, [a, b], 1, |[a, b]: [u64; 2]| a.unbounded_shl(b as u32)),
        _ => moving(destination, [a, b], 1, |[a, b]: [u32; 2]| a.unbounded_shl(b)),
    })
}

fn shr(d: &mut Decoder) -> Decoded {
    let [to, a, b] = d.operands()?;
    let ty = Integer::take(d)?;
    Ok(match (ty.bits, ty.is_signed) {
        (32, false) => moving(to, [a, b], 1, |[a, b]: [u32; 2]| a.unbounded_shr(b)),
        (32, true) => moving(to, [a, b], 1, |[a, b]: [i32; 2]| a.unbounded_shr(b as u32)),
        (64, false) => moving(to, [a, b], 1, |[a, b]: [u64; 2]| a.unbounded_shr(b as u32)),
        _ => moving(to, [a, b], 1, move |[a, b]: [u64; 2]| {
            ty.wrap(a.into()).unbounded_shr(b as u32) as u64
        }),
    })
}

fn shf(d: &mut Decoder) -> Decoded {
    Integer::take(d)?;
    let is_left = d.take_any(&[L, R]) == Some(L);
    let clamps = takes_clamp(d);
    let [destination, a, b, c] = d.operands()?;
    Ok(moving(destination, [a, b, c], 2, move |[a, b, c]: [u32; 3]| {
        let both = u64::from(b) << 32 | u64::from(a);
        let amount = limit(c.into(), clamps);
        (both >> if is_left { 32 - amount } else { amount }) as u32
    }))
}

pub(super) fn takes_clamp(d: &mut Decoder) -> bool {
    d.take_any(&[Clamp, Wrap]) == Some(Clamp)
}

/// A number of bits, as `.clamp` or else `.wrap` reads it.
pub(super) fn limit(amount: i128, clamps: bool) -> u32 {
    (if clamps { amount.min(32) } else { amount % 32 }) as u32
}

fn prmt(d: &mut Decoder) -> Decoded {
    Integer::take(d)?;
    // Each mode is the plain form, with one of four selectors.
    let selectors: Option<[u32; 4]> = d.take_map(|mode| match mode {
        F4e => Some([0x3210, 0x4321, 0x5432, 0x6543]),
        B4e => Some([0x5670, 0x6701, 0x7012, 0x0123]),
        Rc8 => Some([0x0000, 0x1111, 0x2222, 0x3333]),
        Ecl => Some([0x3210, 0x3211, 0x3222, 0x3333]),
        Ecr => Some([0x0000, 0x1110, 0x2210, 0x3210]),
        Rc16 => Some([0x1010, 0x3232, 0x1010, 0x3232]),
        _ => None,
    });
    let [destination, a, b, c] = d.operands()?;
    Ok(moving(destination, [a, b, c], 2, move |[a, b, c]: [u32; 3]| {
        let selector = selectors.map_or(c, |selectors| selectors[c as usize % 4]);
        let bytes = (u64::from(b) << 32 | u64::from(a)).to_le_bytes();
        u32::from_le_bytes(tabulate(|at| {
            let digit = selector >> (4 * at);
            let byte = bytes[digit as usize % 8];
            if digit & 8 != 0 { (byte as i8 >> 7) as u8 } else { byte }
        }))
    }))
}

/// `f` takes the source and its width.
fn count(d: &mut Decoder, f: fn(u64, u32) -> u64) -> Decoded {
    let bits = Integer::take(d)?.bits;
    exact(d, move |[a, ..]| f(a as u64, bits).into())
}

fn brev(d: &mut Decoder) -> Decoded {
    let unused = 64 - Integer::take(d)?.bits;
    let [destination, a] = d.operands()?;
    Ok(moving(destination, [a], 1, move |[a]: [u64; 1]| a.reverse_bits() >> unused))
}

fn bfind(d: &mut Decoder) -> Decoded {
    let gives_shift = d.take(Shiftamt);
    let top = Integer::take(d)?.bits - 1;
    exact(d, move |[a, ..]| match a.max(!a).checked_ilog2() {
        Some(bit) => if gives_shift { top - bit } else { bit }.into(),
        None => -1,
    })
}

fn fns(d: &mut Decoder) -> Decoded {
    Integer::take(d)?;
    let find = |[mask, base, offset, _]: [i128; 4]| {
        let offset = offset as i32;
        let is_set = |bit: &i128| mask >> bit & 1 != 0;
        let skipped = offset.unsigned_abs().saturating_sub(1) as usize;
        let found = match offset {
            _ if base > 31 => return None,
            0 => Some(base).filter(is_set),
            1.. => (base..32).filter(is_set).nth(skipped),
            _ => (0..=base).rev().filter(is_set).nth(skipped),
        };
        Some(found.unwrap_or(-1))
    };
    partial(d, Box::new(find))
}

/// A position or a length in a value of `bits`. The manual says that only its low byte counts, but
/// the 64-bit instructions use all of it.
fn field_operand(operand: u64, bits: u32) -> u32 {
    if bits == 64 { operand as u32 } else { operand as u32 % 256 }
}

fn bfe(d: &mut Decoder) -> Decoded {
    let [destination, a, position, length] = d.operands()?;
    let ty = Integer::take(d)?;
    Ok(moving(destination, [a, position, length], 1, move |[a, position, length]: [u64; 3]| {
        let shifted = ty.wrap(a.into()).unbounded_shr(field_operand(position, ty.bits));
        match field_operand(length, ty.bits).min(ty.bits) {
            0 => 0,
            length => Integer::new(length, ty.is_signed).wrap(shifted) as u64,
        }
    }))
}

fn bfi(d: &mut Decoder) -> Decoded {
    let bits = Integer::take(d)?.bits;
    let insert = move |[a, b, position, length]: [u64; 4]| {
        let [position, length] = [position, length].map(|operand| field_operand(operand, bits));
        let field = (!u64::MAX.unbounded_shl(length)).unbounded_shl(position);
        b & !field | a.unbounded_shl(position) & field
    };
    let on_numbers = move |sources: [i128; 4]| insert(sources.map(|it| it as u64)).into();
    traced(d, on_numbers, move |sources| bitwise(sources, 2, &insert))
}

fn szext(d: &mut Decoder) -> Decoded {
    let clamps = takes_clamp(d);
    let ty = Integer::take(d)?;
    let [destination, a, b] = d.operands()?;
    Ok(moving(destination, [a, b], 1, move |[a, b]: [u32; 2]| match limit(b.into(), clamps) {
        0 => 0,
        bits => Integer::new(bits, ty.is_signed).wrap(a.into()) as u32,
    }))
}

fn bmsk(d: &mut Decoder) -> Decoded {
    let clamps = takes_clamp(d);
    let _ = Integer::take(d)?;
    exact(d, move |[a, b, ..]| ((1 << limit(b, clamps)) - 1) << limit(a, clamps))
}
