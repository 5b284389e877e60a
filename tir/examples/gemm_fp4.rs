//! A block-scaled FP4 GEMM for sm_100a, in MXFP4 or NVFP4. It has the shape of `gemm_blackwell`;
//! each stage also brings its `BlockScales`, in cuBLAS's layout, on their way to tensor memory.

mod common;
mod gemm;

use common::Example;
use gemm::{Blocks, Call, Problem, Schedule, Size, one_of, swizzled_map};
use tir::library::*;
use tir::prelude::*;
use tir::runtime::{Device, EncodedTensorMap, Program, Result};
use tir::{E2m1x2, E4m3, Ue8m0};

const TILE_M: u32 = 128;
/// The K of a stage: 128 bytes, the widest swizzle.
const TILE_K: u32 = 256;
/// The K of one `tcgen05.mma`.
const STEP_K: u32 = 64;
/// The rows and columns of the result that a warp stores at once.
const PANEL: [u32; 2] = [32, 64];

/// How `e2m1` elements are scaled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// By a `ue8m0` for every 32.
    Mxfp4,
    /// By a `ue4m3` for every 16.
    Nvfp4,
}

impl Format {
    /// The elements that share a scale.
    fn block(self) -> u32 {
        match self {
            Self::Mxfp4 => 32,
            Self::Nvfp4 => 16,
        }
    }

    /// The instruction's kind and scale vector size, and the type of a scale.
    fn modifiers(self) -> [Modifier; 3] {
        match self {
            Self::Mxfp4 => [Modifier::KindMxf4, Modifier::Block32, Modifier::Ue8m0],
            Self::Nvfp4 => [Modifier::KindMxf4nvf4, Modifier::Block16, Modifier::Ue4m3],
        }
    }

