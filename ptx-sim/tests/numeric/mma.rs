//! `mma`, against layouts written out as the manual gives them for each shape.

use ptx_sim::FaultKind;

use crate::harness::*;

/// The row and column of element `i` of thread `t` in group `g`.
pub type Layout = fn(usize, usize, usize) -> (usize, usize);

pub const SUMS: Layout = |g, t, i| (g + i / 2 * 8, t * 2 + i % 2);
pub const A_32: Layout = |g, t, i| (g + i % 2 * 8, t + i / 2 * 4);
pub const A_16: Layout = |g, t, i| (g + (i & 2) * 4, t * 2 + i % 2 + (i & 4) * 2);
pub const A_8: Layout = |g, t, i| (g + (i & 4) * 2, t * 4 + i % 4 + (i & 8) * 2);
pub const A_4: Layout = |g, t, i| (g + (i & 8), t * 8 + i % 8 + (i & 16) * 2);
pub const B_32: Layout = |g, t, i| (g, t + i * 4);
pub const B_16: Layout = |g, t, i| (g, t * 2 + i % 2 + i / 2 * 8);
pub const B_8: Layout = |g, t, i| (g, t * 4 + i % 4 + i / 4 * 16);
pub const B_4: Layout = |g, t, i| (g, t * 8 + i % 8 + i / 8 * 32);

/// A register of a lane, for a matrix of elements `bits` wide.
pub fn fragment(
    bits: usize,
    layout: Layout,
    element: impl Fn(usize, usize) -> u64,
) -> impl Fn(usize, usize) -> u32 {
    move |lane, register| {
        word(bits, register, |i| {
            let (row, column) = layout(lane / 4, lane % 4, i);
            element(row, column)
        })
    }
}

/// Runs a multiply of 16 by 8, whose A and B come before C and `rest` after it. `product` is
/// what it must add to each element of C.
#[track_caller]
fn check(
    mut kernel: Kernel,
    opcode: &str,
    ty: &str,
    [a, b, rest]: [&str; 3],
    product: impl Fn(usize, usize) -> i32,
) {
    let bits = width(ty);
    let old = sample(3);
    let c =
        kernel.input(bits / 8, fragment(bits, SUMS, |row, column| encode(ty, old(row, column))));
    let d = kernel.output(bits / 8);
    let got = kernel.run(&format!("{opcode} {d}, {a}, {b}, {c} {rest};")).outputs;
    let expected =
        fragment(bits, SUMS, |row, column| encode(ty, product(row, column) + old(row, column)));
    for (register, got) in got.iter().enumerate() {
        assert_eq!(
            *got,
            (0..32).map(|lane| expected(lane, register)).collect::<Vec<_>>(),
            "{opcode}"
        );
    }
}

fn warp() -> Kernel {
    Kernel::new("sm_120a", 32)
}

#[test]
fn dense_multiplies_of_every_width() {
    let left = sample(1);
    let right = sample(2);
    for (k, kind, [d, atype, btype], bits, layouts) in [
        (8, "", ["f32", "tf32", "tf32"], 32, [A_32, B_32]),
        (8, "", ["f32", "bf16", "bf16"], 16, [A_16, B_16]),
        (16, "", ["f16", "f16", "f16"], 16, [A_16, B_16]),
        (16, "", ["s32", "s8", "s8"], 8, [A_8, B_8]),
        (32, "", ["f32", "e4m3", "e5m2"], 8, [A_8, B_8]),
        (32, ".kind::f8f6f4", ["f32", "e2m1", "e3m2"], 8, [A_8, B_8]),
        (64, "", ["s32", "s4", "s4"], 4, [A_4, B_4]),
    ] {
        let (mut kernel, shift) = (warp(), if atype == "e2m1" { 2 } else { 0 });
        let a = kernel.input(
            k * bits / 64,
            fragment(bits, layouts[0], |i, j| encode(atype, left(i, j)) << shift),
        );
        let b = kernel
            .input(k * bits / 128, fragment(bits, layouts[1], |i, j| encode(btype, right(i, j))));
        let opcode = format!("mma.sync.aligned.m16n8k{k}.row.col{kind}.{d}.{atype}.{btype}.{d}");
        check(kernel, &opcode, d, [&a, &b, ""], |i, j| dot(k, |k| left(i, k), |k| right(j, k)));
    }
}

