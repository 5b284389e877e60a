//! Products, alone or added to a third value.

use super::numbers::*;
use super::precision::*;
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "multiplication",
    summary: "Products, alone or added to a third value.",
    names: &["mul", "mad", "madc", "fma", "mul24", "mad24", "clmad", "dp4a", "dp2a"],
    build: || vec![mul(), mad(), madc(), fma(), mul24(), mad24(), clmad(), dp4a(), dp2a()],
};

fn mul() -> Entry {
    let mut e = pure("mul", "Multiplies two values.").computing(ScalarOp::Mul);
    let mode = e.optional("mode", [Hi, Lo, Wide]);
    e.pin();
    let rounding @ Rounding { rnd, sat, .. } = Rounding::new(&mut e);
    let pairs = [F16x2, Bf16x2, F32x2];
    let types @ Types { d, a, b } =
        Types::new(&mut e, rounding, &INTEGERS, &pairs, &[&pairs[..], &X4_SOURCES].concat());
    let product = integer_modes(&mut e, mode, d);
    e.forbid(rnd & mode, "integers take no rounding");
    e.together(a, b, "`mul` names the types of both sources or of neither");
    e.together(a.is(X4_SOURCES), b.is(X4_SOURCES), "an `x4` format is multiplied only by another");
    types.narrowing(&mut e, rounding);
    e.require(
        a.is(HALF_PAIRS),
        (d.is([F16x2]) & a.is([F16x2]) & b.is([Bf16x2]))
            | (d.is([Bf16x2]) & a.is([Bf16x2]) & b.is([F16x2])),
        "mixed halves need the types `.f16x2.f16x2.bf16x2` or `.bf16x2.bf16x2.f16x2`",
    );
    e.forbid(rnd & a.is(HALF_PAIRS), "mixed halves take no rounding");
    e.require(sat, d.is([F16, F16x2, F32]) & !a, "`.sat` needs `.f16`, `.f16x2` or `.f32` alone");
    let result = destination("d", product).untyped_when(d.matches(Modifier::is_format));
    e.operands([result, source_or("a", a, d), source_or("b", b, d)]);
    e
}

fn mad() -> Entry {
    let mut e = pure("mad", "Multiplies `a` by `b` and adds `c`.").computing(ScalarOp::Index);
    let mode = e.optional("mode", [Hi, Lo, Wide]);
    e.pin();
    let cc = e.flag(Cc);
    let rnd = e.optional("rnd", ROUNDINGS);
    let ftz = e.flag(Ftz);
    let sat = e.flag(Sat);
    let ty = e.required("type", [&INTEGERS[..], &[F32, F64]].concat());
    let sum = integer_modes(&mut e, mode, ty);
    e.forbid(rnd & mode, "integers take no rounding");
    e.require(ty.is([F32, F64]), rnd, "floats need a rounding: `.rn`, `.rz`, `.rm` or `.rp`");
    e.require(ftz, ty.is([F32]), "`.ftz` needs `.f32`");
    let saturates = ty.is([F32]) | (mode.is([Hi]) & ty.is([S32]));
    e.require(sat, saturates, "`.sat` needs `.f32`, or `.hi` and `.s32`");
    carries_out(&mut e, cc, ty);
    e.forbid(cc & (sat | mode.is([Wide])), "`.cc` cannot go with `.sat` or `.wide`");
    e.operands([destination("d", sum), source("a", ty), source("b", ty), source("c", sum)]);
    e
}

/// The rules on which part of an integer product is kept. Returns the type of that part.
fn integer_modes(e: &mut Entry, mode: Slot, ty: Slot) -> By<Type> {
    e.require(ty.is(INTEGERS), mode, "an integer product needs `.hi`, `.lo` or `.wide`");
    e.require(mode, ty.is(INTEGERS), "`.hi`, `.lo` and `.wide` need an integer type");
    e.forbid(mode.is([Wide]) & ty.is([U64, S64]), "`.wide` needs a 16-bit or 32-bit type");
    let doubled = ty.then(|ty| match ty {
        U16 => U32.into(),
        S16 => S32.into(),
        U32 => U64.into(),
        S32 => S64.into(),
        other => other.into(),
    });
    mode.is([Wide]).choose(doubled, ty)
}

/// An entry whose name goes on with `.hi` or `.lo`, and that slot.
fn halved(name: &'static str, summary: &'static str) -> (Entry, Slot) {
    let mut e = pure(name, summary);
    let mode = e.required("mode", [Hi, Lo]);
    e.pin();
    (e, mode)
}

