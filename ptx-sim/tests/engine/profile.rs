//! The counts of a profile, each against a figure that follows from the rules.

use ptx_sim::{Counts, Profile, Resource, Usage};

use crate::harness::{Test, assert_contains, kernel};

/// `body` on one warp, with 8 KiB of shared memory in `big` and as much in the buffer.
fn warp(body: &str) -> Test {
    let test = kernel(body).on(1, 32).words(2048).after(".shared .align 128 .b8 big[8192];");
    // Most of these read what nothing wrote, or write one word from many lanes.
    test.with(|options| options.checks = false)
}

fn profile(test: &Test) -> Profile {
    let (mut device, outcome) = test.clone().with(|options| options.profile = true).launch();
    outcome.unwrap_or_else(|error| panic!("{error}\n{}", test.body));
    let [profile] = device.take_profiles().try_into().unwrap();
    profile
}

/// Runs `access` with `%r0` in shared and `%rd0` in global memory, `stride` bytes on for each lane.
fn strided(stride: u32, access: &str) -> Profile {
    profile(&warp(&format!(
        "mov.u32 %r0, big; mad.lo.u32 %r0, %lane, {stride}, %r0;
         mad.wide.u32 %rd0, %lane, {stride}, %out; mov.u32 %r1, 0; mov.u64 %rd1, 0;
         {access}"
    )))
}

fn wavefronts(counts: Counts) -> [u64; 2] {
    [counts.shared_wavefronts, counts.ideal_shared_wavefronts]
}

fn sectors(counts: Counts) -> [u64; 2] {
    [counts.global_sectors, counts.ideal_global_sectors]
}

#[test]
fn wavefronts_follow_the_banks() {
    let vector = "ld.shared.v4.b32 {%r2, %r3, %r4, %r5}, [%r0];";
    let rows = "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r2, %r3, %r4, %r5}, [%r0];";
    let stored_rows = "stmatrix.sync.aligned.m8n8.x2.shared.b16 [%r0], {%r1, %r1};";
    for (stride, access, wanted) in [
        (4, "st.shared.u32 [%r0], 1;", [1, 1]),
        (8, "st.shared.u32 [%r0], 1;", [2, 1]),
        (12, "st.shared.u32 [%r0], 1;", [1, 1]),
        (128, "ld.shared.u32 %r2, [%r0];", [32, 1]),
        (132, "ld.shared.u32 %r2, [%r0];", [1, 1]),
        (0, "ld.shared.u32 %r2, [%r0];", [1, 1]),
        (1, "st.shared.u8 [%r0], 1;", [1, 1]),
        (8, "st.shared.u64 [%r0], 1;", [2, 2]),
        (16, "st.shared.u64 [%r0], 1;", [4, 2]),
        (16, vector, [4, 4]),
        (32, vector, [8, 4]),
        (144, vector, [4, 4]),
        (0, vector, [1, 1]),
        (16, rows, [4, 4]),
        (64, rows, [16, 4]),
        (128, rows, [32, 4]),
        (144, rows, [4, 4]),
        (128, stored_rows, [16, 2]),
        (4, "red.shared.add.u32 [%r0], 1;", [1, 1]),
        (0, "red.shared.add.u32 [%r0], 1;", [32, 1]),
        (128, "setp.lt.u32 %p0, %lane, 3; @%p0 st.shared.u32 [%r0], 1;", [3, 1]),
        (8, "cvt.u64.u32 %rd2, %r0; cvta.shared.u64 %rd2, %rd2; st.u32 [%rd2], 1;", [2, 1]),
    ] {
        let totals = strided(stride, access).totals;
        assert_eq!((wavefronts(totals), sectors(totals)), (wanted, [0, 0]), "{stride}: {access}");
    }
}

#[test]
fn sectors_follow_the_bytes() {
    for (stride, access, wanted) in [
        (4, "st.global.u32 [%rd0], 1;", [4, 4]),
        (8, "st.global.u32 [%rd0], 1;", [8, 4]),
        (4, "ld.global.u32 %r2, [%rd0 + 4];", [5, 4]),
        (64, "ld.u32 %r2, [%rd0];", [32, 4]),
        (0, "ld.global.u32 %r2, [%rd0];", [1, 1]),
        (1, "st.global.u8 [%rd0], 1;", [1, 1]),
        (32, "st.global.v2.u64 [%rd0], {%rd1, %rd1};", [32, 16]),
        (8, "atom.global.add.u32 %r2, [%rd0], 1;", [8, 4]),
        (32, "setp.lt.u32 %p0, %lane, 9; @%p0 st.global.u32 [%rd0], 1;", [9, 2]),
    ] {
        let totals = strided(stride, access).totals;
        assert_eq!((sectors(totals), wavefronts(totals)), (wanted, [0, 0]), "{stride}: {access}");
    }
}

#[test]
fn copies_count_their_bytes_and_both_their_ends() {
    let costs = |stride, body: &str| {
        let totals = strided(stride, body).totals;
        (totals.bytes_copied, wavefronts(totals), sectors(totals))
    };
    let small = "cp.async.cg.shared.global [%r0], [%rd0], 16; cp.async.wait_all;";
    assert_eq!(costs(16, small), (512, [4, 4], [16, 16]));
    assert_eq!(costs(32, small), (512, [8, 4], [32, 16]));
    assert_eq!(costs(16, &small.replace("16;", "16, 0;")), (512, [4, 4], [0, 0]));
    let bulk = "setp.eq.u32 %p0, %lane, 0;
        @%p0 cp.async.bulk.global.shared::cta.bulk_group [%rd0 + 16], [%r0], 256;
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;";
    assert_eq!(costs(0, bulk), (256, [0, 0], [9, 8]));
}

