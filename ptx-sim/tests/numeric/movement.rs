//! `ldmatrix`, `stmatrix`, `movmatrix` and `wmma`.

use ptx_sim::FaultKind;

use crate::harness::*;

/// A warp whose lanes give the rows of shared memory in reverse, in `%i0`.
fn rows() -> Kernel {
    let shared = (0..512).map(|at: usize| (at * 7 + at / 256) as u8).collect();
    let mut kernel = Kernel { shared, ..Kernel::new("sm_100a", 32) };
    kernel.input(1, |lane, _| 16 * (31 - lane as u32));
    kernel
}

const ADDRESS: &str = "add.u32 %r1, %s, %i0;";

/// The row and byte that go with a group, a thread in it, a register and one of its bytes.
type Source = fn(usize, usize, usize, usize) -> (usize, usize);

const PLAIN: Source = |g, t, register, byte| (8 * register + g, 4 * t + byte);
const TRANSPOSED: Source =
    |g, t, register, byte| (8 * register + 2 * t + byte / 2, 2 * g + byte % 2);

fn expected(kernel: &Kernel, source: Source, lane: usize, register: usize) -> u32 {
    word(8, 0, |byte| {
        let (row, byte) = source(lane / 4, lane % 4, register, byte);
        kernel.shared[16 * (31 - row) + byte].into()
    })
}

#[test]
fn ldmatrix_spreads_rows_over_lanes() {
    let bytes: Source =
        |g, t, register, byte| (register / 2 * 16 + 4 * t + byte, g + register % 2 * 8);
    for (modifiers, count, source) in [
        ("m8n8.x4.shared.b16", 4, PLAIN),
        ("m8n8.x2.trans.shared.b16", 2, TRANSPOSED),
        ("m16n16.x2.trans.shared.b8", 4, bytes),
    ] {
        let mut kernel = rows();
        let d = kernel.output(count);
        let got =
            kernel.run(&format!("{ADDRESS} ldmatrix.sync.aligned.{modifiers} {d}, [%r1];")).outputs;
        for (lane, register) in
            (0..32).flat_map(|lane| (0..count).map(move |register| (lane, register)))
        {
            assert_eq!(
                got[register][lane],
                expected(&kernel, source, lane, register),
                "{modifiers}"
            );
        }
    }
}

#[test]
fn ldmatrix_gives_narrow_elements_a_byte_each() {
    for (format, bits) in [("b4x16_p64", 4), ("b6x16_p32", 6)] {
        let mut kernel = rows();
        let d = kernel.output(1);
        let got = kernel
            .run(&format!(
                "{ADDRESS} ldmatrix.sync.aligned.m8n16.x1.shared.b8x16.{format} {d}, [%r1];"
            ))
            .outputs;
        let row = u128::from_le_bytes(kernel.shared[16 * 30..][..16].try_into().unwrap());
        assert_eq!(got[0][7], word(8, 3, |at| (row >> (at * bits)) as u64 % (1 << bits)));
    }
}

#[test]
fn stmatrix_gathers_rows_from_lanes() {
    let bytes: Source = |g, t, register, byte| (8 * register + 2 * t + byte % 2, g + byte / 2 * 8);
    for (modifiers, source) in [
        ("m8n8.x4.shared.b16", PLAIN),
        ("m8n8.x4.trans.shared.b16", TRANSPOSED),
        ("m16n8.x4.trans.shared.b8", bytes),
    ] {
        let original = rows();
        let mut kernel = Kernel { shared: vec![0; 512], ..rows() };
        let r = kernel.input(4, |lane, register| expected(&original, source, lane, register));
        let got =
            kernel.run(&format!("{ADDRESS} stmatrix.sync.aligned.{modifiers} [%r1], {r};")).shared;
        assert_eq!(got, original.shared, "{modifiers}");
    }
}

#[test]
fn movmatrix_transposes() {
    let mut kernel = rows();
    kernel.input(1, |lane, _| expected(&rows(), PLAIN, lane, 0));
    kernel.output(1);
    let got = kernel.run("movmatrix.sync.aligned.m8n8.trans.b16 %o0, %i1;").outputs;
    assert_eq!(
        got[0],
        (0..32).map(|lane| expected(&kernel, TRANSPOSED, lane, 0)).collect::<Vec<_>>()
    );
}

#[test]
fn only_the_rows_in_use_must_be_aligned() {
    let load = |count, d| {
        format!(
            "{ADDRESS} setp.eq.u32 %p, %t, 9; @%p add.u32 %r1, %r1, 8;
            ldmatrix.sync.aligned.m8n8.{count}.shared.b16 {d}, [%r1];"
        )
    };
    rows().run(&load("x1", "{%r2}"));
    rows().assert_faults(&load("x2", "{%r2, %r3}"), FaultKind::Misaligned, "thread (9, 0, 0)");
}

