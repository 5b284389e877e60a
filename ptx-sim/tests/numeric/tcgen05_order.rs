//! The order of `tcgen05` operations, and pairs of blocks.

use ptx_sim::FaultKind::{self, Deadlock, MissingFence, Race, TensorMemory};

use crate::harness::*;

/// The words of a program. All work on columns 0 to 7, but `MMA_32` and `MMA_A`, whose D is from
/// column 32 on. The A of `MMA_A` is in columns 0 to 7.
const WORDS: &[(&str, &str)] = &[
    ("ALLOC", "tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [slot], 64;"),
    ("FREE", "tcgen05.dealloc.cta_group::1.sync.aligned.b32 0, 64;"),
    ("RELINQUISH", "tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;"),
    ("ADDRESS", "bar.sync 0; ld.shared.u32 %r2, [slot];"),
    ("LD", "tcgen05.ld.sync.aligned.32x32b.x1.b32 {%r4}, [%r2];"),
    ("ST", "tcgen05.st.sync.aligned.32x32b.x1.b32 [%r2], {%t};"),
    ("WAIT_LD", "tcgen05.wait::ld.sync.aligned;"),
    ("WAIT_ST", "tcgen05.wait::st.sync.aligned;"),
    ("CP", "@%one tcgen05.cp.cta_group::1.128x256b [%r1], %d0;"),
    ("CP_4", "@%one tcgen05.cp.cta_group::1.4x256b [%r1], %d0;"),
    ("SHIFT", "@%one tcgen05.shift.cta_group::1.down [%r1];"),
    ("MMA", "@%one tcgen05.mma.cta_group::1.kind::f16 [%r1], %d0, %d0, 0x8020010, 1;"),
    ("MMA_WIDE", "@%one tcgen05.mma.cta_group::1.kind::f16 [%r1], %d0, %d0, 0x8040010, 1;"),
    ("MMA_I8", "@%one tcgen05.mma.cta_group::1.kind::i8 [%r1], %d0, %d0, 0x8020020, 1;"),
    ("MMA_32", "@%one tcgen05.mma.cta_group::1.kind::f16 [%r1+32], %d0, %d0, 0x8020010, 1;"),
    ("MMA_A", "@%one tcgen05.mma.cta_group::1.kind::f16 [%r1+32], [%r1], %d0, 0x8020010, 1;"),
    (
        "COMMIT",
        "@%one tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%bar];",
    ),
    ("BEFORE", "tcgen05.fence::before_thread_sync;"),
    ("AFTER", "tcgen05.fence::after_thread_sync;"),
    ("ARRIVE", "bar.warp.sync -1; @%one mbarrier.arrive.shared.b64 _, [%bar];"),
    (
        "ARRIVE_RELAXED",
        "bar.warp.sync -1; @%one mbarrier.arrive.relaxed.cluster.shared.b64 _, [%bar];",
    ),
    ("WAIT", WAIT),
    (
        "WAIT_RELAXED",
        "{ .reg .pred done; again: mbarrier.try_wait.parity.relaxed.cluster.shared.b64 done,
         [%bar], 0; @!done bra again; }",
    ),
    ("FLAG", "@%one st.relaxed.cta.shared.b32 [slot], 1;"),
    (
        "POLL",
        "{ .reg .pred unset; .reg .b32 flag; again: ld.volatile.shared.b32 flag, [slot];
         setp.eq.u32 unset, flag, 0; @unset bra again; }",
    ),
    ("MEET", "bar.sync 1, 64;"),
    ("CLUSTER", SYNC),
    ("OVERWRITE", "@%one st.shared.b32 [%s], 5;"),
];

fn expand(program: &str) -> String {
    let text = |word| WORDS.iter().find(|(name, _)| *name == word).unwrap().1;
    program.split_whitespace().map(text).collect()
}

/// Under each of several seeds: a strict kernel, and the statements that set its registers.
fn kernels(blocks: usize, threads: usize) -> impl Iterator<Item = (Kernel, String)> {
    (0..3).map(move |seed| {
        let mut kernel = Kernel { blocks, ..Kernel::new("sm_100a", threads) };
        kernel.options.strict = true;
        kernel.options.seed = seed;
        let matrix = lay_out(&mut kernel.shared, [128, 16], (16, 16), |_, _| 0);
        kernel.shared = kernel.shared.repeat(blocks);
        let setup = format!(
            "{} .reg .pred %one; and.b32 %r3, %t, 31; setp.eq.u32 %one, %r3, 0;
             mov.b32 %r1, 0; mov.b32 %r2, 0; shr.u32 %r5, %t, 5;",
            matrix.descriptor("%d0", 1 << 46)
        );
        (kernel, setup)
    })
}