#[test]
fn flops_give_the_arithmetic_intensity() {
    let body = "mov.b32 %r2, 0; mov.b32 %r3, 0;
        mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%r2, %r3}, {%r1, %r1}, {%r1}, {%r2, %r3};
        fma.rn.f16x2 %r2, %r2, %r2, %r3; add.f32 %r2, %r2, %r2; add.u32 %r2, %r2, 1;
        st.global.u32 [%rd0], %r2;";
    let totals = strided(4, body).totals;
    assert_eq!([totals.tensor_flops, totals.scalar_flops], [2 * 16 * 8 * 8, 32 * (4 + 1)]);
    assert_eq!(totals.arithmetic_intensity(), Some((2048.0 + 160.0) / 128.0));
    assert_eq!(strided(4, "").totals.arithmetic_intensity(), None);
}

#[test]
fn a_statement_counts_once_for_each_group_of_lanes_that_runs_it() {
    let body = "setp.lt.u32 %p0, %lane, 8; @%p0 bra skip;
        mov.u32 %r1, %clock;
        skip: @%p0 mov.u32 %r1, 1;
        bar.sync 0;
        barrier.cluster.arrive;
        barrier.cluster.wait;";
    let profile = profile(&warp(body).on(1, 64));
    let counts = |start: &str| {
        let line = profile.lines.iter().find(|line| line.text.starts_with(start)).unwrap();
        [line.counts.instructions, line.counts.active_lanes]
    };
    assert_eq!(counts("mov.u32 %r1, %clock"), [2, 48]);
    assert_eq!(counts("mov.u32 %r1, 1"), [2, 16]);
    assert_eq!(counts("bar.sync"), [2, 64]);
    assert_eq!(counts("barrier.cluster.wait"), [2, 64]);
}

#[test]
fn the_worst_source_line_comes_first_with_its_conflict() {
    let body = ".loc 1 7 3
        mov.u32 %r0, big; mad.lo.u32 %r1, %lane, 8, %r0; st.shared.u32 [%r1], 1;
        .loc 1 9 3
        mad.lo.u32 %r1, %lane, 64, %r0;
        .loc 1 9 20
        st.shared.v4.u32 [%r1 + 16], {%r0, %r0, %r0, %r0};";
    let test = warp(body).after(".file 1 \"tile.cu\"\n.shared .align 128 .b8 big[8192];");
    let profile = profile(&test);
    let worst = &profile.lines[0];
    assert_eq!(worst.source.as_ref().unwrap().to_string(), "tile.cu:9");
    assert_eq!((worst.counts.instructions, wavefronts(worst.counts)), (2, [16, 4]));
    assert_eq!(profile.lines[1].source.as_ref().unwrap().line, 7);
    assert_contains(&profile, "tile.cu:9  st.shared.v4.u32\n");
    assert_contains(&profile, "4-way conflict: lanes 0, 2, 4, 6 meet in banks 4-7");
    assert_contains(&profile, "2-way conflict: lanes 0, 16 meet in bank 0");
}

#[test]
fn a_profile_is_the_same_on_any_number_of_host_threads() {
    let conflicts = "mov.u32 %r0, big; mad.lo.u32 %r0, %t, 8, %r0; st.shared.u32 [%r0], 1;";
    // The atomic makes a launch on several threads start again.
    for end in ["st.global.u32 [%own], 1;", "atom.global.exch.b32 %r1, [%out], %i;"] {
        let test = warp(&format!("{conflicts}\n{end}")).on(24, 64);
        let on = |threads| {
            profile(&test.clone().with(|it| it.checks = true).with(|it| it.threads = threads))
        };
        assert_eq!(on(1).lines, on(3).lines);
        assert_eq!(wavefronts(on(3).totals), [96, 48]);
    }
}

#[test]
fn there_is_no_profile_unless_it_is_asked_for_and_the_launch_ends() {
    assert!(warp("").launch().0.take_profiles().is_empty());
    assert!(warp("trap;").with(|it| it.profile = true).launch().0.take_profiles().is_empty());
}

#[test]
fn occupancy_names_what_limits_it() {
    use Resource::*;
    let mut profile = profile(&warp(""));
    for (target, threads, registers, barriers, shared_bytes, blocks, limits) in [
        ("sm_80", 256, 32, 1, 0, 8, &[Warps, Registers][..]),
        ("sm_80", 256, 33, 1, 0, 6, &[Registers]),
        ("sm_80", 32, 16, 16, 0, 32, &[Blocks]),
        // 65536 registers would do for 12 warps of 168, and for 11 of 176, but a part holds 2.
        ("sm_80", 32, 176, 1, 0, 8, &[Registers]),
        ("sm_80", 1024, 72, 1, 0, 0, &[Registers]),
        ("sm_86", 128, 32, 1, 49 << 10, 2, &[SharedMemory]),
        ("sm_86", 128, 32, 1, (49 << 10) + 1, 1, &[SharedMemory]),
        ("sm_75", 128, 32, 1, 32 << 10, 2, &[SharedMemory]),
        ("sm_90", 64, 32, 16, 0, 4, &[Barriers]),
        ("sm_120", 1024, 32, 1, 0, 1, &[Warps]),
    ] {
        let mut usage = Usage::default();
        usage.registers = registers;
        usage.barriers = barriers;
        profile.usage = Some(usage);
        profile.target = target.parse().unwrap();
        profile.block = [threads, 1, 1];
        profile.shared_bytes = shared_bytes;
        let occupancy = profile.occupancy();
        assert_eq!((occupancy.blocks, &occupancy.limited_by[..]), (blocks, limits), "{profile}");
    }
}
