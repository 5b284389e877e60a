//! Tensor maps: what the driver accepts, and the simulator's 128-byte encoding of them.

mod encoding;
mod im2col;
mod options;
mod tiled;

pub use encoding::{DecodedMap, Field, decode};
pub use im2col::{Im2colMap, Im2colMode};
pub use options::{Interleave, L2Promotion, OobFill, TensorDataType};
pub use tiled::TensorMap;

/// The most dimensions of a tensor.
pub const MAX_RANK: usize = 5;
/// The most elements of a box in each dimension.
const MAX_BOX: u32 = 256;
/// What a copy asks of the address of its map.
pub const MAP_ALIGNMENT: usize = 64;
/// What a copy asks of the address of its box in shared memory.
pub const BOX_ALIGNMENT: usize = 128;

/// Why the driver would refuse a [`TensorMap`] or an [`Im2colMap`].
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

use require;

/// The strides of a tensor that has no padding.
fn dense_strides(data_type: TensorDataType, global_dim: &[u64]) -> Vec<u64> {
    let inner = &global_dim[..global_dim.len().saturating_sub(1)];
    let strides = inner.iter().scan(u64::from(data_type.bits()), |bits, &size| {
        *bits = bits.saturating_mul(size);
        Some(*bits / 8)
    });
    strides.collect()
}
