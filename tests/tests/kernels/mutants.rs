//! Deletes each fence, barrier and wait of our kernels in turn. The strict simulator must report
//! every such mutant, but for those that are listed as harmless.

#[allow(dead_code, reason = "only the test's use of it is here")]
#[path = "../../../tir/src/artifact/container.rs"]
mod container;

use std::collections::HashMap;

use tir::prelude::*;
use tir::runtime::{self, Device, Program};
use tir::{Artifact, Compiled};

use crate::{block, examples, strict};

/// A mutant is run under each of these until it is reported.
const SEEDS: [u64; 3] = [0, 1, 2];

/// An instruction, as its opcode and which of the kernel's instructions with that opcode it is,
/// counted from 1; and why the kernel is right without it.
type Harmless = (&'static str, usize, &'static str);

/// The opcode of a line of PTX, and its operands.
fn parse(line: &str) -> Option<(&str, &str)> {
    let line = line.trim().strip_suffix(';')?;
    let unguarded = if line.starts_with('@') { line.split_once(' ')?.1 } else { line };
    Some(unguarded.split_once(' ').unwrap_or((unguarded, "")))
}

fn synchronizes(opcode: &str) -> bool {
    let mut words = opcode.split(['.', ':', '_']);
    matches!(opcode.split('.').next(), Some("bar" | "barrier" | "membar"))
        || words.any(|word| word == "fence" || word == "wait")
}

/// Each mutant of `ptx`, after the instruction that it lacks.
fn mutants(ptx: &str) -> Vec<((&str, usize), String)> {
    let lines = Vec::from_iter(ptx.lines());
    let mut counts = HashMap::new();
    let mutant = |(at, line): (usize, &&'_ str)| {
        let (opcode, operands) = parse(lines[at]).filter(|(opcode, _)| synchronizes(opcode))?;
        // A wait for an mbarrier is a loop, which now ends at once.
        let replacement = match opcode.starts_with("mbarrier") {
            true => format!("mov.pred {}, 1;", operands.split(',').next()?),
            false => format!("// {line}"),
        };
        let mut lines = lines.clone();
        lines[at] = &replacement;
        let count = counts.entry(opcode).and_modify(|count| *count += 1).or_insert(1);
        Some(((opcode, *count), lines.join("\n")))
    };
    lines.iter().enumerate().filter_map(mutant).collect()
}

/// The module with other PTX. tir's own checks would refuse some mutants before they ran.
fn with_ptx(compiled: &Compiled, ptx: &str) -> Artifact {
    let bytes = Artifact::new(compiled, Backend::Direct).unwrap().to_bytes();
    let [format, target, ir, _, cubin] = container::split(&bytes).unwrap();
    Artifact::from_bytes(&container::join(&[format, target, ir, ptx.as_bytes(), cubin])).unwrap()
}

#[track_caller]
fn assert_mutants_are_reported(
    compiled: &Compiled,
    run: impl Fn(&Device, &Program) -> examples::Result<()>,
    harmless: &[Harmless],
) {
    let is_reported = |ptx: &str| {
        let artifact = with_ptx(compiled, ptx);
        SEEDS.into_iter().any(|seed| {
            let device = strict().seed(seed).threads(1).step_limit(2_000_000).open();
            let Err(error) = run(&device, &device.load_artifacts([&artifact]).unwrap()) else {
                return false;
            };
            let fault = error.downcast_ref::<runtime::Error>().and_then(runtime::Error::fault);
            assert!(fault.is_some(), "the simulator saw no fault, but {error}");
            true
        })
    };
    let ptx = compiled.ptx();
    assert!(!is_reported(&ptx), "the kernel itself has a fault");
    let survivors = mutants(&ptx).into_iter().filter(|(_, mutant)| !is_reported(mutant));
    let survivors = Vec::from_iter(survivors.map(|(instruction, _)| instruction));
    let listed = Vec::from_iter(harmless.iter().map(|&(opcode, count, _)| (opcode, count)));
    assert_eq!(survivors, listed);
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
    gemm_fp4: "--m=128 --n=384 --k=288 --stages=2 --blocks=1", [
        (AFTER, 1, AFTER_ALLOCATION),
        ("tcgen05.wait::ld.sync.aligned", 1, COVERED_LOAD),
        (AFTER, 3, FENCED_TWICE),
        (BEFORE, 2, BEFORE_FREEING),
    ];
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
fn the_other_examples_have_nothing_to_delete() {
    for example in examples::all() {
        let ptx = (example.compile)(example.target, &[]).unwrap().ptx();
        assert_eq!(MUTATED.contains(&example.name), !mutants(&ptx).is_empty(), "{}", example.name);
    }
}

#[test]
fn collectives_of_a_block() {
    let compiled = block::<u32>(Target::Sm80, 96, |k, data| {
        let (group, own) = (k.block_group(), data + k.thread_index());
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
