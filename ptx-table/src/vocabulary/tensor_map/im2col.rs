//! Maps that copy a column of pixels from a batch of images, as a convolution reads them.

use std::ops::Range;

use super::{Interleave, L2Promotion, OobFill, TensorDataType, TensorMap, TensorMapError};
use super::{MAX_BOX, MAX_RANK, require};
use crate::Swizzle;

/// The channels, the width and the batch.
const MIN_RANK: usize = 3;
const MAX_PIXELS: u32 = 1024;

/// Which copies an [`Im2colMap`] is for. It parses from `SPATIAL`, `W` or `W128`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "UPPERCASE")]
#[non_exhaustive]
pub enum Im2colMode {
    /// `.im2col` and `.im2col_no_offs`, which walk along W, H and D. The map is one of
    /// `cuTensorMapEncodeIm2col`.
    #[default]
    Spatial,
    /// `.im2col::w` and `.im2col_no_offs::w`, which walk only along W. The map is one of
    /// `cuTensorMapEncodeIm2colWide`.
    W,
    /// `.im2col::w::128`, which is as [`Self::W`] with always 128 pixels.
    W128,
}

impl Im2colMode {
    /// The values that a load's `wOffset` may have.
    #[doc(hidden)]
    pub const W_OFFSETS: Range<u32> = 0..32;

    /// How many of W, H and D the bounding box spans, in a tensor of this rank.
    #[doc(hidden)]
    pub const fn corner_axes(self, rank: usize) -> usize {
        match self {
            Self::Spatial => rank.saturating_sub(2),
            Self::W | Self::W128 => 1,
        }
    }

    /// The values that a load's `wHalo` may have.
    #[doc(hidden)]
    pub const fn halos(self) -> Range<u32> {
        match self {
            Self::Spatial => 0..1,
            Self::W => 0..512,
            Self::W128 => 0..32,
        }
    }
}

/// The arguments of `cuTensorMapEncodeIm2col` or `cuTensorMapEncodeIm2colWide`, but for the address.
///
/// Dimensions are innermost first: C, W, perhaps H and D, and then N. Start from
/// [`new`](Self::new), and set the fields that differ.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Im2colMap {
    /// The type of the elements.
    pub data_type: TensorDataType,
    /// The tensor's size in elements; its length is the rank, from 3 to 5.
    pub global_dim: Vec<u64>,
    /// The bytes between steps in each dimension but the innermost.
    pub global_strides: Vec<u64>,
    /// The first position of the filter along W, H and D. A padding of 1 makes it -1. The modes
    /// that walk only along W have one entry.
    pub lower_corner: Vec<i32>,
    /// The last position of the filter, counted from the last pixel of the image.
    pub upper_corner: Vec<i32>,
    /// The channels that are copied of each pixel, which make a row in shared memory.
    pub channels_per_pixel: u32,
    /// The pixels that one instruction copies. [`Im2colMode::W128`] ignores it.
    pub pixels_per_column: u32,
    /// The step in each dimension, which is the convolution's stride.
    pub element_strides: Vec<u32>,
    /// Which copies the map is for.
    pub mode: Im2colMode,
    /// The interleaved layout of the tensor.
    pub interleave: Interleave,
    /// The layout of the rows in shared memory.
    pub swizzle: Swizzle,
    /// How much L2 fetches at a time.
    pub l2_promotion: L2Promotion,
    /// What pixels outside the tensor read as.
    pub oob_fill: OobFill,
}

impl Im2colMap {
    /// A map of a dense tensor whose filter visits every pixel, with no swizzle and zero fill.
    pub fn new(
        data_type: TensorDataType,
        global_dim: &[u64],
        channels_per_pixel: u32,
        pixels_per_column: u32,
    ) -> Self {
        Self::over(
            TensorMap::tiled(data_type, global_dim, &[]),
            channels_per_pixel,
            pixels_per_column,
        )
    }

    /// As [`new`](Self::new), with all that `tensor` says but for its box.
    #[doc(hidden)]
    pub fn over(tensor: TensorMap, channels_per_pixel: u32, pixels_per_column: u32) -> Self {
        let TensorMap {
            data_type,
            global_dim,
            global_strides,
            box_dim: _,
            element_strides,
            interleave,
            swizzle,
            l2_promotion,
            oob_fill,
        } = tensor;
        let mode = Im2colMode::Spatial;
        let corner = vec![0; mode.corner_axes(global_dim.len())];
        Self {
            data_type,
            global_dim,
            global_strides,
            lower_corner: corner.clone(),
            upper_corner: corner,
            channels_per_pixel,
            pixels_per_column,
            element_strides,
            mode,
            interleave,
            swizzle,
            l2_promotion,
            oob_fill,
        }
    }

    /// The tiled map of the same tensor whose box is one pixel.
    #[doc(hidden)]
    pub fn pixel(&self) -> TensorMap {
        let size = |axis| if axis == 0 { self.channels_per_pixel } else { 1 };
        TensorMap {
            data_type: self.data_type,
            global_dim: self.global_dim.clone(),
            global_strides: self.global_strides.clone(),
            box_dim: (0..self.global_dim.len()).map(size).collect(),
            element_strides: self.element_strides.clone(),
            interleave: self.interleave,
            swizzle: self.swizzle,
            l2_promotion: self.l2_promotion,
            oob_fill: self.oob_fill,
        }
    }

