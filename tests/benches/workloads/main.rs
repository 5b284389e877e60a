//! The simulator's time and heap on everyday kernels, with every check on, and how both grow at ten
//! times the work. Prints a Markdown table. Every result is checked.

mod heap;
mod kernels;

use std::error::Error;
use std::time::{Duration, Instant};

use kernels::THREADS;
use ptx_kernels::Kernels;
use ptx_kernels::attention::Attention;
use tir::prelude::*;
use tir::runtime::{BufferElement, Device, Program, Simulator};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Runs so many times its usual work.
type Workload = fn(&Device, usize) -> Result<Cost>;

const REPEATS: usize = 2;
const ELEMENTS: usize = 1 << 22;
const TILED_SIZE: usize = 256;
const TENSOR_SIZE: usize = 512;
/// The queries of a head, and its keys.
const TOKENS: usize = 256;
const HEAD_SIZE: usize = 64;

/// What a launch takes, beyond its buffers.
#[derive(Clone, Copy)]
struct Cost {
    time: Duration,
    peak_bytes: usize,
}

impl Cost {
    fn of(launch: impl FnOnce() -> tir::runtime::Result<()>) -> Result<Self> {
        let start = Instant::now();
        let (outcome, peak_bytes) = heap::peak_of(launch);
        outcome?;
        Ok(Self { time: start.elapsed(), peak_bytes })
    }
}

fn load(device: &Device, module: tir::Result<Module>) -> Result<Program> {
    Ok(device.load(&module?.compile(Target::Sm80)?, Backend::Direct)?)
}

/// Small integers, whose sums are exact in any order.
fn numbers(seed: u64, count: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| random.i8(-3..=3).into()).collect()
}

fn halves(values: &[f32]) -> Vec<f16> {
    values.iter().copied().map(f16::from_f32).collect()
}

/// `a * b`, where `b` is `n` by `n`.
fn product(a: &[f32], b: &[f32], n: usize) -> Vec<f32> {
    let mut c = vec![0.0; a.len()];
    for (sums, factors) in c.chunks_mut(n).zip(a.chunks(n)) {
        for (factor, row) in factors.iter().zip(b.chunks(n)) {
            sums.iter_mut().zip(row).for_each(|(sum, other)| *sum += factor * other);
        }
    }
    c
}

/// `module` multiplies `copies * n` rows of `n` elements by a square matrix.
fn gemm<T: BufferElement>(
    device: &Device,
    module: tir::Result<Module>,
    [n, copies]: [usize; 2],
    convert: fn(&[f32]) -> Vec<T>,
) -> Result<Cost> {
    let program = load(device, module)?;
    let m = copies * n;
    let left = numbers(1, m * n);
    let right = numbers(2, n * n);
    let a = device.upload(&convert(&left))?;
    let b = device.upload(&convert(&right))?;
    let c = device.zeros::<f32>(m * n)?;
    let cost = Cost::of(|| program.call("kernel", (&a, &b, &c, m as u32, n as u32)).map(drop))?;
    assert!(c.read()? == product(&left, &right, n), "the product is wrong");
    Ok(cost)
}

fn reduce(device: &Device, count: usize, is_atomic: bool) -> Result<Cost> {
    let program = load(device, kernels::reduce(is_atomic))?;
    let values = numbers(1, count);
    let parts = values.chunks(if is_atomic { count } else { THREADS as usize });
    let expected: Vec<f32> = parts.map(|part| part.iter().sum()).collect();
    let x = device.upload(&values)?;
    let sums = device.zeros::<f32>(expected.len())?;
    let cost = Cost::of(|| program.call("kernel", (&x, &sums, count as u32)).map(drop))?;
    assert!(sums.read()? == expected, "the sums are wrong");
    Ok(cost)
}

/// `module` adds one to each element, whose type `convert` gives.
fn add_one<T: BufferElement + PartialEq>(
    device: &Device,
    module: tir::Result<Module>,
    count: usize,
    convert: fn(f32) -> T,
) -> Result<Cost> {
    let program = load(device, module)?;
    let values = numbers(1, count);
    let x = device.upload(&Vec::from_iter(values.iter().map(|value| convert(*value))))?;
    let y = device.zeros::<T>(count)?;
    let cost = Cost::of(|| program.call("kernel", (&x, &y, count as u32)).map(drop))?;
    let expected = values.iter().map(|value| convert(value + 1.0));
    assert!(y.read()?.into_iter().eq(expected), "an element is wrong");
    Ok(cost)
}

