//! Asynchronous matrix multiplies by a warpgroup.

use super::fragment::*;
use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "wgmma",
    summary: "Asynchronous matrix multiplies by a warpgroup.",
    names: &["wgmma.mma_async", "wgmma.fence", "wgmma.commit_group", "wgmma.wait_group"],
    build: || vec![mma_async(), fence(), commit_group(), wait_group()],
};

fn entry(name: &'static str, part: fn(Queue) -> Asynchrony, summary: &'static str) -> Entry {
    let mut e = Entry::new(name, Effect::Memory, summary);
    e.available(SM_90A);
    e.asynchrony = Some(part(Queue::Warpgroup));
    e
}

/// ptxas lets `.aligned` be left out, though every thread must take part all the same.
fn sync_aligned(e: &mut Entry) {
    e.fixed([Sync, Aligned]);
    e.stricter_than_ptxas(Leniency::Omission);
}

/// Integer multiplies skip every other N past 32.
fn is_integer_n(n: u16) -> bool {
    n <= 32 || n.is_multiple_of(16)
}

/// Every `.m64nNkK`, by K and then by N.
fn shapes() -> Vec<Modifier> {
    let wanted = |MatrixShape { m, n, k }| m == 64 && (k != 256 || is_integer_n(n));
    let all = Modifier::ALL.iter().copied();
    let mut shapes: Vec<_> = all.filter(|word| word.matrix_shape().is_some_and(wanted)).collect();
    shapes.sort_by_cached_key(|&shape| (dimensions(shape).k, dimensions(shape).n));
    shapes
}

fn mma_async() -> Entry {
    const ELEMENTS: [Modifier; 8] = [F16, Bf16, Tf32, E4m3, E5m2, S8, U8, B1];
    let summary = "Starts `D = A * B + D` on a warpgroup, with B in shared memory.";
    let mut e = entry("wgmma.mma_async", Asynchrony::Issues, summary);
    let sp = e.flag(Sp);
    sync_aligned(&mut e);
    let shape = e.required("shape", shapes());
    let satfinite = e.flag(Satfinite);
    let dtype = e.required("dtype", [F16, F32, S32]);
    let atype = e.required("atype", ELEMENTS);
    let btype = e.required("btype", ELEMENTS);
    let bit_op = bit_operation(&mut e, &[And]);
    e.has(Traits::COLLECTIVE);

    let half = atype.is([F16, Bf16]);
    let tf32 = atype.is([Tf32]);
    let bit = atype.is([B1]);
    let integer = atype.is(INT8);
    let byte = atype.is([E4m3, E5m2, S8, U8]);
    e.forbid(
        !same_group(atype, btype, &[&[F16], &[Bf16], &[Tf32], &FP8, &INT8, &[B1]]),
        "A and B have the same type, except that `.e4m3` mixes with `.e5m2` and `.s8` with `.u8`",
    );
    let subject = "`.f16`, `.e4m3` or `.e5m2` elements";
    restrict(&mut e, atype.is([F16, E4m3, E5m2]), subject, dtype, &[F16, F32]);
    restrict(&mut e, atype.is([Bf16, Tf32]), "`.bf16` or `.tf32` elements", dtype, &[F32]);
    restrict(&mut e, integer | bit, "integer elements", dtype, &[S32]);
    e.require(satfinite, integer, "`.satfinite` is for `.s8` and `.u8` elements");
    bit_operation_rules(&mut e, atype, bit_op);

    let k_is = |k| shape.matches(|shape| dimensions(shape).k == k);
    for (elements, subject, k) in [(tf32, "`.tf32`", 8), (half, "16-bit", 16), (byte, "8-bit", 32)]
    {
        let message = format!("{subject} elements need a shape `.m64nNk{k}`");
        e.require(elements & !sp, k_is(k), message);
        let message = format!("with `.sp`, {subject} elements need a shape `.m64nNk{}`", 2 * k);
        e.require(elements & sp, k_is(2 * k), message);
    }
    e.forbid(bit & sp, "`.sp` does not take `.b1` elements");
    e.require(bit, k_is(256), "`.b1` elements need a shape `.m64nNk256`");
    e.require(
        integer,
        shape.matches(|shape| is_integer_n(dimensions(shape).n)),
        "with integer elements, N is 8, 24 or a multiple of 16",
    );

    e.needs(sp, ALL.since(8, 2));
    e.needs(integer & !same_group(atype, btype, &[&[S8], &[U8]]), ALL.since(8, 4));

    let n_over = |divisor| shape.map(|shape| dimensions(shape).n / divisor);
    let d_length = dtype.is([F16]).choose(n_over(4), n_over(2));
    let selectors = byte.choose(Range::OneOf(&[0]), Range::between(0, 1));
    let scale = |name| immediate(name, S32).within(Range::OneOf(&[-1, 1])).when(!(integer | bit));
    let transpose = |name| immediate(name, S32).within(Range::between(0, 1)).when(half);
    let scale_d = source("scale_d", Pred).allow(Allows::NOT).within(Range::between(0, 1));
    let scale_d = scale_d.enabling_accumulator();
    let mut shape_with = |a, transpose_a: Option<Operand>| {
        let leading = [
            accumulator("d", dtype.map(register_type)).vector(d_length),
            a,
            descriptor("b_desc"),
            register("sp_meta", B32).when(sp),
            immediate("sp_sel", U32).within(selectors).when(sp),
            scale_d.clone(),
            scale("imm_scale_a"),
            scale("imm_scale_b"),
        ];
        let transposes = transpose_a.into_iter().chain([transpose("imm_trans_b")]);
        e.operands(leading.into_iter().chain(transposes));
    };
    shape_with(descriptor("a_desc"), Some(transpose("imm_trans_a")));
    shape_with(multiplicand(register("a", atype.map(register_type)), atype).vector(4), None);
    e
}

fn fence() -> Entry {
    let summary = "Orders earlier register accesses before later `wgmma.mma_async` operations.";
    let mut e = entry("wgmma.fence", Asynchrony::Fences, summary);
    sync_aligned(&mut e);
    e.operands([]);
    e
}

fn commit_group() -> Entry {
    let summary = "Closes the `wgmma.mma_async` operations issued so far into a group.";
    let mut e = entry("wgmma.commit_group", Asynchrony::Commits, summary);
    sync_aligned(&mut e);
    e.operands([]);
    e
}

fn wait_group() -> Entry {
    let summary = "Waits until at most the `n` latest groups are pending.";
    let mut e = entry("wgmma.wait_group", Asynchrony::Waits, summary);
    sync_aligned(&mut e);
    e.operands([immediate("n", U32).within(Range::between(0, i64::MAX))]);
    e
}
