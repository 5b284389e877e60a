//! Conversions between types.

use super::formats::*;
use crate::Target::*;
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "conversion",
    summary: "Conversions between types.",
    names: &["cvt", "cvt.pack"],
    build: || vec![cvt(), cvt_pack()],
};

const TO_INTEGRAL: [Modifier; 4] = [Rni, Rzi, Rmi, Rpi];

/// The slots of `cvt`; `d` and `a` are the types of the result and the source.
#[derive(Clone, Copy)]
struct Cvt {
    rnd: Slot,
    ftz: Slot,
    sat: Slot,
    relu: Slot,
    satfinite: Slot,
    pzo: Slot,
    scaled: Slot,
    d: Slot,
    a: Slot,
}

fn cvt() -> Entry {
    let mut e = Entry::new("cvt", Effect::Pure, "Converts a value to another type.")
        .computing(ScalarOp::Cast);
    let sources = [&INTEGERS[..], &FLOATS, &HALF_PAIRS, &NARROW_PAIRS].concat();
    let cvt = Cvt {
        rnd: e.optional("rnd", [&ROUNDINGS[..], &[Rna, Rs], &TO_INTEGRAL].concat()),
        ftz: e.flag(Ftz),
        sat: e.flag(Sat),
        relu: e.flag(Relu),
        satfinite: e.flag(Satfinite),
        pzo: e.flag(Pzo),
        scaled: e.optional("scaled", [ScaledN1Ue8m0, ScaledN2Ue8m0]),
        d: e.required("dtype", [&sources[..], &[Tf32], &QUADS].concat()),
        a: e.required("atype", sources),
    };
    cvt.type_pairs(&mut e);
    cvt.scalar_roundings(&mut e);
    cvt.packed_roundings(&mut e);
    cvt.clamping(&mut e);
    cvt.scaling(&mut e);
    cvt.availability(&mut e);
    e.operands(cvt.operands());
    e
}

impl Cvt {
    /// Holds when both types are single integers or floats, given that the pair is legal.
    fn is_scalar(self) -> Condition {
        self.d.is([&INTEGERS[..], &FLOATS].concat())
    }

    /// Holds when `.f32` is narrowed to one or two values of 16 bits, or to `.tf32`.
    fn shortens_f32(self) -> Condition {
        self.d.is([F16, Bf16, F16x2, Bf16x2, Tf32]) & self.a.is([F32])
    }

    fn type_pairs(self, e: &mut Entry) {
        let Self { d, a, .. } = self;
        let scalar_source = a.is([&INTEGERS[..], &FLOATS].concat());
        e.require(self.is_scalar(), scalar_source, "a packed source needs a packed result");
        let from_f32 = d.is([&[Tf32][..], &QUADS].concat());
        e.require(from_f32, a.is([F32]), "`.tf32` and the `x4` formats are made from `.f32`");
        e.require(
            d.is(HALF_PAIRS),
            a.is([&[F32][..], &NARROW_PAIRS].concat()),
            "`.f16x2` and `.bf16x2` are made from `.f32` or from a narrower `x2` format",
        );
        e.require(
            d.is(NARROW_PAIRS),
            a.is([F32, F16x2, Bf16x2]),
            "a narrow `x2` format is made from `.f32`, `.f16x2` or `.bf16x2`",
        );
        let brain_only = [Ue8m0x2, S2f6x2];
        e.forbid(
            (d.is(brain_only) & a.is([F16x2])) | (d.is([F16x2]) & a.is(brain_only)),
            "`.ue8m0x2` and `.s2f6x2` convert to and from `.bf16x2`, not `.f16x2`",
        );
    }

    fn scalar_roundings(self, e: &mut Entry) {
        let Self { rnd, d, a, .. } = self;
        let to_integer = d.is(INTEGERS);
        let to_float = d.is(FLOATS);
        e.forbid(rnd & to_integer & a.is(INTEGERS), "integers convert with no rounding");
        e.require(
            to_integer & a.is(FLOATS),
            rnd.is(TO_INTEGRAL),
            "a float becomes an integer with `.rni`, `.rzi`, `.rmi` or `.rpi`",
        );
        let narrows = (d.is([F16, Bf16]) & a.is([F32, F64])) | (d.is([F32]) & a.is([F64]));
        e.require(
            (to_float & a.is(INTEGERS)) | narrows,
            rnd.is(ROUNDINGS),
            "this conversion can be inexact, and needs `.rn`, `.rz`, `.rm` or `.rp`",
        );
        let widens = (d.is([F32, F64]) & a.is([F16])) | (d.is([F64]) & a.is([F32]));
        e.forbid(rnd & widens, "this conversion is exact, and takes no rounding");
        let same = FLOATS.map(|ty| d.is([ty]) & a.is([ty])).into_iter().reduce(|x, y| x | y);
        let same = same.expect("there are floats");
        e.forbid(
            rnd.is(ROUNDINGS) & same,
            "a float keeps its type with `.rni`, `.rzi`, `.rmi`, `.rpi` or no rounding",
        );
        e.require(
            rnd.is(TO_INTEGRAL),
            to_integer | same,
            "rounding to an integral value needs an integer result, or one of the source's type",
        );
    }

