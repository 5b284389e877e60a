//! RMS normalisation: `out = x * weight / sqrt(mean(x²) + ε)` along each row, a block to a row.
//!
//! Rows start `stride` elements apart, so that each is aligned for vector loads whatever its length.
//! This is the short way to write it; `ptx_kernels::rows` has one that reads each row only once.

mod common;

use common::{Example, Output, Workload, random};
use tir::prelude::*;
use tir::runtime::{Device, Program, Result};

const THREADS: u32 = 128;
const EPSILON: f32 = 1e-5;

/// The kernel, with its host part.
pub fn module() -> tir::Result<Module> {
    Module::build("rmsnorm", |k| {
        let [x, weight, out] = ["x", "weight", "out"].map(|name| k.param::<Ptr<f32>>(name));
        let [rows, columns, stride] =
            ["rows", "columns", "stride"].map(|name| k.param::<Reg<u32>>(name));
        let addresses = x.addr() | weight.addr() | out.addr();
        k.require((addresses % 16).eq(0), "the buffers are aligned to 16 bytes");
        k.require((stride % 4).eq(0), "`stride` is a multiple of 4");
        k.require(columns.le(stride), "a row fits in `stride`");

        k.device_entry(Launch::new(rows, THREADS), || {
            let [x, out] = [x, out].map(|matrix| matrix.matrix(stride).row(k.block_index()));
            let starts = range(k.thread_index() * 4, columns).step(THREADS * 4);

            let squares = k.var(0.0_f32);
            k.for_(starts, |start| {
                for value in x.load_masked::<4>(start, columns, 0.0) {
                    squares.set(value.mul_add(value, squares));
                }
            });
            let mean = k.block_group().reduce(squares, |a, b| a + b) / columns.cast::<f32>();
            let scale = (mean + EPSILON).rsqrt_approx();

            k.for_(starts, |start| {
                let [values, weights] =
                    [x, weight].map(|it| it.load_masked::<4>(start, columns, 0.0));
                let results = [0, 1, 2, 3].map(|at| values[at] * scale * weights[at]);
                out.store_masked(&results, start, columns);
            });
        });
    })
}

/// The size of the problem.
#[derive(clap::Args)]
pub struct Flags {
    /// How many rows.
    #[arg(long, default_value_t = 5)]
    rows: u32,
    /// The length of a row.
    #[arg(long, default_value_t = 1003, value_parser = clap::value_parser!(u32).range(1..1 << 31))]
    columns: u32,
}

fn run(device: &Device, program: &Program, flags: &Flags) -> Result<Vec<Output>> {
    let &Flags { rows, columns } = flags;
    let stride = flags.columns.next_multiple_of(4);
    let x = random(1, rows as usize * stride as usize);
    let weight = random(2, columns as usize);
    let out = device.zeros::<f32>(x.len())?;
    let x_buffer = device.upload(&x)?;
    let weight_buffer = device.upload(&weight)?;
    program.call("rmsnorm", (&x_buffer, &weight_buffer, &out, rows, columns, stride))?;

    let expected = x.chunks(stride as usize).flat_map(|padded| {
        let row = &padded[..columns as usize];
        let mean = row.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>() / f64::from(columns);
        let scale = (mean + f64::from(EPSILON)).sqrt().recip();
        let results = row.iter().zip(&weight).map(move |(x, w)| f64::from(x * w) * scale);
        results.chain(std::iter::repeat(0.0)).take(padded.len())
    });
    Ok(vec![Output::exact("out", out.read()?, expected).within(1e-5)])
}

fn workload(device: &Device, program: &Program, flags: &Flags) -> Result<Workload> {
    let &Flags { rows, columns } = flags;
    let stride = flags.columns.next_multiple_of(4);
    let len = rows as usize * stride as usize;
    let [x, weight, out] = [len, columns as usize, len].map(|len| device.zeros::<f32>(len));
    let call =
        program.function("rmsnorm")?.prepare((&x?, &weight?, &out?, rows, columns, stride))?;
    Ok(Workload { call, bytes: 8 * len as u64, gemm: None })
}

/// What the command line, the tests and the hardware suite run.
pub const EXAMPLE: Example<Flags> = Example {
    name: "rmsnorm",
    target: Target::Sm80,
    module: |_, _| module(),
    run,
    timing: Some((&["--rows", "16384", "--columns", "4096"], workload)),
};

fn main() -> std::process::ExitCode {
    EXAMPLE.main()
}