    /// The pixels of one copy, without its halo.
    #[doc(hidden)]
    pub fn pixels(&self) -> u32 {
        match self.mode {
            Im2colMode::Spatial | Im2colMode::W => self.pixels_per_column,
            Im2colMode::W128 => 128,
        }
    }

    /// The width of each entry of a corner, and of each of a load's im2col offsets. The axes of the
    /// bounding box share 16 bits.
    #[doc(hidden)]
    pub fn offset_bits(&self) -> u32 {
        16 / self.lower_corner.len().max(1) as u32
    }

    /// The positions of the filter along each axis of the bounding box, in a valid map.
    #[doc(hidden)]
    pub fn bounding_box(&self) -> impl Iterator<Item = Range<i64>> {
        // The channels of an interleaved tensor are not its innermost dimension.
        let sizes = self.global_dim.iter().skip(usize::from(self.interleave == Interleave::None));
        let corners = self.lower_corner.iter().zip(&self.upper_corner);
        corners
            .zip(sizes)
            .map(|((&lower, &upper), &size)| lower.into()..size as i64 + i64::from(upper))
    }

    /// The bytes from the tensor's first element to the end of its last.
    pub fn extent(&self) -> u64 {
        self.pixel().extent()
    }

    /// Checks what the driver's reference demands of a map of the tensor at `address`.
    pub fn validate(&self, address: u64) -> Result<(), TensorMapError> {
        let Self { channels_per_pixel, mode, swizzle, .. } = *self;
        let rank = self.global_dim.len();
        require!(
            (MIN_RANK..=MAX_RANK).contains(&rank),
            "the rank of an im2col map must be {MIN_RANK} to {MAX_RANK}, not {rank}"
        );
        for (name, value, most) in [
            ("channels_per_pixel", channels_per_pixel, MAX_BOX),
            ("pixels_per_column", self.pixels(), MAX_PIXELS),
        ] {
            require!((1..=most).contains(&value), "`{name}` must be 1 to {most}, not {value}");
        }
        // These are the rules for `box_dim[0]`, under the name that the caller used.
        self.pixel().validate(address).map_err(|TensorMapError(message)| {
            TensorMapError(message.replace("box_dim[0]", "channels_per_pixel"))
        })?;
        require!(
            mode == Im2colMode::Spatial
                || matches!(
                    swizzle,
                    Swizzle::Bytes64 | Swizzle::Bytes128 | Swizzle::Bytes128Atom32
                ),
            "the mode {mode} needs the swizzle 64B, 128B or 128B_ATOM_32B, not {swizzle}"
        );
        self.validate_corners()
    }

    fn validate_corners(&self) -> Result<(), TensorMapError> {
        let rank = self.global_dim.len();
        let axes = self.mode.corner_axes(rank);
        let corners = [("lower_corner", &self.lower_corner), ("upper_corner", &self.upper_corner)];
        for (name, corner) in corners {
            require!(
                corner.len() == axes,
                "`{name}` has {} entries; rank {rank} in the mode {} needs {axes}",
                corner.len(),
                self.mode
            );
            let most = (1 << (self.offset_bits() - 1)) - 1;
            let least = -most - 1;
            for (at, value) in corner.iter().enumerate() {
                require!(
                    (least..=most).contains(value),
                    "`{name}[{at}]` must be {least} to {most}, not {value}"
                );
            }
        }
        for (at, positions) in self.bounding_box().enumerate() {
            require!(
                !positions.is_empty(),
                "`lower_corner[{at}]` and `upper_corner[{at}]` leave the bounding box empty"
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(change: impl FnOnce(&mut Im2colMap)) -> String {
        let mut map = Im2colMap::new(TensorDataType::Float16, &[64, 9, 14, 2], 32, 64);
        assert_eq!(map.validate(0), Ok(()));
        change(&mut map);
        map.validate(0).unwrap_err().0
    }

    #[test]
    fn refusals_name_the_argument() {
        assert!(refusal(|map| map.global_dim.truncate(2)).contains("must be 3 to 5, not 2"));
        assert!(refusal(|map| map.channels_per_pixel = 257).contains("`channels_per_pixel` must"));
        assert!(refusal(|map| map.channels_per_pixel = 12).contains("multiple of 16 bytes"));
        assert!(refusal(|map| map.pixels_per_column = 1025).contains("must be 1 to 1024"));
        assert!(refusal(|map| map.lower_corner[1] = -129).contains("must be -128 to 127"));
        assert!(refusal(|map| map.upper_corner[0] = -9).contains("bounding box empty"));
        assert!(refusal(|map| map.upper_corner.clear()).contains("`upper_corner` has 0 entries"));
        assert!(refusal(|map| map.mode = Im2colMode::W).contains("needs the swizzle"));
    }
}