    fn packed_roundings(self, e: &mut Entry) {
        let Self { rnd, d, a, .. } = self;
        e.require(rnd.is([Rna]), d.is([Tf32]), "`.rna` needs a `.tf32` result");
        let pair_of_f32 = d.is(HALF_PAIRS) & a.is([F32]);
        e.require(
            rnd.is([Rs]),
            pair_of_f32 | d.is(QUADS),
            "`.rs` converts `.f32` to `.f16x2`, `.bf16x2` or an `x4` format",
        );
        let signed_pairs = d.is([&SMALL_PAIRS[..], &[S2f6x2]].concat());
        for (given, what, roundings) in [
            (d.is([Tf32]), "a `.tf32` result", &[Rna, Rn, Rz][..]),
            (pair_of_f32, "packing two `.f32` values", &[Rn, Rz, Rs]),
            (signed_pairs, "a signed narrow `x2` result", &[Rn, Rz]),
            (d.is([Ue8m0x2]), "a `.ue8m0x2` result", &[Rz, Rp]),
            (d.is([Ue5m3x2]), "a `.ue5m3x2` result", &[Rn, Rz, Rp]),
            (d.is(QUADS), "an `x4` result", &[Rs]),
            (a.is(NARROW_PAIRS), "a narrow `x2` source", &[Rn]),
        ] {
            let message = format!("{what} needs {}", either(roundings));
            e.require(given, rnd.is(roundings.iter().copied()), message);
        }
    }

    fn clamping(self, e: &mut Entry) {
        let Self { rnd, ftz, sat, relu, satfinite, pzo, d, a, .. } = self;
        e.require(
            ftz | sat,
            self.is_scalar(),
            "packed formats and `.tf32` take no `.ftz` or `.sat`",
        );
        e.require(ftz, d.is([F32]) | a.is([F32]), "`.ftz` needs an `.f32` source or result");
        e.forbid(sat & (d.is([Bf16]) | a.is([Bf16])), "`.bf16` takes no `.sat`");
        let always_fits = INTEGERS.map(|to| d.is([to]) & a.matches(|from| holds_all(to, from)));
        let always_fits = always_fits.into_iter().reduce(|x, y| x | y).expect("there are integers");
        e.forbid(sat & always_fits, "every value of the source fits, so `.sat` has no meaning");

        let finishing = relu | satfinite | pzo;
        e.require(
            finishing & self.is_scalar(),
            self.shortens_f32(),
            "between scalars, `.relu`, `.satfinite` and `.pzo` convert `.f32` to `.f16` or `.bf16`",
        );
        let plain = ftz | sat | rnd.is([Rm, Rp]);
        e.forbid(
            (relu | satfinite) & self.is_scalar() & plain,
            "`.relu` and `.satfinite` need `.rn` or `.rz`, and take no `.ftz` or `.sat`",
        );
        let signed_narrow = d.is([&SMALL_PAIRS[..], &[S2f6x2], &QUADS].concat());
        e.require(signed_narrow, satfinite, "a signed narrow result needs `.satfinite`");
        e.forbid(
            satfinite & ((d.is([F16x2]) & a.is(NARROW_PAIRS)) | a.is([Ue8m0x2])),
            "this conversion cannot overflow, and takes no `.satfinite`",
        );
        let unsigned = [Ue8m0x2, Ue5m3x2];
        e.forbid(relu & (d.is(unsigned) | a.is(unsigned)), "unsigned formats take no `.relu`");
        e.forbid(relu & rnd.is([Rna]), "`.rna` and `.relu` cannot go together");
        e.require(
            pzo,
            self.shortens_f32() | d.is(SMALL_PAIRS),
            "`.pzo` needs a signed floating-point result, single or `x2`, narrower than its source",
        );
        e.forbid(pzo & rnd.is([Rna, Rs]), "`.pzo` cannot go with `.rna` or `.rs`");
        e.forbid(pzo & plain, "`.pzo` needs `.rn` or `.rz`, and takes no `.ftz` or `.sat`");
        e.stricter_than_ptxas(Leniency::Undocumented);
    }

    fn scaling(self, e: &mut Entry) {
        let Self { rnd, scaled, d, a, .. } = self;
        e.require(
            scaled.is([ScaledN1Ue8m0]),
            d.is([&SMALL_PAIRS[..], &[Ue5m3x2]].concat()) & rnd.is([Rn, Rz]),
            "`.scaled::n1::ue8m0` needs `.rn` or `.rz`, and a narrow `x2` result with a mantissa",
        );
        let expands = d.is([Bf16x2]) & a.is([&SMALL_PAIRS[..], &[Ue5m3x2, S2f6x2]].concat());
        e.require(
            scaled.is([ScaledN2Ue8m0]),
            expands | d.is([S2f6x2]),
            "`.scaled::n2::ue8m0` makes `.s2f6x2`, or `.bf16x2` from narrow values with a mantissa",
        );
    }

