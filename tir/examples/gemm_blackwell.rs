//! A persistent, warp-specialised `bf16` GEMM for sm_100a. One warp feeds a pipeline by TMA, one
//! issues `tcgen05.mma`, and four store one accumulator while the next is being computed.
//!
//! With `--pair`, two blocks share each tile. Each loads half of B, and one multiplies for both.

mod common;
mod gemm;

use common::Example;
use gemm::{Blocks, Call, Problem, Product, Size, one_of, swizzled_map};
use tir::library::*;
use tir::prelude::*;
use tir::runtime::{Device, Program, Result};

/// The rows of a tile in each block.
const TILE_M: u32 = 128;
/// The K of a stage: 128 bytes, the widest swizzle.
const TILE_K: u32 = 64;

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

/// The kernel, with its host part.
pub fn module(target: Target, flags: &Flags) -> tir::Result<Module> {
    let Flags { tile_n, stages, pair, .. } = *flags;
    let group = if pair { CtaGroup::Two } else { CtaGroup::One };
    let cluster = group.blocks();
    Module::build("gemm_blackwell", |k| {
        let [a, b, c] = ["a", "b", "c"].map(|name| k.param::<TensorMapPtr>(name));
        let [m, n, depth, blocks] = ["m", "n", "k", "blocks"].map(|name| k.param::<Reg<u32>>(name));
        k.require(depth.gt(0), "K must not be 0");
        let schedule = Schedule::new(k, [m, n], [cluster * TILE_M, tile_n]);
        let turns = range(0, depth.div_ceil(TILE_K)).unroll(Unroll::Never);
        let launch = Launch::new(schedule.grid(blocks, cluster), 32 * 6);

        k.device_entry(if pair { launch.cluster(2, 1, 1) } else { launch }, || {
            let pool = SharedPool::new(k);
            let ring = Tcgen05Ring::new(pool, group, tile_n, stages);
            let accumulators = Accumulators::new(pool, group, 2, tile_n, 1);
            let staging = Staging::<bf16>::new(pool, 4, 32, 64, Swizzle::Bytes128);
            [a, b, c].into_iter().for_each(TensorMapPtr::prefetch);
            // This synchronises the group, so the barriers are ready too.
            let memory = TensorMemory::allocate_for(pool, group, accumulators.columns());

            let load = || {
                let loader = ring.loader([a, b]);
                schedule.for_each(k, cluster, |index| {
                    let [top, left] = schedule.origin(index);
                    k.for_(turns, |turn| {
                        loader.load(&[turn * TILE_K, top], &[turn * TILE_K, left]);
                    });
                });
            };
            let multiply = || {
                let instruction = ring.instruction(Modifier::KindF16, Modifier::Bf16);
                let reader = ring.reader(target, instruction);
                let product = |sums| k.for_(turns, |turn| reader.multiply(sums, turn.ne(0)));
                schedule.for_each(k, cluster, |_| accumulators.fill(memory, product));
            };
            let store = |warp| {
                let stores = staging.queue(warp);
                schedule.for_each(k, cluster, |index| {
                    let [top, left] = schedule.origin(index);
                    let top = top + ring.top();
                    accumulators.drain(memory, warp, 64, |right, sums| {
                        stores.store_fragment(c, &[left + right, top], &sums, |sum, _, _| sum);
                    });
                });
                stores.finish();
            };
            WarpRoles::new(k)
                .role(4, RegisterBudget::Keep, store)
                .role(1, RegisterBudget::Keep, |_| k.if_(elect(k), load))
                .role(1, RegisterBudget::Keep, |_| k.if_(group.rank(k).eq(0), multiply))
                .dispatch();
            memory.free();
        });
    })
}

impl Product for Flags {
    fn prepare(&self, device: &Device, program: &Program) -> Result<Call> {
        let Size { m, n, k } = self.size;
        let (problem, [a, b]) = Problem::random(device, self.size)?;
        let a = swizzled_map(&a, k, TILE_M)?;
        let b = swizzled_map(&b, k, if self.pair { self.tile_n / 2 } else { self.tile_n })?;
        let c = swizzled_map(&problem.c, n, 32)?;
        problem.solved_by(program, "gemm_blackwell", (&a, &b, &c, m, n, k, self.blocks.on(device)))
    }
}

/// What the command line, the tests and the hardware suite run.
pub const EXAMPLE: Example<Flags> = gemm::example("gemm_blackwell", Target::Sm100a, module);

fn main() -> std::process::ExitCode {
    EXAMPLE.main()
}
