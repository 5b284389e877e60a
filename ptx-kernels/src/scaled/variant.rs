//! The kernels that a scaled product can run on.

use tir::runtime::{Error, Result, SpanMap};
use tir::{FindingKind, Module, Target};

use super::{Format, Mma, Operands, ScaledGemm, tcgen05, wgmma};
use crate::gemm::{Output, Tcgen05, Wgmma};

/// A kernel, with the shape of its tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Variant {
    /// For sm_89, and the family of sm_120.
    Mma(Mma),
    /// For [`Format::Fp8`] on sm_90a. A tile has 64, 128 or 256 columns.
    Wgmma(Wgmma),
    /// For sm_100a, and the other targets that have `tcgen05`. A tile has 128 or 256 columns.
    Tcgen05(Tcgen05),
}

impl Variant {
    /// Those that [`choose`](Self::choose) picks from, largest first. There are none if the tensor
    /// cores of `target` lack the format.
    pub fn candidates(target: Target, format: Format) -> Vec<Self> {
        if wgmma::runs_on(target, format) {
            wgmma::candidates().map(Self::Wgmma).into()
        } else if Tcgen05::runs_on(target) {
            tcgen05::candidates(format).into_iter().map(Self::Tcgen05).collect()
        } else if Mma::runs_on(target, format) {
            vec![Self::Mma(Mma::new(format))]
        } else {
            Vec::new()
        }
    }

    /// The variant for a product, or the reason why `target` has none.
    pub fn choose(target: Target, problem: ScaledGemm, multiprocessors: u32) -> Result<Self> {
        let format = problem.format;
        match Self::candidates(target, format).first() {
            Some(&only @ Self::Mma(_)) => Ok(only),
            Some(Self::Wgmma(_)) => Ok(Self::Wgmma(wgmma::choose(problem, multiprocessors))),
            Some(Self::Tcgen05(_)) => {
                let shapes = tcgen05::candidates(format);
                Ok(Self::Tcgen05(Tcgen05::among(&shapes, problem.size(), multiprocessors)))
            }
            None => {
                let able =
                    Target::ALL.iter().filter(|&&it| !Self::candidates(it, format).is_empty());
                let able = Vec::from_iter(able.map(|other| other.name())).join(", ");
                Err(Error::Argument(format!(
                    "there is no {format} GEMM for {target}; it needs the tensor cores of one of {able}"
                )))
            }
        }
    }

    /// The function `scaled_gemm`. Its parameters are, in order:
    ///
    /// - For `Mma`, pointers to the bytes of A and of B. For the others, maps of those bytes and of
    ///   D, as for the [plain GEMM](crate::gemm::Variant::module), but that a `Tcgen05` of 256
    ///   columns has boxes of D that are 64 bytes wide.
    /// - The scales of A and of B. `Mma` takes pointers to `u32`s. The others take pointers to the
    ///   `f32`s of [`Format::Fp8`], and otherwise [maps](tir::library::BlockScales::tensor_map).
    /// - The `u32`s `m`, `n`, `k` (for `Mma`, in bytes), `matrices` (1), `splits` (1) and
    ///   `multiprocessors`, a pointer to D, and `alpha`.
    pub fn module<O: Output>(self, target: Target, format: Format) -> tir::Result<Module> {
        Module::build("scaled_gemm", |k| match (self.fault(format), self) {
            (Some(reason), _) => k.report(FindingKind::Range, reason),
            (None, Self::Mma(shape)) => shape.write::<O>(k, format),
            (None, Self::Wgmma(shape)) => wgmma::write::<O>(k, shape),
            (None, Self::Tcgen05(shape)) => tcgen05::write::<O>(k, target, format, shape),
        })
    }

    /// The maps that its parameters start with.
    pub(super) fn maps<'a, O: Output>(
        self,
        operands: &Operands<'a, O>,
    ) -> Result<Vec<SpanMap<'a>>> {
        if let Some(reason) = self.fault(operands.problem.format) {
            return Err(Error::Argument(reason));
        }
        match self {
            Self::Mma(_) => Ok(Vec::new()),
            Self::Wgmma(shape) => operands.call.maps(shape.boxes()),
            Self::Tcgen05(shape) => tcgen05::maps(shape, operands),
        }
    }

    /// Why there is no such kernel for `format`, if there is none.
    fn fault(self, format: Format) -> Option<String> {
        match self {
            Self::Wgmma(_) if format != Format::Fp8 => Some(format!("`wgmma` has no {format}")),
            Self::Wgmma(Wgmma { tile_n: 192, .. }) => {
                Some("a scaled tile has 64, 128 or 256 columns, not 192".into())
            }
            Self::Wgmma(shape) => shape.fault(),
            Self::Mma(_) | Self::Tcgen05(Tcgen05 { tile_n: 128 | 256, .. }) => None,
            Self::Tcgen05(Tcgen05 { tile_n, .. }) => {
                Some(format!("a scaled tile has 128 or 256 columns, not {tile_n}"))
            }
        }
    }
}
