//! Tensor memory, and multiplies in it.

use ptx_sim::FaultKind;

use crate::harness::*;

/// The bits of a matrix descriptor with the 64-byte swizzle.
const SWIZZLE_64: u64 = 1 << 46 | 4 << 61;
/// The columns that hold A, and those that hold metadata or scales. D starts at 0.
const A_COLUMN: usize = 64;
const EXTRA_COLUMN: usize = 96;
const FREE: &str = "@%p tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r1, 128;";

fn warpgroup() -> Kernel {
    Kernel::new("sm_100a", 128)
}

const BEFORE: &str = "tcgen05.fence::before_thread_sync;";
const AFTER: &str = "tcgen05.fence::after_thread_sync;";

/// Allocates 128 columns at `%r1`, with the warp's own lanes at `%r2`. `%p` holds in warp 0.
fn allocate() -> String {
    format!(
        "setp.lt.u32 %p, %t, 32; @%p tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32
        [slot], 128; {SYNC}
        ld.shared.b32 %r1, [slot]; shr.u32 %r2, %t, 5; mad.lo.u32 %r2, %r2, 32 << 16, %r1;"
    )
}

/// Runs `body` with tensor memory allocated, as a pair of blocks if there are two.
#[track_caller]
fn run(kernel: &Kernel, body: &str) -> Vec<Vec<u32>> {
    let text = format!("{} {body} {SYNC} {FREE}", allocate());
    kernel.run(&text.replace("cta_group::1", &format!("cta_group::{}", kernel.blocks))).outputs
}

/// Stores `count` columns from `column` on, with a lane for each thread.
fn store(
    kernel: &mut Kernel,
    column: usize,
    count: usize,
    word: impl Fn(usize, usize) -> u32,
) -> String {
    let registers = kernel.input(count, word);
    format!(
        "tcgen05.st.sync.aligned.32x32b.x{count}.b32 [%r2+{column}], {registers};
        tcgen05.wait::st.sync.aligned; {BEFORE} {SYNC} {AFTER}"
    )
}

/// Loads the first `count` columns, with a lane for each thread.
fn load(kernel: &mut Kernel, count: usize) -> String {
    format!(
        "tcgen05.ld.sync.aligned.32x32b.x{count}.b32 {}, [%r2]; tcgen05.wait::ld.sync.aligned;",
        kernel.output(count)
    )
}

/// Lets the first thread of the first block issue `operation`, for which every thread waits.
fn issue(kernel: &Kernel, operation: &str) -> String {
    let mask = (1 << kernel.blocks) - 1;
    format!(
        "{{ .reg .pred other; or.b32 %r3, %t, %rank; setp.ne.u32 other, %r3, 0;
        @other bra issued; {operation}
        tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64
        [%bar], {mask};
        issued: }} {WAIT} {AFTER}"
    )
}

/// The low fields of an instruction descriptor, with its shape.
fn descriptor(m: usize, n: usize, fields: usize) -> usize {
    (m / 16) << 24 | (n / 8) << 17 | fields
}

/// Puts each block's `rows` of A in `%d0` and of B in `%d1`.
fn operands(kernel: &mut Kernel, rows: [usize; 2], k: [usize; 2], ty: &str) -> String {
    let mut statements = String::new();
    for (rank, at) in (0..kernel.blocks).flat_map(|rank| [(rank, 0), (rank, 1)]) {
        let element = |row, k| encode(ty, sample(1 + at)(rank * rows[at] + row, k));
        let placed = lay_out(&mut kernel.shared, [rows[at], k[at]], (width(ty), 64), element);
        if rank == 0 {
            statements += &placed.descriptor(&format!("%d{at}"), SWIZZLE_64);
        }
    }
    statements
}

#[track_caller]
fn assert_cells(got: &[Vec<u32>], expected: impl Fn(usize, usize) -> u64) {
    for (column, lanes) in got.iter().enumerate() {
        let expected: Vec<_> = (0..lanes.len()).map(|lane| expected(lane, column) as u32).collect();
        assert_eq!(*lanes, expected, "column {column}");
    }
}

