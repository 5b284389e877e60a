//! The words that entries are written in.

mod availability;
mod carrier;
pub mod descriptor;
pub mod limits;
mod modifier;
mod register_file;
pub mod scalar;
mod space;
mod special;
mod swizzle;
mod target;
pub mod tensor_core;
pub mod tensor_map;
mod types;
mod words;

pub use availability::{Availability, Version};
pub use carrier::{Carrier, Transfer};
pub use modifier::{MatrixShape, Modifier, ModifierClass};
pub use register_file::{
    REGISTER_GRAIN, WARP_THREADS, registers_per_thread, starting_registers, warps_with_registers,
};
pub use scalar::ScalarOp;
pub use space::Space;
pub use special::{Special, SpecialRegister, Variation};
pub use swizzle::Swizzle;
pub use target::{Target, TargetSet, UnknownTarget};
pub use types::{Type, TypeSet};

/// `collect`, for the table's generic calls. They have hundreds of instances, and rustc builds
/// this loop much sooner than the standard one.
pub(crate) fn gather<T>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut all = Vec::new();
    for item in items {
        all.push(item);
    }
    all
}

/// Joins items as prose does: `a`, `a or b`, `a, b or c`.
pub fn prose_list(items: impl IntoIterator<Item = impl ToString>, conjunction: &str) -> String {
    fn join(words: &[String], conjunction: &str) -> String {
        match words {
            [] | [_] => words.concat(),
            [others @ .., last] => format!("{} {conjunction} {last}", others.join(", ")),
        }
    }
    let mut words = Vec::new();
    for item in items {
        words.push(item.to_string());
    }
    join(&words, conjunction)
}
