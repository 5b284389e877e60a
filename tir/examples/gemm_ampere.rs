//! A `bf16` GEMM for sm_80: `cp.async` keeps several stages in flight, `ldmatrix` loads one step's
//! fragments while `mma` works on the last, and each warp owns 64 by 64 of the result.

mod common;
mod gemm;

use common::Example;
use gemm::{Call, Problem, Schedule, Size, one_of};
use tir::library::{CopyRing, Fragment, Layout, Packed, SharedPool, Swizzle, TileLoader};
use tir::prelude::*;
use tir::runtime::{Device, Program, Result};

/// The K of a stage: 128 bytes, so that a swizzled row covers every bank once.
const TILE_K: u32 = 64;
/// The K of one `mma`.
const STEP_K: u32 = 16;
const LAST_STEP: u32 = TILE_K / STEP_K - 1;
/// The rows and the columns of a warp's share.
const WARP_TILE: u32 = 64;

/// The problem, and the shape of the kernel.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Flags {
    #[command(flatten)]
    size: Size,
    /// The rows of a block's tile.
    #[arg(long, default_value_t = 128, value_parser = one_of(&["64", "128"]))]
    tile_m: u32,
    /// The columns of a block's tile.
    #[arg(long, default_value_t = 128, value_parser = one_of(&["128", "256"]))]
    tile_n: u32,
    /// The stages of K in shared memory.
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(2..=8))]
    stages: u32,
}

/// The kernel, with its host part.
pub fn module(&Flags { tile_m, tile_n, stages, .. }: &Flags) -> tir::Result<Module> {
    let warps_across = tile_n / WARP_TILE;
    let threads = 32 * (tile_m / WARP_TILE) * warps_across;
    Module::build("gemm_ampere", |k| {
        let [a, b, c] = ["a", "b", "c"].map(|name| k.param::<Ptr<bf16>>(name));
        let [m, n, depth] = ["m", "n", "k"].map(|name| k.param::<Reg<u32>>(name));
        k.require((n % 8).eq(0) & (depth % 8).eq(0), "N and K must be multiples of 8");
        k.require(
            ((a.addr() | b.addr() | c.addr()) % 16).eq(0),
            "A, B and C must be aligned to 16 bytes",
        );
        k.require((m | n | depth).lt(1 << 30), "M, N and K must be below 2^30");
        let schedule = Schedule::new(k, [m, n], [tile_m, tile_n]);
        let turns = depth.div_ceil(TILE_K);

        k.device_entry(Launch::new(schedule.count(), threads), || {
            let pool = SharedPool::new(k);
            let a_tiles = pool.tiles::<bf16>(stages, tile_m, TILE_K, Swizzle::Bytes128);
            let b_tiles = pool.tiles::<bf16>(stages, tile_n, TILE_K, Swizzle::Bytes128);
            let [top, left] = schedule.origin(k.block_index());
            let warp = k.thread_index() / 32;
            let lane = k.thread_index() % 32;
            let warp_top = warp / warps_across * WARP_TILE;
            let warp_left = warp % warps_across * WARP_TILE;

            let loaders = [(a, m, top, a_tiles), (b, n, left, b_tiles)].map(
                |(matrix, rows, first, tiles)| {
                    let start = matrix.matrix(depth).row(first);
                    TileLoader::new(k, start, depth, [rows - first, depth], tiles, threads)
                },
            );
            let copy = |stage| {
                for loader in &loaders {
                    loader.copy(stage);
                    loader.right();
                }
            };
            let layouts =
                [Layout::mma_a, Layout::mma_b].map(|layout| layout(WARP_TILE, STEP_K, 16));
            let operands = [layouts; 2].map(|layouts| layouts.map(|layout| Packed::new(k, layout)));
            let load = |stage, step: u32| {
                let [a, b] = &operands[step as usize % 2];
                a.reload(a_tiles.at(stage), warp_top, step * STEP_K);
                b.reload(b_tiles.at(stage), warp_left, step * STEP_K);
            };

            let sums = Fragment::filled(k, Layout::mma_accumulator(WARP_TILE, WARP_TILE), 0.0_f32);
            let ring = CopyRing::new(k, stages);
            ring.prime(copy);
            load(ring.acquire(), 0);
            k.for_(range(0, turns).unroll(Unroll::Never), |_| {
                for step in 0..=LAST_STEP {
                    // The last step's operands are in registers, so its stage can be given up.
                    match step {
                        LAST_STEP => load(ring.acquire(), 0),
                        _ => load(ring.reading(), step + 1),
                    }
                    if step == 0 {
                        ring.fill(copy);
                    }
                    let [a, b] = &operands[step as usize % 2];
                    sums.multiply_add(a, b);
                }
            });

            // The result passes through the stages' memory, so that it is stored in whole lines.
            ring.drain();
            let staged = b_tiles.joined().split(WARP_TILE).at(warp);
            sums.narrow::<bf16>().store(staged, 0, 0);
            ptx!(k, bar.warp.sync 0xffffffff);
            let row = top + warp_top + lane / 8;
            let column = left + warp_left + lane % 8 * 8;
            let rows_left = column.lt(n).select((m - row).bitcast::<i32>(), 0);
            let mut target = c.byte_add(n.mul_wide(row * 2)) + column;
            let halves = [0, 4].map(|down| staged.element(lane / 8 + down, lane % 8 * 8));
            for (down, source) in (0..WARP_TILE).step_by(4).zip(halves.iter().cycle()) {
                let eight = k.regs::<B32, 4>();
                ptx!(k, {
                    ld.shared.v4.b32 eight, source.at(down / 8 * 8 * WARP_TILE);
                    @(rows_left.gt(down as i32)) st.global.v4.b32 [target], eight;
                });
                target += n * 4;
            }
        });
    })
}

fn prepare(device: &Device, program: &Program, &Flags { size, .. }: &Flags) -> Result<Call> {
    let (problem, [a, b]) = Problem::random(device, size)?;
    let c = problem.c.slice(..)?;
    problem.solved_by(program, "gemm_ampere", (&a, &b, &c, size.m, size.n, size.k))
}

/// What the command line, the tests and the hardware suite run.
pub const EXAMPLE: Example<Flags> = Example {
    name: "gemm_ampere",
    target: Target::Sm80,
    module: |_, flags| module(flags),
    run: |device, program, flags| prepare(device, program, flags)?.run(),
    timing: Some((&["--m=8192", "--n=8192", "--k=8192"], |device, program, flags| {
        Ok(prepare(device, program, flags)?.workload(16))
    })),
};

fn main() -> std::process::ExitCode {
    EXAMPLE.main()
}