fn product(k: usize, i: usize, j: usize) -> i32 {
    dot(k, |k| sample(1)(i, k), |k| sample(2)(j, k))
}

fn label(lane: usize, column: usize) -> u32 {
    (0xab00_0000 | lane << 8 | column) as u32
}

#[test]
fn each_shape_of_load_has_its_layout() {
    type Place = fn(usize, usize) -> (usize, usize);
    for (shape, suffix, place) in [
        ("16x64b.x4", "", (|t, r| (t / 4 + t % 2 * 8, 2 * r + t / 2 % 2)) as Place),
        ("16x128b.x2", "", |t, r| (t / 4 + r % 2 * 8, t % 4 + r / 2 * 4)),
        ("16x256b.x1", "", |t, r| (t / 4 + r / 2 * 8, t % 4 * 2 + r % 2)),
        ("16x32bx2.x4", ", 9", |t, r| (t % 16, r + t / 16 * 9)),
    ] {
        let mut kernel = warpgroup();
        let fill = store(&mut kernel, 0, 16, label);
        let d = kernel.output(4);
        let got = run(
            &kernel,
            &format!(
                "{fill} tcgen05.ld.sync.aligned.{shape}.b32 {d}, [%r2+(16<<16)+1]{suffix};
                tcgen05.wait::ld.sync.aligned;"
            ),
        );
        assert_cells(&got, |thread, register| {
            let (lane, column) = place(thread % 32, register);
            label(thread / 32 * 32 + 16 + lane, 1 + column).into()
        });
    }
}

#[test]
fn loads_pack_and_reduce() {
    let mut kernel = Kernel::new("sm_103a", 128);
    let (fill, _) =
        (store(&mut kernel, 0, 4, |lane, column| label(lane, column ^ 1)), kernel.output(2));
    let got = run(
        &kernel,
        &format!(
            "{fill} tcgen05.ld.sync.aligned.32x32b.x1.pack::16b.b32 {{%o0}}, [%r2];
        tcgen05.ld.red.sync.aligned.32x32b.x4.max.u32 {{%r4, %r5, %r6, %r7}}, {{%o1}}, [%r2];
        tcgen05.wait::ld.sync.aligned;"
        ),
    );
    assert_cells(&got, |lane, at| {
        [label(lane, 1) & 0xffff | label(lane, 0) << 16, label(lane, 3)][at].into()
    });
}

#[test]
fn copies_repeat_rows_as_their_multicast_says() {
    for (shape, row) in [
        ("128x128b", (|lane| lane) as fn(usize) -> usize),
        ("64x128b.warpx2::02_13", |lane| lane % 64),
        ("64x128b.warpx2::01_23", |lane| lane / 64 * 32 + lane % 32),
        ("32x128b.warpx4", |lane| lane % 32),
    ] {
        let mut kernel = warpgroup();
        let source = lay_out(&mut kernel.shared, [128, 4], (32, 16), |row, column| {
            label(row, column).into()
        });
        let copy = issue(
            &kernel,
            &format!(
                "{} tcgen05.cp.cta_group::1.{shape} [%r1], %d0;",
                source.descriptor("%d0", 1 << 46)
            ),
        );
        let read = load(&mut kernel, 4);
        assert_cells(&run(&kernel, &(copy + &read)), |lane, column| {
            label(row(lane), column).into()
        });
    }
}

#[test]
fn a_shift_moves_eight_columns_of_one_quarter() {
    let mut kernel = warpgroup();
    let fill = store(&mut kernel, 0, 16, label);
    let read = load(&mut kernel, 16);
    let shift = issue(&kernel, "tcgen05.shift.cta_group::1.down [%r1+(32<<16)];");
    assert_cells(&run(&kernel, &format!("{fill} {shift} {read}")), |lane, column| {
        label(lane + usize::from((32..63).contains(&lane) && column < 8), column).into()
    });
}

