//! The host's side of the FP4 example: its formats, and random operands in them.

use tir::library::BlockScales;
use tir::runtime::{Device, EncodedTensorMap, Result};
use tir::{E2m1x2, E4m3, Ue8m0};

use super::swizzled_map;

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
    pub fn block(self) -> u32 {
        match self {
            Self::Mxfp4 => 32,
            Self::Nvfp4 => 16,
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

/// A random matrix: the values that it stands for, and the maps of its elements and of its scales.
pub fn operand(
    device: &Device,
    format: Format,
    [rows, depth]: [u32; 2],
    [tile_rows, tile_k]: [u32; 2],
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
    let of_scales = BlockScales::tensor_map(extents, [tile_rows, tile_k / format.block()]);
    Ok((values, [elements, device.upload(&codes)?.tensor_map(&of_scales)?]))
}