/// What one query makes of the `keys` and `values` of its head.
fn attend(query: &[f32], keys: &[f32], values: &[f32]) -> [f32; HEAD_SIZE] {
    let mut sums = [0.0; HEAD_SIZE];
    let mut total = 0.0;
    for (key, value) in keys.chunks(HEAD_SIZE).zip(values.chunks(HEAD_SIZE)) {
        let score: f32 = query.iter().zip(key).map(|(a, b)| a * b).sum();
        let weight = (score / (HEAD_SIZE as f32).sqrt()).exp();
        total += weight;
        sums.iter_mut().zip(value).for_each(|(sum, value)| *sum += weight * value);
    }
    sums.map(|sum| sum / total)
}

/// So many `sequences`, with one head each.
fn attention(device: &Device, sequences: usize) -> Result<Cost> {
    const SEQUENCE: usize = TOKENS * HEAD_SIZE;
    let count = sequences * SEQUENCE;
    // Elements are between -1 and 1, where the kernel's error is documented.
    let inputs = [1, 2, 3].map(|seed| Vec::from_iter(numbers(seed, count).iter().map(|x| x / 4.0)));
    let [q, k, v] = inputs.each_ref().map(|input| device.upload(&halves(input)));
    let (q, k, v) = (q?, k?, v?);
    let output = device.zeros::<f16>(count)?;
    let problem =
        || Attention::new(TOKENS as _, TOKENS as _, 1, HEAD_SIZE as _).batches(sequences as _);
    let kernels = Kernels::new(device);
    let calls = kernels.prepare(|it| it.attention(problem(), &q, &k, &v, &output))?;
    let cost = Cost::of(|| calls.launch())?;

    let [queries, keys, values] = &inputs;
    let expected = queries.chunks(HEAD_SIZE).enumerate().flat_map(|(token, query)| {
        let start = token / TOKENS * SEQUENCE;
        attend(query, &keys[start..][..SEQUENCE], &values[start..][..SEQUENCE])
    });
    let is_close = |(got, wanted): (f16, f32)| (got.to_f32() - wanted).abs() <= 1.0 / 1024.0;
    assert!(output.read()?.into_iter().zip(expected).all(is_close), "the attention is wrong");
    Ok(cost)
}

/// The quickest of so many runs, each on a new device. If `threads` is 0, they have all cores.
fn measure(workload: Workload, scale: usize, threads: usize, runs: usize) -> Result<Cost> {
    let run = || workload(&Simulator::new().strict(true).threads(threads).open(), scale);
    (1..runs).try_fold(run()?, |best, _| Ok(std::cmp::min_by_key(best, run()?, |cost| cost.time)))
}

fn main() -> Result<()> {
    let workloads: [(&str, Workload); 7] = [
        ("Tiled GEMM, 256³", |device, scale| {
            gemm(device, kernels::tiled_gemm(), [TILED_SIZE, scale], <[f32]>::to_vec)
        }),
        ("`wmma` GEMM, 512³", |device, scale| {
            gemm(device, kernels::tensor_gemm(), [TENSOR_SIZE, scale], halves)
        }),
        ("Sums of 2²² floats, by block", |device, scale| reduce(device, scale * ELEMENTS, false)),
        ("Their total, by atomics", |device, scale| reduce(device, scale * ELEMENTS, true)),
        ("Adding one to 2²² floats", |device, scale| {
            add_one(device, kernels::map::<f32>(|x| x + 1.0), scale * ELEMENTS, |x| x)
        }),
        ("Adding one to 2²² bytes", |device, scale| {
            add_one(
                device,
                kernels::map::<i8>(|x| (x.cast::<i32>() + 1).cast()),
                scale * ELEMENTS,
                |x| x as i8,
            )
        }),
        ("Attention, 4 sequences of 256 by 64", |device, scale| attention(device, scale * 4)),
    ];
    println!(
        "| Workload | One core | All cores | Peak heap | Time at 10× the work | Heap at 10× |"
    );
    println!("|---|--:|--:|--:|--:|--:|");
    for (name, workload) in workloads {
        let alone = measure(workload, 1, 1, REPEATS)?;
        let parallel = measure(workload, 1, 0, REPEATS)?;
        let large = measure(workload, 10, 1, 1)?;
        println!(
            "| {name} | {:.0?} | {:.0?} | {:.1} MiB | {:.1}× | {:.1}× |",
            alone.time,
            parallel.time,
            alone.peak_bytes as f64 / f64::from(1 << 20),
            large.time.div_duration_f64(alone.time),
            large.peak_bytes as f64 / alone.peak_bytes as f64,
        );
    }
    println!("\nThe heap is what a launch on one core takes beyond its buffers.");
    Ok(())
}
