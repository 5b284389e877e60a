//! GEMMs of 8-bit and 4-bit elements with block scales: `D = alpha * A * Bᵀ`, where each element of
//! A and B is first multiplied by its scale. All three are row-major, and sums are `f32`.

mod format;
mod mma;
pub mod tcgen05;
pub mod wgmma;

pub use format::{Format, ScaleLayout, Storage};
pub use mma::Mma;
use tir::runtime::{Array, ArrayMut, BufferElement, Error, Result, Span};
use tir::{Modifier, Target};

use crate::Kernels;
use crate::gemm::{Output, SIZE_LIMIT, Tcgen05};
use crate::shape::{require, require_len};

/// What a tensor map asks of an address and of a row's size, in bytes.
const ALIGNMENT: u32 = 16;

/// A product to compute; see [`Kernels::scaled_gemm`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ScaledGemm {
    /// The format of A and of B.
    pub format: Format,
    /// The rows of A and of D.
    pub m: u32,
    /// The rows of B and the columns of D: a multiple of 8.
    pub n: u32,
    /// The columns of A and of B, which must fill a multiple of 16 bytes.
    pub k: u32,
    /// What each sum is multiplied by, such as the product of NVFP4's two scales of whole tensors.
    pub alpha: f32,
}

impl ScaledGemm {
    /// A product whose `alpha` is 1.
    pub fn new(format: Format, m: u32, n: u32, k: u32) -> Self {
        Self { format, m, n, k, alpha: 1.0 }
    }

    /// The same product, times `alpha`.
    #[must_use]
    pub fn alpha(self, alpha: f32) -> Self {
        Self { alpha, ..self }
    }

    /// Where the scales of A are.
    pub fn a_scales(self) -> ScaleLayout {
        ScaleLayout { format: self.format, rows: self.m, columns: self.k, block_rows: 1 }
    }

    /// Where the scales of B are.
    pub fn b_scales(self) -> ScaleLayout {
        let block_rows = if self.format == Format::Fp8 { self.format.block() } else { 1 };
        ScaleLayout { rows: self.n, block_rows, ..self.a_scales() }
    }

    fn check(self) -> Result<()> {
        let Self { format, m, n, k, alpha: _ } = self;
        for (name, size) in [("M", m), ("N", n), ("K", k)] {
            require((1..SIZE_LIMIT).contains(&size), || {
                format!("{name} is {size}, but must be from 1 to {}", SIZE_LIMIT - 1)
            })?;
        }
        require(n.is_multiple_of(8), || format!("N is {n}, but must be a multiple of 8"))?;
        let grain = 8 * ALIGNMENT / format.element_bits();
        require(k.is_multiple_of(grain), || {
            format!("K is {k}, but in {format} it must be a multiple of {grain}")
        })
    }
}

/// A call that has passed every check.
struct Operands<'a, O> {
    problem: ScaledGemm,
    a: Span<'a, u8>,
    a_scales: Span<'a, u8>,
    b: Span<'a, u8>,
    b_scales: Span<'a, u8>,
    d: Span<'a, O>,
}

/// The tensor instructions that a kernel is built on.
#[derive(Clone, Copy)]
enum Variant {
    Mma,
    Wgmma,
    Tcgen05,
}

impl Variant {
    fn find(target: Target, format: Format) -> Option<Self> {
        match (target, format) {
            (Target::Sm90a, Format::Fp8) => Some(Self::Wgmma),
            _ if Tcgen05::runs_on(target) => Some(Self::Tcgen05),
            _ if Mma::runs_on(target, format) => Some(Self::Mma),
            _ => None,
        }
    }

    fn choose(target: Target, format: Format) -> Result<Self> {
        Self::find(target, format).ok_or_else(|| {
            let able = Target::ALL.iter().filter(|&&other| Self::find(other, format).is_some());
            let able = Vec::from_iter(able.map(|other| other.name())).join(", ");
            Error::Argument(format!(
                "there is no {format} GEMM for {target}; it needs the tensor cores of one of {able}"
            ))
        })
    }
}

impl Kernels {
    /// Computes `d = alpha * a * bᵀ`, where `a` is M by K, `b` is N by K and `d` is M by N.
    ///
    /// [`ScaledGemm::a_scales`] and [`ScaledGemm::b_scales`] say where the scales must be. Every
    /// array but one of `f32` scales must start at a multiple of 16 bytes.
    pub fn scaled_gemm<E: Storage, S: Storage, O: Output>(
        &self,
        problem: ScaledGemm,
        a: impl Array<E>,
        a_scales: impl Array<S>,
        b: impl Array<E>,
        b_scales: impl Array<S>,
        d: impl ArrayMut<O>,
    ) -> Result<()> {
        let ScaledGemm { format, m, n, k, alpha: _ } = problem;
        let variant = Variant::choose(self.target(), format)?;
        problem.check()?;
        require_type::<E>(format, "elements", format.element_type())?;
        require_type::<S>(format, "scales", format.scale_type())?;

        let matrix_bytes = |rows| u64::from(rows) * u64::from(format.row_bytes(k));
        let scales = |layout: ScaleLayout| layout.count() as u64;
        let scale_alignment = if format == Format::Fp8 { 4 } else { ALIGNMENT };
        let operands = Operands {
            problem,
            a: self.operand("a", a, matrix_bytes(m), ALIGNMENT)?.cast()?,
            a_scales: self
                .operand("a_scales", a_scales, scales(problem.a_scales()), scale_alignment)?
                .cast()?,
            b: self.operand("b", b, matrix_bytes(n), ALIGNMENT)?.cast()?,
            b_scales: self
                .operand("b_scales", b_scales, scales(problem.b_scales()), scale_alignment)?
                .cast()?,
            d: self.operand("d", d, u64::from(m) * u64::from(n), ALIGNMENT)?,
        };
        match variant {
            Variant::Mma => mma::run(self, &operands),
            Variant::Wgmma => wgmma::run(self, &operands),
            Variant::Tcgen05 => tcgen05::run(self, &operands),
        }
    }

    /// Borrows an array that has at least `len` elements, and starts at a multiple of `alignment`.
    fn operand<'a, T: BufferElement>(
        &self,
        name: &str,
        array: impl Array<T> + 'a,
        len: u64,
        alignment: u32,
    ) -> Result<Span<'a, T>> {
        let span = self.span(name, array)?;
        require_len(name, &span, len)?;
        require(span.address().is_multiple_of(alignment.into()), || {
            format!("`{name}` must start at a multiple of {alignment} bytes")
        })?;
        Ok(span)
    }
}

fn require_type<T: Storage>(format: Format, what: &str, ty: Modifier) -> Result<()> {
    require(T::holds(ty), || {
        let given = std::any::type_name::<T>().rsplit("::").next().unwrap_or_default();
        format!("the {what} of {format} are `{ty}`, which an array of `{given}` does not hold")
    })
}