#[derive(Clone, Copy)]
enum Expect {
    Clean,
    Warning(FaultKind, &'static str),
    Error(FaultKind, &'static str),
}

use Expect::{Clean, Error, Warning};

#[track_caller]
fn judge(mut kernel: Kernel, body: &str, expected: Expect) {
    match expected {
        Clean => drop(kernel.run(body)),
        Warning(kind, words) => kernel.assert_warns(body, kind, words),
        Error(kind, words) => {
            kernel.options.strict = false;
            kernel.options.capture_warnings = true;
            kernel.assert_faults(body, kind, words);
        }
    }
}

/// Warps 0 and 4, which reach the same lanes, run a program each. Then each thread waits for all
/// that it has issued, and the memory is freed.
#[track_caller]
fn check(first: &str, second: &str, expected: Expect) {
    for (kernel, setup) in kernels(1, 160) {
        let body = format!(
            "{setup} .shared .b64 last; @%first mbarrier.init.shared.b64 [last], 5;
             setp.eq.u32 %p, %r5, 0; @%p {} bar.sync 0;
             @!%p bra other; {} other: setp.ne.u32 %p, %r5, 4; @%p bra end; {}
             end: mov.u32 %bar, last; {} bar.sync 0; setp.eq.u32 %p, %r5, 0; @%p {}",
            expand("ALLOC"),
            expand(first),
            expand(second),
            expand("WAIT_LD WAIT_ST COMMIT WAIT"),
            expand("FREE"),
        );
        judge(kernel, &body, expected);
    }
}

#[test]
fn only_some_pairs_run_in_order() {
    for program in [
        "MMA MMA",
        "CP MMA",
        "CP MMA_A",
        "SHIFT MMA",
        "SHIFT CP_4",
        "MMA SHIFT",
        "MMA_32 CP",
        "LD LD",
    ] {
        check(program, "", Clean);
    }
    check("CP MMA_A SHIFT CP_4 MMA_A", "", Clean);
    for program in [
        "MMA CP",
        "MMA MMA_WIDE",
        "MMA MMA_I8",
        "MMA MMA_A",
        "CP CP",
        "CP SHIFT",
        "SHIFT CP",
        "MMA LD",
        "CP ST",
        "ST MMA",
        "ST LD",
        "ST ST",
        "LD ST",
        "LD CP",
        "ST WAIT_LD LD",
    ] {
        check(program, "", Error(Race, "nothing orders"));
        let (earlier, later) = program.rsplit_once(' ').unwrap();
        check(&format!("{earlier} WAIT_LD WAIT_ST COMMIT WAIT AFTER {later}"), "", Clean);
    }
}

#[test]
fn overwriting_what_an_earlier_multiply_reads_is_a_warning() {
    for program in ["MMA_A CP", "CP MMA_A CP MMA_A", "MMA_A MMA"] {
        check(program, "", Warning(Race, "may still read"));
    }
    check("MMA_A ST", "", Error(Race, "nothing orders"));
}

#[test]
fn a_commit_needs_a_fence_after_its_wait() {
    const WORDS: &str = "after_thread_sync";
    check("MMA COMMIT", "WAIT_RELAXED AFTER LD", Clean);
    check("MMA COMMIT", "WAIT LD", Warning(MissingFence, WORDS));
    check("MMA COMMIT", "WAIT_RELAXED LD", Error(MissingFence, WORDS));
    check("MMA COMMIT", "AFTER WAIT_RELAXED LD", Error(MissingFence, WORDS));
    check("MMA COMMIT WAIT_RELAXED LD", "", Error(MissingFence, WORDS));
    check("COMMIT MMA", "WAIT AFTER LD", Error(Race, "nothing orders"));
}

#[test]
fn another_thread_needs_both_fences() {
    for (earlier, later) in [("LD WAIT_LD", "MMA"), ("ST WAIT_ST", "LD"), ("CP", "MMA")] {
        let check = |between: &str, ahead: &str, expected| {
            check(&format!("{earlier} {between}"), &format!("{ahead} {later}"), expected);
        };
        check("BEFORE ARRIVE_RELAXED", "WAIT_RELAXED AFTER", Clean);
        check("BEFORE MEET", "MEET AFTER", Clean);
        check("MEET", "MEET", Warning(MissingFence, "before_thread_sync"));
        check("ARRIVE", "WAIT AFTER", Warning(MissingFence, "before_thread_sync"));
        check("ARRIVE_RELAXED", "WAIT_RELAXED AFTER", Error(MissingFence, "before_thread_sync"));
        check("ARRIVE_RELAXED BEFORE", "WAIT_RELAXED AFTER", Error(MissingFence, "before_thread"));
        check("BEFORE ARRIVE_RELAXED", "WAIT_RELAXED", Error(MissingFence, "after_thread_sync"));
        check("BEFORE FLAG", "POLL AFTER", Clean);
        check("FLAG BEFORE", "POLL AFTER", Error(MissingFence, "before_thread_sync"));
        check("BEFORE FLAG", "AFTER POLL", Error(MissingFence, "after_thread_sync"));
        check("BEFORE", "AFTER", Error(Race, "nothing orders"));
    }
    // The fences do not wait for anything.
    check("ST BEFORE MEET", "MEET AFTER LD", Error(Race, "tcgen05.wait::st"));
    check("MMA BEFORE MEET", "MEET AFTER LD", Error(Race, "tcgen05.commit"));
}

#[test]
fn a_commit_reports_its_own_thread_and_what_that_is_pipelined_after() {
    check("CP BEFORE MEET", "MEET AFTER MMA_A COMMIT WAIT AFTER ST OVERWRITE", Clean);
    check("CP BEFORE MEET", "MEET AFTER COMMIT WAIT AFTER LD", Error(Race, "nothing orders"));
    check("CP BEFORE MEET", "MEET AFTER MMA_32 COMMIT WAIT OVERWRITE", Error(Race, "`tile`"));
}

/// A pair of blocks, of one warp each, runs a program each.
#[track_caller]
fn check_pair(programs: [&str; 2], expected: Expect) {
    for (kernel, setup) in kernels(2, 32) {
        let [even, odd] = programs.map(expand);
        let body = format!(
            "{setup} setp.eq.u32 %p, %rank, 1; @%p bra odd; {even} bra end; odd: {odd} end:"
        );
        judge(kernel, &body.replace("cta_group::1", "cta_group::2"), expected);
    }
}

#[test]
fn a_pair_allocates_and_frees_together() {
    check_pair(["ALLOC ST WAIT_ST CLUSTER FREE"; 2], Clean);
    check_pair(["ALLOC FREE ALLOC FREE"; 2], Clean);
    // One block's allocation is the other's too.
    check_pair(["ALLOC CP COMMIT WAIT CLUSTER FREE", "ALLOC CLUSTER FREE"], Clean);
    check_pair(["ALLOC RELINQUISH FREE"; 2], Clean);
    for lonely in [
        ["ALLOC FREE", ""],
        ["ALLOC", "ALLOC FREE"],
        ["ALLOC RELINQUISH FREE", "ALLOC FREE"],
        ["ALLOC ADDRESS ST WAIT_ST CLUSTER FREE", "ADDRESS ST WAIT_ST CLUSTER FREE"],
        ["ADDRESS ST WAIT_ST CLUSTER FREE", "ALLOC ADDRESS ST WAIT_ST CLUSTER FREE"],
    ] {
        check_pair(lonely, Error(TensorMemory, "the peer goes on without it"));
    }
    for unmet in
        [["ALLOC FREE", "ALLOC ST WAIT_ST FREE"], ["ALLOC CP COMMIT WAIT FREE", "ALLOC FREE"]]
    {
        check_pair(unmet, Error(TensorMemory, "freed"));
    }
    for crossed in
        [["ALLOC CLUSTER FREE", "ALLOC FREE CLUSTER"], ["ALLOC CLUSTER FREE", "CLUSTER ALLOC FREE"]]
    {
        check_pair(crossed, Error(Deadlock, "may wait for this one"));
    }
}

#[test]
fn a_pair_should_meet_before_it_allocates() {
    let run = |first: &str| {
        let ptx = format!(
            ".version 8.8 .target sm_100a .address_size 64
             .entry pair() .reqnctapercluster 2 {{ .shared .b32 slot; {first} {} }}",
            expand("ALLOC FREE").replace("cta_group::1", "cta_group::2")
        );
        let mut device = ptx_sim::Device::new();
        device.options.capture_warnings = true;
        let kernel = device.load(&ptx).unwrap().kernel("pair").unwrap();
        device.launch(&kernel, ptx_sim::LaunchConfig::new(2, 32), &[]).unwrap();
        Vec::from_iter(device.take_warnings().into_iter().map(|warning| warning.kind))
    };
    assert_eq!(run(""), [TensorMemory]);
    assert_eq!(run("barrier.cluster.arrive.relaxed; barrier.cluster.wait;"), []);
}
