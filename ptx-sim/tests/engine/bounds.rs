//! Accesses are held to the slice, or the array in dynamic shared memory, that they came from.

use ptx_sim::{Device, Error, FaultKind, LaunchConfig, Slice, Swizzle, TensorDataType, TensorMap};

use crate::harness::{Test, assert_contains, kernel};

/// Bytes 256..512 of dynamic shared memory are at `%a`, and the next 256 at `%b`.
fn pool(body: &str) -> Test {
    let mut test = kernel(format!(
        ".reg .b32 %a, %b;
         mov.u32 %a, a_bytes_256_to_512; add.u32 %a, %a, 256;
         mov.u32 %b, b_bytes_512_to_768 + 512;
         mad.lo.u32 %r7, %t, 16, %a; st.shared.v4.u32 [%r7], {{1, 1, 1, 1}};
         mad.lo.u32 %r7, %t, 16, %b; st.shared.v4.u32 [%r7], {{2, 2, 2, 2}};
         bar.sync 0;
         {body}"
    ));
    test.config = LaunchConfig::new(1, 16).with_dynamic_shared_bytes(1024);
    test.words(256).after(
        ".extern .shared .align 1024 .b8 a_bytes_256_to_512[];
         .extern .shared .align 1024 .b8 b_bytes_512_to_768[];
         .extern .shared .align 1024 .b8 whole[];",
    )
}

/// The test runs with `inside` in place of `AT`, and leaves the array `a` with each of `outside`.
#[track_caller]
fn holds(test: &Test, inside: i32, outside: &[i32]) {
    test.replacing("AT", &inside.to_string()).run();
    for at in outside {
        let fault = test.replacing("AT", &at.to_string()).faults(FaultKind::OutOfBounds);
        assert_contains(fault, "of the array `a_bytes_256_to_512`, which has 256 bytes");
    }
}

const DRAIN: &str = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;";
const ONE_THREAD: &str = "setp.ne.u32 %p7, %t, 0; @%p7 ret;";

#[test]
fn every_kind_of_access_is_held_to_its_array() {
    let init = "mbarrier.init.shared.b64 [bar], 1;";
    let wait = "W: mbarrier.try_wait.parity.shared.b64 %p0, [bar], 0; @!%p0 bra W;";
    let accesses = [
        (4, "ld.shared.u32 %r0, [%a + AT];".to_owned()),
        (16, "ld.shared.v4.u32 {%r0, %r1, %r2, %r3}, [%a + AT];".to_owned()),
        (1, "st.shared.u8 [%a + AT], 1;".to_owned()),
        (4, "atom.shared.add.u32 %r0, [%a + AT], 1;".to_owned()),
        (4, "red.shared.max.u32 [%a + AT], 1;".to_owned()),
        (8, "mbarrier.init.shared.b64 [%a + AT], 1;".to_owned()),
        (16, "cp.async.ca.shared.global [%a + AT], [%out], 16; cp.async.wait_all;".to_owned()),
        (64, "st.bulk.weak.shared::cta [%a + AT], 64, 0;".to_owned()),
        (64, format!("cp.async.bulk.global.shared::cta.bulk_group [%out], [%a + AT], 64; {DRAIN}")),
        (
            64,
            format!(
                "{init} mbarrier.arrive.expect_tx.shared.b64 _, [bar], 64;
                 cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes
                     [%a + AT], [%out], 64, [bar];
                 {wait}"
            ),
        ),
    ];
    for (size, access) in accesses {
        let step = size.min(16);
        let test = pool(&format!("{ONE_THREAD} fence.proxy.async; {access}"));
        holds(&test, 256 - size, &[256 - size + step, -step]);
    }
}

#[test]
fn an_mbarrier_of_the_next_array_is_out_of_bounds() {
    for access in [
        "mbarrier.arrive.shared.b64 _, [%a + AT];",
        "mbarrier.test_wait.parity.shared.b64 %p0, [%a + AT], 0;",
        "cp.async.mbarrier.arrive.shared.b64 [%a + AT];",
        "cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [s], [%out], 16, [%a + AT];
         mbarrier.arrive.expect_tx.shared.b64 _, [%a + 248], 16;
         mbarrier.arrive.shared.b64 _, [%a + 248];
         W: mbarrier.try_wait.parity.shared.b64 %p0, [%a + 248], 0; @!%p0 bra W;",
    ] {
        let init = "mbarrier.init.shared.b64 [%a + 248], 2; mbarrier.init.shared.b64 [%b], 2;";
        holds(&pool(&format!("{ONE_THREAD} {init} {access}")), 248, &[256]);
    }
}

