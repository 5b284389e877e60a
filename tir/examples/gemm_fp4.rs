//! A block-scaled FP4 GEMM for sm_100a, in MXFP4 or NVFP4. It has the shape of `gemm_blackwell`;
//! each stage also brings its scales, which `tcgen05.cp` moves on to tensor memory.
//!
//! Scales come in cuBLAS's layout: atoms of 128 rows by 4 scales, with the scale `s` of row `r` at
//! byte `r % 32 * 16 + r / 32 * 4 + s`. The atoms of 128 rows lie together, in the order of K.

mod common;
mod gemm;

use common::Example;
use gemm::{Accumulators, Blocks, Call, Problem, Schedule, Size, one_of, swizzled_map};
use tir::library::{
    InstructionDescriptor, Pipeline, RegisterBudget, SharedPool, Swizzle, Tcgen05Descriptor,
    TensorMemory, WarpRoles, elect,
};
use tir::prelude::*;
use tir::runtime::{Device, EncodedTensorMap, Program, Result, TensorDataType, TensorMap};

const TILE_M: u32 = Accumulators::ROWS;
/// The K of a stage: 128 bytes, the widest swizzle.
const TILE_K: u32 = 256;
/// The K of one `tcgen05.mma`.
const STEP_K: u32 = 64;
const ATOM_ROWS: u32 = 128;
/// The scales of a row in an atom, and also the atom's columns of tensor memory.
const ATOM_SCALES: u32 = 4;
const ATOM_BYTES: u32 = ATOM_ROWS * ATOM_SCALES;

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

    /// The codes of the scales from a quarter to about two.
    fn codes_near_one(self) -> std::ops::RangeInclusive<u8> {
        match self {
            Self::Mxfp4 => 125..=128,
            Self::Nvfp4 => 0x28..=0x40,
        }
    }

    /// The value of such a code.
    fn scale(self, code: u8) -> f32 {
        match self {
            Self::Mxfp4 => 2_f32.powi(i32::from(code) - 127),
            Self::Nvfp4 => 2_f32.powi(i32::from(code >> 3) - 7) * (1.0 + f32::from(code & 7) / 8.0),
        }
    }

    /// The atoms that cover 128 rows of a stage.
    fn atoms(self) -> u32 {
        TILE_K / self.block() / ATOM_SCALES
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
    let atoms = format.atoms();
    let b_bands = tile_n / ATOM_ROWS;
    // Half of tensor memory is for accumulators. In the rest, each stage has its own scales.
    let accumulator_columns = 256;
    let scale_columns = (1 + b_bands) * atoms * ATOM_SCALES;
    Module::build("gemm_fp4", |k| {
        let maps =
            ["a", "b", "a_scales", "b_scales", "c"].map(|name| k.param::<TensorMapPtr>(name));
        let [a, b, a_scales, b_scales, c] = maps;
        let [m, n, depth, blocks] = ["m", "n", "k", "blocks"].map(|name| k.param::<Reg<u32>>(name));
        k.require(depth.gt(0) & (depth % 32).eq(0), "K must be a multiple of 32, and not 0");
        let schedule = Schedule::new(k, [m, n], [TILE_M, tile_n]);
        let turns = range(0, depth.div_ceil(TILE_K)).unroll(Unroll::Never);
        let launch = Launch::new(blocks.min(schedule.count()), 32 * (Accumulators::WARPS + 2));

        k.device_entry(launch, || {
            let pool = SharedPool::new(k);
            let a_tiles = pool.tiles::<u8>(stages, TILE_M, TILE_K / 2, Swizzle::Bytes128);
            let b_tiles = pool.tiles::<u8>(stages, tile_n, TILE_K / 2, Swizzle::Bytes128);
            let accumulators = Accumulators::new(pool, accumulator_columns / tile_n, tile_n);
            // To `tcgen05.cp`, an atom is 32 rows of 16 bytes.
            let a_atoms = pool.tiles::<u8>(stages, atoms * 32, 16, Swizzle::None);
            let b_atoms = pool.tiles::<u8>(stages, b_bands * atoms * 32, 16, Swizzle::None);
            let rings = [a_tiles, b_tiles, a_atoms, b_atoms];
            let pipeline = Pipeline::new(pool, stages, 1, 1);
            maps.into_iter().for_each(TensorMapPtr::prefetch);
            // This synchronises the block, so the barriers are ready too.
            let memory = TensorMemory::allocate(pool, accumulator_columns + stages * scale_columns);

            let load = |_| {
                k.if_(elect(k), || {
                    let ring = pipeline.producer();
                    let zero = k.var(0);
                    let bytes: u32 = rings.iter().map(|tiles| tiles.tile_bytes()).sum();
                    schedule.for_each(k, 1, |index| {
                        let [top, left] = schedule.origin(index);
                        k.for_(turns, |turn| {
                            let stage = ring.acquire();
                            let byte = turn * (TILE_K / 2);
                            let atom = turn * atoms;
                            let index = stage.index;
                            let full = stage.full;
                            full.arrive_expecting(bytes);
                            a.load(a_tiles.at(index), &[byte, top], full);
                            b.load(b_tiles.at(index), &[byte, left], full);
                            a_scales.load(a_atoms.at(index), &[zero, atom, top / ATOM_ROWS], full);
                            b_scales.load(b_atoms.at(index), &[zero, atom, left / ATOM_ROWS], full);
                        });
                    });
                });
            };

            // One stage's multiplies, by one thread.
            let issue = |d: Ptr<u32, Tensor>, [a, b, a_atom, b_atom]: [Tcgen05Descriptor; 4], scales: Ptr<u32, Tensor>, turn: Reg<u32>| {
                // An atom of A takes 4 columns, and those of B's bands follow it.
                let column = |atom: u32, slot: u32| (atom * (1 + b_bands) + slot) * ATOM_SCALES;
                for atom in 0..atoms {
                    let of_b = (0..b_bands).map(|band| (b_atom, band * atoms + atom));
                    for (slot, (first, index)) in (0..).zip([(a_atom, atom)].into_iter().chain(of_b)) {
                        let source = first.offset(index * ATOM_BYTES / 16).bits();
                        ptx!(k, tcgen05.cp.cta_group::1.32x128b.warpx4 [scales + column(atom, slot)], source);
                    }
                }
                for step in 0..TILE_K / STEP_K {
                    let scale = step * STEP_K / format.block();
                    let atom = scale / ATOM_SCALES;
                    let id = scale % ATOM_SCALES;
                    let shape = InstructionDescriptor::new(kind, Modifier::E2m1, TILE_M, tile_n);
                    let shape = InstructionDescriptor { scale_type, scale_a_id: id, scale_b_id: id, ..shape };
                    let [a, b] = [a, b].map(|matrix| matrix.offset(step * STEP_K / 2 / 16).bits());
                    let accumulate = if step == 0 { turn.ne(0) } else { k.var(true) };
                    ptx!(k, tcgen05.mma.cta_group::1.{kind}.block_scale.{scale_vectorsize}
                        [d], a, b, shape.encode(k, target),
                        [scales + column(atom, 0)], [scales + column(atom, 1)], accumulate);
                }
            };

            let multiply = |_| {
                // Made uniform here, the descriptors cost the main loop one uniform add each.
                let firsts = rings.map(|tiles| (Tcgen05Descriptor::of(tiles.at(0)).uniform(), tiles.tile_bytes() / 16));
                let ring = pipeline.consumer();
                let free = accumulators.ring.producer();
                schedule.for_each(k, 1, |_| {
                    let accumulator = free.acquire();
                    let d = memory.cell(0, accumulator.index * tile_n);
                    k.for_(turns, |turn| {
                        let stage = ring.acquire();
                        ptx!(k, tcgen05.fence::after_thread_sync);
                        let matrices = firsts.map(|(first, pitch)| first.offset(stage.index * pitch));
                        let scales = memory.cell(0, accumulator_columns + stage.index * scale_columns);
                        k.if_(elect(k), || {
                            issue(d, matrices, scales, turn);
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

/// A random matrix: the values that it stands for, and the maps of its elements and of its scales.
fn operand(
    device: &Device,
    format: Format,
    [rows, depth]: [u32; 2],
    tile_rows: u32,
    seed: u64,
) -> Result<(Vec<f32>, [EncodedTensorMap; 2])> {
    const E2M1: [f32; 8] = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0];
    let mut random = fastrand::Rng::with_seed(seed);
    let bands = rows.div_ceil(ATOM_ROWS);
    let atoms = depth.div_ceil(format.block() * ATOM_SCALES);
    let scales: Vec<u8> =
        (0..bands * atoms * ATOM_BYTES).map(|_| random.u8(format.codes_near_one())).collect();
    let pairs: Vec<u8> = (0..rows * depth.div_ceil(2)).map(|_| random.u8(..)).collect();
    let value = |row: u32, column: u32| {
        let code = pairs[(row * depth.div_ceil(2) + column / 2) as usize] >> (column % 2 * 4);
        let scale = column / format.block();
        let atom = row / ATOM_ROWS * atoms + scale / ATOM_SCALES;
        let byte = row % 32 * 16 + row % ATOM_ROWS / 32 * 4 + scale % ATOM_SCALES;
        let size =
            E2M1[usize::from(code & 7)] * format.scale(scales[(atom * ATOM_BYTES + byte) as usize]);
        if code & 8 == 0 { size } else { -size }
    };
    let values = (0..rows * depth).map(|at| value(at / depth, at % depth)).collect();

    // A box is at most 256 wide, so an atom is seen as words.
    let words = ATOM_BYTES / 4;
    let box_bands = tile_rows / ATOM_ROWS;
    let extents = [words, atoms, bands].map(u64::from);
    let of_scales =
        TensorMap::tiled(TensorDataType::Uint32, &extents, &[words, format.atoms(), box_bands]);
    let elements = swizzled_map(&device.upload(&pairs)?, depth.div_ceil(2), tile_rows)?;
    Ok((values, [elements, device.upload(&scales)?.tensor_map(&of_scales)?]))
}

fn prepare(device: &Device, program: &Program, flags: &Flags) -> Result<Call> {
    let Size { m, n, k } = flags.size;
    let (a_values, [a, a_scales]) = operand(device, flags.format, [m, k], TILE_M, 1)?;
    let (b_values, [b, b_scales]) = operand(device, flags.format, [n, k], flags.tile_n, 2)?;
    let problem = Problem::new(device, flags.size, [a_values, b_values])?;
    let c = swizzled_map(&problem.c, n, Accumulators::BOX_ROWS)?;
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
