//! Random programs give the results of a plain Rust model: on the host, from the direct back end
//! and from NVRTC. `TIR_SEEDS=FIRST..END` runs other seeds.

mod model;
mod program;
mod writer;

use std::ops::Range;

use model::Model;
use program::{Generator, SLOTS, Statement};
use tests::BACKENDS;
use tir::prelude::*;
use tir::runtime::Device;
use writer::Writer;

use crate::{module_for, once};

const INPUTS: [[i32; SLOTS]; 4] =
    [[0, 0, 0], [3, -1, i32::MIN], [65_533, 1, 7], [-40_000, i32::MAX, 2]];
const RESULTS: usize = 2 * SLOTS;
/// The turns of the `thread_loop` that each kernel is in. Each turn runs the program once.
const THREADS: Range<u32> = 5..7;

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("TIR_SEEDS") else { return 0..48 };
    let (first, end) = text.split_once("..").expect("TIR_SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

fn is_device_only(seed: u64) -> bool {
    seed % 2 == 1
}

fn store(out: Ptr<i32>, results: &[Reg<i32>]) {
    results.iter().enumerate().for_each(|(at, &result)| (out + at).store(result));
}

/// `out` gets the results of each block in turn, and then the host's if it can run the program.
fn write(m: &ModuleBuilder, helper: writer::Helper, seed: u64, program: &[Statement]) {
    m.exposed(&format!("random{seed}"), |k| {
        let out = k.param::<Ptr<i32>>("out");
        let inputs = ["a", "b", "c"].map(|name| k.param::<Reg<i32>>(name));
        once(k, || {
            k.thread_loop(Axis::BlockX, THREADS.start, THREADS.end, |block| {
                let writer = Writer::new(k, helper, inputs).with_pool();
                writer.block(program);
                store(out + (block - THREADS.start) * RESULTS as u32, &writer.results());
            });
        });
        if !is_device_only(seed) {
            let writer = Writer::new(k, helper, inputs);
            writer.block(program);
            let results = writer.results();
            once(k, || store(out + THREADS.len() * RESULTS, &results));
        }
    });
}

#[test]
fn random_programs_mean_the_same_everywhere() {
    tests::tools();
    let programs: Vec<_> =
        seeds().map(|seed| (seed, Generator::program(seed, is_device_only(seed)))).collect();
    let outcome = module_for(Target::Sm80, |m| {
        let helper = writer::helper(m);
        programs.iter().for_each(|(seed, program)| write(m, helper, *seed, program));
    });
    let device = Device::simulator();
    for backend in BACKENDS {
        let loaded = device.load(outcome.is_silent().compiled(), backend).unwrap();
        for ((seed, program), [a, b, c]) in
            programs.iter().flat_map(|it| INPUTS.map(|inputs| (it, inputs)))
        {
            let mut model = Model::new([a, b, c]);
            assert!(model.block(program).is_ok());
            let runs = THREADS.len() + usize::from(!is_device_only(*seed));
            let expected = [model.words, model.flags.map(i32::from)].concat().repeat(runs);
            let context = format!("seed {seed} on {:?} from {backend}: {program:?}", [a, b, c]);
            let out = device.zeros::<i32>(expected.len()).unwrap();
            let called = loaded.call(&format!("random{seed}"), (&out, a, b, c));
            let got = called
                .and_then(|_| out.read())
                .unwrap_or_else(|error| panic!("{error}\n{context}"));
            assert_eq!(got, expected, "{context}");
        }
    }
}
