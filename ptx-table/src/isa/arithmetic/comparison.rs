//! Comparison and selection.

use super::numbers::*;
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "comparison",
    summary: "Comparison and selection.",
    names: &["set", "setp", "testp", "selp", "slct"],
    build: || vec![set(), setp(), testp(), selp(), slct()],
};

pub(super) const ORDERED: [Modifier; 6] = [Eq, Ne, Lt, Le, Gt, Ge];
const UNSIGNED_ONLY: [Modifier; 4] = [Lo, Ls, Hi, Hs];
const FLOAT_ONLY: [Modifier; 8] = [Equ, Neu, Ltu, Leu, Gtu, Geu, Num, Nan];

/// The types of full precision.
fn plain_types() -> Vec<Modifier> {
    [&BITS[..], &INTEGERS, &[F32, F64]].concat()
}

/// `.CmpOp{.BoolOp}{.ftz}`.
struct Comparison {
    operator: Slot,
    combine: Slot,
    ftz: Slot,
}

impl Comparison {
    fn new(e: &mut Entry) -> Self {
        Self {
            operator: e.required("cmp_op", [&ORDERED[..], &UNSIGNED_ONLY, &FLOAT_ONLY].concat()),
            combine: e.optional("bool_op", [And, Or, Xor]),
            ftz: e.flag(Ftz),
        }
    }

    /// Adds the rules for comparing values of the type in `ty`, which are unsigned integers
    /// where `unsigned` holds.
    fn over(&self, e: &mut Entry, ty: Slot, unsigned: Condition) {
        let operator = self.operator;
        e.require(ty.is(BITS), operator.is([Eq, Ne]), "untyped bits take only `.eq` and `.ne`");
        let message = "`.lo`, `.ls`, `.hi` and `.hs` compare unsigned integers";
        e.require(operator.is(UNSIGNED_ONLY), unsigned, message);
        let float = ty.is(HALVES) | ty.is([F32, F64]);
        let message = "`.num`, `.nan` and the unordered comparisons need a floating-point type";
        e.require(operator.is(FLOAT_ONLY), float, message);
        flushes_narrow_floats(e, self.ftz, ty);
        e.needs(ty.is([Bf16, Bf16x2]), SM_90);
    }

    /// The predicate that the result is combined with. Beside `.bf16`, ptxas takes no constant.
    fn third(&self, bf16: Condition) -> Operand {
        let c = register("c", Pred).allow(Allows::NOT);
        c.allow_when(!bf16, Allows::IMMEDIATE).when(self.combine)
    }
}

fn set() -> Entry {
    let mut e = pure("set", "Compares two values and gives all ones or 1.0 for true, else zero.");
    let comparison = Comparison::new(&mut e);
    let results = [&[U16, U32, S16, S32, F32][..], &HALVES, &PACKED_INTEGERS].concat();
    let d = e.required("dtype", results);
    let s = e.optional("stype", [&plain_types()[..], &HALVES].concat());
    let packed = d.is(PACKED_INTEGERS);
    e.require(!packed, s, "`set` needs the type of its result, then that of its sources");
    e.forbid(packed & (s | comparison.combine), "packed integers take one type and no predicate");
    comparison.over(&mut e, s, s.is(UNSIGNED) | d.is([U8x4, U16x2]));
    e.require(
        d.is([U16, S16]),
        s.is([F16, Bf16]),
        "a 16-bit integer result needs `.f16` or `.bf16` sources",
    );
    e.forbid(d.is([F32]) & s.is(HALVES), "half-precision sources cannot give `.f32`");
    e.forbid(d.is([F16]) & s.is([Bf16]), "`.bf16` sources cannot give `.f16`");
    for pair in [F16x2, Bf16x2] {
        e.require(d.is([pair]), s.is([pair]), format!("a `{pair}` result needs `{pair}` sources"));
        let message = format!("`{pair}` sources give `{pair}`, `.u32` or `.s32`");
        e.require(s.is([pair]), d.is([pair, U32, S32]), message);
    }
    e.forbid(comparison.ftz & d.is([Bf16]), "a `.bf16` result takes no `.ftz`");
    e.needs(d.is([Bf16]), SM_90);
    e.needs(d.is([U16, U32, S16, S32]) & s.is([F16, F16x2]), ALL.since(6, 5));
    e.needs(packed, SM_107F);
    let c = comparison.third(d.is([Bf16]) | s.is([Bf16, Bf16x2]));
    e.operands([destination_of("d", d), source_or("a", s, d), source_or("b", s, d), c]);
    e
}

fn setp() -> Entry {
    let mut e = pure("setp", "Compares two values and sets a predicate.");
    e.has(Traits::COMPARES);
    let comparison = Comparison::new(&mut e);
    let ty = e.required("type", [&plain_types()[..], &HALVES].concat());
    comparison.over(&mut e, ty, ty.is(UNSIGNED));
    let result = |name| destination(name, Pred).allow(Allows::SINK);
    e.operands([
        pair(result("p"), result("q").when(!ty.is([F16, Bf16])).optional()),
        source("a", ty),
        source("b", ty),
        comparison.third(ty.is([Bf16, Bf16x2])),
    ]);
    e
}

fn testp() -> Entry {
    let mut e = pure("testp", "Tests which class a floating-point value is in.");
    e.required("op", [Finite, Infinite, Number, Notanumber, Normal, Subnormal]);
    e.stricter_than_ptxas(Leniency::Omission);
    let ty = e.required("type", [F32, F64]);
    e.operands([destination("p", Pred), source("a", ty)]);
    e
}

fn selp() -> Entry {
    let mut e =
        pure("selp", "Gives `a` where the predicate holds, else `b`.").computing(ScalarOp::Select);
    let ty = e.required("type", plain_types());
    e.has(Traits::SELECTS);
    e.operands(uniform(ty, 2).into_iter().chain([predicate("c")]));
    e
}

fn slct() -> Entry {
    let mut e = pure("slct", "Gives `a` where `c` is at least zero, else `b`.");
    let ftz = e.flag(Ftz);
    let d = e.required("dtype", plain_types());
    let c = e.required("ctype", [S32, F32]);
    e.require(ftz, c.is([F32]), "`.ftz` needs `c` to be `.f32`");
    e.operands(uniform(d, 2).into_iter().chain([source("c", c)]));
    e
}
