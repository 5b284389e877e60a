//! A block-scaled FP4 GEMM for sm_100a, in MXFP4 or NVFP4. It has the shape of `gemm_blackwell`;
//! each stage also brings its `BlockScales`, in cuBLAS's layout, on their way to tensor memory.

mod common;
mod gemm;

use common::Example;
use gemm::fp4::{Format, operand};
use gemm::{Blocks, Call, Problem, Product, Size, one_of, swizzled_map};
use tir::library::*;
use tir::prelude::*;
use tir::runtime::{Device, Program, Result};

const TILE_M: u32 = 128;
/// The K of a stage: 128 bytes, the widest swizzle.
const TILE_K: u32 = 256;

/// The problem, and the shape of the kernel.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Flags {
    #[command(flatten)]
    size: Size,
    #[command(flatten)]
    blocks: Blocks,
    /// How the elements are scaled.
    #[arg(long, value_enum, default_value = "mxfp4")]
    format: Format,
    /// The columns of a block's tile.
    #[arg(long, default_value_t = 128, value_parser = one_of(&["128", "256"]))]
    tile_n: u32,
    /// The stages of K in shared memory.
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(2..=8))]
    stages: u32,
}

/// The kernel, with its host part.
pub fn module(target: Target, flags: &Flags) -> tir::Result<Module> {
    let Flags { format, tile_n, stages, .. } = *flags;
    let (kind, scale_type) = match format {
        Format::Mxfp4 => (Modifier::KindMxf4, Modifier::Ue8m0),
        Format::Nvfp4 => (Modifier::KindMxf4nvf4, Modifier::Ue4m3),
    };
    Module::build("gemm_fp4", |k| {
        let names = ["a", "b", "a_scales", "b_scales", "c"];
        let maps @ [a, b, a_scales, b_scales, c] = names.map(|name| k.param::<TensorMapPtr>(name));
        let [m, n, depth, blocks] = ["m", "n", "k", "blocks"].map(|name| k.param::<Reg<u32>>(name));
        k.require(depth.gt(0) & (depth % 32).eq(0), "K must be a multiple of 32, and not 0");
        let schedule = Schedule::new(k, [m, n], [TILE_M, tile_n]);
        let turns = range(0, depth.div_ceil(TILE_K)).unroll(Unroll::Never);

        k.device_entry(Launch::new(schedule.grid(blocks, 1), 32 * 6), || {
            let pool = SharedPool::new(k);
            let scales = TILE_K / format.block();
            let ring = Tcgen05Ring::scaled(pool, CtaGroup::One, tile_n, stages, scales);
            // Half of tensor memory is for accumulators, and the scales follow them.
            let accumulators = Accumulators::new(pool, CtaGroup::One, 256 / tile_n, tile_n, 1);
            let staging = Staging::<bf16>::new(pool, 4, 32, 64, Swizzle::Bytes128);
            maps.into_iter().for_each(TensorMapPtr::prefetch);
            // This synchronises the block, so the barriers are ready too.
            let memory = TensorMemory::allocate(pool, 256 + ring.scale_columns());

            let load = || {
                let loader = ring.loader([a, b]);
                schedule.for_each(k, 1, |index| {
                    let [top, left] = schedule.origin(index);
                    k.for_(turns, |turn| {
                        let byte = turn * (TILE_K / 2);
                        let stage = loader.load(&[byte, top], &[byte, left]);
                        ring.load_scales([a_scales, b_scales], stage, [top, left], turn);
                    });
                });
            };
            let multiply = || {
                let plain = ring.instruction(kind, Modifier::E2m1);
                let reader = ring.reader(target, InstructionDescriptor { scale_type, ..plain });
                let cells = memory.cell(0, 256);
                let add = |sums, turn: Reg<u32>| reader.multiply_scaled(sums, cells, turn.ne(0));
                let product = |sums| k.for_(turns, |turn| add(sums, turn));
                schedule.for_each(k, 1, |_| accumulators.fill(memory, product));
            };
            let store = |warp| {
                let stores = staging.queue(warp);
                schedule.for_each(k, 1, |index| {
                    let [top, left] = schedule.origin(index);
                    accumulators.drain(memory, warp, 64, |right, sums| {
                        stores.store_fragment(c, &[left + right, top], &sums, |sum, _, _| sum);
                    });
                });
                stores.finish();
            };
            WarpRoles::new(k)
                .role(4, RegisterBudget::Keep, store)
                .role(1, RegisterBudget::Keep, |_| k.if_(elect(k), load))
                .role(1, RegisterBudget::Keep, |_| multiply())
                .dispatch();
            memory.free();
        });
    })
}

impl Product for Flags {
    const BITS: u64 = 4;

    fn prepare(&self, device: &Device, program: &Program) -> Result<Call> {
        let Self { size: Size { m, n, k }, format, tile_n, .. } = *self;
        let (a_values, [a, a_scales]) = operand(device, format, [m, k], [TILE_M, TILE_K], 1)?;
        let (b_values, [b, b_scales]) = operand(device, format, [n, k], [tile_n, TILE_K], 2)?;
        let problem = Problem::new(device, self.size, [a_values, b_values])?;
        let c = swizzled_map(&problem.c, n, 32)?;
        let arguments = (&a, &b, &a_scales, &b_scales, &c, m, n, k, self.blocks.on(device));
        problem.solved_by(program, "gemm_fp4", arguments)
    }
}

/// What the command line, the tests and the hardware suite run.
pub const EXAMPLE: Example<Flags> = gemm::example("gemm_fp4", Target::Sm100a, module);

fn main() -> std::process::ExitCode {
    EXAMPLE.main()
}