#[test]
fn each_row_of_a_matrix_is_held_to_its_array() {
    for access in [
        "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r1}, [%r0 + AT];",
        "stmatrix.sync.aligned.m8n8.x1.shared.b16 [%r0 + AT], {%t};",
        "wmma.load.c.sync.aligned.row.m8n8k32.shared.s32 {%r1, %r2}, [%a + AT + -128];",
    ] {
        let mut test = pool(&format!("mad.lo.u32 %r0, %t, 16, %a; {access}"));
        test.config.block[0] = 32;
        let test = test.replacing("%r7, %t, 16", "%r7, %r6, 16");
        let test = test.replacing(".reg .b32 %a, %b;", ".reg .b32 %a, %b; and.b32 %r6, %t, 15;");
        holds(&test, 128, &[144]);
    }
}

#[test]
fn the_whole_box_of_a_tensor_copy_is_held_to_its_array() {
    let run = |rows: u32, swizzle: Swizzle, copy: &str| {
        let ptx = format!(
            ".version 8.6 .target sm_90 .address_size 64
             .extern .shared .align 1024 .b8 tile_bytes_0_to_1024[];
             .entry k(.param .align 64 .b8 map[128]) {{
                 .reg .b64 %map; .shared .b64 bar;
                 cvta.param.u64 %map, map;
                 mbarrier.init.shared.b64 [bar], 1;
                 {copy}
             }}"
        );
        let mut device = Device::new();
        device.options.checks = false;
        let kernel = device.load(&ptx)?.kernel("k")?;
        let tensor = device.allocate::<u8>(128 * 64)?;
        let tiled = TensorMap::tiled(TensorDataType::Uint8, &[128, 64], &[128, rows]);
        let map = TensorMap { swizzle, ..tiled }.encode(tensor.address()).unwrap();
        device.launch(&kernel, LaunchConfig::new(1, 1).with_dynamic_shared_bytes(4096), &[&map])
    };
    for copy in [
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes
             [tile_bytes_0_to_1024], [%map, {0, 0}], [bar];",
        "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group
             [%map, {0, 0}], [tile_bytes_0_to_1024];",
    ] {
        for swizzle in [Swizzle::None, Swizzle::Bytes128] {
            run(8, swizzle, copy).unwrap();
            assert_contains(run(9, swizzle, copy).unwrap_err(), "error[out_of_bounds]: 1152-byte");
        }
    }
}

#[test]
fn an_address_keeps_its_array_through_arithmetic() {
    for into_r0 in [
        "mad.lo.u32 %r0, %t, 0, %a;",
        "add.u32 %r0, 8, %a; sub.u32 %r0, %r0, 8;",
        "or.b32 %r0, %a, 16; xor.b32 %r0, %r0, 16;",
        "add.u32 %r0, %a, 7; and.b32 %r0, %r0, -16;",
        "shr.u32 %r1, %a, 12; and.b32 %r1, %r1, 0x70; xor.b32 %r0, %a, %r1;",
        "sub.u32 %r1, %a, %b; add.u32 %r0, %b, %r1;",
        "add.u32 %r1, %a, 64; min.u32 %r0, %r1, %a;",
        "mapa.shared::cluster.u32 %r0, %a, 0;",
        "cvt.u64.u32 %rd0, %a; cvta.shared.u64 %rd0, %rd0;
         cvta.to.shared.u64 %rd0, %rd0; cvt.u32.u64 %r0, %rd0;",
        "setp.eq.u32 %p0, %t, 0; selp.b32 %r0, %a, %b, %p0;",
        "mov.u32 %r0, %b; setp.eq.u32 %p0, %t, 0; @%p0 mov.u32 %r0, %a; @!%p0 mov.u32 %r0, %b;",
    ] {
        let test = pool(&format!("{ONE_THREAD} {into_r0} st.shared::cluster.u32 [%r0 + AT], 7;"));
        holds(&test, 252, &[256, -4]);
    }
    let generic = "cvt.u64.u32 %rd0, %a; cvta.shared.u64 %rd0, %rd0; st.u32 [%rd0 + AT], 7;";
    holds(&pool(generic), 252, &[256, -4]);
    holds(&pool("st.shared.u32 [a_bytes_256_to_512 + AT], 7;"), 508, &[512, 252]);
}

#[test]
fn an_array_of_another_block_has_the_same_bounds() {
    let mut test = pool(
        "barrier.cluster.arrive; barrier.cluster.wait;
         xor.b32 %r1, %block, 1; mapa.shared::cluster.u32 %r0, %a, %r1;
         ld.shared::cluster.u32 %r1, [%r0 + AT];
         barrier.cluster.arrive; barrier.cluster.wait;",
    );
    test.config.grid[0] = 2;
    holds(&test.cluster(2), 252, &[256]);
}

