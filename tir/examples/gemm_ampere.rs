//! A `bf16` GEMM for sm_80: `cp.async` keeps several stages in flight, `ldmatrix` loads one step's
//! fragments while `mma` works on the last, and each warp owns 64 by 64 of the result.

mod common;
mod gemm;

use common::Example;
use gemm::{Call, Problem, Schedule, Size, one_of, pack};
use tir::library::{SharedPool, Swizzle, Tiles};
use tir::prelude::*;
use tir::runtime::{Device, Program, Result};

/// The K of a stage: 128 bytes, so that a swizzled row covers every bank once.
const TILE_K: u32 = 64;
/// The K of one `mma`.
const STEP_K: u32 = 16;
const STEPS: usize = (TILE_K / STEP_K) as usize;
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

/// A thread's share of the copies of A or of B: the same 16 bytes of K in every few rows. With two
/// warps or more, those rows are a multiple of 8 apart, and so are swizzled alike.
struct Loader {
    source: Ptr<bf16>,
    pitch: Reg<u64>,
    rows_left: Reg<i32>,
    depth_left: Reg<i32>,
    target: Ptr<bf16, Shared>,
    tiles: Tiles<bf16>,
    rows_per_pass: u32,
}

impl Loader {
    fn new(
        k: &Kernel,
        matrix: Ptr<bf16>,
        [rows, depth]: [Reg<u32>; 2],
        top: Reg<u32>,
        tiles: Tiles<bf16>,
        threads: u32,
    ) -> Self {
        let row = k.thread_index() / 8;
        let column = k.thread_index() % 8 * 8;
        let rows_per_pass = threads / 8;
        Self {
            source: matrix + (top + row).cast::<u64>() * depth.cast::<u64>() + column,
            pitch: depth.cast::<u64>() * u64::from(rows_per_pass),
            rows_left: (rows - top - row).bitcast(),
            depth_left: (depth - column).bitcast(),
            target: tiles.at(0).element(row, column),
            tiles,
            rows_per_pass,
        }
    }

    /// Starts to copy the next `TILE_K` columns into `stage`, with zeros beyond the matrix.
    fn copy(&mut self, k: &Kernel, stage: Reg<u32>) {
        let target = self.target.byte_add(stage * self.tiles.tile_bytes());
        let rows_left = self.depth_left.gt(0).select(self.rows_left, 0);
        let rows = (0..self.tiles.tile_bytes() / (2 * TILE_K)).step_by(self.rows_per_pass as usize);
        let sources = std::iter::successors(Some(self.source), |&above| Some(above + self.pitch));
        for (row, source) in rows.zip(sources) {
            let is_outside = rows_left.le(row as i32);
            ptx!(k, cp.async.cg.shared.global.L2::128B target.at(row * TILE_K), [source], 16, is_outside);
        }
        self.source += TILE_K;
        self.depth_left -= TILE_K as i32;
    }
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

            let mut loaders = [
                Loader::new(k, a, [m, depth], top, a_tiles, threads),
                Loader::new(k, b, [n, depth], left, b_tiles, threads),
            ];
            let mut fill = |stage: Reg<u32>| {
                loaders.iter_mut().for_each(|loader| loader.copy(k, stage));
                ptx!(k, cp.async.commit_group);
            };
            let wait_for_next_stage = || ptx!(k, { cp.async.wait_group stages - 2; bar.sync 0; });

            // Each lane names one row of the four 8 by 8 matrices that an `ldmatrix` loads: for A
            // the fragment of 16 rows, and for B the fragments of two groups of 8 columns.
            let sources: [_; STEPS] = std::array::from_fn(|step| {
                let first = step as u32 * STEP_K;
                let of_a = a_tiles.at(0).element(warp_top + lane % 16, first + lane / 16 * 8);
                let of_b = b_tiles.at(0).element(warp_left + lane / 16 * 8 + lane % 8, first + (lane & 8));
                [(of_a, a_tiles.tile_bytes()), (of_b, b_tiles.tile_bytes())]
            });
            let fragments = [[[(); 4]; 2]; 2].map(|step| step.map(|side| side.map(|()| k.regs::<B32, 4>())));
            let load_fragments = |stage: Reg<u32>, step: usize| {
                for ((source, stage_bytes), side) in sources[step].into_iter().zip(fragments[step % 2]) {
                    let source = source.byte_add(stage * stage_bytes);
                    for (row, fragment) in (0..WARP_TILE).step_by(16).zip(side) {
                        ptx!(k, ldmatrix.sync.aligned.m8n8.x4.shared.b16 fragment, source.at(row * TILE_K));
                    }
                }
            };

            // Four by eight tiles of 16 by 8.
            let sums = [[[0.0_f32; 4]; 8]; 4].map(|row| row.map(|tile| tile.map(|zero| k.var(zero))));
            let reading = k.var(0);
            let writing = k.var(stages - 1);
            (0..stages - 1).for_each(|stage| fill(k.var(stage)));
            wait_for_next_stage();
            load_fragments(reading, 0);

            k.for_(range(0, turns).unroll(Unroll::Never), |_| {
                for step in 0..STEPS {
                    if step == STEPS - 1 {
                        // Past this barrier no warp reads the old stage, so it is written next.
                        wait_for_next_stage();
                        writing.set(reading);
                        reading.set(reading.eq(stages - 1).select(0, reading + 1));
                    }
                    load_fragments(reading, (step + 1) % STEPS);
                    if step == 0 {
                        fill(writing);
                    }
                    let [of_a, of_b] = fragments[step % 2];
                    for (row, a) in sums.iter().zip(of_a) {
                        for (&d, b) in row.iter().zip(of_b.as_flattened().chunks(2)) {
                            ptx!(k, mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 d, a, b, d);
                        }
                    }
                }
            });

            // The result passes through the stages' memory, so that it is stored in whole lines.
            ptx!(k, { cp.async.wait_all; bar.sync 0; });
            let staged = b_tiles.joined().split(WARP_TILE).at(warp);
            for column in 0..8 {
                let mine = staged.element(lane / 4, 8 * column as u32 + lane % 4 * 2);
                let pairs = sums.iter().flat_map(|row| pack(k, &row[column]));
                for (row, pair) in (0..WARP_TILE).step_by(8).zip(pairs) {
                    ptx!(k, st.shared.b32 mine.at(row * WARP_TILE), pair);
                }
            }
            ptx!(k, bar.warp.sync 0xffffffff);
            let row = top + warp_top + lane / 8;
            let column = left + warp_left + lane % 8 * 8;
            let rows_left = column.lt(n).select((m - row).bitcast::<i32>(), 0);
            let mut target = c + row.cast::<u64>() * n.cast::<u64>() + column;
            let pitch = n.cast::<u64>() * 4;
            let halves = [0, 4].map(|down| staged.element(lane / 8 + down, lane % 8 * 8));
            for (down, source) in (0..WARP_TILE).step_by(4).zip(halves.iter().cycle()) {
                let eight = k.regs::<B32, 4>();
                ptx!(k, {
                    ld.shared.v4.b32 eight, source.at(down / 8 * 8 * WARP_TILE);
                    @(rows_left.gt(down as i32)) st.global.v4.b32 [target], eight;
                });
                target += pitch;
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
