//! Tensor maps: what the driver accepts, and the simulator's own 128-byte encoding of them.

use std::ops::Range;

use ptx_table::Modifier;

use crate::units::Swizzle;

/// A `CUtensorMapDataType`. It parses from CUDA's name without the prefix, and casts to its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
#[expect(missing_docs, reason = "the variants are CUDA's own names")]
pub enum TensorDataType {
    Uint8,
    Uint16,
    Uint32,
    Int32,
    Uint64,
    Int64,
    Float16,
    Float32,
    Float64,
    Bfloat16,
    Float32Ftz,
    Tfloat32,
    Tfloat32Ftz,
    /// 4-bit elements, packed in shared memory too.
    #[strum(serialize = "16U4_ALIGN8B")]
    U4Align8,
    /// 4-bit elements, every 16 of which are padded to 16 bytes in shared memory.
    #[strum(serialize = "16U4_ALIGN16B")]
    U4Align16,
    /// 6-bit elements, every 16 of which are padded to 16 bytes in shared memory.
    #[strum(serialize = "16U6_ALIGN16B")]
    U6Align16,
}

impl TensorDataType {
    /// The width of an element in global memory.
    pub const fn bits(self) -> u32 {
        match self {
            Self::U4Align8 | Self::U4Align16 => 4,
            Self::U6Align16 => 6,
            Self::Uint8 => 8,
            Self::Uint16 | Self::Float16 | Self::Bfloat16 => 16,
            Self::Uint32 | Self::Int32 => 32,
            Self::Float32 | Self::Float32Ftz | Self::Tfloat32 | Self::Tfloat32Ftz => 32,
            Self::Uint64 | Self::Int64 | Self::Float64 => 64,
        }
    }

    pub(super) const fn is_padded(self) -> bool {
        matches!(self, Self::U4Align16 | Self::U6Align16)
    }

    /// The bits that an element takes in shared memory, with its share of the padding.
    pub(super) const fn shared_bits(self) -> u32 {
        if self.is_padded() { 8 } else { self.bits() }
    }

    /// The PTX type in which elements are reduced.
    pub(super) const fn ptx_type(self) -> Modifier {
        match self {
            Self::Uint8 => Modifier::U8,
            Self::Uint16 => Modifier::U16,
            Self::Uint32 => Modifier::U32,
            Self::Int32 => Modifier::S32,
            Self::Uint64 => Modifier::U64,
            Self::Int64 => Modifier::S64,
            Self::Float16 => Modifier::F16,
            Self::Bfloat16 => Modifier::Bf16,
            Self::Float32 | Self::Float32Ftz | Self::Tfloat32 | Self::Tfloat32Ftz => Modifier::F32,
            Self::Float64 => Modifier::F64,
            Self::U4Align8 | Self::U4Align16 => Modifier::B4x16P64,
            Self::U6Align16 => Modifier::B6x16P32,
        }
    }
}

/// A `CUtensorMapInterleave`, named and numbered as [`TensorDataType`] is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[non_exhaustive]
pub enum Interleave {
    /// No interleaving.
    #[default]
    #[strum(serialize = "NONE")]
    None,
    /// Channels in slices of 16 bytes.
    #[strum(serialize = "16B")]
    Bytes16,
    /// Channels in slices of 32 bytes.
    #[strum(serialize = "32B")]
    Bytes32,
}

/// A `CUtensorMapL2promotion`, named and numbered as [`TensorDataType`] is. It changes no result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[non_exhaustive]
pub enum L2Promotion {
    /// No promotion.
    #[default]
    #[strum(serialize = "NONE")]
    None,
    /// Fetch 64 bytes at a time.
    #[strum(serialize = "L2_64B")]
    Bytes64,
    /// Fetch 128 bytes at a time.
    #[strum(serialize = "L2_128B")]
    Bytes128,
    /// Fetch 256 bytes at a time.
    #[strum(serialize = "L2_256B")]
    Bytes256,
}

/// A `CUtensorMapFloatOOBfill`, named and numbered as [`TensorDataType`] is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
pub enum OobFill {
    /// Elements outside the tensor read as zero.
    #[default]
    None,
    /// They read as the NaN that `fma.oob` turns into zero.
    NanRequestZeroFma,
}

/// The arguments of `cuTensorMapEncodeTiled`, but for the address. Dimensions are innermost first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TensorMap {
    /// The type of the elements.
    pub data_type: TensorDataType,
    /// The tensor's size in elements; its length is the rank.
    pub global_dim: Vec<u64>,
    /// The bytes between steps in each dimension but the innermost.
    pub global_strides: Vec<u64>,
    /// The size in elements of the box that one instruction copies.
    pub box_dim: Vec<u32>,
    /// The step through the box in each dimension.
    pub element_strides: Vec<u32>,
    /// The interleaved layout of the tensor.
    pub interleave: Interleave,
    /// The layout of the box in shared memory.
    pub swizzle: Swizzle,
    /// How much L2 fetches at a time.
    pub l2_promotion: L2Promotion,
    /// What elements outside the tensor read as.
    pub oob_fill: OobFill,
}