#[test]
fn single_bits_are_counted() {
    let bits = |seed: usize| {
        move |lane: usize, register: usize| {
            fastrand::Rng::with_seed((seed + lane * 2 + register) as u64).u32(..)
        }
    };
    for (name, combine) in [("and", (|a, b| a & b) as fn(u32, u32) -> u32), ("xor", |a, b| a ^ b)] {
        let mut kernel = warp();
        let a = kernel.input(2, bits(0));
        let b = kernel.input(1, bits(100));
        let opcode = format!("mma.sync.aligned.m16n8k128.row.col.s32.b1.b1.s32.{name}.popc");
        check(kernel, &opcode, "s32", [&a, &b, ""], |i, j| {
            (0..4)
                .map(|t| {
                    combine(bits(0)(i % 8 * 4 + t, i / 8), bits(100)(j * 4 + t, 0)).count_ones()
                        as i32
                })
                .sum()
        });
    }
}

#[test]
fn sparse_multiplies_take_metadata_from_the_selected_lanes() {
    // Which row and chunk each four bits of a thread describe.
    let halves: Layout = |g, t, i| (g + i / 4 * 8, t % 2 * 4 + i % 4);
    let bytes: Layout = |g, t, i| (g + t % 2 * 8, t / 2 * 8 + i);
    let left = sample(1);
    let right = sample(2);
    for (k, [d, ty], selector, [a_layout, b_layout, codes]) in [
        (32, ["f32", "f16"], 1, [A_16, B_16, halves]),
        (16, ["f32", "tf32"], 0, [A_32, B_32, halves]),
        (64, ["s32", "s8"], 0, [A_8, B_8, bytes]),
        (128, ["s32", "s4"], 0, [A_4, B_4, bytes]),
    ] {
        let mut kernel = warp();
        let bits = width(ty);
        let code = move |row, chunk| {
            if bits == 32 {
                [0b0100, 0b1110][sparsity(row, chunk) as usize % 2]
            } else {
                sparsity(row, chunk)
            }
        };
        let a = kernel.input(4, fragment(bits, a_layout, |i, j| encode(ty, left(i, j))));
        let b = kernel.input(4, fragment(bits, b_layout, |i, j| encode(ty, right(i, j))));
        let metadata = fragment(4, codes, |row, chunk| code(row, chunk).into());
        kernel.input(
            1,
            |lane, _| if bits < 16 || lane / 2 % 2 == selector { metadata(lane, 0) } else { 0 },
        );
        let opcode =
            format!("mma.sp::ordered_metadata.sync.aligned.m16n8k{k}.row.col.{d}.{ty}.{ty}.{d}");
        check(kernel, &opcode, d, [&a, &b, &format!(", %i8, {selector}")], |i, j| match bits {
            32 => dot(
                k / 2,
                |at| left(i, at),
                |at| right(j, 2 * at + usize::from(code(i, at) == 0b1110)),
            ),
            _ => dot(
                k,
                expanded(8usize.div_ceil(bits), |at| left(i, at), |chunk| code(i, chunk)),
                |k| right(j, k),
            ),
        });
    }
}

#[test]
fn scales_come_from_the_selected_lanes_and_bytes() {
    let left = sample(1);
    let right = sample(2);
    let exponent = |lane, byte| sample(4)(lane, byte).unsigned_abs();
    for (size, stype, count, byte) in [("2X", "ue8m0", 2, 2), ("4X", "ue4m3", 4, 0)] {
        let mut kernel = warp();
        let a = kernel.input(4, fragment(4, A_4, |i, j| encode("e2m1", left(i, j))));
        let b = kernel.input(2, fragment(4, B_4, |i, j| encode("e2m1", right(i, j))));
        let scale = |power: u32| u64::from(if count == 2 { 127 + power } else { (7 + power) << 3 });
        kernel.input(1, |lane, _| word(8, 0, |byte| scale(exponent(lane, byte))));
        let opcode = format!(
            "mma.sync.aligned.m16n8k64.row.col.kind::mxf4nvf4.block_scale\
            .scale_vec::{size}.f32.e2m1.e2m1.f32.{stype}"
        );
        let rest = format!(", %i6, {{{byte}, 1}}, %i6, {{{byte}, 1}}");
        let power = |lane, k: usize| exponent(lane, byte + k * count / 64);
        check(kernel, &opcode, "f32", [&a, &b, &rest], |i, j| {
            dot(
                64,
                |k| left(i, k) << power(i % 8 * 4 + 2 + i / 8, k),
                |k| right(j, k) << power(j * 4 + 1, k),
            )
        });
    }
}

