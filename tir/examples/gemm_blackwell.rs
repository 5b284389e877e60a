//! A persistent, warp-specialised `bf16` GEMM for sm_100a. One warp feeds a pipeline by TMA, one
//! issues `tcgen05.mma`, and four store one accumulator while the next is being computed.
//!
//! With `--pair`, two blocks share each tile. Each loads half of B, and one multiplies for both.

mod common;
mod gemm;

use common::Example;
use gemm::{Blocks, Call, Problem, Schedule, Size, one_of, swizzled_map};
use tir::library::*;
use tir::prelude::*;
use tir::runtime::{Device, Program, Result};

/// The rows of a tile in each block.
const TILE_M: u32 = 128;
/// The K of a stage: 128 bytes, the widest swizzle.
const TILE_K: u32 = 64;
/// The K of one `tcgen05.mma`.
const STEP_K: u32 = 16;
/// The rows and columns of the result that a warp stores at once.
const PANEL: [u32; 2] = [32, 64];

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
    /// Multiply with `.cta_group::2`.
    #[arg(long)]
    pair: bool,
}

impl Flags {
    fn group(&self) -> CtaGroup {
        if self.pair { CtaGroup::Two } else { CtaGroup::One }
    }
}

/// The kernel, with its host part.
pub fn module(
    target: Target,
    flags @ &Flags { tile_n, stages, .. }: &Flags,
) -> tir::Result<Module> {
    let group = flags.group();
    let cluster = group.blocks();
    let cta_group = group.modifier();
    Module::build("gemm_blackwell", |k| {
        let [a, b, c] = ["a", "b", "c"].map(|name| k.param::<TensorMapPtr>(name));
        let [m, n, depth, blocks] = ["m", "n", "k", "blocks"].map(|name| k.param::<Reg<u32>>(name));
        k.require(depth.gt(0), "K must not be 0");
        let schedule = Schedule::new(k, [m, n], [cluster * TILE_M, tile_n]);
        let turns = range(0, depth.div_ceil(TILE_K)).unroll(Unroll::Never);
        let launch = Launch::new(blocks.div_ceil(cluster).min(schedule.count()) * cluster, 32 * 6);

        k.device_entry(if flags.pair { launch.cluster(2, 1, 1) } else { launch }, || {
            let pool = SharedPool::new(k);
            let tiles = [TILE_M, tile_n / cluster]
                .map(|rows| pool.tiles::<bf16>(stages, rows, TILE_K, Swizzle::Bytes128));
            let [a_tiles, b_tiles] = tiles;
            let staging = Staging::<bf16>::new(pool, 4, PANEL[0], PANEL[1], Swizzle::Bytes128);
            let accumulators = Accumulators::new(pool, group, 2, tile_n, 1);
            let pipeline = Pipeline::new(pool, stages, 1, 1).shared_by(group);
            [a, b, c].into_iter().for_each(TensorMapPtr::prefetch);
            // This synchronises the group, so the barriers are ready too.
            let memory = TensorMemory::allocate_for(pool, group, accumulators.columns());
            let rank = group.rank(k);

            let load = |_| {
                k.if_(elect(k), || {
                    let ring = pipeline.producer();
                    schedule.for_each(k, cluster, |index| {
                        let [top, left] = schedule.origin(index);
                        k.for_(turns, |turn| {
                            let stage = ring.acquire();
                            let first = turn * TILE_K;
                            stage
                                .full
                                .arrive_expecting(a_tiles.tile_bytes() + b_tiles.tile_bytes());
                            a.load(
                                a_tiles.at(stage.index),
                                &[first, top + rank * TILE_M],
                                stage.full,
                            );
                            b.load(
                                b_tiles.at(stage.index),
                                &[first, left + rank * (tile_n / 2)],
                                stage.full,
                            );
                        });
                    });
                })
            };

            let multiply = |_| {
                k.if_(rank.eq(0), || {
                    let shape = InstructionDescriptor::new(
                        Modifier::KindF16,
                        Modifier::Bf16,
                        cluster * TILE_M,
                        tile_n,
                    );
                    let shape = InstructionDescriptor { cta_group, ..shape }.encode(k, target);
                    // Made uniform here, the descriptors cost the main loop one uniform add each.
                    let [a, b] = tiles.map(|tiles| Tcgen05Descriptor::of(tiles.at(0)).uniform());
                    let ring = pipeline.consumer();
                    schedule.for_each(k, cluster, |_| {
                        accumulators.fill(memory, |d| {
                            k.for_(turns, |turn| {
                                let stage = ring.acquire();
                                ptx!(k, tcgen05.fence::after_thread_sync);
                                let a = a.stage(a_tiles, stage.index);
                                let b = b.stage(b_tiles, stage.index);
                                k.if_(elect(k), || {
                        for column in (0..TILE_K).step_by(STEP_K as usize) {
                            let a = a.step(a_tiles.shape(), 0, column).bits();
                            let b = b.step(b_tiles.shape(), 0, column).bits();
                            let accumulate = if column == 0 { turn.ne(0) } else { k.var(true) };
                            ptx!(k, tcgen05.mma.{cta_group}.kind::f16 [d], a, b, shape, accumulate);
                        }
                    });
                                // With an election of its own, ptxas needs no branch for either.
                                k.if_(elect(k), || stage.empty.arrive_after_mma());
                            })
                        })
                    });
                })
            };

            let store = |warp| {
                let stores = staging.queue(warp);
                schedule.for_each(k, cluster, |index| {
                    let [top, left] = schedule.origin(index);
                    accumulators.drain(memory, warp, PANEL[1], |right, sums| {
                        stores.store_fragment(
                            c,
                            &[left + right, top + rank * TILE_M],
                            &sums,
                            |sum, _, _| sum,
                        );
                    });
                });
                stores.finish();
            };

            WarpRoles::new(k)
                .role(4, RegisterBudget::Keep, store)
                .role(1, RegisterBudget::Keep, load)
                .role(1, RegisterBudget::Keep, multiply)
                .dispatch();
            memory.free();
        });
    })
}

fn prepare(device: &Device, program: &Program, flags: &Flags) -> Result<Call> {
    let Size { m, n, k } = flags.size;
    let (problem, [a, b]) = Problem::random(device, flags.size)?;
    let a = swizzled_map(&a, k, TILE_M)?;
    let b = swizzled_map(&b, k, flags.tile_n / flags.group().blocks())?;
    let c = swizzled_map(&problem.c, n, PANEL[0])?;
    problem.solved_by(program, "gemm_blackwell", (&a, &b, &c, m, n, k, flags.blocks.on(device)))
}

/// What the command line, the tests and the hardware suite run.
pub const EXAMPLE: Example<Flags> = Example {
    name: "gemm_blackwell",
    target: Target::Sm100a,
    module,
    run: |device, program, flags| prepare(device, program, flags)?.run(),
    timing: Some((&["--m=8192", "--n=8192", "--k=8192"], |device, program, flags| {
        Ok(prepare(device, program, flags)?.workload(16))
    })),
};

fn main() -> std::process::ExitCode {
    EXAMPLE.main()
}
