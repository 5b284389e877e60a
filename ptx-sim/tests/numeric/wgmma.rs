//! `wgmma`.

use ptx_sim::FaultKind;

use crate::harness::*;

const N: usize = 24;
const FENCE: &str = "wgmma.fence.sync.aligned;";
const DRAIN: &str = "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;";

/// Puts `rows` of `k` elements in shared memory, and sets `register` to their descriptor.
fn operand(
    kernel: &mut Kernel,
    register: &str,
    [rows, k]: [usize; 2],
    (ty, span, transposed): (&str, usize, bool),
    seed: usize,
) -> String {
    let element = |row, k| encode(ty, sample(seed)(row, k));
    let mut placed = match transposed {
        true => lay_out(&mut kernel.shared, [k, rows], (width(ty), span), |k, row| element(row, k)),
        false => lay_out(&mut kernel.shared, [rows, k], (width(ty), span), element),
    };
    if transposed && span == 16 {
        (placed.down, placed.along) = (placed.along, placed.down);
    }
    let mode = [16, 128, 64, 32].iter().position(|own| *own == span).unwrap();
    placed.descriptor(register, (mode as u64) << 62)
}

#[track_caller]
fn assert_sums(outputs: &[Vec<u32>], ty: &str, expected: impl Fn(usize, usize) -> i32) {
    for (register, thread) in
        (0..outputs.len()).flat_map(|register| (0..128).map(move |thread| (register, thread)))
    {
        let element = |i: usize| {
            expected(
                thread / 32 * 16 + thread % 32 / 4 + (i & 2) * 4,
                i / 4 * 8 + thread % 4 * 2 + i % 2,
            )
        };
        assert_eq!(
            outputs[register][thread],
            word(width(ty), register, |i| encode(ty, element(i)))
        );
    }
}

fn product(k: usize) -> impl Fn(usize, usize) -> i32 {
    move |i, j| dot(k, |k| sample(1)(i, k), |k| sample(2)(j, k))
}

#[test]
fn both_operands_may_have_any_swizzle_and_either_major() {
    for (span, transposed) in
        [16, 32, 64, 128].into_iter().flat_map(|span| [(span, false), (span, true)])
    {
        let mut kernel = Kernel::new("sm_90a", 128);
        let a = operand(&mut kernel, "%d0", [64, 16], ("bf16", span, transposed), 1);
        let b = operand(&mut kernel, "%d1", [N, 16], ("bf16", span, !transposed), 2);
        let (d, flags) =
            (kernel.output(N / 2), format!("{}, {}", u8::from(transposed), u8::from(!transposed)));
        let multiply = |scales| {
            format!(
                "wgmma.mma_async.sync.aligned.m64n{N}k16.f32.bf16.bf16 {d}, %d0, %d1, {scales},
                {flags};"
            )
        };
        let got = kernel.run(&format!(
            "{a} {b} {FENCE} {} {} {DRAIN}",
            multiply("0, -1, 1"),
            multiply("1, 1, -1")
        ));
        assert_sums(&got.outputs, "f32", |i, j| -2 * product(16)(i, j));
    }
}

#[test]
fn a_may_be_in_registers_in_any_type() {
    for (ty, sum, flags) in [
        ("tf32", "f32", ", 1, 1"),
        ("f16", "f16", ", 1, 1, 0"),
        ("e5m2", "f32", ", 1, 1"),
        ("s8", "s32", ""),
    ] {
        let (mut kernel, bits) = (Kernel::new("sm_90a", 128), width(ty));
        let k = 256 / bits;
        let a = kernel.input(4, |thread, register| {
            let row = thread / 32 * 16 + thread % 32 / 4 + register % 2 * 8;
            word(bits, thread % 4 + register / 2 * 4, |k| encode(ty, sample(1)(row, k)))
        });
        let (b, d) = (
            operand(&mut kernel, "%d1", [N, k], (ty, 64, false), 2),
            kernel.output(N * width(sum) / 64),
        );
        let got = kernel.run(&format!(
            "{b} {FENCE} wgmma.mma_async.sync.aligned\
        .m64n{N}k{k}.{sum}.{ty}.{ty} {d}, {a}, %d1, 0{flags}; {DRAIN}"
        ));
        assert_sums(&got.outputs, sum, product(k));
    }
}

#[test]
fn sums_keep_25_bits_of_16_bit_products_and_13_of_8_bit_ones() {
    // D is 1, and each product is the square of the factor.
    for (ty, factor, flags, expected) in [
        ("f16", 0x0c00, ", 0, 0", 0x3f80_0008), // 16 times 2^-24
        ("f16", 0x0800, ", 0, 0", 0x3f80_0000), // 16 times 2^-26
        ("e5m2", 0x24, "", 0x3f81_0000),        // 32 times 2^-12
        ("e5m2", 0x20, "", 0x3f80_0000),        // 32 times 2^-14
    ] {
        let mut kernel = Kernel::new("sm_90a", 128);
        let k = 256 / width(ty);
        let placed = lay_out(&mut kernel.shared, [64, k], (width(ty), 32), |_, _| factor);
        let d = kernel.output(4);
        let ones: String = (0..4).map(|at| format!("mov.b32 %o{at}, 0x3f800000;")).collect();
        let got = kernel.run(&format!(
            "{} {ones} {FENCE} wgmma.mma_async.sync.aligned.m64n8k{k}.f32.{ty}.{ty}
            {d}, %d0, %d0, 1, 1, 1{flags}; {DRAIN}",
            placed.descriptor("%d0", 3 << 62)
        ));
        assert_eq!(got.outputs, [[expected; 128]; 4], "{ty} {factor:#x}");
    }
}

