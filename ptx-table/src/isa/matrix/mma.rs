//! `mma`: a warp's matrix multiply on fragments of known layout, dense, sparse or block-scaled.

use super::fragment::*;
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "mma",
    summary: "Matrix multiplies by a warp: dense, sparse and block-scaled.",
    names: &["mma"],
    build: || vec![mma()],
};

const SHAPES: [Modifier; 11] = [
    M8n8k4, M8n8k16, M8n8k32, M8n8k128, M16n8k4, M16n8k8, M16n8k16, M16n8k32, M16n8k64, M16n8k128,
    M16n8k256,
];
const ELEMENTS: [Modifier; 14] =
    [F16, Bf16, Tf32, F64, E4m3, E5m2, E3m2, E2m3, E2m1, S8, U8, S4, U4, B1];
const ACCUMULATORS: [Modifier; 4] = [F16, F32, F64, S32];
const F8F6F4: [Modifier; 5] = [E4m3, E5m2, E3m2, E2m3, E2m1];
const FOUR_BIT_KINDS: [Modifier; 2] = [KindMxf4, KindMxf4nvf4];
/// The targets on which a warp's multiply of 8-bit floats is one instruction.
const NATIVE_FP8: Availability = only(&[Target::Sm89, Target::Sm120, Target::Sm121]).or(SM_120F);

struct Slots {
    sp: Slot,
    shape: Slot,
    alayout: Slot,
    blayout: Slot,
    kind: Slot,
    block_scale: Slot,
    scale_vec: Slot,
    satfinite: Slot,
    dtype: Slot,
    atype: Slot,
    btype: Slot,
    ctype: Slot,
    stype: Slot,
    bit_op: (Slot, Slot),
    rnd: Slot,
}

fn mma() -> Entry {
    let mut e = Entry::new("mma", Effect::Collective, "Computes `D = A * B + C` across a warp.");
    let sp = e.optional("spvariant", [Sp, SpOrderedMetadata]);
    e.fixed([Sync, Aligned]);
    let slots = Slots {
        sp,
        shape: e.required("shape", SHAPES),
        alayout: e.required("alayout", LAYOUTS),
        blayout: e.required("blayout", LAYOUTS),
        kind: e.optional("kind", [KindF8f6f4, KindMxf8f6f4, KindMxf4, KindMxf4nvf4]),
        block_scale: e.flag(BlockScale),
        scale_vec: e.optional("scale_vec_size", [ScaleVec1X, ScaleVec2X, ScaleVec4X]),
        satfinite: e.flag(Satfinite),
        dtype: e.required("dtype", ACCUMULATORS),
        atype: e.required("atype", ELEMENTS),
        btype: e.required("btype", ELEMENTS),
        ctype: e.required("ctype", ACCUMULATORS),
        stype: e.optional("stype", [Ue8m0, Ue4m3]),
        bit_op: bit_operation(&mut e, &[Xor, And]),
        rnd: e.optional("rnd", ROUNDINGS),
    };
    type_rules(&mut e, &slots);
    kind_rules(&mut e, &slots);
    shape_rules(&mut e, &slots);
    targets(&mut e, &slots);
    operands(&mut e, &slots);
    e
}

impl Slots {
    /// The first tensor cores' form, in which a warp does four multiplies, one per eight lanes.
    fn four_at_once(&self) -> Condition {
        self.shape.is([M8n8k4]) & self.atype.is([F16])
    }
}

fn type_rules(e: &mut Entry, s: &Slots) {
    let Slots { dtype, atype, btype, ctype, .. } = *s;
    e.forbid(
        !same_group(
            atype,
            btype,
            &[&[F16], &[Bf16], &[Tf32], &[F64], &F8F6F4, &INT8, &INT4, &[B1]],
        ),
        "A and B have the same type, except that floats of up to 8 bits mix, as do integers of one \
         width",
    );
    let narrow_float = atype.is([F16]) | atype.is(F8F6F4);
    restrict(e, narrow_float, "`.f16` or narrower floats", dtype, &[F16, F32]);
    restrict(e, atype.is([Bf16, Tf32]), "`.bf16` or `.tf32` elements", dtype, &[F32]);
    restrict(e, atype.is([F64]), "`.f64` elements", dtype, &[F64]);
    restrict(e, atype.is([S8, U8, S4, U4, B1]), "integer elements", dtype, &[S32]);
    e.require(
        !dtype.equals(ctype),
        s.four_at_once() & dtype.is([F32]) & ctype.is([F16]),
        "C has the type of D, except that `.m8n8k4` can add an `.f16` C to an `.f32` D",
    );
    e.require(s.satfinite, atype.is([S8, U8, S4, U4]), "`.satfinite` is for 4- and 8-bit integers");
    e.require(s.rnd, atype.is([F64]), "a rounding mode is for `.f64` elements");
    bit_operation_rules(e, atype, s.bit_op);
}

