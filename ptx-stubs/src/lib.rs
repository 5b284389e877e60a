//! The typed surface of PTX: a builder for every instruction, [`ptx!`], and what operands are.
//!
//! Use it through the `ptx-tir` package, whose kernels and registers implement the traits here.
//! This crate knows nothing of them, so that it does not rebuild when they change.

mod emitter;
pub mod instructions;
mod operand;
#[doc(hidden)]
pub mod typing;

#[doc(hidden)]
pub mod vocabulary {
    pub use ptx_typing::{class, want};

    ptx_macros::vocabulary!();
}

pub use emitter::{Emitter, mode};
pub use operand::*;
pub use ptx_macros::Parameters;
#[doc(hidden)]
pub use ptx_macros::statements;
#[doc(inline)]
pub use vocabulary::special;

/// Emits PTX statements, written as the manual writes them.
///
/// Takes a kernel and either one statement or several in braces. Registers, pointers and offsets
/// are Rust expressions.
///
/// | Written | Means |
/// |---|---|
/// | `@p`, `@!p`, `@(expression)` | a guard |
/// | `#[preserve_dst]`, before the guard | the destination keeps its old value where the guard is false |
/// | `[pointer]`, `[pointer + 16]` | an address; the offset is a Rust integer, in bytes |
/// | `[map, {x, y}]` | a bracketed tuple |
/// | `{a, b}`, or an array or slice | a vector |
/// | `d\|p`, `_`, `!p`, `%tid.x`, `0f3F800000` | as in PTX |
/// | `.{shape}`, `.{shape = modifier}` | the slot `shape`, filled at run time |
///
/// A literal that stands alone may have any of PTX's spellings, but `010` is refused, since it is 8
/// in PTX and 10 in Rust. A decimal float is rounded once, to its operand's type. Arithmetic on
/// integer literals alone, such as `1 << 31`, has 64 bits as in PTX. All else is Rust, so `!0` has
/// every bit set.
#[macro_export]
macro_rules! ptx {
    ($($input:tt)*) => {
        $crate::statements!($crate, $($input)*)
    };
}
