//! The simulator's 128 bytes for a tensor map. A driver's encoding is not published.

use std::ops::Range;

use super::{Im2colMap, Im2colMode, Interleave, L2Promotion, OobFill};
use super::{TensorDataType, TensorMap, TensorMapError};
use crate::Swizzle;

// In the order in which `tensormap.replace` numbers them, which is not always the driver's.
const ELEMTYPES: [TensorDataType; 16] = {
    use TensorDataType::*;
    [
        Uint8,
        Uint16,
        Uint32,
        Int32,
        Uint64,
        Int64,
        Float16,
        Float32,
        Float32Ftz,
        Float64,
        Bfloat16,
        Tfloat32,
        Tfloat32Ftz,
        U4Align8,
        U4Align16,
        U6Align16,
    ]
};
const INTERLEAVES: [Interleave; 3] = [Interleave::None, Interleave::Bytes16, Interleave::Bytes32];
const FILL_MODES: [OobFill; 2] = [OobFill::None, OobFill::NanRequestZeroFma];
/// Indexed by the swizzle mode plus the atomicity.
const SWIZZLES: [Swizzle; 7] = {
    use Swizzle::*;
    [None, Bytes32, Bytes64, Bytes128, Bytes128Atom32, Bytes128Atom32Flip8, Bytes128Atom64]
};
/// Zero stands for a tiled map.
const MODES: [Option<Im2colMode>; 4] =
    [None, Some(Im2colMode::Spatial), Some(Im2colMode::W), Some(Im2colMode::W128)];

fn code<T: PartialEq>(table: &[T], value: T) -> u64 {
    table.iter().take_while(|known| **known != value).count() as u64
}

/// A field of an encoded map, as `tensormap.replace` names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are PTX's own names")]
pub enum Field {
    GlobalAddress,
    Rank,
    Elemtype,
    InterleaveLayout,
    SwizzleMode,
    SwizzleAtomicity,
    FillMode,
    GlobalDim,
    GlobalStride,
    BoxDim,
    ElementStride,
    // No instruction changes these, which only an im2col map has.
    Im2colMode,
    PixelsPerColumn,
    LowerCorner,
    UpperCorner,
}

impl Field {
    /// The bytes that hold the field's entry `ord`, which is below 5.
    pub fn bytes(self, ord: usize) -> Range<usize> {
        let (start, size) = match self {
            Self::GlobalAddress => (0, 8),
            // Bytes 8 to 15 are left unused, because loaders clear bit 85 of a driver's map.
            Self::GlobalStride => (16, 8),
            Self::GlobalDim => (56, 4),
            Self::BoxDim => (76, 4),
            Self::ElementStride => (96, 4),
            Self::Rank => (116, 4),
            Self::Elemtype => (120, 1),
            Self::InterleaveLayout => (121, 1),
            Self::SwizzleMode => (122, 1),
            Self::SwizzleAtomicity => (123, 1),
            Self::FillMode => (124, 1),
            Self::Im2colMode => (125, 1),
            Self::PixelsPerColumn => (126, 2),
            // The corners take the place of the box's outer sizes.
            Self::LowerCorner => (80, 2),
            Self::UpperCorner => (86, 2),
        };
        start + ord * size..start + (ord + 1) * size
    }
}

impl TensorMap {
    /// The kernel parameter for the tensor at `address`. Only the simulator understands it.
    pub fn encode(&self, address: u64) -> Result<[u8; Self::BYTES], TensorMapError> {
        self.validate(address)?;
        Ok(Encoded::of(self, address).0)
    }
}

impl Im2colMap {
    /// The kernel parameter for the tensor at `address`. Only the simulator understands it.
    pub fn encode(&self, address: u64) -> Result<[u8; TensorMap::BYTES], TensorMapError> {
        self.validate(address)?;
        let mut encoded = Encoded::of(&self.pixel(), address);
        encoded.set(Field::Im2colMode, 0, code(&MODES, Some(self.mode)));
        encoded.set(Field::PixelsPerColumn, 0, self.pixels().into());
        for (ord, (&lower, &upper)) in self.lower_corner.iter().zip(&self.upper_corner).enumerate()
        {
            encoded.set(Field::LowerCorner, ord, lower as u64);
            encoded.set(Field::UpperCorner, ord, upper as u64);
        }
        Ok(encoded.0)
    }
}

/// A valid map of either kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DecodedMap {
    /// It copies a box.
    Tiled(TensorMap),
    /// It copies a column of pixels.
    Im2col(Im2colMap),
}

/// The map that `bytes` encode, and the address of its tensor.
pub fn decode(bytes: [u8; TensorMap::BYTES]) -> Result<(DecodedMap, u64), TensorMapError> {
    let encoded = Encoded(bytes);
    let address = encoded.get(Field::GlobalAddress, 0);
    let tiled = encoded.tiled()?;
    let Some(mode) = encoded.choose(Field::Im2colMode, &MODES)? else {
        tiled.validate(address)?;
        return Ok((DecodedMap::Tiled(tiled), address));
    };
    let axes = mode.corner_axes(tiled.global_dim.len());
    let corner = |field| (0..axes).map(|ord| (encoded.get(field, ord) as i16).into()).collect();
    let channels = tiled.box_dim[0];
    let pixels = encoded.get(Field::PixelsPerColumn, 0) as u32;
    let map = Im2colMap {
        lower_corner: corner(Field::LowerCorner),
        upper_corner: corner(Field::UpperCorner),
        mode,
        ..Im2colMap::over(tiled, channels, pixels)
    };
    map.validate(address)?;
    Ok((DecodedMap::Im2col(map), address))
}

