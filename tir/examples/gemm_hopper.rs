//! A persistent, warp-specialised `bf16` GEMM for sm_90a. One warpgroup feeds a pipeline by TMA;
//! the others each multiply 64 rows with `wgmma`. The blocks of a cluster share their loads of B.

mod common;
mod gemm;

use common::Example;
use gemm::{Blocks, Call, PANEL, Problem, Schedule, Size, one_of, swizzled_map};
use tir::library::{
    Cursor, Fragment, Layout, Pipeline, RegisterBudget, SharedPool, Staging, Swizzle, WarpRoles,
    WgmmaDescriptor, elect,
};
use tir::prelude::*;
use tir::runtime::{Device, Program, Result};

/// The K of a stage: 128 bytes, the widest swizzle.
const TILE_K: u32 = 64;
/// The rows of a warpgroup.
const STEP_M: u32 = 64;
const TILE_M: u32 = 2 * STEP_M;
const CONSUMER_WARPS: u32 = 8;

/// The problem, and the shape of the kernel.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Flags {
    #[command(flatten)]
    size: Size,
    #[command(flatten)]
    blocks: Blocks,
    /// The columns of a block's tile.
    #[arg(long, default_value_t = 256, value_parser = one_of(&["64", "128", "192", "256"]))]
    tile_n: u32,
    /// The stages of K in shared memory.
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u32).range(2..=8))]
    stages: u32,
    /// The blocks of a cluster, which lie one above the other.
    #[arg(long, default_value_t = 2, value_parser = one_of(&["1", "2", "4"]))]
    cluster: u32,
    /// Pass each stage on with slower fences, which toolkits and drivers before CUDA 12.8 also have.
    #[arg(long)]
    full_fence: bool,
}