#[test]
fn pointers_that_a_loop_advances_or_swaps_keep_their_arrays() {
    let advancing = "mov.u32 %r0, %a; add.u32 %r1, %a, AT;
        L: ld.shared.u32 %r2, [%r0]; add.u32 %r0, %r0, 4; setp.ne.u32 %p0, %r0, %r1; @%p0 bra L;";
    holds(&pool(advancing), 256, &[260]);
    // Only the last of four turns, which is `a`'s, goes as far as `AT`.
    let swapping = "mov.u32 %r0, %b; mov.u32 %r1, %a; mov.u32 %r3, 0;
        L: setp.eq.u32 %p0, %r3, 3; selp.u32 %r4, AT, 0, %p0; add.u32 %r4, %r4, %r0;
        ld.shared.u32 %r2, [%r4];
        mov.u32 %r2, %r0; mov.u32 %r0, %r1; mov.u32 %r1, %r2; add.u32 %r3, %r3, 1; @!%p0 bra L;";
    holds(&pool(swapping), 252, &[256]);
}

#[test]
fn each_lane_has_the_array_that_it_chose() {
    let test = pool(
        "setp.eq.u32 %p0, %t, 5; selp.b32 %r0, %a, %b, %p0; selp.u32 %r1, AT, 0, %p0;
         add.u32 %r0, %r0, %r1; ld.shared.u32 %r0, [%r0]; st.u32 [%own], %r0;",
    );
    assert_eq!(test.replacing("AT", "252").run()[4..7], [2, 1, 2]);
    assert_eq!(test.replacing("AT", "256").faults(FaultKind::OutOfBounds).place.thread, [5, 0, 0]);
}

#[test]
fn pointers_keep_their_arrays_through_calls() {
    // Each level reads through `p`, calls the next with the two swapped, and reads again.
    let functions = "
        .func (.param .b32 result) walk(.param .b32 p, .param .b32 q, .reg .b32 depth) {
            .reg .b32 %p, %q, %v, %r; .reg .pred %end;
            ld.param.b32 %p, [p]; ld.param.b32 %q, [q];
            mov.b32 %r, %p; setp.eq.u32 %end, depth, 0; @%end bra END;
            { .param .b32 x; .param .b32 y; .param .b32 z;
              st.param.b32 [x], %q; st.param.b32 [y], %p; sub.u32 %v, depth, 1;
              call (z), walk, (x, y, %v); ld.param.b32 %r, [z]; }
            END: ld.shared.u32 %v, [%p]; ld.shared.u32 %v, [%q + 252];
            st.param.b32 [result], %r;
        }";
    let mut test = pool(
        "{ .param .b32 x; .param .b32 y; .param .b32 z;
           st.param.b32 [x], %b; st.param.b32 [y], %a;
           call (z), walk, (x, y, 3); ld.param.b32 %r0, [z]; }
         ld.shared.u32 %r1, [%r0 + AT];",
    );
    test.declarations += functions;
    holds(&test, 252, &[256]);
    test.declarations = test.declarations.replace("%q + 252", "%q + 256");
    assert_contains(test.replacing("AT", "0").faults(FaultKind::OutOfBounds), "[%q + 256]");
}

#[test]
fn an_address_that_is_not_one_array_s_goes_unchecked() {
    for b_in_r0 in [
        "sub.u32 %r1, %b, %a; add.u32 %r0, %a, %r1;",
        "sub.u32 %r1, %b, %a; shr.u32 %r1, %r1, 2; mad.lo.u32 %r0, %r1, 4, %a;",
        "xor.b32 %r1, %a, %b; xor.b32 %r0, %a, %r1;",
        "max.u32 %r0, %a, %b;",
        "mov.u32 %r0, %a; st.shared.u32 [%mine], %b; ld.shared.u32 %r0, [%mine];",
        "mov.u32 %r0, %a; shfl.sync.idx.b32 %r0, %b, 0, 31, 0xffff;",
        "mov.u32 %r1, whole; sub.u32 %r1, %r1, %a; add.u32 %r0, %a, %r1; add.u32 %r0, %r0, 512;",
    ] {
        let test = pool(&format!("{b_in_r0} ld.shared.u32 %r0, [%r0]; st.u32 [%own], %r0;"));
        assert_eq!(test.run()[0], 2, "{b_in_r0}");
    }
}

#[test]
fn a_pointer_may_stand_in_for_one_that_was_found_equal_to_it() {
    let test = |end: u32| {
        pool(&format!(
            "add.u32 %r0, %a, {end}; setp.eq.u32 %p0, %r0, %b; st.shared.u32 [%a + AT], 7;"
        ))
    };
    holds(&test(256), 508, &[512, -4]);
    holds(&test(252), 252, &[256]);
}