#[test]
fn every_kind_multiplies_with_a_in_either_memory() {
    for (kind, ty, sum, fields) in [
        ("f16", "f16", "f16", 0),
        ("f16", "bf16", "f32", 0x490),
        ("tf32", "tf32", "f32", 0x910),
        ("f8f6f4", "e5m2", "f32", 0x490),
        ("i8", "s8", "s32", 0x4a0),
    ] {
        let mut kernel = warpgroup();
        let bits = width(ty);
        let k = 256 / bits;
        let shared = operands(&mut kernel, [128, 16], [k, k], ty);
        let a = store(&mut kernel, A_COLUMN, 8, |row, at| {
            word(bits, at, |k| encode(ty, sample(1)(row, k)))
        });
        let multiply = |a: &str, adds| {
            format!(
                "tcgen05.mma.cta_group::1.kind::{kind} [%r1], {a}, %d1, {}, {adds};",
                descriptor(128, 16, fields)
            )
        };
        let both =
            issue(&kernel, &(multiply("%d0", 0) + &multiply(&format!("[%r1+{A_COLUMN}]"), 1)));
        let read = load(&mut kernel, 16);
        assert_cells(&run(&kernel, &format!("{shared} {a} {both} {read}")), |i, j| {
            encode(sum, 2 * product(k, i, j))
        });
    }
}

#[test]
fn sums_keep_25_bits_even_of_8_bit_products() {
    // D is 1, and each of the 32 products is the square of the factor: 2^-24, or 2^-26.
    for (factor, expected) in [(0x0c, 0x3f80_0010), (0x08, 0x3f80_0000)] {
        let mut kernel = warpgroup();
        let placed = lay_out(&mut kernel.shared, [128, 32], (8, 64), |_, _| factor);
        let fill = store(&mut kernel, 0, 8, |_, _| 0x3f80_0000);
        let multiply = format!(
            "{} tcgen05.mma.cta_group::1.kind::f8f6f4 [%r1], %d0, %d0, {}, 1;",
            placed.descriptor("%d0", SWIZZLE_64),
            descriptor(128, 8, 0x490)
        );
        let multiply = issue(&kernel, &multiply);
        let read = load(&mut kernel, 8);
        assert_cells(&run(&kernel, &format!("{fill} {multiply} {read}")), |_, _| expected);
    }
}

#[test]
fn each_height_lies_in_its_own_lanes() {
    // The row and column of D in a cell, with the lanes of a pair counted through both blocks.
    type Place = fn(usize, usize) -> Option<(usize, usize)>;
    for (name, blocks, m, lane, place) in [
        ("mma", 1, 64, 16, (|l, c| (l % 32 >= 16).then(|| (l / 32 * 16 + l % 16, c))) as Place),
        ("mma", 2, 256, 0, |l, c| Some((l, c))),
        ("mma", 2, 128, 0, |l, c| (c < 32).then(|| (l / 128 * 64 + l % 64, l / 64 % 2 * 32 + c))),
        ("mma.ws", 1, 64, 0, |l, c| (c < 32).then(|| (l % 64, l / 64 * 32 + c))),
        ("mma.ws", 1, 32, 0, |l, c| (c < 16).then(|| (l % 32, l / 32 * 16 + c))),
    ] {
        let mut kernel = Kernel { blocks, ..warpgroup() };
        let shared = operands(&mut kernel, [m / blocks, 64 / blocks], [16, 16], "f16");
        let (fill, read) = (store(&mut kernel, 0, 64, |_, _| 7), load(&mut kernel, 64));
        let multiply = issue(
            &kernel,
            &format!(
                "tcgen05.{name}.cta_group::1.kind::f16 [%r1+({lane}<<16)], %d0, %d1, {}, 0;",
                descriptor(m, 64, 0x10)
            ),
        );
        let got = run(&kernel, &format!("{shared} {fill} {multiply} {read}"));
        assert_cells(&got, |lane, column| {
            place(lane, column).map_or(7, |(i, j)| encode("f32", product(16, i, j)))
        });
    }
}

