//! A random predicated kernel that passes the checks gives the same results through both back
//! ends, whatever its undefined destinations hold.

use fastrand::Rng;
use ptx_sim::{Device, LaunchConfig};
use tir::prelude::*;

const THREADS: usize = 32;
const VALUES: usize = 3;

struct Writer<'a> {
    k: &'a Kernel,
    random: Rng,
    values: [Reg<u32>; VALUES],
    predicates: [Reg<bool>; 2],
}

impl Writer<'_> {
    fn block(&mut self, depth: u32) {
        for _ in 0..self.random.u32(1..6 - depth) {
            self.statement(depth);
        }
    }

    fn statement(&mut self, depth: u32) {
        let [d, a, b] = [(); 3].map(|()| self.values[self.random.usize(..VALUES)]);
        let [p, q] = [(); 2].map(|()| self.predicates[self.random.usize(..2)]);
        let k = self.k;
        let constant = self.random.u32(1..100);
        match self.random.u32(..if depth < 2 { 14 } else { 10 }) {
            0 | 1 => ptx!(k, @p add.u32 d, a, constant),
            2 => ptx!(k, #[preserve_dst] @p xor.b32 d, a, b),
            3 => ptx!(k, #[preserve_dst] @!p mul.lo.u32 d, a, constant),
            4 | 5 => ptx!(k, selp.u32 d, a, b, p),
            6 => d.set(a + b * constant),
            7 => p.set((a & 2).eq(0)),
            8 => p.set(p & q),
            9 => ptx!(k, { @p mul.lo.u32 d, d, 3; selp.u32 d, d, constant, p }),
            10 => k.if_(p, || self.block(depth + 1)),
            11 => k.if_(!p, || self.block(depth + 1)),
            _ => k.for_(0..3_u32, |_| {
                self.block(depth + 1);
                constant.is_multiple_of(2).then(|| k.break_if(q));
            }),
        }
    }
}

fn kernel(m: &ModuleBuilder, seed: u64) {
    m.exposed(&format!("random{seed}"), |k| {
        let out = k.param::<Ptr<u32>>("out");
        k.device_entry(Launch::new(1, THREADS as u32), || {
            let tid = k.thread_index();
            let values = [3, 5, 7].map(|factor| tid * factor);
            let predicates = [1, 4].map(|bit| (tid & bit).ne(0));
            Writer { k, random: Rng::with_seed(seed), values, predicates }.block(0);
            (0..)
                .zip(values)
                .for_each(|(at, value)| (out + (tid * VALUES as u32 + at)).store(value));
        });
    });
}

/// Every kernel's results, with the simulator's own checks off and `undefined` in unwritten registers.
fn results(ptx: &str, kernels: &[&str], undefined: u32) -> Vec<Vec<u32>> {
    let mut device = Device::new();
    (device.options.checks, device.options.undefined_value) = (false, undefined);
    let module = device.load(ptx).unwrap();
    let out = device.allocate::<u32>(THREADS * VALUES).unwrap();
    let run = |name: &&str| {
        device
            .launch(&module.kernel(name).unwrap(), LaunchConfig::new(1, THREADS as u32), &[&out])
            .unwrap();
        device.read(out).unwrap()
    };
    kernels.iter().map(run).collect()
}

#[test]
fn checked_kernels_do_not_depend_on_undefined_values() {
    const SEEDS: u64 = 300;
    let passing = (0..SEEDS).filter(|&seed| {
        let m = ModuleBuilder::new();
        kernel(&m, seed);
        m.finish().unwrap().compile(Target::Sm80).is_ok()
    });
    let passing: Vec<u64> = passing.collect();
    let m = ModuleBuilder::new();
    assert!(
        (SEEDS / 4..SEEDS * 3 / 4).contains(&(passing.len() as u64)),
        "{} pass, which tests little",
        passing.len()
    );
    passing.iter().for_each(|&seed| kernel(&m, seed));
    let compiled = m.finish().unwrap().compile(Target::Sm80).unwrap();
    let kernels: Vec<&str> = compiled.kernels().collect();
    tests::tools();
    let direct = compiled.ptx();
    let nvrtc = compiled.ptx_from(Backend::Nvrtc).unwrap();
    let expected = results(&direct, &kernels, 0);
    for undefined in [0, u32::MAX, 0x5a5a_5a5a] {
        for ((name, got), expected) in
            kernels.iter().zip(results(&nvrtc, &kernels, undefined)).zip(&expected)
        {
            assert_eq!(&got, expected, "{name}, with {undefined:#x} where nothing is defined");
        }
    }
}
