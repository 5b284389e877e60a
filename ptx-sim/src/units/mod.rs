//! The asynchronous units.

mod swizzle;
mod tensor_map;

pub use swizzle::Swizzle;
pub use tensor_map::{Interleave, L2Promotion, OobFill, TensorDataType, TensorMap, TensorMapError};

use crate::prelude::*;

pub(crate) static MODELS: &[Model] = &[];

/// What the units keep for each block.
#[derive(Default)]
pub(crate) struct BlockState {}

impl BlockState {
    /// Checks what the block leaves behind, once its cluster has ended.
    pub(crate) fn finish(&self) -> Outcome {
        Ok(())
    }
}

/// What the units keep for each warp.
#[derive(Default)]
pub(crate) struct WarpState {}