#[test]
fn a_multiply_negates_scales_its_input_and_spares_lanes() {
    let mut kernel = warpgroup();
    let shared = operands(&mut kernel, [128, 8], [16, 16], "f16");
    let (fill, read) = (store(&mut kernel, 0, 8, |_, _| 800_f32.to_bits()), load(&mut kernel, 8));
    let multiply = issue(
        &kernel,
        &format!(
            "mov.b32 %r4, 0; mov.b32 %r5, 2;
            tcgen05.mma.cta_group::1.kind::f16 [%r1], %d0, %d1, {}, {{%r4, %r5, %r4, %r4}}, 1, 3;",
            descriptor(128, 8, 0x2010)
        ),
    );
    assert_cells(&run(&kernel, &format!("{shared} {fill} {multiply} {read}")), |i, j| {
        encode("f32", if i == 33 { 800 } else { 100 - product(16, i, j) })
    });
}

#[test]
fn both_spellings_of_block_scaling_agree_with_the_scales() {
    let exponent = |row, byte| sample(4)(row, byte).unsigned_abs();
    for (kind, sizes, ty, fields, first) in [
        ("mxf8f6f4", ["scale_vec::1X", "block32"], "e4m3", 3 << 29 | 1 << 23 | 0x30, 3),
        ("mxf4", ["scale_vec::2X", "block32"], "e2m1", 2 << 29 | 1 << 23 | 0x4a0, 2),
        ("mxf4nvf4", ["scale_vec::4X", "block16"], "e2m1", 0x480, 0),
    ] {
        let (mut kernel, k, block) =
            (warpgroup(), 256 / width(ty), if first == 0 { 16 } else { 32 });
        let shared = operands(&mut kernel, [128, 64], [k, k], ty);
        // Four columns for the rows of A, and then two for those of B.
        let scale =
            |power: u32| u64::from(if block == 32 { 127 + power } else { (7 + power) << 3 });
        let scales = store(&mut kernel, EXTRA_COLUMN, 8, |lane, column| {
            word(8, 0, |byte| scale(exponent(column * 32 + lane % 32, byte)))
        });
        let read = load(&mut kernel, 64);
        // CUTLASS has the first scale's byte in the top of the address too.
        for (size, byte) in sizes.into_iter().zip([0, first << 30]) {
            let multiply = issue(
                &kernel,
                &format!(
                    "tcgen05.mma.cta_group::1.kind::{kind}.block_scale.{size} [%r1], %d0, %d1,
                    {}, [%r1+{at}], [%r1+{at}+4], 0;",
                    descriptor(128, 64, fields),
                    at = (EXTRA_COLUMN + byte) as i32
                ),
            );
            assert_cells(&run(&kernel, &format!("{shared} {scales} {multiply} {read}")), |i, j| {
                let power = |row, k| exponent(row, first + k / block);
                encode(
                    "f32",
                    dot(
                        k,
                        |k| sample(1)(i, k) << power(i, k),
                        |k| sample(2)(j, k) << power(128 + j, k),
                    ),
                )
            });
        }
    }
}

#[test]
fn sparse_multiplies_find_their_metadata() {
    type Place = fn(usize, usize) -> (usize, usize);
    for (kind, ty, sum, fields, place) in [
        (
            "f16",
            "f16",
            "f32",
            0x15,
            (|lane, at| (lane / 16 * 16 + lane % 8 + at % 8 / 4 * 8, lane / 8 % 2 * 4 + at % 4))
                as Place,
        ),
        ("i8", "s8", "s32", 0x4a4, |lane, at| (lane, at)),
    ] {
        let mut kernel = warpgroup();
        let k = 512 / width(ty);
        let shared = operands(&mut kernel, [128, 8], [k / 2, k], ty);
        let metadata = store(&mut kernel, EXTRA_COLUMN, 2, |lane, column| {
            let code = |at| sparsity(place(lane, at).0, place(lane, at).1).into();
            // The selector picks the second column for 16-bit elements.
            if ty == "f16" && column == 0 { 0 } else { word(4, column, code) }
        });
        let multiply = issue(
            &kernel,
            &format!(
                "tcgen05.mma.sp.cta_group::1.kind::{kind} [%r1], %d0, %d1, [%r1+{EXTRA_COLUMN}],
                {}, 0;",
                descriptor(128, 8, fields)
            ),
        );
        let read = load(&mut kernel, 8);
        assert_cells(&run(&kernel, &format!("{shared} {metadata} {multiply} {read}")), |i, j| {
            encode(
                sum,
                dot(k, expanded(1, |at| sample(1)(i, at), |chunk| sparsity(i, chunk)), |k| {
                    sample(2)(j, k)
                }),
            )
        });
    }
}

