//! The ready GEMM, with the variant that suits `--target` and the size. With `--bias`, a closure adds
//! a bias and applies ReLU inside the kernel.

mod common;

use clap::value_parser;
use common::{Example, Job, Output, random};
use ptx_kernels::Kernels;
use ptx_kernels::gemm::{Epilogue, Gemm, Input};
use tir::prelude::*;
use tir::runtime::{Error, Result};

/// The most elements of an array, which the reference holds in memory too.
const MOST_ELEMENTS: u64 = 1 << 28;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Type {
    F16,
    Bf16,
}

/// The default sizes divide no tile, so that every edge has a tail.
#[derive(Clone, Copy, clap::Args)]
struct Flags {
    /// The rows of A and of D.
    #[arg(long, default_value_t = 300)]
    m: u32,
    /// The rows of B and the columns of D.
    #[arg(long, default_value_t = 328)]
    n: u32,
    /// The columns of A and of B.
    #[arg(long, default_value_t = 352)]
    k: u32,
    /// The type of A, B and D.
    #[arg(long = "type", value_enum, default_value = "bf16")]
    ty: Type,
    /// How many products to compute.
    #[arg(long, default_value_t = 1)]
    batches: u32,
    /// Cut the rows into this many groups of growing size, each with its own B.
    #[arg(long, conflicts_with = "batches", value_parser = value_parser!(u32).range(1..=4096))]
    groups: Option<u32>,
    /// The shares of K [default: enough to fill the device]
    #[arg(long)]
    split_k: Option<u32>,
    /// Add a bias to each column, and apply ReLU.
    #[arg(long)]
    bias: bool,
}

fn bias_and_relu() -> tir::Result<Epilogue> {
    Epilogue::new(|k| {
        let bias = k.param::<Ptr<f32>>("bias");
        move |_, sum, at| (sum + (bias + at.column).load()).max(0.0)
    })
}

fn len(shape: [u32; 3]) -> Result<usize> {
    let len =
        shape.into_iter().fold(1, |len: u64, length| len.saturating_mul(length.max(1).into()));
    if len > MOST_ELEMENTS {
        return Err(Error::Argument(format!(
            "an array of {shape:?} is too large for this example"
        )));
    }
    Ok(shape.into_iter().product::<u32>() as usize)
}

fn job<T: Input + Into<f64>>(kernels: &Kernels, flags: Flags, round: fn(f32) -> T) -> Result<Job> {
    let Flags { m, n, k, batches, groups, .. } = flags;
    let values = |seed, shape| {
        Ok::<_, Error>(Vec::from_iter(random(seed, len(shape)?).into_iter().map(round)))
    };
    let count = len([batches, m, n])?;
    let a = values(1, [batches, m, k])?;
    let b = values(2, [groups.unwrap_or(batches), n, k])?;
    let bias = random(3, n as usize);
    let parts = u64::from(groups.unwrap_or(1));
    let offsets =
        Vec::from_iter((0..=parts).map(|at| (u64::from(m) * at * at / (parts * parts)) as u32));

    let device = kernels.device();
    let operands = [device.upload(&a)?, device.upload(&b)?];
    let bias_buffer = device.upload(&bias)?;
    let offsets_buffer = device.upload(&offsets)?;
    // An element that the kernel misses stays NaN, which matches nothing.
    let d = device.upload(&vec![round(f32::NAN); count])?;
    let mut problem = Gemm::new(m, n, k).batches(batches);
    if groups.is_some() {
        problem = problem.groups(&offsets_buffer);
    }
    if let Some(shares) = flags.split_k {
        problem = problem.split_k(shares);
    }
    if flags.bias {
        problem = problem.epilogue(&bias_and_relu()?).operand(&bias_buffer);
    }
    let calls = kernels.prepare(|kernels| kernels.gemm(problem, &operands[0], &operands[1], &d))?;

    let [m, n, k] = [m, n, k].map(|length| length as usize);
    let expected = move |at: usize| {
        let row = at / n;
        let group = offsets.partition_point(|&start| start as usize <= row % m) - 1;
        let b_row = (row / m + group) * n + at % n;
        let terms = a[row * k..][..k].iter().zip(&b[b_row * k..][..k]);
        let sum: f64 = terms.map(|(&a, &b)| a.into() * b.into()).sum();
        if flags.bias { (sum + f64::from(bias[at % n])).max(0.0) } else { sum }
    };
    // Rounding to `bf16` errs by up to 2^-8.
    let outputs =
        move || Ok(vec![Output::exact("d", d.read()?, (0..count).map(expected)).within(0.005)]);
    Ok(Job { calls, outputs: Box::new(outputs) })
}

fn prepare(kernels: &Kernels, &flags: &Flags) -> Result<Job> {
    match flags.ty {
        Type::F16 => job(kernels, flags, f16::from_f32),
        Type::Bf16 => job(kernels, flags, bf16::from_f32),
    }
}

const EXAMPLE: Example<Flags> = Example { name: "gemm", target: Target::Sm80, prepare };

fn main() -> std::process::ExitCode {
    EXAMPLE.main()
}

#[test]
fn it_matches_its_reference_on_each_generation() {
    for (target, flags, count) in [
        ("sm_80", "--type f16 --batches 2 --bias", 960),
        ("sm_80", "--groups 7 --split-k 2 --bias", 480),
        ("sm_90a", "--seed 1", 480),
        ("sm_100a", "--seed 2", 480),
    ] {
        let line = format!("--target {target} --device sim --strict --m 20 --n 24 --k 72 {flags}");
        let verdict = EXAMPLE.run(&line).unwrap();
        assert!(verdict.starts_with(&format!("gemm for {target}, direct")), "{verdict}");
        assert!(verdict.contains(&format!("all {count} values match")), "{verdict}");
    }
}

#[test]
fn blackwell_multiplies_with_a_pair_of_blocks() {
    let ptx = EXAMPLE.run("--target sm_100a --emit ptx").unwrap();
    assert!(ptx.contains("tcgen05.mma.cta_group::2"), "{ptx}");
}