#[test]
fn the_smallest_half_shape_is_four_multiplies() {
    let mut kernel = warp();
    let left = sample(1);
    let right = sample(2);
    // Rows of A and of B, numbered through all four.
    let first = |lane: usize| lane % 16 / 4 * 8 + lane / 16 * 4;
    let a = kernel
        .input(2, |lane, at| word(16, at, |i| encode("f16", left(first(lane) + i, lane % 4))));
    let b = kernel
        .input(2, |lane, at| word(16, at, |i| encode("f16", right(first(lane) + lane % 4, i))));
    let (c, d) = (kernel.input(4, |_, _| 0x4000_3c00), kernel.output(8));
    let got = kernel
        .run(&format!("mma.sync.aligned.m8n8k4.col.col.f32.f16.f16.f16 {d}, {a}, {b}, {c};"))
        .outputs;
    for (lane, i) in (0..32).flat_map(|lane| (0..8).map(move |i| (lane, i))) {
        let (row, column) =
            (first(lane) + (lane & 1) + (i & 2), first(lane % 16) + (i & 4) + (lane & 2) + (i & 1));
        let expected = dot(4, |k| left(row, k), |k| right(column, k)) + 1 + column as i32 % 2;
        assert_eq!(f32::from_bits(got[i][lane]), expected as f32);
    }
}

#[test]
fn sums_wrap_saturate_or_round_as_asked() {
    let mut kernel = warp();
    let d = kernel.output(2);
    let first = |body: String| [0, 1].map(|at| kernel.run(&body).outputs[at][0]);
    let integers = |modifier| {
        format!(
            "mov.b32 %r1, -1; mov.b32 %r2, 0x7fffffff; mov.b32 %r3, 0;
        mma.sync.aligned.m8n8k16.row.col{modifier}.s32.u8.u8.s32 {d}, {{%r1}}, {{%r1}}, {{%r2,
        %r3}};"
        )
    };
    assert_eq!(first(integers("")), [0x7fff_ffff + 16 * 255 * 255, 16 * 255 * 255]);
    assert_eq!(first(integers(".satfinite"))[0], 0x7fff_ffff);
    let doubles = |rounding| {
        format!(
            "mov.f64 %d0, 1e-30; mov.f64 %d1, 1.0;
        mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64{rounding} {{%d2, %d3}}, {{%d0}},
        {{%d0}}, {{%d1, %d1}};
        mov.b64 {d}, %d2;"
        )
    };
    assert_eq!([first(doubles("")), first(doubles(".rp"))], [[0, 0x3ff0_0000], [4, 0x3ff0_0000]]);
}

#[test]
fn an_undefined_row_spoils_only_its_own_results() {
    let mut kernel = warp();
    kernel.output(1);
    let multiply = "mov.b32 %r1, 0;
        mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%r3, %r4}, {%r1, %r2}, {%r1}, {%r1,
        %r1};";
    assert_eq!(kernel.run(&format!("{multiply} mov.b32 %o0, %r3;")).outputs, [[0; 32]]);
    kernel.assert_faults(
        &format!("{multiply} mov.b32 %o0, %r4;"),
        FaultKind::UndefinedValue,
        "register",
    );
}

#[test]
fn metadata_out_of_order_is_a_fault_only_where_order_is_promised() {
    let multiply = |variant| {
        format!(
            "mov.b32 %r1, 0x11111111;
        mma.{variant}.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {{%r2, %r3}}, {{%r1, %r1}},
        {{%r1, %r1}}, {{%r1, %r1}}, %r1, 0;"
        )
    };
    warp().run(&multiply("sp"));
    warp().assert_faults(&multiply("sp::ordered_metadata"), FaultKind::InvalidOperand, "0b0001");
}