#[test]
fn misuse_of_tensor_memory_is_a_fault() {
    use FaultKind::*;
    let read = "tcgen05.ld.sync.aligned.32x32b.x1.b32 {%r4}, [%r2];";
    let (wait, write) =
        ("tcgen05.wait::ld.sync.aligned;", "tcgen05.st.sync.aligned.32x32b.x1.b32 [%r2], {%t};");
    // Warp 1 sets a flag, on which warp 0 spins, before its read.
    let unordered = format!(
        "setp.eq.u32 %first, %r2, 32 << 16; @!%first bra spin;
        st.volatile.shared.b32 [%s], 1; {read} {wait}
        spin: ld.volatile.shared.b32 %r4, [%s]; setp.eq.u32 %first, %r4, 0; @%first bra spin;"
    );
    let again = |columns| {
        format!("@%p tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [slot], {columns};")
    };
    for (body, kind, words) in [
        (String::new(), TensorMemory, "never freed"),
        (format!("{FREE} {FREE}"), TensorMemory, "not an allocation"),
        (format!("{FREE} {SYNC} {read} {wait}"), TensorMemory, "was freed"),
        (format!("{read} {SYNC} {FREE} {SYNC} {wait}"), TensorMemory, "was freed"),
        (format!("{unordered} {FREE}"), TensorMemory, "must meet"),
        (read.replace("%r2", "%r2+128"), TensorMemory, "column 128 is not allocated"),
        (read.replace("%r2", "%r1"), TensorMemory, "not 32 lanes from 0 on"),
        (
            format!("{read} {wait} st.global.b32 [%g], %r4; {SYNC} {FREE}"),
            UndefinedValue,
            "tensor memory",
        ),
        (format!("{write} {read} {wait} tcgen05.wait::st.sync.aligned;"), Race, "tensor memory"),
        (format!("{SYNC} {}", again(256)), TensorMemory, "smaller"),
        (
            format!("tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned; {}", again(32)),
            TensorMemory,
            "permit",
        ),
        (format!("{SYNC} {}", again(128).repeat(4)), Deadlock, "free columns"),
    ] {
        let kernel = Kernel { global: vec![0; 4], shared: vec![0; 16], ..warpgroup() };
        kernel.assert_faults(&(allocate() + &body), kind, words);
    }
}

#[test]
fn a_multiply_needs_its_wait_and_sound_descriptors() {
    use FaultKind::*;
    let mut kernel = warpgroup();
    let (shared, read) = (operands(&mut kernel, [128, 8], [16, 16], "f16"), load(&mut kernel, 8));
    let multiply = |before: &str, descriptor| {
        issue(
            &kernel,
            &format!(
                "{before} tcgen05.mma.cta_group::1.kind::f16 [%r1], %d0, %d1, {descriptor}, 0;"
            ),
        )
    };
    let sound = descriptor(128, 8, 0x10);
    let started = multiply("", sound).replace(WAIT, "");
    for (body, kind, words) in [
        (format!("{started} {read} {WAIT}"), Race, "tensor memory"),
        (format!("{started} @%first st.shared.b32 [%s], 5; {WAIT}"), Race, "`tile`"),
        (multiply("xor.b64 %d1, %d1, 1 << 46;", sound), InvalidDescriptor, "bits 46 to 48"),
        (multiply("", descriptor(96, 8, 0x10)), InvalidDescriptor, "M = 96"),
        (multiply("", sound | 5 << 7), InvalidDescriptor, "gives A a type"),
        (multiply("", sound | 1 << 7), InvalidDescriptor, "mixes"),
        (multiply("", sound | 1 << 6), InvalidDescriptor, "sets bit 6"),
        (multiply("", sound | 1 << 2), InvalidDescriptor, "sparse"),
    ] {
        kernel.assert_faults(&format!("{} {shared} {body}", allocate()), kind, words);
    }
}