#[test]
fn a_may_be_sparse() {
    let mut kernel = Kernel::new("sm_90a", 128);
    let a = operand(&mut kernel, "%d0", [64, 16], ("f16", 32, false), 1);
    let (b, d) =
        (operand(&mut kernel, "%d1", [N, 32], ("f16", 64, false), 2), kernel.output(N / 2));
    kernel.input(1, |thread, _| {
        word(4, 0, |at| {
            sparsity(thread / 32 * 16 + thread % 32 / 4 + at / 4 * 8, thread % 2 * 4 + at % 4)
                .into()
        })
    });
    let got = kernel.run(&format!(
        "{a} {b} {FENCE} wgmma.mma_async.sp.sync\
    .aligned.m64n{N}k32.f32.f16.f16 {d}, %d0, %d1, %i0, 1, 0, 1, 1, 0, 0; {DRAIN}"
    ));
    assert_sums(&got.outputs, "f32", |i, j| {
        dot(32, expanded(1, |at| sample(1)(i, at), |chunk| sparsity(i, chunk)), |k| sample(2)(j, k))
    });
}

#[test]
fn each_step_of_the_protocol_is_needed() {
    let mut kernel = Kernel::new("sm_90a", 128);
    let (a, d) = (operand(&mut kernel, "%d0", [64, 32], ("s8", 32, false), 1), kernel.output(4));
    let multiply = format!("wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8 {d}, %d0, %d0, 0;");
    let overwrite = "bar.sync 0; @%first st.shared.b32 [%s], 77;";
    kernel.run(&format!("{a} {FENCE} {multiply} {DRAIN} {overwrite}"));
    for (steps, kind, words) in [
        (format!("{multiply} {DRAIN}"), FaultKind::MissingWait, "wgmma.fence"),
        (
            format!("{FENCE} {multiply} add.s32 %o0, %o0, 1; {DRAIN}"),
            FaultKind::MissingWait,
            "before the wait",
        ),
        (
            format!("{FENCE} {multiply} wgmma.wait_group.sync.aligned 0;"),
            FaultKind::MissingWait,
            "before the wait",
        ),
        (format!("{FENCE} {multiply} {overwrite} {DRAIN}"), FaultKind::Race, "asynchronous read"),
        (
            format!("or.b64 %d0, %d0, 1 << 46; {FENCE} {multiply}"),
            FaultKind::InvalidDescriptor,
            "tcgen05",
        ),
    ] {
        kernel.assert_faults(&format!("{a} {steps}"), kind, words);
    }
}

const COMMIT: &str = "wgmma.commit_group.sync.aligned;";

/// A strict kernel with a matrix in `%d0`, and zeros in `%r8` to `%r23`. Its statements are
/// `steps`, where `X(8, 16)` multiplies the A from `%r16` on into the accumulator from `%r8` on.
fn with_registers(steps: &str) -> (Kernel, String) {
    let mut kernel = Kernel::new("sm_90a", 128);
    kernel.options.strict = true;
    let mut body = operand(&mut kernel, "%d0", [64, 32], ("s8", 32, false), 1);
    body.extend((8..24).map(|register| format!("mov.b32 %r{register}, 0;")));
    body += &steps.replace("FENCE", FENCE).replace("COMMIT", COMMIT).replace("DRAIN", DRAIN);
    for (d, a) in [(8, 16), (12, 16), (12, 8), (16, 20)] {
        let multiply = format!(
            "wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8 {}, {}, %d0, 1;",
            vector("%r", d..d + 4),
            vector("%r", a..a + 4)
        );
        body = body.replace(&format!("X({d}, {a})"), &multiply);
    }
    (kernel, body)
}

const WIDER: &str = "wgmma.mma_async.sync.aligned.m64n16k32.s32.s8.s8
    {%r8, %r9, %r10, %r11, %r12, %r13, %r14, %r15}, %d0, %d0, 1;";

