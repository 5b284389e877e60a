//! `y = a * x + y`, four elements to a thread, with a tail for any length.

mod common;

use common::{Example, Output, Workload, random};
use tir::prelude::*;
use tir::runtime::{Device, Program, Result};

const THREADS: u32 = 256;

/// The kernel, with its host part.
pub fn module() -> tir::Result<Module> {
    Module::build("saxpy", |k| {
        let a = k.param::<Reg<f32>>("a");
        let [x, y] = ["x", "y"].map(|name| k.param::<Ptr<f32>>(name));
        let n = k.param::<Reg<u32>>("n");

        // This runs on the host, at every call.
        k.require(((x.addr() | y.addr()) % 16).eq(0), "`x` and `y` are aligned to 16 bytes");
        let blocks = n.div_ceil(4 * THREADS);

        k.device_entry(Launch::new(blocks, THREADS), || {
            let first = k.global_index() * 4;
            let n = n.cast::<u64>();
            let whole_vector = || {
                let xs = k.regs::<f32, 4>();
                let ys = k.regs::<f32, 4>();
                let x = x + first;
                let y = y + first;
                ptx!(k, {
                    ld.global.nc.v4.f32 xs, [x];
                    ld.global.v4.f32 ys, [y];
                });
                for (x, y) in xs.into_iter().zip(ys) {
                    ptx!(k, fma.rn.f32 y, a, x, y);
                }
                ptx!(k, st.global.v4.f32[y], ys);
            };
            let tail = || {
                k.for_(range(first, n), |i| {
                    let xi = (x + i).load();
                    let yi = (y + i).load();
                    ptx!(k, fma.rn.f32 yi, a, xi, yi);
                    (y + i).store(yi);
                });
            };
            k.if_else((first + 4).le(n), whole_vector, tail);
        });
    })
}

/// The size of the problem.
#[derive(clap::Args)]
pub struct Flags {
    /// How many elements.
    #[arg(long, default_value_t = 10_003)]
    n: u32,
}

fn run(device: &Device, program: &Program, &Flags { n }: &Flags) -> Result<Vec<Output>> {
    let a = 2.5_f32;
    let x = random(1, n as usize);
    let y = random(2, n as usize);
    let result = device.upload(&y)?;
    program.call("saxpy", (a, &device.upload(&x)?, &result, n))?;
    let expected = x.iter().zip(&y).map(|(&x, &y)| a.mul_add(x, y));
    Ok(vec![Output::exact("y", result.read()?, expected)])
}

fn workload(device: &Device, program: &Program, &Flags { n }: &Flags) -> Result<Workload> {
    let x = device.zeros::<f32>(n as usize)?;
    let y = device.zeros::<f32>(n as usize)?;
    let call = program.function("saxpy")?.prepare((2.5_f32, &x, &y, n))?;
    Ok(Workload { call, bytes: 12 * u64::from(n), gemm: None })
}

/// What the command line, the tests and the hardware suite run.
pub const EXAMPLE: Example<Flags> = Example {
    name: "saxpy",
    target: Target::Sm80,
    module: |_, _| module(),
    run,
    timing: Some((&["--n", "67108867"], workload)),
};

fn main() -> std::process::ExitCode {
    EXAMPLE.main()
}
