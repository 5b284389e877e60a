//! Checked PTX statements, for kernels that rustc compiles for `nvptx64-nvidia-cuda`.
//!
//! ```
//! use ptx_asm::{Ptr, ptx, special};
//!
//! /// Replaces each of the first 16 values `x` by `2^x`.
//! pub unsafe fn exp2(data: Ptr<f32>) {
//!     let tid = special::tid_x();
//!     let (mine, low) = (data + tid, tid < 16);
//!     let mut x: f32;
//!     unsafe {
//!         ptx!({
//!             ld.global.f32 x, [mine];
//!             #[preserve_dst] @low ex2.approx.ftz.f32 x, x;
//!             st.global.f32 [mine], x;
//!         });
//!     }
//! }
//! ```
//!
//! [`ptx!`] expands to `asm!`, with constraints and options that follow from tir's table of the
//! instruction set. On any other target it is checked in the same way, and panics if it is run.
//!
//! rustc does not know that a barrier or a shuffle is convergent. Build with the flags in tir's
//! manual, `docs/rustc.md`, which also takes you from an empty crate to a result.

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(asm_experimental_arch))]
#![expect(unsafe_code, reason = "inline assembly is this crate's job")]

pub mod descriptor;
mod pointer;
mod shared;
#[doc(hidden)]
pub mod typing;
mod value;

pub use pointer::{Const, Global, Local, Param, Shared, SharedCluster, StateSpace, Tensor};
pub use pointer::{PointerIndex, Ptr};
#[doc(hidden)]
pub use ptx_macros::asm_statements;
pub use shared::SharedArray;
pub use value::{B8, B16, B32, B64, Bf16, Bf16x2, F16, F16x2, Value};

/// The special registers that every target has: `%tid.x` is [`tid_x`](special::tid_x). Read the
/// others with [`ptx!`], as in `mov.u32 rank, %cluster_ctarank`, which checks the target.
pub mod special {
    ptx_macros::special_registers!();
}

/// Runs PTX statements, written as the manual writes them. It takes one statement, or several in
/// braces.
///
/// | Written | Means |
/// |---|---|
/// | a Rust expression | a register that holds a [`Value`]; a destination is a place, such as `sums[0]` |
/// | a literal, `const { ... }` | a constant in the instruction's text |
/// | `@p`, `@!p`, `@(expression)` | a guard, which is a `bool` |
/// | `#[preserve_dst]`, before the guard | the destination keeps its old value where the guard is false |
/// | `[pointer]`, `[pointer + 16]` | an address: a [`Ptr`], or a raw pointer if it is generic, and a constant number of bytes |
/// | `[map, {x, y}]` | a bracketed tuple |
/// | `{a, b}`, or an array | a vector |
/// | `d\|p`, `_`, `%tid.x`, `0f3F800000` | as in PTX |
/// | `#[tie(sums)]`, before a fence or a wait | the registers that `wgmma` or `tcgen05.ld` has in flight |
///
/// A carry chain must be within one `ptx!`. A place that is both read and written is evaluated twice.
///
/// # Safety
///
/// Like `asm!`, it needs an `unsafe` block. Each statement must be sound by PTX's own rules, and
/// must not write memory that Rust holds a reference to. Where a guard is false, a destination
/// without `preserve_dst` is undefined. It may go into arithmetic or a `selp`, but must not decide
/// a branch or an address, or reach memory.
#[macro_export]
macro_rules! ptx {
    ($($input:tt)*) => {
        $crate::asm_statements!($crate, $($input)*)
    };
}
