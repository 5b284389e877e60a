//! Moving data into, out of and within tensor memory.

use super::{cta_group, entry, tensor_address};
use crate::isa::matrix::fragment::*;
use crate::isa::prelude::*;

pub(in crate::isa::matrix) const FAMILY: Family = Family {
    name: "tcgen05_movement",
    summary: "Loads, stores and copies that reach tensor memory.",
    names: &[
        "tcgen05.ld",
        "tcgen05.ld.red",
        "tcgen05.ld.spcompress",
        "tcgen05.ld.red.spcompress",
        "tcgen05.st",
        "tcgen05.cp",
        "tcgen05.shift",
    ],
    build: || vec![ld(), ld_red(), ld_spcompress(), ld_red_spcompress(), st(), cp(), shift()],
};

/// An entry whose destinations are in flight until `tcgen05.wait::ld`.
fn load(name: &'static str, summary: &'static str) -> Entry {
    let mut e = entry(name, summary);
    e.has(Traits::LOADS);
    e.asynchrony = Some(Asynchrony::Issues(Queue::TensorLoad));
    e
}

/// The columns between the two halves of a `.16x32bx2` access.
fn half_split_offset(shape: Slot) -> Operand {
    immediate("imm_half_splitoff", U32).when(shape.is([Shape16x32bx2]))
}

/// Adds the slots of `ld` and `st`, and returns the shape and the number of registers.
fn transfer(e: &mut Entry, packing: Modifier) -> (Slot, By<u16>) {
    e.fixed([Sync, Aligned]);
    let shapes = [Shape16x64b, Shape16x128b, Shape16x256b, Shape32x32b, Shape16x32bx2];
    let shape = e.required("shape", shapes);
    let num = e.required("num", REPEATS);
    e.flag(packing);
    e.fixed([B32]);
    let double = shape.is([Shape16x128b]);
    let quadruple = shape.is([Shape16x256b]);
    e.forbid(double & num.is([X128]), "`.16x128b` repeats at most `.x64`");
    e.forbid(quadruple & num.is([X64, X128]), "`.16x256b` repeats at most `.x32`");
    let times = |each: u16| num.map(|num| each * count(num));
    (shape, double.choose(times(2), quadruple.choose(times(4), times(1))))
}

fn ld() -> Entry {
    let mut e = load("tcgen05.ld", "Starts a warp's load from tensor memory into registers.");
    let (shape, length) = transfer(&mut e, Pack16b);
    e.operands([
        destination("r", B32).vector(length),
        tensor_address("taddr"),
        half_split_offset(shape),
    ]);
    e
}

fn st() -> Entry {
    let mut e = entry("tcgen05.st", "Starts a warp's store from registers to tensor memory.");
    let (shape, length) = transfer(&mut e, Unpack16b);
    e.operands([
        tensor_address("taddr"),
        half_split_offset(shape),
        register("r", B32).vector(length),
    ]);
    e
}

fn ld_red() -> Entry {
    let summary = "Starts a load from tensor memory that also finds each lane's least or greatest.";
    let mut e = load("tcgen05.ld.red", summary);
    e.fixed([Sync, Aligned]);
    let shape = e.required("shape", [Shape32x32b, Shape16x32bx2]);
    let num = e.required("num", REPEATS[1..].to_vec());
    e.required("op", [Min, Max]);
    let abs = e.flag(Abs);
    let nan = e.flag(NaN);
    let ty = e.required("type", [F32, U32, S32]);
    e.require(abs | nan, ty.is([F32]), "`.abs` and `.NaN` are for `.f32`");
    e.available(only(&[Target::Sm103a, Target::Sm103f]).or(SM_107F).or(SM_110F));
    e.operands([
        destination("r", ty).vector(num.map(count)),
        destination("redval", ty).vector_or_scalar(1),
        tensor_address("taddr"),
        half_split_offset(shape),
    ]);
    e
}

/// A load that keeps two of every four elements; with `reduces`, it also reduces them.
fn compressing_load(name: &'static str, reduces: bool, summary: &'static str) -> Entry {
    let mut e = load(name, summary);
    e.fixed([Sync, Aligned, Shape32x32b]);
    let num = e.required("num", REPEATS[2..].to_vec());
    e.required("op", [Min, Max]);
    e.fixed([Sp2Of4]);
    e.flag(Abs);
    if reduces {
        e.flag(NaN);
    }
    e.fixed([F32, B2]);
    e.available(only(&[Target::Sm107a]));
    let data = [
        destination("mdata", B32).vector(num.map(|num| count(num).div_ceil(32))),
        destination("cdata", F32).vector(num.map(|num| count(num) / 2)),
    ];
    let redval = reduces.then(|| destination("redval", F32));
    e.operands(data.into_iter().chain(redval).chain([tensor_address("taddr")]));
    e
}

fn ld_spcompress() -> Entry {
    let summary = "Starts a load from tensor memory that keeps two of every four elements.";
    compressing_load("tcgen05.ld.spcompress", false, summary)
}

fn ld_red_spcompress() -> Entry {
    let summary = "Starts a load from tensor memory that both reduces and compresses.";
    compressing_load("tcgen05.ld.red.spcompress", true, summary)
}

fn cp() -> Entry {
    let mut e = entry("tcgen05.cp", "Starts a copy from shared memory to tensor memory.");
    cta_group(&mut e);
    let shapes = [Shape128x256b, Shape4x256b, Shape128x128b, Shape64x128b, Shape32x128b];
    let shape = e.required("shape", shapes);
    let multicast = e.optional("multicast", [Warpx2Pairs0213, Warpx2Pairs0123, Warpx4]);
    let dst_fmt = e.flag(B8x16);
    let src_fmt = e.optional("src_fmt", PADDED_FORMATS);
    e.together(
        shape.is([Shape64x128b]),
        multicast.is([Warpx2Pairs0213, Warpx2Pairs0123]),
        "`.64x128b` goes with `.warpx2::02_13` or `.warpx2::01_23`",
    );
    e.together(shape.is([Shape32x128b]), multicast.is([Warpx4]), "`.32x128b` goes with `.warpx4`");
    padded_format_rule(&mut e, dst_fmt, src_fmt);
    e.operands([tensor_address("taddr"), descriptor("s_desc")]);
    e
}

fn shift() -> Entry {
    let mut e = entry("tcgen05.shift", "Starts moving a matrix in tensor memory down by one row.");
    cta_group(&mut e);
    e.fixed([Down]);
    e.available(TCGEN05_A);
    e.operands([tensor_address("taddr")]);
    e
}
