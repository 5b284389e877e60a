//! A persistent, warp-specialised `bf16` GEMM for sm_100a. One warp feeds a pipeline by TMA, one
//! issues `tcgen05.mma`, and four store one accumulator while the next is being computed.

mod common;
mod gemm;

use common::Example;
use gemm::{Accumulators, Blocks, Call, Problem, Schedule, Size, one_of, swizzled_map};
use tir::library::{
    InstructionDescriptor, Pipeline, RegisterBudget, SharedPool, Swizzle, Tcgen05Descriptor,
    TensorMemory, WarpRoles, elect,
};
use tir::prelude::*;
use tir::runtime::{Device, Program, Result};

const TILE_M: u32 = Accumulators::ROWS;
/// The K of a stage: 128 bytes, the widest swizzle.
const TILE_K: u32 = 64;
/// The K of one `tcgen05.mma`.
const STEP_K: u32 = 16;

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
}

/// The kernel, with its host part.
pub fn module(target: Target, &Flags { tile_n, stages, .. }: &Flags) -> tir::Result<Module> {
    Module::build("gemm_blackwell", |k| {
        let [a, b, c] = ["a", "b", "c"].map(|name| k.param::<TensorMapPtr>(name));
        let [m, n, depth, blocks] = ["m", "n", "k", "blocks"].map(|name| k.param::<Reg<u32>>(name));
        k.require(depth.gt(0), "K must not be 0");
        let schedule = Schedule::new(k, [m, n], [TILE_M, tile_n]);
        let turns = range(0, depth.div_ceil(TILE_K)).unroll(Unroll::Never);
        let launch = Launch::new(blocks.min(schedule.count()), 32 * (Accumulators::WARPS + 2));

        k.device_entry(launch, || {
            let pool = SharedPool::new(k);
            let a_tiles = pool.tiles::<bf16>(stages, TILE_M, TILE_K, Swizzle::Bytes128);
            let b_tiles = pool.tiles::<bf16>(stages, tile_n, TILE_K, Swizzle::Bytes128);
            let accumulators = Accumulators::new(pool, 2, tile_n);
            let pipeline = Pipeline::new(pool, stages, 1, 1);
            [a, b, c].into_iter().for_each(TensorMapPtr::prefetch);
            // This synchronises the block, so the barriers are ready too.
            let memory = TensorMemory::allocate(pool, 2 * tile_n);

            let load = |_| {
                k.if_(elect(k), || {
                    let ring = pipeline.producer();
                    schedule.for_each(k, 1, |index| {
                        let [top, left] = schedule.origin(index);
                        k.for_(turns, |turn| {
                            let stage = ring.acquire();
                            let first = turn * TILE_K;
                            stage.full.arrive_expecting(a_tiles.tile_bytes() + b_tiles.tile_bytes());
                            a.load(a_tiles.at(stage.index), &[first, top], stage.full);
                            b.load(b_tiles.at(stage.index), &[first, left], stage.full);
                        });
                    });
                });
            };

            let multiply = |_| {
                let shape = InstructionDescriptor::new(Modifier::KindF16, Modifier::Bf16, TILE_M, tile_n);
                let shape = shape.encode(k, target);
                // Made uniform here, the descriptors cost the main loop one uniform add each.
                let a_first = Tcgen05Descriptor::of(a_tiles.at(0)).uniform();
                let b_first = Tcgen05Descriptor::of(b_tiles.at(0)).uniform();
                let ring = pipeline.consumer();
                let free = accumulators.ring.producer();
                schedule.for_each(k, 1, |_| {
                    let accumulator = free.acquire();
                    let d = memory.cell(0, accumulator.index * tile_n);
                    k.for_(turns, |turn| {
                        let stage = ring.acquire();
                        ptx!(k, tcgen05.fence::after_thread_sync);
                        let a = a_first.offset(stage.index * (a_tiles.tile_bytes() / 16));
                        let b = b_first.offset(stage.index * (b_tiles.tile_bytes() / 16));
                        k.if_(elect(k), || {
                            for step in 0..TILE_K / STEP_K {
                                let [a, b] = [a, b].map(|matrix| matrix.offset(step * STEP_K * 2 / 16).bits());
                                let accumulate = if step == 0 { turn.ne(0) } else { k.var(true) };
                                ptx!(k, tcgen05.mma.cta_group::1.kind::f16 [d], a, b, shape, accumulate);
                            }
                            stage.empty.arrive_after_mma();
                        });
                    });
                    k.if_(elect(k), || accumulator.full.arrive_after_mma());
                });
            };

            let store = |warp| accumulators.drain(k, warp, memory, schedule, c);
            WarpRoles::new(k)
                .role(Accumulators::WARPS, RegisterBudget::Keep, store)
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
    let b = swizzled_map(&b, k, flags.tile_n)?;
    let c = swizzled_map(&problem.c, n, Accumulators::BOX_ROWS)?;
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
