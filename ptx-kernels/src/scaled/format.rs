//! The formats, and where each keeps its scales.

use std::fmt;

use tir::library::BlockScales;
use tir::runtime::BufferElement;
use tir::{E2m1x2, E4m3, Modifier, Ue8m0};

/// How the elements of a matrix are stored, and how many share a scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// `e4m3`, with an `f32` for every 128 elements of a row of A, and for every 128 by 128 of B.
    Fp8,
    /// `e4m3`, with a `ue8m0` for every 32 elements of a row.
    Mxfp8,
    /// `e2m1`, with a `ue8m0` for every 32 elements of a row.
    Mxfp4,
    /// `e2m1`, with a `ue4m3` for every 16 elements of a row.
    Nvfp4,
}

impl Format {
    /// The size of an element. Of two that share a byte, the first is in the low bits.
    pub const fn element_bits(self) -> u32 {
        match self {
            Self::Fp8 | Self::Mxfp8 => 8,
            Self::Mxfp4 | Self::Nvfp4 => 4,
        }
    }

    /// How many neighbours in a row share a scale.
    pub const fn block(self) -> u32 {
        match self {
            Self::Fp8 => 128,
            Self::Mxfp8 | Self::Mxfp4 => 32,
            Self::Nvfp4 => 16,
        }
    }

    /// The size of a row of `k` elements.
    pub const fn row_bytes(self, k: u32) -> u32 {
        k.div_ceil(8 / self.element_bits())
    }

    pub(super) const fn element_type(self) -> Modifier {
        match self {
            Self::Fp8 | Self::Mxfp8 => Modifier::E4m3,
            Self::Mxfp4 | Self::Nvfp4 => Modifier::E2m1,
        }
    }

    pub(super) const fn scale_type(self) -> Modifier {
        match self {
            Self::Fp8 => Modifier::F32,
            Self::Mxfp8 | Self::Mxfp4 => Modifier::Ue8m0,
            Self::Nvfp4 => Modifier::Ue4m3,
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Fp8 => "FP8",
            Self::Mxfp8 => "MXFP8",
            Self::Mxfp4 => "MXFP4",
            Self::Nvfp4 => "NVFP4",
        })
    }
}

/// Where the scales of one matrix are in their array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScaleLayout {
    pub(super) format: Format,
    pub(super) rows: u32,
    pub(super) columns: u32,
    /// The rows that share a scale.
    pub(super) block_rows: u32,
}

impl ScaleLayout {
    /// How many scales the array has, with its padding. The padding must not be NaN.
    pub fn count(self) -> usize {
        let rows = self.rows.div_ceil(self.block_rows);
        match self.format {
            Format::Fp8 => rows as usize * self.row_scales() as usize,
            Format::Mxfp8 | Format::Mxfp4 | Format::Nvfp4 => {
                BlockScales::count([rows, self.row_scales()])
            }
        }
    }

    /// The index of the scale of an element.
    pub fn index(self, row: u32, column: u32) -> usize {
        let row = row / self.block_rows;
        let scale = column / self.format.block();
        match self.format {
            Format::Fp8 => row as usize * self.row_scales() as usize + scale as usize,
            Format::Mxfp8 | Format::Mxfp4 | Format::Nvfp4 => {
                BlockScales::index([self.rows, self.row_scales()], row, scale)
            }
        }
    }

    /// The scales of a row, without padding.
    pub(super) fn row_scales(self) -> u32 {
        self.columns.div_ceil(self.format.block())
    }
}

mod sealed {
    pub trait Sealed {
        /// Whether an array of it may hold numbers of type `ty`.
        fn holds(ty: tir::Modifier) -> bool;
    }
}

/// What an array of elements or of scales can be made of: the format's own type, or `u8` for the
/// bits of any but `f32`. [`E4m3`] also stands for `ue4m3`.
pub trait Storage: BufferElement + sealed::Sealed {}

macro_rules! storage {
    ($($rust:ty: $($ptx:ident)|+;)*) => {$(
        impl Storage for $rust {}

        impl sealed::Sealed for $rust {
            fn holds(ty: Modifier) -> bool {
                matches!(ty, $(Modifier::$ptx)|+)
            }
        }
    )*};
}

storage! {
    u8: E4m3 | E2m1 | Ue8m0 | Ue4m3;
    E4m3: E4m3 | Ue4m3;
    E2m1x2: E2m1;
    Ue8m0: Ue8m0;
    f32: F32;
}