/// Why the driver would refuse a [`TensorMap`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid tensor map: {0}")]
pub struct TensorMapError(String);

macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err(TensorMapError(format!($($message)*)));
        }
    };
}

impl TensorMap {
    /// The size of an encoded map.
    pub const BYTES: usize = 128;

    /// A map of a dense tensor, with no swizzle and zero fill.
    pub fn tiled(data_type: TensorDataType, global_dim: &[u64], box_dim: &[u32]) -> Self {
        let inner = &global_dim[..global_dim.len().saturating_sub(1)];
        let strides = inner.iter().scan(u64::from(data_type.bits()), |bits, &size| {
            *bits = bits.saturating_mul(size);
            Some(*bits / 8)
        });
        Self {
            data_type,
            global_dim: global_dim.to_vec(),
            global_strides: strides.collect(),
            box_dim: box_dim.to_vec(),
            element_strides: vec![1; global_dim.len()],
            interleave: Interleave::None,
            swizzle: Swizzle::None,
            l2_promotion: L2Promotion::None,
            oob_fill: OobFill::None,
        }
    }

    /// The bytes from the tensor's first element to the end of its last.
    pub fn extent(&self) -> u64 {
        let Some((inner, outer)) = self.global_dim.split_first() else { return 0 };
        let row = inner.saturating_mul(self.data_type.bits().into()).div_ceil(8);
        let steps = outer.iter().zip(&self.global_strides);
        steps
            .map(|(size, stride)| size.saturating_sub(1).saturating_mul(*stride))
            .fold(row, u64::saturating_add)
    }

    /// Checks what the driver's reference demands of a map of the tensor at `address`.
    pub fn validate(&self, address: u64) -> Result<(), TensorMapError> {
        let Self { data_type, swizzle, interleave, .. } = *self;
        let rank = self.global_dim.len();
        require!((1..=5).contains(&rank), "the rank must be 1 to 5, not {rank}");
        for (name, length, expected) in [
            ("global_strides", self.global_strides.len(), rank - 1),
            ("box_dim", self.box_dim.len(), rank),
            ("element_strides", self.element_strides.len(), rank),
        ] {
            require!(
                length == expected,
                "`{name}` has {length} entries; rank {rank} needs {expected}"
            );
        }
        let wide = |values: &[u32]| values.iter().map(|&value| value.into()).collect::<Vec<u64>>();
        for (name, values, most) in [
            ("global_dim", self.global_dim.clone(), 1 << 32),
            ("box_dim", wide(&self.box_dim), 256),
            ("element_strides", wide(&self.element_strides), 8),
        ] {
            for (at, value) in values.into_iter().enumerate() {
                require!(
                    (1..=most).contains(&value),
                    "`{name}[{at}]` must be 1 to {most}, not {value}"
                );
            }
        }
        let alignment =
            if interleave == Interleave::Bytes32 || data_type.is_padded() { 32 } else { 16 };
        require!(
            address.is_multiple_of(alignment),
            "the address {address:#x} is not a multiple of {alignment}"
        );
        for (at, stride) in self.global_strides.iter().enumerate() {
            require!(
                stride % alignment == 0 && *stride < 1 << 40,
                "`global_strides[{at}]` must be a multiple of {alignment} below 2^40, not {stride}"
            );
        }
        if interleave == Interleave::None {
            let bits = self.box_dim[0] * data_type.shared_bits();
            require!(
                bits.is_multiple_of(128),
                "a row of the box must be a multiple of 16 bytes, not {}",
                bits / 8
            );
            require!(
                swizzle == Swizzle::None || bits / 8 <= swizzle.span(),
                "a row of the box has {} bytes, more than the swizzle {swizzle} spans",
                bits / 8
            );
        } else {
            require!(rank >= 3, "an interleaved tensor needs a rank of 3 or more, not {rank}");
            require!(
                interleave != Interleave::Bytes32 || swizzle == Swizzle::Bytes32,
                "the interleave 32B needs the swizzle 32B, not {swizzle}"
            );
        }
        let is_float = data_type.ptx_type().register_type().is_some_and(ptx_table::Type::is_float);
        require!(is_float || self.oob_fill == OobFill::None, "{data_type} has no NaN to fill with");
        self.validate_packing()
    }

    fn validate_packing(&self) -> Result<(), TensorMapError> {
        let Self { data_type, swizzle, .. } = *self;
        let multiple = if data_type.is_padded() { 128 } else { 8u32.div_ceil(data_type.bits()) };
        require!(
            self.global_dim[0].is_multiple_of(multiple.into()),
            "`global_dim[0]` of {data_type} must be a multiple of {multiple}"
        );
        if data_type.is_padded() {
            let six_bits = data_type == TensorDataType::U6Align16;
            require!(self.box_dim[0] == 128, "`box_dim[0]` of {data_type} must be 128");
            require!(
                matches!(swizzle, Swizzle::None | Swizzle::Bytes128 | Swizzle::Bytes128Atom32)
                    || (six_bits && swizzle == Swizzle::Bytes128Atom64),
                "{data_type} cannot have the swizzle {swizzle}"
            );
            require!(
                !six_bits || self.interleave == Interleave::None,
                "{data_type} cannot be interleaved"
            );
        }
        Ok(())
    }