#[test]
fn wmma_multiplies_matrices_in_memory() {
    const STRIDE: usize = 64;
    const PITCH: usize = 32 * STRIDE * 8;
    for ([m, n, k], ty, sum, layouts) in [
        ([16, 16, 16], "f16", "f16", ["row", "row", "col"]),
        ([8, 32, 16], "f16", "f32", ["col", "col", "row"]),
        ([32, 8, 16], "bf16", "f32", ["col", "row", "col"]),
        ([8, 32, 16], "s8", "s32", ["row", "row", "row"]),
        ([16, 16, 8], "tf32", "f32", ["col", "col", "row"]),
        ([8, 8, 32], "s4", "s32", ["row", "col", "row"]),
        ([8, 8, 4], "f64", "f64", ["col", "row", "col"]),
    ] {
        let matrix =
            |at: usize, [rows, columns]: [usize; 2], ty, element: &dyn Fn(usize, usize) -> i32| {
                let mut bytes = vec![0; PITCH];
                for (i, j) in (0..rows).flat_map(|i| (0..columns).map(move |j| (i, j))) {
                    let place = if layouts[at] == "row" { i * STRIDE + j } else { j * STRIDE + i };
                    put(&mut bytes, place * width(ty), width(ty), encode(ty, element(i, j)));
                }
                bytes
            };
        let left = sample(1);
        let right = sample(2);
        let old = sample(3);
        let global = [
            matrix(0, [m, k], ty, &left),
            matrix(1, [k, n], ty, &right),
            matrix(2, [m, n], sum, &old),
        ]
        .concat();
        let count = |elements: usize, ty| elements * width(ty).min(32) / 1024;
        let [a, b] = if ty == "f16" { [8, 8] } else { [count(m * k, ty), count(n * k, ty)] };
        let registers =
            |start, count| vector(if ty == "f64" { "%d" } else { "%r" }, start..start + count);
        let a = registers(0, a);
        let b = registers(8, b);
        let c = registers(16, count(m * n, sum));
        let ([x, y, z], shape) = (layouts, format!("m{m}n{n}k{k}"));
        let types =
            if ty == "f16" { format!("{sum}.{sum}") } else { format!("{sum}.{ty}.{ty}.{sum}") };
        let got = Kernel { global, ..Kernel::new("sm_90", 32) }.run(&format!(
            "wmma.load.a.sync.aligned.{x}.{shape}.{ty} {a}, [%g], {STRIDE};
            wmma.load.b.sync.aligned.{y}.{shape}.{ty} {b}, [%g+{PITCH}], {STRIDE};
            wmma.load.c.sync.aligned.{z}.{shape}.{sum} {c}, [%g+2*{PITCH}], {STRIDE};
            wmma.mma.sync.aligned.{x}.{y}.{shape}.{types} {c}, {a}, {b}, {c};
            wmma.store.d.sync.aligned.{z}.{shape}.{sum} [%g+2*{PITCH}], {c}, {STRIDE};"
        ));
        let expected =
            matrix(2, [m, n], sum, &|i, j| old(i, j) + dot(k, |k| left(i, k), |k| right(k, j)));
        assert!(got.global[2 * PITCH..] == expected, "{shape} {types}");
    }
}

#[test]
fn on_sm_75_the_lanes_that_give_no_row_need_valid_addresses() {
    use ptx_sim::{Device, FaultKind, LaunchConfig};

    let run = |target: &str, load: &str, spare: &str| {
        let ptx = format!(
            ".version 7.0 .target {target} .address_size 64
             .entry load() {{
                 .shared .align 16 .b8 tile[256]; .reg .b32 %r<4>, %unset; .reg .pred %p;
                 mov.u32 %r0, %laneid; mov.u32 %r1, tile; mad.lo.u32 %r1, %r0, 16, %r1;
                 setp.ge.u32 %p, %r0, 16; @%p {spare};
                 ldmatrix.sync.aligned.m8n8.{load}, [%r1];
             }}"
        );
        let mut device = Device::new();
        let kernel = device.load(&ptx).unwrap().kernel("load").unwrap();
        let error = device.launch(&kernel, LaunchConfig::new(1, 32), &[]).err();
        error.map(|error| error.fault().map(|fault| (fault.kind, fault.place.thread[0])).unwrap())
    };
    for load in ["x1.shared.b16 {%r2}", "x2.shared.b16 {%r2, %r3}"] {
        assert_eq!(run("sm_75", load, "sub.u32 %r1, %r1, 256"), None);
        for (spare, kind) in [
            ("add.u32 %r1, %r1, 0", FaultKind::OutOfBounds),
            ("sub.u32 %r1, %r1, 252", FaultKind::Misaligned),
            ("mov.u32 %r1, %unset", FaultKind::UndefinedValue),
        ] {
            assert_eq!(run("sm_75", load, spare), Some((kind, 16)));
            assert_eq!(run("sm_80", load, spare), None);
        }
    }
}