#[test]
fn a_widened_load_may_straddle_an_edge_but_not_use_what_is_outside() {
    let mut test = pool(
        "ld.shared.v4.u32 {%r0, %r1, %r2, %r3}, [c_bytes_260_to_268 + 256]; st.u32 [%own], USED;",
    );
    test.declarations += ".extern .shared .align 16 .b8 c_bytes_260_to_268[];";
    for inside in ["%r1", "%r2"] {
        assert_eq!(test.replacing("USED", inside).run()[0], 1);
    }
    for outside in ["%r0", "%r3"] {
        test.replacing("USED", outside).faults(FaultKind::OutOfBounds);
    }
}

/// Runs one thread with `%a` and `%b`, which are these bytes of a buffer of 256.
fn with_slices(body: &str, bytes: [[u64; 2]; 2]) -> Result<(), Error> {
    let ptx = format!(
        ".version 8.6 .target sm_100 .address_size 64
         .entry k(.param .u64 a, .param .u64 b, .param .u64 n) {{
             .reg .b64 %a, %b, %n; .reg .b32 %r; .reg .pred %p;
             .shared .align 16 .b8 s[64]; .shared .b64 bar;
             ld.param.u64 %a, [a]; ld.param.u64 %b, [b]; ld.param.u64 %n, [n];
             mbarrier.init.shared.b64 [bar], 1;
             {body} {DRAIN}
         }}"
    );
    let mut device = Device::new();
    let kernel = device.load(&ptx)?.kernel("k")?;
    let buffer = device.allocate::<u8>(256)?.address();
    let [a, b] = bytes.map(|[start, end]| buffer + start..buffer + end);
    let parameters = [a.start, b.start, 4].map(u64::to_le_bytes);
    let slices = [Slice::new(0, "a", a), Slice::new(1, "b", b)];
    let config = LaunchConfig::new(1, 1);
    device.launch_with_slices(&kernel, config, parameters.as_flattened(), &slices).map(drop)
}

#[test]
fn every_kind_of_access_is_held_to_its_slice() {
    let bulk = "cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes";
    for (size, access) in [
        (4, "ld.global.nc.u32 %r, [%a + AT];".to_owned()),
        (4, "mad.lo.u64 %a, %n, %n, %a; st.u32 [%a + AT + -16], 1;".to_owned()),
        (4, "atom.global.cas.b32 %r, [%a + AT], 0, 1;".to_owned()),
        (16, "cp.async.cg.shared.global [s], [%a + AT], 16;".to_owned()),
        (
            32,
            format!(
                "{bulk} [s], [%a + AT], 32, [bar];
                 mbarrier.arrive.expect_tx.shared.b64 _, [bar], 32;
                 W: mbarrier.try_wait.parity.shared.b64 %p, [bar], 0; @!%p bra W;"
            ),
        ),
        (
            32,
            "mov.u32 %r, s; st.bulk.weak.shared::cta [%r], 32, 0; fence.proxy.async;
             cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%a + AT], [s], 32;"
                .to_owned(),
        ),
    ] {
        let run =
            |at: i32| with_slices(&access.replace("AT", &at.to_string()), [[64, 128], [128, 192]]);
        run(64 - size).unwrap();
        for at in [64 - size + size.min(16), -size.min(16)] {
            let place = "the slice `a`, which has 64 bytes (bytes 64..128 of its buffer)";
            assert_contains(run(at).unwrap_err(), &format!("at byte {at} of {place}"));
        }
    }
}

#[test]
fn a_copy_is_held_only_for_the_bytes_that_it_moves() {
    let slices = [[0, 20], [32, 36]];
    for (copy, inside, outside) in [
        ("cp.async.cg.shared.global [s], [%a + 16], 16, AT;", "4", "5"),
        ("cp.async.cg.shared.global [s], [%a + 64], 16, AT;", "0", "1"),
        (
            "mov.u32 %r, s; st.bulk.weak.shared::cta [%r], 32, 0; fence.proxy.async;
             cp.async.bulk.global.shared::cta.bulk_group.cp_mask [%a], [s], 32, AT;",
            "0xf",
            "0x1f",
        ),
    ] {
        with_slices(&copy.replace("AT", inside), slices).unwrap();
        let error = with_slices(&copy.replace("AT", outside), slices).unwrap_err();
        assert_contains(error, "of the slice `a`");
    }
}

#[test]
fn a_slice_must_be_for_a_parameter() {
    let mut device = Device::new();
    let kernel = device.load(&kernel("").ptx()).unwrap().kernel("test").unwrap();
    let slices = [Slice::new(1, "x", 0..0)];
    let outcome = device.launch_with_slices(&kernel, LaunchConfig::new(1, 1), &[0; 8], &slices);
    assert_contains(outcome.unwrap_err(), "the slice `x` is for parameter 1 of `test`");
}