/// The kernel, with its host part.
pub fn module(&Flags { tile_n, stages, cluster, full_fence, .. }: &Flags) -> tir::Result<Module> {
    Module::build("gemm_hopper", |k| {
        let [a, b, c] = ["a", "b", "c"].map(|name| k.param::<TensorMapPtr>(name));
        let [m, n, depth, blocks] = ["m", "n", "k", "blocks"].map(|name| k.param::<Reg<u32>>(name));
        k.require(depth.gt(0), "K must not be 0");
        let schedule = Schedule::new(k, [m, n], [cluster * TILE_M, tile_n]);
        let turns = range(0, depth.div_ceil(TILE_K)).unroll(Unroll::Never);
        let grid = (blocks / cluster).max(1).min(schedule.count()) * cluster;
        let launch = Launch::new(grid, 32 * (4 + CONSUMER_WARPS)).cluster(cluster, 1, 1);

        k.device_entry(launch.min_blocks(1), || {
            let pool = SharedPool::new(k);
            let a_tiles = pool.tiles::<bf16>(stages, TILE_M, TILE_K, Swizzle::Bytes128);
            let b_tiles = pool.tiles::<bf16>(stages, tile_n, TILE_K, Swizzle::Bytes128);
            let staging = Staging::<bf16>::new(pool, CONSUMER_WARPS, 16, PANEL, Swizzle::Bytes128);
            // A stage is written by every block's producer, so every block's consumers free it.
            let pipeline = Pipeline::new(pool, stages, 1, CONSUMER_WARPS * cluster);
            let rank = k.read_special(special::CLUSTER_CTARANK);
            [a, b, c].into_iter().for_each(TensorMapPtr::prefetch);
            // The pipeline has fenced its barriers, so the cheaper arrival is enough.
            ptx!(k, { barrier.cluster.arrive.relaxed; barrier.cluster.wait; });

            let has_light_fences = cluster > 1 && !full_fence;
            let acquire = if has_light_fences { Cursor::acquire_shared } else { Cursor::acquire };

            let produce = |warp: Reg<u32>| {
                k.if_(warp.eq(0) & elect(k), || {
                    let ring = pipeline.producer();
                    let share = tile_n / cluster;
                    let everyone = (1 << cluster) - 1;
                    schedule.for_each(k, cluster, |index| {
                        let [top, left] = schedule.origin(index);
                        k.for_(turns, |turn| {
                            let stage = acquire(ring);
                            let first = turn * TILE_K;
                            stage.full.arrive_expecting(a_tiles.tile_bytes() + b_tiles.tile_bytes());
                            a.load(a_tiles.at(stage.index), &[first, top + rank * TILE_M], stage.full);
                            let mine = b_tiles.at(stage.index).split(share).at(rank);
                            match cluster {
                                1 => b.load(mine, &[first, left], stage.full),
                                _ => b.multicast(mine, &[first, left + rank * share], stage.full, everyone),
                            }
                        });
                    });
                });
            };

            let consume = |warp: Reg<u32>| {
                let ring = pipeline.consumer();
                let stores = staging.queue(warp);
                let lane = k.lane();
                let a_first = WgmmaDescriptor::of(a_tiles.at(0).split(STEP_M).at(warp / 4));
                let b_first = WgmmaDescriptor::of(b_tiles.at(0));
                // A tile's first `wgmma` ignores what they hold, but ptxas before 12.9 serialises
                // every `wgmma` if its accumulators were never written.
                let sums = Fragment::filled(k, Layout::wgmma_accumulator(STEP_M, tile_n), 0.0);
                let previous = k.var(0);
                let frees = lane.lt(cluster);
                let free_previous = |frees| {
                    k.if_(frees, || {
                        let empty = pipeline.stage(previous).empty;
                        match cluster {
                            1 => empty.arrive(),
                            _ if full_fence => empty.arrive_at(lane),
                            _ => empty.release_shared_at(lane),
                        }
                    });
                };

                schedule.for_each(k, cluster, |index| {
                    let [top, left] = schedule.origin(index);
                    k.for_(turns, |turn| {
                        let stage = acquire(ring);
                        let a = (a_first.stage(a_tiles, stage.index), a_tiles.shape());
                        let b = (b_first.stage(b_tiles, stage.index), b_tiles.shape());
                        ptx!(k, wgmma.fence.sync.aligned);
                        sums.start_multiply_add(a, b, turn.ne(0));
                        // One group stays in flight, so the tensor cores never idle between stages.
                        ptx!(k, { wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1; });
                        free_previous(frees & turn.ne(0));
                        previous.set(stage.index);
                    });
                    ptx!(k, wgmma.wait_group.sync.aligned 0);
                    free_previous(frees);

                    let row = top + rank * TILE_M + warp / 4 * STEP_M;
                    stores.store_fragment(c, &[left, row], &sums, |sum, _, _| sum);
                });
                stores.finish();
            };

            WarpRoles::new(k)
                .role(4, RegisterBudget::Decrease(40), produce)
                .role(CONSUMER_WARPS, RegisterBudget::Increase(232), consume)
                .dispatch();
            // A block's barriers must outlive its neighbours' last arrivals.
            if cluster > 1 {
                ptx!(k, { barrier.cluster.arrive; barrier.cluster.wait; });
            }
        });
    })
}

fn prepare(device: &Device, program: &Program, flags: &Flags) -> Result<Call> {
    let Size { m, n, k } = flags.size;
    let (problem, [a, b]) = Problem::random(device, flags.size)?;
    let a = swizzled_map(&a, k, TILE_M)?;
    let b = swizzled_map(&b, k, flags.tile_n / flags.cluster)?;
    let c = swizzled_map(&problem.c, n, 16)?;
    problem.solved_by(program, "gemm_hopper", (&a, &b, &c, m, n, k, flags.blocks.on(device)))
}

/// What the command line, the tests and the hardware suite run.
pub const EXAMPLE: Example<Flags> = Example {
    name: "gemm_hopper",
    target: Target::Sm90a,
    module: |_, flags| module(flags),
    run: |device, program, flags| prepare(device, program, flags)?.run(),
    timing: Some((&["--m=8192", "--n=8192", "--k=8192"], |device, program, flags| {
        Ok(prepare(device, program, flags)?.workload(16))
    })),
};

fn main() -> std::process::ExitCode {
    EXAMPLE.main()
}
