//! Prefix sums of any length in two launches: each block's total, then a scan of each block that
//! starts from the totals before it.

mod common;

use common::{Example, Output};
use tir::prelude::*;
use tir::runtime::{Device, Program, Result};

/// Six warps and a quarter: the collectives know which lanes exist.
const THREADS: u32 = 200;

/// The kernels, with their host part.
pub fn module() -> tir::Result<Module> {
    Module::build("scan", |k| {
        let [x, totals, inclusive, exclusive] =
            ["x", "totals", "inclusive", "exclusive"].map(|name| k.param::<Ptr<u32>>(name));
        let n = k.param::<Reg<u32>>("n");
        let launch = Launch::new(n.div_ceil(THREADS), THREADS);
        let add = |a, b| a + b;
        // Threads past the end still take part, with a zero.
        let element = |i: Reg<u32>| {
            let value = k.var(0_u32);
            k.if_(i.lt(n), || value.set((x + i).load()));
            value
        };

        k.device_entry(launch, || {
            let total = k.block_group().reduce(element(k.global_index32()), add);
            k.if_(k.thread_index().eq(0), || (totals + k.block_index()).store(total));
        });

        k.device_entry(launch, || {
            let block = k.block_group();
            let i = k.global_index32();
            let mut before = k.var(0_u32);
            let earlier_blocks = range(k.thread_index(), k.block_index()).step(THREADS);
            k.for_(earlier_blocks, |earlier| before += (totals + earlier).load());
            let before = block.reduce(before, add);
            let value = element(i);
            let with_own = before + block.inclusive_scan(value, add);
            let without_own = before + block.exclusive_scan(value, 0, add);
            k.if_(i.lt(n), || {
                (inclusive + i).store(with_own);
                (exclusive + i).store(without_own);
            });
        });
    })
}

/// The size of the problem.
#[derive(clap::Args)]
pub struct Flags {
    /// How many elements.
    #[arg(long, default_value_t = 1234)]
    n: u32,
}

fn run(device: &Device, program: &Program, &Flags { n }: &Flags) -> Result<Vec<Output>> {
    let x: Vec<u32> = (0..n).map(|i| i.wrapping_mul(2_654_435_761) >> 24).collect();
    let totals = device.zeros::<u32>(n.div_ceil(THREADS) as usize)?;
    let inclusive = device.zeros::<u32>(x.len())?;
    let exclusive = device.zeros::<u32>(x.len())?;
    program.call("scan", (&device.upload(&x)?, &totals, &inclusive, &exclusive, n))?;

    let mut sums = vec![0_u32];
    x.iter().enumerate().for_each(|(i, &x)| sums.push(sums[i].wrapping_add(x)));
    Ok(vec![
        Output::exact("inclusive", inclusive.read()?, sums[1..].to_vec()),
        Output::exact("exclusive", exclusive.read()?, sums[..x.len()].to_vec()),
    ])
}

/// What the command line, the tests and the hardware suite run.
pub const EXAMPLE: Example<Flags> =
    Example { name: "scan", target: Target::Sm80, module: |_, _| module(), run, timing: None };

fn main() -> std::process::ExitCode {
    EXAMPLE.main()
}