#[test]
fn registers_in_flight_are_left_alone() {
    let but_one = "wgmma.wait_group.sync.aligned 1;";
    for (meanwhile, words) in [
        ("add.s32 %r4, %r9, 1;", "reads a register of the accumulator"),
        ("st.shared.b32 [slot], %r19;", "reads a register of the matrix A"),
        ("mov.b32 %r11, 0;", "writes a register of the accumulator"),
        ("@%first mov.b32 %r17, %r20;", "writes a register of the matrix A"),
        ("shfl.sync.bfly.b32 %r16, %t, 1, 31, -1;", "writes a register of the matrix A"),
        ("FENCE X(12, 8)", "uses a register of the accumulator"),
        ("FENCE X(16, 20)", "uses a register of the matrix A"),
    ] {
        for too_little in ["", "COMMIT", &format!("COMMIT {but_one}")] {
            let (mut kernel, body) =
                with_registers(&format!("FENCE X(8, 16) {too_little} {meanwhile} DRAIN"));
            kernel.options.strict = false;
            kernel.assert_faults(&body, FaultKind::MissingWait, words);
        }
        for enough in ["DRAIN", &format!("COMMIT COMMIT {but_one}")] {
            let meanwhile = meanwhile.replace("st.shared", "@%first st.shared");
            let (kernel, body) =
                with_registers(&format!("FENCE X(8, 16) {enough} {meanwhile} DRAIN"));
            kernel.run(&body);
        }
    }
}

#[test]
fn a_fence_comes_between_a_touch_and_a_multiply() {
    for (touch, words) in [
        ("add.s32 %r12, %r12, 1;", "accumulator was written"),
        ("add.s32 %r4, %r13, 1;", "accumulator was read"),
        ("xor.b32 %r9, %t, 1;", "matrix A was written"),
        ("xor.b32 %r4, %t, 1; mov.b32 %r9, %r4;", "matrix A was written"),
        ("X(12, 8) DRAIN mov.b32 %r12, 0;", "accumulator was written"),
        ("X(8, 16) DRAIN", "matrix A was an accumulator"),
    ] {
        let (mut kernel, body) = with_registers(&format!("FENCE {touch} X(12, 8) DRAIN"));
        kernel.options.strict = false;
        kernel.assert_faults(&body, FaultKind::MissingWait, words);
        let (kernel, body) = with_registers(&format!("FENCE {touch} FENCE X(12, 8) DRAIN"));
        kernel.run(&body);
    }
}

#[test]
fn multiplies_share_an_a_and_with_one_shape_an_accumulator() {
    let chain = "FENCE X(8, 16) X(12, 16) X(8, 16) DRAIN X(8, 16) DRAIN";
    for steps in [chain, &format!("FENCE X(8, 16) FENCE {WIDER} DRAIN")] {
        let (kernel, body) = with_registers(steps);
        kernel.run(&body);
    }
    let (kernel, body) = with_registers(&format!("FENCE X(8, 16) {WIDER} DRAIN"));
    kernel.assert_faults(&body, FaultKind::MissingWait, "another shape");
}

#[test]
fn the_copies_that_compilers_leave_are_warnings() {
    for (steps, words) in [
        ("FENCE mov.b32 %r8, 1; X(8, 16) DRAIN", "in a `mov` since the last `wgmma.fence`"),
        ("FENCE X(8, 16) mov.b32 %r4, %r8; DRAIN add.s32 %r4, %r8, 1;", "this copies"),
        ("FENCE X(8, 16) mov.b32 %r4, %r8; mov.b32 %r8, %r4; X(8, 16) DRAIN", "this copies"),
    ] {
        let (kernel, body) = with_registers(steps);
        kernel.assert_warns(&body, FaultKind::MissingWait, words);
    }
    let (mut kernel, body) =
        with_registers("FENCE X(8, 16) mov.b32 %r4, %r8; add.s32 %r4, %r4, 1; DRAIN");
    kernel.options.strict = false;
    kernel.options.capture_warnings = true;
    kernel.assert_faults(&body, FaultKind::MissingWait, "this reads");
}

#[test]
fn what_was_copied_in_flight_may_not_be_used_after_the_wait() {
    for copy in [
        "mov.b32 %r4, %r8; DRAIN",
        "mov.b32 %r4, %r17; DRAIN",
        "mov.b32 %r5, %r8; DRAIN mov.b32 %r4, %r5;",
        "mov.b64 %d1, {%r8, %r9}; DRAIN mov.b64 {%r4, %r5}, %d1;",
        ".reg .b16 low, high; mov.b32 {low, high}, %r8; DRAIN mov.b32 %r4, {low, high};",
    ] {
        let (mut kernel, body) =
            with_registers(&format!("FENCE X(8, 16) {copy} add.s32 %r4, %r4, 1;"));
        kernel.options.strict = false;
        kernel.options.capture_warnings = true;
        kernel.assert_faults(&body, FaultKind::MissingWait, "made before the wait");
    }
}

#[test]
fn packed_sums_may_be_split_in_flight_as_triton_does() {
    let (kernel, body) = with_registers(
        "FENCE wgmma.mma_async.sync.aligned.m64n8k32.f16.e4m3.e4m3 {%r8, %r9}, %d0, %d0, 0, 1, 1;
         COMMIT .reg .b16 low, high; mov.b32 {low, high}, %r8; DRAIN add.f16 low, low, high;",
    );
    kernel.assert_warns(&body, FaultKind::MissingWait, "this copies");
}
