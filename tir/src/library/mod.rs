//! Building blocks for kernels, written with the same builder as any kernel is.

mod accumulators;
mod atomic;
mod block_scales;
mod cache_policy;
mod collective;
mod copy_ring;
mod cta_group;
mod fragment;
mod instruction_descriptor;
mod launch_control;
mod matrix_descriptor;
mod operand_ring;
mod pipeline;
mod roles;
mod schedule;
mod shared;
mod staging;
mod tensor_copy;
mod tensor_memory;
mod tile_loader;
mod tile_shape;

pub use accumulators::Accumulators;
pub use atomic::Word;
pub use block_scales::BlockScales;
pub use cache_policy::CachePolicy;
pub use collective::Group;
pub use copy_ring::CopyRing;
pub use cta_group::CtaGroup;
pub use fragment::{Fragment, Layout, Packed};
pub use instruction_descriptor::InstructionDescriptor;
pub use launch_control::LaunchControl;
pub use matrix_descriptor::{
    MatrixDescriptor, MatrixLayout, Tcgen05, Tcgen05Descriptor, Wgmma, WgmmaDescriptor,
};
pub use operand_ring::{
    MmaRing, Multiplier, RingLoader, Tcgen05Reader, Tcgen05Ring, WgmmaReader, WgmmaRing,
};
pub use pipeline::{Barrier, Cursor, Pipeline, Stage};
pub use ptx_table::Swizzle;
pub use roles::{RegisterBudget, WarpRoles, elect, warp_index};
pub use schedule::Schedule;
pub use shared::{SharedPool, Tile, Tiles, fence_async_proxy};
pub use staging::{Staging, StoreQueue};
pub use tensor_copy::HintedMap;
pub use tensor_memory::TensorMemory;
pub use tile_loader::TileLoader;
pub use tile_shape::TileShape;