fn kind_rules(e: &mut Entry, s: &Slots) {
    let Slots { sp, kind, block_scale, scale_vec, dtype, atype, btype, stype, .. } = *s;
    let below_a_byte = |ty: Slot| ty.is([E3m2, E2m3, E2m1]);
    e.require(below_a_byte(atype) | below_a_byte(btype), kind, "4- and 6-bit floats need a kind");
    e.require(kind, atype.is(F8F6F4), "a kind is for floats of up to 8 bits");
    e.forbid(sp.is([Sp]) & kind, "a sparse multiply with a kind needs `.sp::ordered_metadata`");
    e.forbid(
        sp.is([Sp]) & atype.is(FP8) & dtype.is([F16]),
        "a sparse multiply of 8-bit floats into `.f16` needs `.sp::ordered_metadata`",
    );

    e.together(
        block_scale,
        kind.is([KindMxf8f6f4, KindMxf4, KindMxf4nvf4]),
        "`.block_scale` goes with `.kind::mxf8f6f4`, `.kind::mxf4` or `.kind::mxf4nvf4`",
    );
    e.stricter_than_ptxas(Leniency::Undocumented);
    e.require(
        kind.is(FOUR_BIT_KINDS),
        atype.is([E2m1]) & btype.is([E2m1]),
        "`.kind::mxf4` and `.kind::mxf4nvf4` multiply `.e2m1` by `.e2m1`",
    );
    e.together(block_scale, stype, "`.block_scale` goes with a scale type, `.ue8m0` or `.ue4m3`");
    e.require(scale_vec, block_scale, "a scale vector size needs `.block_scale`");
    restrict(e, block_scale, "`.block_scale`", dtype, &[F32]);
    restrict(e, kind.is([KindMxf8f6f4]) & scale_vec, "`.kind::mxf8f6f4`", scale_vec, &[ScaleVec1X]);
    restrict(e, kind.is([KindMxf4]) & scale_vec, "`.kind::mxf4`", scale_vec, &[ScaleVec2X]);
    restrict(e, kind.is([KindMxf4nvf4]), "`.kind::mxf4nvf4`", scale_vec, &[ScaleVec2X, ScaleVec4X]);
    e.require(stype.is([Ue4m3]), scale_vec.is([ScaleVec4X]), "`.ue4m3` needs `.scale_vec::4X`");
}

fn shape_rules(e: &mut Entry, s: &Slots) {
    let Slots { sp, shape, kind, atype, .. } = *s;
    let bf16 = atype.is([Bf16]);
    let f8f6f4 = kind.is([KindF8f6f4, KindMxf8f6f4]);
    // For each kind of element: the dense shapes, then the sparse ones.
    let shapes: [(Condition, &str, &[Modifier], &[Modifier]); 10] = [
        (atype.is([F16]), "`.f16`", &[M8n8k4, M16n8k8, M16n8k16], &[M16n8k16, M16n8k32]),
        (bf16, "`.bf16`", &[M16n8k8, M16n8k16], &[M16n8k16, M16n8k32]),
        (atype.is([Tf32]), "`.tf32`", &[M16n8k4, M16n8k8], &[M16n8k8, M16n8k16]),
        (atype.is([F64]), "`.f64`", &[M8n8k4, M16n8k4, M16n8k8, M16n8k16], &[]),
        (atype.is(FP8) & !kind, "8-bit float", &[M16n8k16, M16n8k32], &[M16n8k64]),
        (f8f6f4, "`f8f6f4`", &[M16n8k32], &[M16n8k64]),
        (kind.is(FOUR_BIT_KINDS), "`mxf4`", &[M16n8k64], &[M16n8k128]),
        (atype.is(INT8), "8-bit integer", &[M8n8k16, M16n8k16, M16n8k32], &[M16n8k32, M16n8k64]),
        (atype.is(INT4), "4-bit integer", &[M8n8k32, M16n8k32, M16n8k64], &[M16n8k64, M16n8k128]),
        (atype.is([B1]), "`.b1`", &[M8n8k128, M16n8k128, M16n8k256], &[]),
    ];
    for (elements, name, dense, sparse) in shapes {
        restrict(e, elements & !sp, &format!("dense {name} elements"), shape, dense);
        if [bf16, f8f6f4].contains(&elements) {
            e.stricter_than_ptxas(Leniency::Undocumented);
        }
        match sparse {
            [] => e.forbid(elements & sp, format!("{name} elements have no sparse multiply")),
            _ => restrict(e, elements & sp, &format!("sparse {name} elements"), shape, sparse),
        }
    }
    e.require(
        !s.four_at_once(),
        s.alayout.is([Row]) & s.blayout.is([Col]),
        "the layouts are `.row.col`, except in `.m8n8k4` with `.f16` elements",
    );
}