fn madc() -> Entry {
    let (e, _) = halved("madc", "Multiplies `a` by `b`, and adds `c` and the carry flag.");
    carries_through(e, 3)
}

fn fma() -> Entry {
    let mut e = pure("fma", "Multiplies `a` by `b` and adds `c`, rounding once.");
    let rounding @ Rounding { rnd, ftz, sat, .. } = Rounding::new(&mut e);
    let oob = e.flag(Oob);
    let relu = e.flag(Relu);
    let types @ Types { d, a, b } =
        Types::new(&mut e, rounding, &[], &HALVES, &[&[F32x2][..], &X4_SOURCES].concat());
    let c = e.optional("ctype", [F32x2]);
    e.require(!types.is_x4(), rnd, "`fma` needs a rounding: `.rn`, `.rz`, `.rm` or `.rp`");
    types.widening(&mut e);
    e.together(a.is(X4_SOURCES), b.is(X4_SOURCES), "an `x4` format is multiplied only by another");
    e.together(
        a.is(HALF_PAIRS),
        b.is([F32x2]) | c,
        "`.f32x2` sources are named only after a source type of `.f16x2` or `.bf16x2`",
    );
    e.require(b.is([F32x2]), c, "a mixed `.f32x2` form names all four types");
    e.require(sat, d.is([F16, F16x2, F32]), "`.sat` needs `.f16`, `.f16x2` or `.f32`");
    e.require(oob | relu, d.is(HALVES), "`.oob` and `.relu` need a half-precision type");
    e.forbid(sat & relu, "`.sat` and `.relu` cannot go together");
    e.forbid(ftz & oob, "`.ftz` and `.oob` cannot go together");
    e.forbid(sat & oob, "`.sat` and `.oob` cannot go together");
    e.stricter_than_ptxas(Leniency::Undocumented);
    let directed = rounding.is_directed();
    e.forbid(directed & d.is([F16, F16x2]), "`.f16` and `.f16x2` round only with `.rn`");
    e.forbid(directed & d.is([Bf16, Bf16x2]), "`.bf16` and `.bf16x2` round only with `.rn`");
    e.stricter_than_ptxas(Leniency::Undocumented);
    e.needs(relu | d.is([Bf16, Bf16x2]), SM_80);
    e.needs(oob, SM_90.since(8, 1));
    // One source type stands for both factors.
    let second = register("b", b.choose(b, a.choose(a, d))).untyped_when(b | d.is([F32x2]));
    e.operands([
        destination_of("d", d),
        source_or("a", a, d),
        second.allow_when(!a & d.is([F32, F64]), Allows::IMMEDIATE),
        source_of("c", d),
    ]);
    e
}

fn mul24() -> Entry {
    let (mut e, _) = halved("mul24", "Multiplies two 24-bit integers.");
    let ty = e.required("type", [U32, S32]);
    e.operands(uniform(ty, 2));
    e
}

fn mad24() -> Entry {
    let (mut e, mode) = halved("mad24", "Multiplies two 24-bit integers and adds `c`.");
    let sat = e.flag(Sat);
    let ty = e.required("type", [U32, S32]);
    e.require(sat, mode.is([Hi]) & ty.is([S32]), "`.sat` needs `.hi` and `.s32`");
    e.operands(uniform(ty, 3));
    e
}

fn clmad() -> Entry {
    let (mut e, _) = halved("clmad", "Multiplies `a` by `b` and adds `c`, with no carries.");
    let ty = e.required("u64", [U64]);
    e.available(SM_80.since(9, 3));
    e.operands(uniform(ty, 3));
    e
}

fn dp4a() -> Entry {
    dot_product(pure("dp4a", "Adds the dot product of two sets of four bytes to `c`."))
}

fn dp2a() -> Entry {
    let (e, _) = halved("dp2a", "Adds the dot product of two half-words and two bytes to `c`.");
    dot_product(e)
}

fn dot_product(mut e: Entry) -> Entry {
    let a = e.required("atype", [U32, S32]);
    let b = e.required("btype", [U32, S32]);
    let sum: By<Type> = (a.is([U32]) & b.is([U32])).choose(U32, S32);
    e.operands([destination("d", sum), source("a", a), source("b", b), source("c", sum)]);
    e
}
