//! The kernels that a product can run on.

use tir::runtime::{Error, Result, SpanMap};
use tir::{Module, Target};

use super::{Call, Epilogue, Form, Input, Mma, Output, Size, Tcgen05, Wgmma};

/// A kernel, with the shape of its tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Variant {
    /// For every target from sm_80 on, and for every size.
    Mma(Mma),
    /// For sm_90a.
    Wgmma(Wgmma),
    /// For sm_100a, and the other targets that have `tcgen05`.
    Tcgen05(Tcgen05),
}

impl Variant {
    /// Those that [`choose`](Self::choose) picks from, as for a [tuner](tir::runtime::Tuner).
    pub fn candidates(target: Target) -> Vec<Self> {
        if target == Target::Sm90a {
            return Wgmma::candidates().into_iter().map(Self::Wgmma).collect();
        }
        if Tcgen05::runs_on(target) {
            return Tcgen05::candidates().into_iter().map(Self::Tcgen05).collect();
        }
        Mma::candidates(target).into_iter().map(Self::Mma).collect()
    }

    /// The variant for a product whose rows all start at multiples of 16 bytes.
    pub fn choose(target: Target, size: Size, multiprocessors: u32) -> Self {
        if target == Target::Sm90a {
            return Self::Wgmma(Wgmma::choose(size, multiprocessors));
        }
        if Tcgen05::runs_on(target) {
            return Self::Tcgen05(Tcgen05::choose(size, multiprocessors));
        }
        Self::Mma(Mma::choose(target, size, multiprocessors))
    }

    /// The rows and columns of D that are computed together, and the K of one turn.
    pub fn tile(self) -> [u32; 3] {
        match self {
            Self::Mma(mma) => mma.tile(),
            Self::Wgmma(shape) => shape.tile(),
            Self::Tcgen05(shape) => shape.tile(),
        }
    }

    /// The blocks that share a tile.
    pub fn blocks(self) -> u32 {
        match self {
            Self::Mma(_) => 1,
            Self::Wgmma(shape) => shape.cluster,
            Self::Tcgen05(shape) => shape.blocks(),
        }
    }

    /// The function `gemm`. Its parameters are, in order:
    ///
    /// - For `Mma`, pointers to A and B. For the others, maps of A, B and D, whose coordinates are a
    ///   column, a row and a matrix, and whose boxes are [`Wgmma::boxes`] or [`Tcgen05::boxes`].
    /// - The `u32`s `m`, `n`, `k`, `matrices` (the batches or the groups), `splits` and
    ///   `multiprocessors`.
    /// - The `offsets` of a grouped form, a pointer to the result, and the epilogue's operands.
    pub fn module<T: Input, O: Output>(
        self,
        target: Target,
        form: Form,
        epilogue: &Epilogue,
    ) -> tir::Result<Module> {
        match self {
            Self::Mma(mma) => mma.module::<T, O>(form, epilogue),
            Self::Wgmma(shape) => shape.module::<T, O>(form, epilogue),
            Self::Tcgen05(shape) => shape.module::<T, O>(target, form, epilogue),
        }
    }

    /// The variant's tensor maps, or `None` if it takes pointers to A and B.
    pub(super) fn maps<'a, T: Input, O: Output>(
        self,
        call: &Call<'a, T, O>,
    ) -> Result<Option<Vec<SpanMap<'a>>>> {
        let (fault, boxes) = match self {
            Self::Mma(_) => return Ok(None),
            Self::Wgmma(shape) => (shape.fault(), shape.boxes()),
            Self::Tcgen05(shape) => (shape.fault(), shape.boxes()),
        };
        fault.map_or_else(|| call.maps(boxes).map(Some), |reason| Err(Error::Argument(reason)))
    }
}
