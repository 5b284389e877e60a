//! A `bf16` GEMM for sm_80: `cp.async` keeps several stages in flight, `ldmatrix` loads one step's
//! fragments while `mma` works on the last, and each warp owns 64 by 64 of the result.

mod common;
mod gemm;

use common::Example;
use gemm::{Call, Problem, Product, Size, one_of};
use tir::library::{Fragment, MmaRing, Schedule, SharedPool, TileLoader};
use tir::prelude::*;
use tir::runtime::{Device, Program, Result};

/// The K of a stage: 128 bytes, so that a swizzled row covers every bank once.
const TILE_K: u32 = 64;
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
pub fn module(_: Target, &Flags { tile_m, tile_n, stages, .. }: &Flags) -> tir::Result<Module> {
    let warps = [tile_m / WARP_TILE, tile_n / WARP_TILE];
    let threads = 32 * warps[0] * warps[1];
    Module::build("gemm_ampere", |k| {
        let [a, b, c] = ["a", "b", "c"].map(|name| k.param::<Ptr<bf16>>(name));
        let [m, n, depth] = ["m", "n", "k"].map(|name| k.param::<Reg<u32>>(name));
        let starts = a.addr() | b.addr() | c.addr();
        k.require((starts % 16).eq(0), "A, B and C must be aligned to 16 bytes");
        k.require(((n | depth) % 8).eq(0), "N and K must be multiples of 8");
        k.require((m | n | depth).lt(1 << 30), "M, N and K must be below 2^30");
        let schedule = Schedule::new(k, [m, n], [tile_m, tile_n]);
        let turns = depth.div_ceil(TILE_K);

        k.device_entry(Launch::new(schedule.count(), threads), || {
            let ring = MmaRing::new(SharedPool::new(k), [tile_m, tile_n, TILE_K], warps, stages);
            let [a_tiles, b_tiles] = ring.tiles();
            let [top, left] = schedule.origin(k.block_index());
            let loader = |matrix: Ptr<bf16>, rows: Reg<u32>, first: Reg<u32>, tiles| {
                let start = matrix.matrix(depth).row(first);
                TileLoader::new(k, start, depth, [rows - first, depth], tiles, threads)
            };
            let sums = Fragment::filled(k, ring.layout(), 0.0_f32);
            ring.run(&[loader(a, m, top, a_tiles), loader(b, n, left, b_tiles)], turns, &sums);

            // The result passes through the stages' memory, so that it is stored in whole lines.
            ptx!(k, { cp.async.wait_all; bar.sync 0; });
            let staged = b_tiles.joined().split(WARP_TILE).at(k.thread_index() / 32);
            sums.narrow::<bf16>().store(staged, 0, 0);
            ptx!(k, bar.warp.sync 0xffffffff);
            let [warp_top, warp_left] = ring.warp_origin();
            let lane = k.thread_index() % 32;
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

impl Product for Flags {
    fn prepare(&self, device: &Device, program: &Program) -> Result<Call> {
        let Size { m, n, k } = self.size;
        let (problem, [a, b]) = Problem::random(device, self.size)?;
        let c = problem.c.slice(..)?;
        problem.solved_by(program, "gemm_ampere", (&a, &b, &c, m, n, k))
    }
}

/// What the command line, the tests and the hardware suite run.
pub const EXAMPLE: Example<Flags> = gemm::example("gemm_ampere", Target::Sm80, module);

fn main() -> std::process::ExitCode {
    EXAMPLE.main()
}
