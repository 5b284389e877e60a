//! The words that entries are written in.

mod availability;
mod modifier;
mod space;
mod special;
mod target;
mod types;
mod words;

pub use availability::{Availability, Version};
pub use modifier::{MatrixShape, Modifier, ModifierClass};
pub use space::Space;
pub use special::{Special, SpecialRegister, Variation};
pub use target::{Target, TargetSet, UnknownTarget};
pub use types::{Type, TypeSet};

/// Joins items as prose does: `a`, `a or b`, `a, b or c`.
pub fn prose_list(items: impl IntoIterator<Item = impl ToString>, conjunction: &str) -> String {
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} {conjunction} {last}", items.join(", ")),
        last => last.unwrap_or_default(),
    }
}