    fn availability(self, e: &mut Entry) {
        let Self { rnd, ftz, relu, satfinite, pzo, scaled, d, a, .. } = self;
        let involves = |types: &[Modifier]| d.is(types.to_vec()) | a.is(types.to_vec());
        let shortens = self.shortens_f32();

        let to_brain = d.is([Bf16]);
        let from_brain = a.is([Bf16]);
        e.needs(relu | d.is([Bf16, F16x2, Bf16x2, Tf32]), SM_80);
        e.needs(from_brain, SM_80.since(7, 1));
        e.needs((to_brain & !a.is([F32])) | (from_brain & (ftz | !d.is([F32]))), SM_90);
        e.needs(satfinite & shortens, ALL.since(8, 1));
        e.needs(d.is([Tf32]) & rnd.is([Rn, Rz]), SM_90);
        e.needs(d.is([Tf32]) & rnd.is([Rn, Rz]) & satfinite, SM_100);

        e.needs(involves(&[E4m3x2, E5m2x2]), SM_89.since(8, 1).or(SM_90));
        e.needs(involves(&[E2m3x2, E3m2x2, E2m1x2, Ue8m0x2]), BLACKWELL);
        let from_halves =
            (d.is(SMALL_PAIRS) & a.is([Bf16x2])) | (d.is([E2m3x2, E3m2x2, E2m1x2]) & a.is([F16x2]));
        e.needs(from_halves, BLACKWELL.since(9, 1));
        e.needs(d.is([Bf16x2]) & a.is(SMALL_PAIRS), BLACKWELL.since(9, 2));
        e.needs(involves(&[S2f6x2]), TCGEN05_A.or(only(&[Sm120a, Sm121a])).since(9, 1));
        e.needs(rnd.is([Rs]), only(&[Sm100a, Sm103a, Sm107a]).since(8, 7));
        let truncates = rnd.is([Rz]) & d.is([&SMALL_PAIRS[..], &[S2f6x2]].concat());
        e.needs(truncates | pzo | scaled.is([ScaledN1Ue8m0]) | involves(&[Ue5m3x2]), SM_107F);
    }

    fn operands(self) -> [Operand; 6] {
        let Self { rnd, ftz, scaled, d, a, .. } = self;
        // ptxas takes wider registers only while both types are ones that a register can have.
        let declarable = [&INTEGERS[..], &[F16, F16x2, F32, F64]].concat();
        // It also fails to flush a `.b128` register when one side has 64 bits.
        let long_flush = ftz & (d.is([U64, S64, F64]) | a.is([U64, S64, F64]));
        let relaxed = d.is(declarable.clone()) & a.is(declarable) & !long_flush;
        let input = |name| source_of(name, a).allow_when(relaxed, Allows::WIDER);
        let pair = d.is([&HALF_PAIRS[..], &NARROW_PAIRS].concat());
        let result: By<Type> = d.is([Tf32]).choose(U32, d);
        let scale = scaled.map(|scaled| if scaled == ScaledN1Ue8m0 { Type::U8 } else { Type::U16 });
        [
            (destination("d", result).allow_when(relaxed, Allows::WIDER))
                .untyped_when(d.matches(Modifier::is_format)),
            (input("a").allow_when(d.is(INTEGERS) & a.is(INTEGERS), Allows::SPECIAL))
                .allow_when(rnd.is([Rna]), Allows::ONLY_SINGLE_CONSTANT)
                .when(!d.is(QUADS)),
            source("a", F32).vector(4).when(d.is(QUADS)),
            input("b").when(pair & a.is([F32])),
            register("rbits", U32).untyped_when(Condition::ALWAYS).when(rnd.is([Rs])),
            register("scale_factor", scale).untyped_when(Condition::ALWAYS).when(scaled),
        ]
    }
}

/// Whether the integer type `to` holds every value of `from`.
fn holds_all(to: Modifier, from: Modifier) -> bool {
    let signed = |ty: Modifier| ty.register_type().is_some_and(Type::is_signed);
    INTEGERS.contains(&from)
        && match (signed(to), signed(from)) {
            (false, true) => false,
            (true, false) => to.bits() > from.bits(),
            _ => to.bits() >= from.bits(),
        }
}

fn cvt_pack() -> Entry {
    let summary = "Clamps two integers to a narrow type and packs them below the bits of `c`.";
    let mut e = Entry::new("cvt.pack", Effect::Pure, summary);
    e.fixed([Sat]);
    let to = e.required("convert_type", [U2, U4, U8, U16, S2, S4, S8, S16]);
    e.required("ab_type", [S32]);
    let c = e.optional("c_type", [B32]);
    let fills = to.is([U16, S16]);
    e.forbid(fills & c, "two 16-bit values fill the result, so there is no `.b32` operand");
    e.require(!fills, c, "values under 16 bits need `.b32`, for the operand that fills the rest");
    e.available(ALL.since(6, 5));
    let operands =
        [destination("d", U32), source("a", S32), source("b", S32), source("c", B32).when(c)];
    e.operands(operands.map(|operand| operand.allow(Allows::WIDER)));
    e
}
