//! A persistent, warp-specialised `bf16` GEMM for sm_90a. One warpgroup feeds a pipeline by TMA;
//! the others each multiply 64 rows with `wgmma`. The blocks of a cluster share their loads of B.

mod common;
mod gemm;

use common::Example;
use gemm::{Blocks, Call, Problem, Product, Size, one_of, swizzled_map};
use tir::library::*;
use tir::prelude::*;
use tir::runtime::{Device, Program, Result};

/// The K of a stage: 128 bytes, the widest swizzle.
const TILE_K: u32 = 64;
/// The rows of a block's tile: 64 for each of two warpgroups.
const TILE_M: u32 = 128;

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
pub fn module(_: Target, flags: &Flags) -> tir::Result<Module> {
    let Flags { tile_n, stages, cluster, full_fence, .. } = *flags;
    Module::build("gemm_hopper", |k| {
        let [a, b, c] = ["a", "b", "c"].map(|name| k.param::<TensorMapPtr>(name));
        let [m, n, depth, blocks] = ["m", "n", "k", "blocks"].map(|name| k.param::<Reg<u32>>(name));
        k.require(depth.gt(0), "K must not be 0");
        let schedule = Schedule::new(k, [m, n], [cluster * TILE_M, tile_n]);
        let turns = range(0, depth.div_ceil(TILE_K)).unroll(Unroll::Never);
        let launch = Launch::new(schedule.grid(blocks, cluster), 32 * 12).cluster(cluster, 1, 1);

        k.device_entry(launch, || {
            let pool = SharedPool::new(k);
            let ring = WgmmaRing::<bf16>::new(pool, [TILE_M, tile_n], stages, 8);
            let ring = ring.with_full_fences(full_fence);
            let staging = Staging::<bf16>::new(pool, 8, 16, 64, Swizzle::Bytes128);
            [a, b, c].into_iter().for_each(TensorMapPtr::prefetch);
            // The ring has fenced its barriers, so the cheaper arrival is enough.
            ptx!(k, {
                barrier.cluster.arrive.relaxed;
                barrier.cluster.wait;
            });

            let load = || {
                let loader = ring.loader([a, b]);
                schedule.for_each(k, cluster, |index| {
                    let [top, left] = schedule.origin(index);
                    k.for_(turns, |turn| {
                        loader.load(&[turn * TILE_K, top], &[turn * TILE_K, left]);
                    });
                });
            };
            let multiply = |warp: Reg<u32>| {
                let reader = ring.reader(64, warp / 4);
                let stores = staging.queue(warp);
                // ptxas before 12.9 serialises every `wgmma` if its sums were never written.
                let sums = Fragment::filled(k, Layout::wgmma_accumulator(64, tile_n), 0.0);
                let previous = k.var(0);
                schedule.for_each(k, cluster, |index| {
                    let [top, left] = schedule.origin(index);
                    k.for_(turns, |turn| {
                        let stage = reader.acquire();
                        reader.start_multiply(stage, [0, 0], &sums, turn.ne(0));
                        // One group stays in flight, so the tensor cores never idle between stages.
                        ptx!(k, wgmma.wait_group.sync.aligned 1);
                        reader.release_if(turn.ne(0), previous);
                        previous.set(stage);
                    });
                    ptx!(k, wgmma.wait_group.sync.aligned 0);
                    reader.release(previous);
                    let row = top + ring.top() + warp / 4 * 64;
                    stores.store_fragment(c, &[left, row], &sums, |sum, _, _| sum);
                });
                stores.finish();
            };
            WarpRoles::new(k)
                .role(4, RegisterBudget::Decrease(40), |warp| k.if_(warp.eq(0) & elect(k), load))
                .role(8, RegisterBudget::Increase(232), multiply)
                .dispatch();
            // A block's barriers must outlive its neighbours' last arrivals.
            if cluster > 1 {
                ptx!(k, {
                    barrier.cluster.arrive;
                    barrier.cluster.wait;
                });
            }
        });
    })
}

impl Product for Flags {
    fn prepare(&self, device: &Device, program: &Program) -> Result<Call> {
        let Size { m, n, k } = self.size;
        let (problem, [a, b]) = Problem::random(device, self.size)?;
        let a = swizzled_map(&a, k, TILE_M)?;
        let b = swizzled_map(&b, k, self.tile_n / self.cluster)?;
        let c = swizzled_map(&problem.c, n, 16)?;
        problem.solved_by(program, "gemm_hopper", (&a, &b, &c, m, n, k, self.blocks.on(device)))
    }
}

/// What the command line, the tests and the hardware suite run.
pub const EXAMPLE: Example<Flags> = gemm::example("gemm_hopper", Target::Sm90a, module);

fn main() -> std::process::ExitCode {
    EXAMPLE.main()
}
