//! The [mutation test](tests::mutation) of the examples and of the library.

use tests::mutation::{self, Harmless, Outcome};
use tir::Compiled;
use tir::prelude::*;
use tir::runtime::{Device, Program};

use crate::{block, examples, strict};

#[track_caller]
fn assert_mutants_are_reported(
    compiled: &Compiled,
    run: impl Fn(&Device, &Program) -> Outcome,
    harmless: &[Harmless],
) {
    let run = |device: &Device| run(device, &device.load(compiled, Backend::Direct)?);
    mutation::assert_mutants_are_reported(&strict(), 1, run, harmless);
}

#[track_caller]
fn assert_example(name: &str, flags: &str, harmless: &[Harmless]) {
    let example = examples::all().into_iter().find(|example| example.name == name).unwrap();
    let flags = Vec::from_iter(flags.split_whitespace());
    let compiled = (example.compile)(example.target, &flags).unwrap();
    let run =
        |device: &Device, program: &Program| (example.check)(device, program, &flags).map(drop);
    assert_mutants_are_reported(&compiled, run, harmless);
}

macro_rules! mutate {
    ($($name:ident: $flags:literal, $harmless:expr;)*) => {
        const MUTATED: &[&str] = &[$(stringify!($name)),*];
        $(#[test]
        fn $name() {
            assert_example(stringify!($name), $flags, &$harmless);
        })*
    };
}

const OWN_WORDS: &str = "each thread reads only the shared words that it wrote";
const LAST_COLLECTIVE: &str = "it frees a collective's shared memory for the next one, and the library cannot know that none follows";
const AFTER_ALLOCATION: &str =
    "it orders only `alloc` before later operations, and each role has such a fence of its own";
const BEFORE_FREEING: &str =
    "every operation has been waited for, and the `dealloc` that follows is synchronous";
const FENCED_TWICE: &str = "the multiplier fences after its wait for an accumulator and after that for a stage, and either will do";
const COVERED_LOAD: &str =
    "a thread may use what it has loaded, and the next panel's wait covers this load too";
const COLLECTIVE_FILL: &str =
    "the tile is filled by `stmatrix`, which is the whole warp's; a `StoreQueue` cannot know that";

const BEFORE: &str = "tcgen05.fence::before_thread_sync";
const AFTER: &str = "tcgen05.fence::after_thread_sync";

const FP4: [Harmless; 4] = [
    (AFTER, 1, AFTER_ALLOCATION),
    ("tcgen05.wait::ld.sync.aligned", 1, COVERED_LOAD),
    (AFTER, 3, FENCED_TWICE),
    (BEFORE, 2, BEFORE_FREEING),
];

// The products are just large enough that each block has several tiles, and every ring wraps.
mutate! {
    gamma: "", [("bar.sync", 1, OWN_WORDS)];
    rmsnorm: "--rows=1", [("bar.sync", 2, LAST_COLLECTIVE)];
    scan: "", [("bar.sync", 2, LAST_COLLECTIVE), ("bar.sync", 8, LAST_COLLECTIVE)];
    gemm_ampere: "--m=128 --n=128 --k=136", [];
    gemm_hopper: "--m=256 --n=192 --k=136 --tile-n=64 --stages=2 --blocks=2", [
        ("bar.warp.sync", 2, COLLECTIVE_FILL),
    ];
    gemm_blackwell: "--m=128 --n=192 --k=136 --tile-n=64 --stages=2 --blocks=1",
        [(AFTER, 1, AFTER_ALLOCATION), (AFTER, 3, FENCED_TWICE), (AFTER, 4, FENCED_TWICE), (BEFORE, 2, BEFORE_FREEING)];
    gemm_fp4: "--m=128 --n=384 --k=288 --stages=2 --blocks=1", FP4;
}

#[test]
fn gemm_hopper_with_no_multicast() {
    let flags = "--m=128 --n=192 --k=136 --tile-n=64 --stages=2 --blocks=1 --cluster=1";
    assert_example("gemm_hopper", flags, &[("bar.warp.sync", 2, COLLECTIVE_FILL)]);
}

#[test]
fn gemm_blackwell_in_pairs() {
    let flags = "--m=136 --n=192 --k=136 --tile-n=64 --stages=2 --blocks=2 --pair";
    let acquire = "fence.acquire.sync_restrict::shared::cluster.cluster";
    let no_shared_memory = "this barrier guards an accumulator, which is not in shared memory";
    let harmless = [
        ("fence.mbarrier_init.release.cluster", 1, "the next barriers' fence covers these too"),
        (AFTER, 1, AFTER_ALLOCATION),
        (acquire, 1, no_shared_memory),
        (acquire, 3, no_shared_memory),
        (AFTER, 3, FENCED_TWICE),
        (AFTER, 4, FENCED_TWICE),
        (BEFORE, 2, BEFORE_FREEING),
    ];
    assert_example("gemm_blackwell", flags, &harmless);
}

#[test]
fn gemm_hopper_with_a_full_fence() {
    let flags = "--m=256 --n=192 --k=136 --tile-n=64 --stages=2 --blocks=2 --full-fence";
    assert_example("gemm_hopper", flags, &[("bar.warp.sync", 2, COLLECTIVE_FILL)]);
}

#[test]
fn gemm_fp4_as_nvfp4() {
    let flags = "--m=128 --n=384 --k=288 --stages=2 --blocks=1 --format=nvfp4";
    assert_example("gemm_fp4", flags, &FP4);
}

#[test]
fn the_other_examples_have_nothing_to_delete() {
    for example in examples::all() {
        let ptx = (example.compile)(example.target, &[]).unwrap().ptx();
        assert_eq!(
            MUTATED.contains(&example.name),
            mutation::has_mutants(&ptx),
            "{}",
            example.name
        );
    }
}

#[test]
fn collectives_of_a_block() {
    let compiled = block::<u32>(Target::Sm80, 96, |k, data| {
        let group = k.block_group();
        let own = data + k.thread_index();
        k.for_(range(0, 2).unroll(Unroll::Never), |_| {
            let swapped = group.shuffle_down(own.load(), 40);
            own.store(swapped);
        });
        k.for_(range(0, 2).unroll(Unroll::Never), |_| {
            own.store(group.inclusive_scan(own.load(), |a, b| a + b));
        });
    });
    let run = |device: &Device, program: &Program| {
        program.call("test", &device.upload(&Vec::from_iter(0..96_u32))?)?;
        Ok(())
    };
    assert_mutants_are_reported(&compiled, run, &[]);
}