    /// A scale from a quarter to about two: its code and its value.
    fn random_scale(self, random: &mut fastrand::Rng) -> (u8, f32) {
        match self {
            Self::Mxfp4 => {
                let code = random.u8(125..=128);
                (code, Ue8m0(code).to_f32())
            }
            Self::Nvfp4 => {
                let code = random.u8(0x28..=0x40);
                (code, E4m3(code).to_f32())
            }
        }
    }
}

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
pub fn module(
    target: Target,
    &Flags { format, tile_n, stages, .. }: &Flags,
) -> tir::Result<Module> {
    let [kind, scale_vectorsize, scale_type] = format.modifiers();
    Module::build("gemm_fp4", |k| {
        let maps =
            ["a", "b", "a_scales", "b_scales", "c"].map(|name| k.param::<TensorMapPtr>(name));
        let [a, b, a_scale_map, b_scale_map, c] = maps;
        let [m, n, depth, blocks] = ["m", "n", "k", "blocks"].map(|name| k.param::<Reg<u32>>(name));
        k.require(depth.gt(0) & (depth % 32).eq(0), "K must be a multiple of 32, and not 0");
        let schedule = Schedule::new(k, [m, n], [TILE_M, tile_n]);
        let turns = range(0, depth.div_ceil(TILE_K)).unroll(Unroll::Never);
        let launch = Launch::new(blocks.min(schedule.count()), 32 * 6);

        k.device_entry(launch, || {
            let pool = SharedPool::new(k);
            let [a_tiles, b_tiles] = [TILE_M, tile_n].map(|rows| pool.tiles::<u8>(stages, rows, TILE_K / 2, Swizzle::Bytes128));
            let staging = Staging::<bf16>::new(pool, 4, PANEL[0], PANEL[1], Swizzle::Bytes128);
            let [a_scales, b_scales] = [TILE_M, tile_n].map(|rows| BlockScales::new(pool, stages, [rows, TILE_K / format.block()]));
            // Half of tensor memory is for accumulators. In the rest, each stage has its own scales.
            let accumulators = Accumulators::new(pool, CtaGroup::One, 256 / tile_n, tile_n, 1);
            let scale_columns = a_scales.stage_columns() + b_scales.stage_columns();
            let pipeline = Pipeline::new(pool, stages, 1, 1);
            maps.into_iter().for_each(TensorMapPtr::prefetch);
            // This synchronises the block, so the barriers are ready too.
            let memory = TensorMemory::allocate(pool, accumulators.columns() + stages * scale_columns);

            let load = |_| k.if_(elect(k), || {
                let ring = pipeline.producer();
                let bytes = a_tiles.tile_bytes() + b_tiles.tile_bytes() + a_scales.stage_bytes() + b_scales.stage_bytes();
                schedule.for_each(k, 1, |index| {
                    let [top, left] = schedule.origin(index);
                    k.for_(turns, |turn| {
                        let stage = ring.acquire();
                        let byte = turn * (TILE_K / 2);
                        stage.full.arrive_expecting(bytes);
                        a.load(a_tiles.at(stage.index), &[byte, top], stage.full);
                        b.load(b_tiles.at(stage.index), &[byte, left], stage.full);
                        a_scales.load(a_scale_map, stage, top, turn);
                        b_scales.load(b_scale_map, stage, left, turn);
                    });
                });
            });

            let multiply = |_| {
                // Made uniform here, the descriptors cost the main loop one uniform add each.
                let [a, b] = [a_tiles, b_tiles].map(|tiles| Tcgen05Descriptor::of(tiles.at(0)).uniform());
                let [a_first, b_first] = [a_scales, b_scales].map(|scales| scales.descriptor().uniform());
                let shape = InstructionDescriptor::new(kind, Modifier::E2m1, TILE_M, tile_n);
                let ring = pipeline.consumer();
                schedule.for_each(k, 1, |_| accumulators.fill(memory, |d| k.for_(turns, |turn| {
                    let stage = ring.acquire();
                    ptx!(k, tcgen05.fence::after_thread_sync);
                    let a = a.stage(a_tiles, stage.index);
                    let b = b.stage(b_tiles, stage.index);
                    let a_copy = memory.cell(0, accumulators.columns() + stage.index * scale_columns);
                    let b_copy = a_copy + a_scales.stage_columns();
                    k.if_(elect(k), || {
                        a_scales.copy(CtaGroup::One, a_first, stage, a_copy);
                        b_scales.copy(CtaGroup::One, b_first, stage, b_copy);
                        for column in (0..TILE_K).step_by(STEP_K as usize) {
                            let a = a.step(a_tiles.shape(), 0, column / 2).bits();
                            let b = b.step(b_tiles.shape(), 0, column / 2).bits();
                            let scale = column / format.block();
                            let shape = InstructionDescriptor { scale_type, scale_a_id: scale % 4, scale_b_id: scale % 4, ..shape };
                            let accumulate = if column == 0 { turn.ne(0) } else { k.var(true) };
                            ptx!(k, tcgen05.mma.cta_group::1.{kind}.block_scale.{scale_vectorsize}
                                [d], a, b, shape.encode(k, target),
                                [a_scales.operand(a_copy, scale)], [b_scales.operand(b_copy, scale)], accumulate);
                        }
                    });
                    k.if_(elect(k), || stage.empty.arrive_after_mma());
                })));
            };

            let store = |warp| {
                let stores = staging.queue(warp);
                schedule.for_each(k, 1, |index| {
                    let [top, left] = schedule.origin(index);
                    accumulators.drain(memory, warp, PANEL[1], |right, sums| {
                        stores.store_fragment(c, &[left + right, top], &sums, |sum, _, _| sum);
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

/// A random matrix: the values that it stands for, and the maps of its elements and of its scales.
fn operand(
    device: &Device,
    format: Format,
    [rows, depth]: [u32; 2],
    tile_rows: u32,
    seed: u64,
) -> Result<(Vec<f32>, [EncodedTensorMap; 2])> {
    let mut random = fastrand::Rng::with_seed(seed);
    let row_bytes = depth.div_ceil(2);
    let extents = [rows, depth.div_ceil(format.block())];
    let scales = (0..BlockScales::count(extents)).map(|_| format.random_scale(&mut random));
    let (codes, scales): (Vec<u8>, Vec<f32>) = scales.unzip();
    let pairs: Vec<u8> = (0..rows * row_bytes).map(|_| random.u8(..)).collect();
    let value = |row: u32, column: u32| {
        let pair = E2m1x2(pairs[(row * row_bytes + column / 2) as usize]).to_f32();
        pair[column as usize % 2]
            * scales[BlockScales::index(extents, row, column / format.block())]
    };
    let values = (0..rows * depth).map(|at| value(at / depth, at % depth)).collect();
    let elements = swizzled_map(&device.upload(&pairs)?, row_bytes, tile_rows)?;
    let of_scales = BlockScales::tensor_map(extents, [tile_rows, TILE_K / format.block()]);
    Ok((values, [elements, device.upload(&codes)?.tensor_map(&of_scales)?]))
}

fn prepare(device: &Device, program: &Program, flags: &Flags) -> Result<Call> {
    let Size { m, n, k } = flags.size;
    let (a_values, [a, a_scales]) = operand(device, flags.format, [m, k], TILE_M, 1)?;
    let (b_values, [b, b_scales]) = operand(device, flags.format, [n, k], flags.tile_n, 2)?;
    let problem = Problem::new(device, flags.size, [a_values, b_values])?;
    let c = swizzled_map(&problem.c, n, PANEL[0])?;
    problem.solved_by(
        program,
        "gemm_fp4",
        (&a, &b, &a_scales, &b_scales, &c, m, n, k, flags.blocks.on(device)),
    )
}

/// What the command line, the tests and the hardware suite run.
pub const EXAMPLE: Example<Flags> = Example {
    name: "gemm_fp4",
    target: Target::Sm100a,
    module,
    run: |device, program, flags| prepare(device, program, flags)?.run(),
    timing: Some((&["--m=8192", "--n=8192", "--k=8192"], |device, program, flags| {
        Ok(prepare(device, program, flags)?.workload(4))
    })),
};

fn main() -> std::process::ExitCode {
    EXAMPLE.main()
}
