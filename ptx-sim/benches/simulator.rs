//! How fast the simulator runs, as a Markdown table. Every result is checked.

use std::hint::black_box;
use std::time::{Duration, Instant};

use half::f16;
use ptx_sim::{Device, Error, LaunchConfig};

const REPEATS: usize = 5;

const FMA_BLOCKS: u32 = 8;
const FMA_THREADS: u32 = 128;
const FMA_TURNS: u32 = 10_000;
const FMA_TERMS: [f32; 2] = [0.9999, 0.5];
const SAXPY_ELEMENTS: u32 = 1 << 20;
const GEMM_SIZE: u32 = 256;

type Workload = fn(&mut Device) -> Result<Duration, Error>;

fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let start = Instant::now();
    (work(), start.elapsed())
}

/// The kernel's arithmetic, a thread at a time.
#[multiversion::multiversion(targets("x86_64+avx+fma"))]
fn scalar_fma() -> Vec<f32> {
    let [a, b] = black_box(FMA_TERMS);
    let mut results = Vec::new();
    for thread in 0..FMA_BLOCKS * FMA_THREADS {
        let mut x = black_box(thread as f32);
        for _ in 0..4 * FMA_TURNS {
            x = x.mul_add(a, b);
        }
        results.push(x);
    }
    results
}

fn fma(device: &mut Device) -> Result<Duration, Error> {
    let kernel = device.load(include_str!("kernels/fma.ptx"))?.kernel("fma")?;
    let out = device.allocate::<f32>((FMA_BLOCKS * FMA_THREADS) as usize)?;
    let config = LaunchConfig::new(FMA_BLOCKS, FMA_THREADS);
    let [a, b] = FMA_TERMS;
    let (result, time) = timed(|| device.launch(&kernel, config, &[&out, &a, &b, &FMA_TURNS]));
    result?;
    assert_eq!(device.read(out)?, scalar_fma());
    Ok(time)
}

fn saxpy_of(device: &mut Device, elements: u32) -> Result<Duration, Error> {
    let values: Vec<f32> = (0..elements).map(|at| at as f32).collect();
    let x = device.upload(&values)?;
    let y = device.upload(&values)?;
    let config = LaunchConfig::new(elements / 256, 256);
    let (result, time) = timed(|| {
        let kernel = device.load(include_str!("kernels/saxpy.ptx"))?.kernel("saxpy")?;
        device.launch(&kernel, config, &[&2_f32, &x, &y])
    });
    result?;
    assert!(device.read(y)?.iter().zip(values).all(|(y, x)| *y == 3.0 * x));
    Ok(time)
}

fn gemm(device: &mut Device) -> Result<Duration, Error> {
    let n = GEMM_SIZE as usize;
    let matrix = |period| (0..n * n).map(|at| (at % period) as f32 - 3.0).collect::<Vec<_>>();
    let halves = |all: &[f32]| all.iter().map(|x| f16::from_f32(*x).to_bits()).collect::<Vec<_>>();
    let left = matrix(7);
    let right = matrix(11);
    let a = device.upload(&halves(&left))?;
    let b = device.upload(&halves(&right))?;
    let c = device.allocate::<f32>(n * n)?;
    let kernel = device.load(include_str!("kernels/gemm.ptx"))?.kernel("gemm")?;
    let config = LaunchConfig::new([GEMM_SIZE / 32; 2], 128);
    let (result, time) = timed(|| device.launch(&kernel, config, &[&a, &b, &c, &GEMM_SIZE]));
    result?;
    let dot = |at: usize| (0..n).map(|k| left[at / n * n + k] * right[at % n * n + k]).sum();
    assert_eq!(device.read(c)?, (0..n * n).map(dot).collect::<Vec<f32>>());
    Ok(time)
}

/// The best of several runs.
fn measure(workload: Workload, checks: bool, threads: usize) -> Result<Duration, Error> {
    (0..REPEATS).try_fold(Duration::MAX, |best, _| {
        let mut device = Device::new();
        (device.options.checks, device.options.threads) = (checks, threads);
        Ok(best.min(workload(&mut device)?))
    })
}

fn main() -> Result<(), Error> {
    // First, so that it includes building the table.
    let start_up = saxpy_of(&mut Device::new(), 256)?;

    let fmas = f64::from(FMA_BLOCKS * FMA_THREADS * 4 * FMA_TURNS);
    let workloads: [(&str, Workload, f64, &str); 3] = [
        ("FMA loop", fma, fmas, "FMA"),
        ("saxpy, 2^20 elements", |d| saxpy_of(d, SAXPY_ELEMENTS), SAXPY_ELEMENTS.into(), "element"),
        ("`mma` GEMM, 256^3", gemm, GEMM_SIZE.pow(3).into(), "FMA"),
    ];
    println!("| Workload | Checks on | Checks off | Checks on, all cores | Rate, checks on |");
    println!("|---|---|---|---|---|");
    let mut checked = Vec::new();
    for (name, workload, work, unit) in workloads {
        let on = measure(workload, true, 1)?;
        let off = measure(workload, false, 1)?;
        let parallel = measure(workload, true, 0)?;
        let rate = work / on.as_secs_f64() / 1e6;
        println!("| {name} | {on:.1?} | {off:.1?} | {parallel:.1?} | {rate:.0} M {unit}s/s |");
        checked.push(on);
    }
    let scalar =
        (0..REPEATS).map(|_| timed(|| black_box(scalar_fma())).1).min().unwrap_or_default();
    let ratio = checked[0].div_duration_f64(scalar);
    println!(
        "\nThe FMA loop in scalar Rust: {scalar:.1?}. The simulator takes {ratio:.2} times that."
    );
    println!("Loading and running a first small kernel: {start_up:.1?}.");
    Ok(())
}
