//! Softmax along each row, a warp to a row, with the maximum taken out so that nothing overflows.
//!
//! Rows start `stride` elements apart, so that each is aligned for vector loads whatever its length.
//! This is the short way to write it; `ptx_kernels::rows` has one that reads each row only once.

mod common;

use common::{Example, Output, Workload, random};
use tir::prelude::*;
use tir::runtime::{Device, Program, Result};

const WARPS: u32 = 4;

/// The kernel, with its host part.
pub fn module() -> tir::Result<Module> {
    Module::build("softmax", |k| {
        let [x, out] = ["x", "out"].map(|name| k.param::<Ptr<f32>>(name));
        let [rows, columns, stride] =
            ["rows", "columns", "stride"].map(|name| k.param::<Reg<u32>>(name));
        k.require(((x.addr() | out.addr()) % 16).eq(0), "the buffers are aligned to 16 bytes");
        k.require((stride % 4).eq(0), "`stride` is a multiple of 4");
        k.require(columns.le(stride), "a row fits in `stride`");

        k.device_entry(Launch::new(rows.div_ceil(WARPS), 32 * WARPS), || {
            let row = k.global_index() / 32;
            let warp = k.group(32);
            k.if_(row.ge(rows.cast::<u64>()), || k.return_(()));
            let [x, out] = [x, out].map(|matrix| matrix.matrix(stride).row(row));
            let starts = range(warp.rank() * 4, columns).step(32 * 4);
            let load = |start| x.load_masked::<4>(start, columns, f32::NEG_INFINITY);

            let most = k.var(f32::NEG_INFINITY);
            k.for_(starts, |start| most.set(load(start).into_iter().fold(most, Reg::max)));
            let most = warp.reduce(most, |a, b| a.max(b));
            let powers = |start| load(start).map(|value| (value - most).exp_approx());

            let sum = k.var(0.0_f32);
            k.for_(starts, |start| sum.set(powers(start).into_iter().fold(sum, |a, b| a + b)));
            let scale = warp.reduce(sum, |a, b| a + b).recip();

            k.for_(starts, |start| {
                out.store_masked(&powers(start).map(|it| it * scale), start, columns)
            });
        });
    })
}

/// The size of the problem.
#[derive(clap::Args)]
pub struct Flags {
    /// How many rows.
    #[arg(long, default_value_t = 7)]
    rows: u32,
    /// The length of a row.
    #[arg(long, default_value_t = 333, value_parser = clap::value_parser!(u32).range(1..1 << 31))]
    columns: u32,
}

fn run(device: &Device, program: &Program, flags: &Flags) -> Result<Vec<Output>> {
    let &Flags { rows, columns } = flags;
    let stride = flags.columns.next_multiple_of(4);
    // The exponentials of these overflow an `f32`.
    let x: Vec<_> = random(1, rows as usize * stride as usize).iter().map(|x| x + 100.0).collect();
    let out = device.zeros::<f32>(x.len())?;
    program.call("softmax", (&device.upload(&x)?, &out, rows, columns, stride))?;

    let expected = x.chunks(stride as usize).flat_map(|padded| {
        let powers = padded[..columns as usize].iter().map(|&x| f64::from(x).exp());
        let sum: f64 = powers.clone().sum();
        powers.map(move |power| power / sum).chain(std::iter::repeat(0.0)).take(padded.len())
    });
    Ok(vec![Output::exact("out", out.read()?, expected).within(2e-5 / f64::from(columns))])
}

fn workload(device: &Device, program: &Program, flags: &Flags) -> Result<Workload> {
    let &Flags { rows, columns } = flags;
    let stride = flags.columns.next_multiple_of(4);
    let len = rows as usize * stride as usize;
    let x = device.zeros::<f32>(len)?;
    let out = device.zeros::<f32>(len)?;
    let call = program.function("softmax")?.prepare((&x, &out, rows, columns, stride))?;
    Ok(Workload { call, bytes: 8 * len as u64, gemm: None })
}

/// What the command line, the tests and the hardware suite run.
pub const EXAMPLE: Example<Flags> = Example {
    name: "softmax",
    target: Target::Sm80,
    module: |_, _| module(),
    run,
    timing: Some((&["--rows", "65536", "--columns", "1024"], workload)),
};

fn main() -> std::process::ExitCode {
    EXAMPLE.main()
}
