//! Typed PTX for Rust: write a GPU kernel one checked instruction at a time.
//!
//! ```
//! use tir::prelude::*;
//!
//! let module = Module::build("exp2", |k| {
//!     let data = k.param::<Ptr<f32>>("data");
//!     k.device_entry(Launch::new(1, 32), || {
//!         let tid = k.thread_index();
//!         let x = k.reg::<f32>();
//!         let mine = data + tid;
//!         let low = tid.lt(16);
//!         ptx!(k, {
//!             ld.global.f32 x, [mine];
//!             #[preserve_dst] @low ex2.approx.ftz.f32 x, x;
//!             st.global.f32 [mine], x;
//!         });
//!     });
//! })?;
//! assert!(module.compile(Target::Sm90a)?.ptx().contains("ex2.approx.ftz.f32"));
//! # Ok::<(), tir::Error>(())
//! ```
//!
//! [`Kernel`] is what a function is written with, [`ptx!`] and the builders in [`mod@ptx`] emit
//! instructions, and [`Module::compile`] checks the result and gives PTX, CUDA C++ or a cubin.
//! [`library`] has larger pieces, such as reductions and pipelines, and `runtime` runs the result.
//!
//! # Features
//!
//! | Feature | Default | Gives |
//! |---|---|---|
//! | `sim` | on | `runtime`, with the simulator |
//! | `cuda` | on | NVIDIA GPUs in `runtime`, through cudarc with its feature `cuda-13000` |
//! | `cudarc` | by `cuda` | the same, for a program that chooses cudarc's version of CUDA itself |
//! | `gpu` | by `cuda` | `runtime` with NVIDIA GPUs alone: `cuda`, without the simulator |
//! | `driver` | by `cudarc` and `gpu` | as `gpu`, for a program that chooses cudarc's version of CUDA itself |
//! | `nvrtc` | on | `Backend::Nvrtc` |
//! | `half` | off | the `half` crate's types in buffers and arguments, in place of [`struct@f16`] and [`bf16`] |
//! | `export` | off | `export!` and `runtime::export`, for callers in C and Python |
//! | `cli` | off | the `tir` command |
//!
//! # What stays the same
//!
//! A program that uses what these pages show keeps working in later releases. That leaves out
//! hidden items, the type parameters of a builder such as [`ptx::LdBuilder`], and the wording of
//! messages. The traits are for bounds, and only [`library::Multiplier`] and `PerStream` are for
//! implementing.

mod artifact;
mod assemble;
mod backend;
mod build;
mod check;
mod compile;
mod error;
mod ir;
pub mod library;
mod passes;
#[cfg(any(feature = "sim", feature = "driver"))]
pub mod runtime;
mod warning;

pub use artifact::{Artifact, Cache};
pub use assemble::Binary;
pub use build::{Arithmetic, Float, Half, MatrixView, PairOf, Parameters, Widening};
pub use build::{Bitwise, CastFrom, Extents, Integer, Number, PointerIndex, Predicate, Value};
pub use build::{E2m1x2, E4m3, E4m3x2, E5m2, E5m2x2, Ue8m0};
pub use build::{Func, Guarded, Kernel, Launch, LoopRange, ModuleBuilder, range};
pub use build::{Negated, Ptr, Reg, TensorMapPtr, Variable, Variables};
#[doc(hidden)]
pub use compile::Pass;
pub use compile::{Backend, Compiled};
pub use error::{Error, Finding, FindingKind, Location, Result, Severity};
pub use ir::{Axis, Binding, Module, Unroll};
pub use ptx_stubs::instructions as ptx;
pub use ptx_stubs::{B8, B16, B32, B64, B128, Bf16x2, Data, F16x2, bf16, f16};
pub use ptx_stubs::{
    Const, Generic, Global, Local, Param, Shared, SharedCluster, StateSpace, Tensor,
};
pub use ptx_stubs::{Parameters, ptx, special};
pub use ptx_table::{Modifier, Target, Version};
pub use ptx_toolkit::KernelReport;
pub use warning::take_warnings;

/// What can be an operand beyond registers, constants and arrays of them.
pub mod operand {
    pub use ptx_stubs::{
        Address, Decorated, Element, Operand, OperandList, Operands, Pair, Scalar, Sink, Special,
        Vector,
    };
    pub use ptx_stubs::{
        ByteOffset, Emitter, Pointer, address, minus, mode, pair, selected, unified, vector,
    };
}

/// What `#[derive(Parameters)]` names.
#[doc(hidden)]
pub mod derived {
    pub use crate::build::parameters::{Receiver, Struct};
}

/// What most kernels use.
pub mod prelude {
    #[doc(no_inline)]
    pub use crate::{
        Axis, Backend, Kernel, Launch, Modifier, Module, ModuleBuilder, Ptr, Reg, Target,
        TensorMapPtr, Unroll,
    };
    #[doc(no_inline)]
    pub use crate::{
        B32, Generic, Global, Shared, SharedCluster, Tensor, bf16, f16, ptx, range, special,
    };
}