fn targets(e: &mut Entry, s: &Slots) {
    let Slots { sp, shape, kind, dtype, atype, btype, .. } = *s;
    let on_sm_75 =
        shape.is([M8n8k16, M8n8k32, M8n8k128]) | (shape.is([M8n8k4, M16n8k8]) & atype.is([F16]));
    e.available(ALL.since(6, 4));
    e.needs(!shape.is([M8n8k4]), ALL.since(6, 5));
    e.needs(!on_sm_75, SM_80);
    e.needs(atype.is([B1]), ALL.since(7, 0));
    e.needs(sp | s.bit_op.0.is([And]), SM_80.since(7, 1));
    e.needs(sp.is([SpOrderedMetadata]), ALL.since(8, 5));
    e.needs(atype.is([F64]) & !shape.is([M8n8k4]), SM_90);

    let fp8 = atype.is(FP8) & btype.is(FP8);
    e.needs(fp8, SM_89.since(8, 4));
    e.needs(fp8 & (shape.is([M16n8k16]) | dtype.is([F16])), ALL.since(8, 7));
    e.needs(fp8 & sp & dtype.is([F16]), SM_120F);
    e.needs(kind, BLACKWELL);
    e.needs(s.block_scale | (kind & !fp8), SM_120F);
    e.needs(sp & kind.is(FOUR_BIT_KINDS), only(&[Target::Sm120a, Target::Sm121a]));
    e.needs(s.scale_vec.is([ScaleVec4X]) & s.stype.is([Ue8m0]), ALL.since(9, 1));
}

/// Tabulates `value` over the shape and the bits that an element of A or B takes in a register.
fn by_width<T: Copy>(s: &Slots, value: impl Fn(MatrixShape, u16) -> By<T>) -> By<T> {
    let of = |bits| s.shape.then(|shape| value(dimensions(shape), bits));
    let widths = [
        (s.atype.is([Tf32, F64]), 32),
        (s.atype.is([F16, Bf16]), 16),
        (s.atype.is(INT4) | s.kind.is(FOUR_BIT_KINDS), 4),
        (s.atype.is([B1]), 1),
    ];
    widths.into_iter().fold(of(8), |others, (elements, bits)| elements.choose(of(bits), others))
}

fn operands(e: &mut Entry, s: &Slots) {
    let Slots { sp, shape, scale_vec, dtype, atype, ctype, .. } = *s;
    let a_length = |kept| {
        by_width(s, |MatrixShape { m, k, .. }, bits| registers_per_lane(m * k / kept, bits).into())
    };
    let a_length = s.four_at_once().choose(2, sp.choose(a_length(2), a_length(1)));
    let b_length =
        by_width(s, |MatrixShape { n, k, .. }, bits| registers_per_lane(n * k, bits).into());
    let b_length = s.four_at_once().choose(2, b_length);
    let accumulator_length = |ty: Slot| {
        let of = |elements: u16| ty.is([F16]).choose(elements / 2, elements);
        let m8 = shape.matches(|shape| dimensions(shape).m == 8);
        s.four_at_once().choose(of(8), m8.choose(2, of(4)))
    };
    // The selector picks which one, two or four lanes of each four give the metadata.
    let selectors = by_width(s, |MatrixShape { k, .. }, bits| {
        let last = match (bits, k) {
            (32, 8) | (16, 16) => 3,
            (32, 16) | (16 | 8, 32) | (4, 64) => 1,
            _ => 0,
        };
        Range::between(0, last).into()
    });
    let one_scale = s.kind.is([KindMxf8f6f4]);
    let two_or_four = scale_vec.is([ScaleVec4X]).choose(Range::OneOf(&[0]), Range::OneOf(&[0, 2]));
    let bytes = one_scale.choose(Range::between(0, 3), two_or_four);
    let scale_data = |name| register(name, B32).vector_or_scalar(1).when(s.block_scale);
    let scale_selector = |byte, thread, last| {
        let threads = source(thread, U16).within(Range::between(0, last));
        threads.vector(2).starting_with(source(byte, U16).within(bytes)).when(s.block_scale)
    };
    let fragment = |name| multiplicand(register(name, atype.map(register_type)), atype);
    let mut shape_with = |forms, d| {
        let operands = [
            d,
            fragment("a").vector(a_length),
            fragment("b").vector(b_length),
            source("c", ctype.map(register_type)).vector(accumulator_length(ctype)),
            register("e", U32).vector_or_scalar(1).when(sp),
            immediate("f", U32).within(selectors).when(sp),
            scale_data("scale_a_data"),
            scale_selector("byte_id_a", "thread_id_a", 1),
            scale_data("scale_b_data"),
            scale_selector("byte_id_b", "thread_id_b", 3),
        ];
        e.operands_when(forms, operands);
    };
    // Where ptxas emulates a multiply by several instructions, it cannot discard a part of D.
    let d = destination("d", dtype.map(register_type)).vector(accumulator_length(dtype));
    let emulated = atype.is(F8F6F4) | (atype.is([F64]) & !shape.is([M8n8k4]));
    shape_with(Condition::ALWAYS, d.clone().allow_when(!emulated, Allows::SINK));
    shape_with(atype.is(F8F6F4), d.allow(Allows::SINK).needs(NATIVE_FP8));
}