/// An encoded map. A kernel may build one field by field from zeros, so it carries no signature.
struct Encoded([u8; TensorMap::BYTES]);

impl Encoded {
    fn of(map: &TensorMap, address: u64) -> Self {
        let mut encoded = Self([0; TensorMap::BYTES]);
        encoded.set(Field::GlobalAddress, 0, address);
        encoded.set(Field::Rank, 0, map.global_dim.len() as u64 - 1);
        encoded.set(Field::Elemtype, 0, code(&ELEMTYPES, map.data_type));
        encoded.set(Field::InterleaveLayout, 0, code(&INTERLEAVES, map.interleave));
        encoded.set(Field::FillMode, 0, code(&FILL_MODES, map.oob_fill));
        let swizzle = code(&SWIZZLES, map.swizzle);
        encoded.set(Field::SwizzleMode, 0, swizzle.min(3));
        encoded.set(Field::SwizzleAtomicity, 0, swizzle.saturating_sub(3));
        for (ord, &size) in map.global_dim.iter().enumerate() {
            encoded.set(Field::GlobalDim, ord, size);
            encoded.set(Field::BoxDim, ord, map.box_dim[ord].into());
            encoded.set(Field::ElementStride, ord, map.element_strides[ord].into());
        }
        for (ord, &stride) in map.global_strides.iter().enumerate() {
            encoded.set(Field::GlobalStride, ord, stride);
        }
        encoded
    }

    fn set(&mut self, field: Field, ord: usize, value: u64) {
        let bytes = &mut self.0[field.bytes(ord)];
        bytes.copy_from_slice(&value.to_le_bytes()[..bytes.len()]);
    }

    fn get(&self, field: Field, ord: usize) -> u64 {
        self.0[field.bytes(ord)].iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
    }

    fn choose<T: Copy>(&self, field: Field, table: &[T]) -> Result<T, TensorMapError> {
        let code = self.get(field, 0);
        let choice = table.get(code as usize).copied();
        choice.ok_or_else(|| {
            TensorMapError(format!("its field {field:?} holds the unknown value {code}"))
        })
    }

    /// The fields of a tiled map, not yet validated.
    fn tiled(&self) -> Result<TensorMap, TensorMapError> {
        let rank = self.choose(Field::Rank, &[1, 2, 3, 4, 5])?;
        let entries = |field, count| (0..count).map(move |ord| self.get(field, ord));
        let swizzle = match self.choose(Field::SwizzleMode, &SWIZZLES[..4])? {
            Swizzle::Bytes128 => self.choose(Field::SwizzleAtomicity, &SWIZZLES[3..])?,
            narrower => narrower,
        };
        Ok(TensorMap {
            data_type: self.choose(Field::Elemtype, &ELEMTYPES)?,
            // The largest size, 2^32, wraps to zero in its field.
            global_dim: entries(Field::GlobalDim, rank)
                .map(|size| if size == 0 { 1 << 32 } else { size })
                .collect(),
            global_strides: entries(Field::GlobalStride, rank - 1).collect(),
            box_dim: entries(Field::BoxDim, rank).map(|size| size as u32).collect(),
            element_strides: entries(Field::ElementStride, rank).map(|step| step as u32).collect(),
            interleave: self.choose(Field::InterleaveLayout, &INTERLEAVES)?,
            swizzle,
            l2_promotion: L2Promotion::None,
            oob_fill: self.choose(Field::FillMode, &FILL_MODES)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> TensorMap {
        TensorMap::tiled(TensorDataType::Bfloat16, &[72, 50, 1 << 32], &[32, 8, 2])
    }

    #[test]
    fn a_map_survives_encoding() {
        for swizzle in SWIZZLES.into_iter().filter(|swizzle| *swizzle != Swizzle::Bytes32) {
            let map = TensorMap { swizzle, oob_fill: OobFill::NanRequestZeroFma, ..sample() };
            assert_eq!(map.global_strides, [144, 7200]);
            assert_eq!(decode(map.encode(0x1230).unwrap()), Ok((DecodedMap::Tiled(map), 0x1230)));
        }
        assert!(decode([0; 128]).is_err());
    }

    #[test]
    fn an_im2col_map_survives_encoding() {
        let plain = Im2colMap::new(TensorDataType::Float16, &[64, 40, 30, 20, 2], 32, 1024);
        let volume = Im2colMap {
            lower_corner: vec![-16, 15, -1],
            upper_corner: vec![3, -2, -16],
            element_strides: vec![1, 2, 3, 4, 1],
            ..plain.clone()
        };
        let wide = Im2colMap {
            mode: Im2colMode::W,
            lower_corner: vec![-32768],
            upper_corner: vec![32767],
            swizzle: Swizzle::Bytes64,
            ..plain
        };
        for map in [volume, wide] {
            assert_eq!(decode(map.encode(0x40).unwrap()), Ok((DecodedMap::Im2col(map), 0x40)));
        }
    }

    #[test]
    fn bit_85_means_nothing() {
        let mut bytes = sample().encode(0).unwrap();
        bytes[85 / 8] ^= 1 << (85 % 8);
        assert_eq!(decode(bytes), Ok((DecodedMap::Tiled(sample()), 0)));
    }
}
