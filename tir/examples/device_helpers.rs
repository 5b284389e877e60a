//! Private typed functions: a weighted-ReLU reduction and an acquire polling loop on the device,
//! and a helper that both sides call.
//!
//! Once `ready` is not 0, `out[row]` becomes the sum of `weights[i] * max(x[row][i], 0)`.

mod common;

use common::{Example, NoFlags, Output, random};
use tir::prelude::*;
use tir::runtime::{Device, Program, Result};

const WARPS: u32 = 4;

/// The kernel, with its host part.
pub fn module() -> tir::Result<Module> {
    let m = ModuleBuilder::new();

    // The host sizes the grid with this and the device counts its turns, so it is bound to both.
    let tiles = m.private("tiles", |_, (length, tile): (Reg<u32>, Reg<u32>)| length.div_ceil(tile));

    let wait_until_set = m.private("wait_until_set", |k, flag: Ptr<u32>| {
        let seen = k.reg::<u32>();
        k.loop_(|| {
            ptx!(k, ld.acquire.gpu.global.u32 seen, [flag]);
            k.break_if(seen.ne(0));
        });
    });

    let weighted_relu =
        m.private("weighted_relu", |k, (x, weights, length): (Ptr<f32>, Ptr<f32>, Reg<u32>)| {
            let mut sum = k.var(0.0);
            let lane = k.lane();
            k.for_(range(0, k.call(tiles, (length, k.var(32)))), |turn| {
                let i = turn * 32 + lane;
                k.if_(i.lt(length), || {
                    let relu = (x + i).load().max(0.0);
                    let weight = (weights + i).load();
                    ptx!(k, fma.rn.f32 sum, relu, weight, sum);
                });
            });
            let other = k.reg::<f32>();
            for distance in [16, 8, 4, 2, 1] {
                ptx!(k, shfl.sync.bfly.b32 other, sum, distance, 31, 0xffffffff);
                sum += other;
            }
            sum
        });

    m.exposed("device_helpers", |k| {
        let [x, weights, out] = ["x", "weights", "out"].map(|name| k.param::<Ptr<f32>>(name));
        let ready = k.param::<Ptr<u32>>("ready");
        let [rows, length] = ["rows", "length"].map(|name| k.param::<Reg<u32>>(name));
        let blocks = k.call(tiles, (rows, k.var(WARPS)));
        k.device_entry(Launch::new(blocks, 32 * WARPS), || {
            let row = k.block_index() * WARPS + k.thread_index() / 32;
            k.if_(row.ge(rows), || k.return_(()));
            k.call(wait_until_set, ready);
            let start = x + row.cast::<u64>() * length.cast::<u64>();
            let sum = k.call(weighted_relu, (start, weights, length));
            k.if_(k.lane().eq(0), || (out + row).store(sum));
        });
    });
    m.finish()
}

fn run(device: &Device, program: &Program, _: &NoFlags) -> Result<Vec<Output>> {
    // Neither size fills its last tile.
    let rows = 7;
    let length = 45;
    let x = random(1, rows * length);
    let weights = random(2, length);
    let out = device.zeros::<f32>(rows)?;
    let ready = device.upload(&[1_u32])?;
    program.call(
        "device_helpers",
        (&device.upload(&x)?, &device.upload(&weights)?, &out, &ready, rows as u32, length as u32),
    )?;
    let sum = |row: &[f32]| row.iter().zip(&weights).map(|(x, w)| w * x.max(0.0)).sum::<f32>();
    Ok(vec![Output::exact("out", out.read()?, x.chunks(length).map(sum)).within(1e-5)])
}

/// What the command line, the tests and the hardware suite run.
pub const EXAMPLE: Example = Example {
    name: "device_helpers",
    target: Target::Sm80,
    module: |_, _| module(),
    run,
    timing: None,
};

fn main() -> std::process::ExitCode {
    EXAMPLE.main()
}
