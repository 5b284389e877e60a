//! Comparison of integers, and selection.

use std::cmp::Ordering;

use Modifier::{And, Bf16, F16, F32, Ftz, Or, Xor};

use super::bits::combine_predicates;
use super::exact::{Integer, elementwise};
use super::tracing::read_bits;
use crate::machine::mask_where;
use crate::numeric::{Format, Rounding, vectorized};
use crate::prelude::*;

pub(super) static MODELS: &[Model] = &[
    Model::new("setp", setp),
    Model::new("set", set),
    Model::new("selp", selp),
    Model::new("slct", slct),
];

/// Whether a comparison holds for less, for equal and for greater.
#[derive(Clone, Copy)]
pub(super) struct Relation([bool; 3]);

impl Relation {
    pub(super) fn take(d: &mut Decoder) -> Decoded<Self> {
        use Modifier::{Eq, Ge, Gt, Hi, Hs, Le, Lo, Ls, Lt, Ne};
        let relation = d.take_map(|operator| match operator {
            Eq => Some([false, true, false]),
            Ne => Some([true, false, true]),
            Lt | Lo => Some([true, false, false]),
            Le | Ls => Some([true, true, false]),
            Gt | Hi => Some([false, false, true]),
            Ge | Hs => Some([false, true, true]),
            _ => None,
        });
        relation.map(Self).ok_or_else(|| d.unmodelled("this comparison"))
    }

    pub(super) fn holds(self, ordering: Ordering) -> bool {
        self.0[(ordering as i8 + 1) as usize]
    }
}

/// A comparison of `a` and `b`, and its combination with `c`.
#[derive(Clone, Copy)]
struct Test {
    compare: fn(&Warp, Relation, [Operand; 2]) -> (Mask, Undefined),
    relation: Relation,
    ty: Integer,
    sources: [Operand; 2],
    combination: Option<(Modifier, Operand)>,
}

fn compare<T: Value + Ord>(
    warp: &Warp,
    relation: Relation,
    [a, b]: [Operand; 2],
) -> (Mask, Undefined) {
    let (left, right) = (warp.view::<T>(a), warp.view::<T>(b));
    let (less, equal) = vectorized(
        #[inline(always)]
        || {
            let less = mask_where(|lane| left.get(lane) < right.get(lane));
            (less, mask_where(|lane| left.get(lane) == right.get(lane)))
        },
    );
    let undefined = match left.is_defined && right.is_defined {
        true => Undefined::NONE,
        false => warp.undefined_in(a, T::BYTES) | warp.undefined_in(b, T::BYTES),
    };
    let cases = [less, equal, !less & !equal].into_iter().zip(relation.0);
    (cases.map(|(lanes, holds)| lanes * Mask::from(holds)).sum(), undefined)
}

impl Test {
    fn take(d: &mut Decoder) -> Decoded<Self> {
        let relation = Relation::take(d)?;
        let ty = Integer::take(d)?;
        let compare = match (ty.bits, ty.is_signed) {
            (16, false) => compare::<u16>,
            (16, true) => compare::<i16>,
            (32, false) => compare::<u32>,
            (32, true) => compare::<i32>,
            (_, false) => compare::<u64>,
            (_, true) => compare::<i64>,
        };
        let combination = d.take_any(&[And, Or, Xor]).zip(d.optional("c"));
        Ok(Self { compare, relation, ty, sources: [d.operand("a")?, d.operand("b")?], combination })
    }

    #[inline]
    fn compare(&self, warp: &Warp) -> (Mask, Undefined) {
        let (holds, undefined) = (self.compare)(warp, self.relation, self.sources);
        match undefined.lanes() {
            0 => (holds, undefined),
            lanes => (holds, undefined.within(self.unsettled(warp, lanes))),
        }
    }

    /// Those of `lanes` in which the defined bits do not decide the comparison. Compilers test the
    /// top field of a word by comparing the whole word.
    #[cold]
    fn unsettled(&self, warp: &Warp, lanes: Mask) -> Mask {
        let [a, b] = self.sources.map(|source| {
            let lanes = read_bits(warp, source);
            if self.ty.is_signed { lanes.map(|one| one.flipped(self.ty.bits - 1)) } else { lanes }
        });
        let may_be = |outcome: bool, lane: usize| {
            a[lane].orderings(b[lane]).any(|ordering| self.relation.holds(ordering) == outcome)
        };
        lanes & mask_where(|lane| may_be(true, lane) && may_be(false, lane))
    }

    #[inline]
    fn combine(&self, warp: &Warp, own: (Mask, Undefined)) -> (Mask, Undefined) {
        let Some((operation, c)) = self.combination else { return own };
        combine_predicates(own, warp.read_predicate(c), |a, b| match operation {
            And => a & b,
            Or => a | b,
            _ => a ^ b,
        })
    }
}

fn setp(d: &mut Decoder) -> Decoded {
    let test = Test::take(d)?;
    let p = d.operand("p")?;
    let q = d.optional("q");
    Ok(Instruction::new(move |warp| {
        let (holds, undefined) = test.compare(warp);
        let result = test.combine(warp, (holds, undefined));
        if let Some(q) = q {
            let (mask, undefined) = test.combine(warp, (!holds, undefined));
            warp.write_predicate(q, mask, undefined);
        }
        warp.write_predicate(p, result.0, result.1);
        Ok(())
    }))
}

fn set(d: &mut Decoder) -> Decoded {
    let result = d.take_type()?;
    if let Some(ty) = Integer::of(result).filter(|ty| ty.count > 1) {
        let relation = Relation::take(d)?;
        let element = move |a: i128, b| -i128::from(relation.holds(a.cmp(&b)));
        return elementwise(d, ty, element);
    }
    let truth = match result {
        F32 => 1_f32.to_bits(),
        F16 => Format::F16.encode(1.0, Rounding::NearestEven) as u32,
        Bf16 => Format::BF16.encode(1.0, Rounding::NearestEven) as u32,
        _ => u32::MAX,
    };
    let test = Test::take(d)?;
    let destination = d.operand("d")?;
    Ok(Instruction::new(move |warp| {
        let (mask, undefined) = test.combine(warp, test.compare(warp));
        warp.write(destination, &Lanes::from_fn(undefined, |lane| truth * (mask >> lane & 1)));
        Ok(())
    }))
}

/// `d = a` in the `chosen` lanes, else `b`. What is not chosen may be undefined.
fn select(warp: &mut Warp, [d, a, b]: [Operand; 3], (chosen, unknown): (Mask, Undefined)) {
    for word in 0..d.words() {
        let mut picked = warp.read_exact(a, word).or_else(chosen, &warp.read_exact(b, word));
        picked.spoil(unknown);
        warp.write_exact(d, word, &picked);
    }
}

fn selp(d: &mut Decoder) -> Decoded {
    d.take_type()?;
    let [destination, a, b, c] = d.operands()?;
    Ok(Instruction::new(move |warp| {
        select(warp, [destination, a, b], warp.read_predicate(c));
        Ok(())
    }))
}

fn slct(d: &mut Decoder) -> Decoded {
    let _ = d.take_type()?;
    let is_float = d.take_type()? == F32;
    let flushes = d.take(Ftz);
    let [destination, a, b, c] = d.operands()?;
    Ok(Instruction::new(move |warp| {
        let c = warp.read::<i32>(c);
        let chosen = mask_where(|lane| match f32::from_bits(c[lane] as u32) {
            float if is_float => float >= 0.0 || (flushes && float.is_subnormal()),
            _ => c[lane] >= 0,
        });
        select(warp, [destination, a, b], (chosen, c.undefined));
        Ok(())
    }))
}