    /// The kernel parameter for the tensor at `address`. Only the simulator understands it.
    pub fn encode(&self, address: u64) -> Result<[u8; Self::BYTES], TensorMapError> {
        self.validate(address)?;
        let mut encoded = Encoded([0; Self::BYTES]);
        encoded.set(Field::GlobalAddress, 0, address);
        encoded.set(Field::Rank, 0, self.global_dim.len() as u64 - 1);
        encoded.set(Field::Elemtype, 0, code(&ELEMTYPES, self.data_type));
        encoded.set(Field::InterleaveLayout, 0, code(&INTERLEAVES, self.interleave));
        encoded.set(Field::FillMode, 0, code(&FILL_MODES, self.oob_fill));
        let swizzle = code(&SWIZZLES, self.swizzle);
        encoded.set(Field::SwizzleMode, 0, swizzle.min(3));
        encoded.set(Field::SwizzleAtomicity, 0, swizzle.saturating_sub(3));
        for (ord, &size) in self.global_dim.iter().enumerate() {
            encoded.set(Field::GlobalDim, ord, size);
            encoded.set(Field::BoxDim, ord, self.box_dim[ord].into());
            encoded.set(Field::ElementStride, ord, self.element_strides[ord].into());
        }
        for (ord, &stride) in self.global_strides.iter().enumerate() {
            encoded.set(Field::GlobalStride, ord, stride);
        }
        Ok(encoded.0)
    }
}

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

fn code<T: PartialEq>(table: &[T], value: T) -> u64 {
    table.iter().take_while(|known| **known != value).count() as u64
}

/// A field of an encoded map, as `tensormap.replace` names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field {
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
}

impl Field {
    /// The bytes that hold the field's entry `ord`, which is below 5.
    pub(super) fn bytes(self, ord: usize) -> Range<usize> {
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
        };
        start + ord * size..start + (ord + 1) * size
    }
}

/// An encoded map. A kernel may build one field by field from zeros, so it carries no signature.
pub(super) struct Encoded(pub(super) [u8; TensorMap::BYTES]);

impl Encoded {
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

    /// The map and the tensor's address.
    pub(super) fn decode(&self) -> Result<(TensorMap, u64), TensorMapError> {
        let rank = self.choose(Field::Rank, &[1, 2, 3, 4, 5])?;
        let entries = |field, count| (0..count).map(move |ord| self.get(field, ord));
        let swizzle = match self.choose(Field::SwizzleMode, &SWIZZLES[..4])? {
            Swizzle::Bytes128 => self.choose(Field::SwizzleAtomicity, &SWIZZLES[3..])?,
            narrower => narrower,
        };
        let map = TensorMap {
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
        };
        let address = self.get(Field::GlobalAddress, 0);
        map.validate(address).map(|()| (map, address))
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
            assert_eq!(Encoded(map.encode(0x1230).unwrap()).decode(), Ok((map, 0x1230)));
        }
        assert!(Encoded([0; 128]).decode().is_err());
    }

    #[test]
    fn bit_85_means_nothing() {
        let mut encoded = Encoded(sample().encode(0).unwrap());
        encoded.0[85 / 8] ^= 1 << (85 % 8);
        assert_eq!(encoded.decode(), Ok((sample(), 0)));
    }

    #[test]
    fn refusals_name_the_argument() {
        let refusal = |change: fn(&mut TensorMap)| {
            let mut map = sample();
            change(&mut map);
            map.validate(0).unwrap_err().0
        };
        assert!(refusal(|map| map.global_dim.clear()).contains("rank must be 1 to 5"));
        assert!(refusal(|map| map.box_dim.truncate(2)).contains("`box_dim` has 2 entries"));
        assert!(refusal(|map| map.box_dim[1] = 257).contains("`box_dim[1]` must be 1 to 256"));
        assert!(refusal(|map| map.box_dim[0] = 12).contains("multiple of 16 bytes, not 24"));
        assert!(refusal(|map| map.global_strides[1] = 7208).contains("`global_strides[1]`"));
        assert!(
            refusal(|map| map.swizzle = Swizzle::Bytes32).contains("more than the swizzle 32B")
        );
        assert!(refusal(|map| map.interleave = Interleave::Bytes32).contains("multiple of 32"));
        assert!(sample().validate(8).unwrap_err().0.contains("address 0x8"));
    }

    #[test]
    fn names_and_values_are_cudas() {
        assert_eq!("TFLOAT32_FTZ".parse::<TensorDataType>().map(|ty| ty as u32), Ok(12));
        assert_eq!("16U6_ALIGN16B".parse::<TensorDataType>().map(|ty| ty as u32), Ok(15));
        assert_eq!("NAN_REQUEST_ZERO_FMA".parse::<OobFill>().map(|fill| fill as u32), Ok(1));
    }
}
