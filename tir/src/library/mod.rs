//! Building blocks for kernels, written with the same builder as any kernel is.

mod atomic;
mod collective;
mod instruction_descriptor;
mod matrix_descriptor;
mod pipeline;
mod roles;
mod shared;
mod tensor_copy;
mod tensor_memory;

pub use atomic::Word;
pub use collective::Group;
pub use instruction_descriptor::InstructionDescriptor;
pub use matrix_descriptor::{
    MatrixDescriptor, MatrixLayout, Tcgen05, Tcgen05Descriptor, Wgmma, WgmmaDescriptor,
};
pub use pipeline::{Barrier, Cursor, Pipeline, Stage};
pub use ptx_table::Swizzle;
pub use roles::{RegisterBudget, WarpRoles, elect, warp_index};
pub use shared::{SharedPool, Tile, Tiles, fence_async_proxy};
pub use tensor_copy::{Staging, StoreQueue};
pub use tensor_memory::TensorMemory;
