//! Softmax along each row, a warp to a row, with the maximum taken out so that nothing overflows.
//!
//! Rows start `stride` elements apart, so that each is aligned for vector loads whatever its length.

mod common;

use common::{Example, Output, Workload, random};
use tir::prelude::*;
use tir::runtime::{Device, Program, Result};

const WARPS: u32 = 4;

/// Takes a column, and the values from that one on.
type Visitor<'a> = &'a dyn Fn(Reg<u32>, &[Reg<f32>]);

fn exp(k: &Kernel, x: Reg<f32>) -> Reg<f32> {
    let power = x * std::f32::consts::LOG2_E;
    ptx!(k, ex2.approx.ftz.f32 power, power);
    power
}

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
            let start = row * stride.cast::<u64>();
            let lane = warp.rank();
            let x = x + start;
            let out = out + start;

            // Visits this lane's share of the row: vectors of four, then one of the last columns.
            let visit = |body: Visitor| {
                k.for_(range(lane, columns / 4).step(32), |i| {
                    let from = x + i * 4;
                    let values = k.regs::<f32, 4>();
                    ptx!(k, ld.global.nc.v4.f32 values, [from]);
                    body(i * 4, &values);
                });
                let tail = (columns & !3) + lane;
                k.if_(lane.lt(columns & 3), || body(tail, &[(x + tail).load()]));
            };

            let most = k.var(f32::NEG_INFINITY);
            visit(&|_, values| values.iter().for_each(|&value| most.set(most.max(value))));
            let most = warp.reduce(most, |a, b| a.max(b));

            let sum = k.var(0.0_f32);
            visit(&|_, values| values.iter().for_each(|&it| sum.set(sum + exp(k, it - most))));
            let scale = 1.0 / warp.reduce(sum, |a, b| a + b);

            visit(&|column, values| {
                let results: Vec<_> = values.iter().map(|&it| exp(k, it - most) * scale).collect();
                let to = out + column;
                match results[..] {
                    [result] => to.store(result),
                    _ => ptx!(k, st.global.v4.f32[to], &results),
                }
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
