//! Maps that copy a box of a tensor, and the rules that every map obeys.

use super::{Interleave, L2Promotion, OobFill, TensorDataType, TensorMapError};
use super::{MAX_BOX, MAX_RANK, dense_strides, require};
use crate::{Swizzle, Type};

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

impl TensorMap {
    /// The size of an encoded map.
    pub const BYTES: usize = 128;

    /// A map of a dense tensor, with no swizzle and zero fill.
    pub fn tiled(data_type: TensorDataType, global_dim: &[u64], box_dim: &[u32]) -> Self {
        Self {
            data_type,
            global_dim: global_dim.to_vec(),
            global_strides: dense_strides(data_type, global_dim),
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
        require!((1..=MAX_RANK).contains(&rank), "the rank must be 1 to {MAX_RANK}, not {rank}");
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
            ("box_dim", wide(&self.box_dim), MAX_BOX.into()),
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
        let is_float = data_type.ptx_type().register_type().is_some_and(Type::is_float);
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
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> TensorMap {
        TensorMap::tiled(TensorDataType::Bfloat16, &[72, 50, 1 << 32], &[32, 8, 2])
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
}
