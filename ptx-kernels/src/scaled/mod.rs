//! GEMMs of 8-bit and 4-bit elements with block scales: `D = alpha * A * Bᵀ`, where each element of
//! A and B is first multiplied by its scale. All three are row-major, and sums are `f32`.

mod format;
mod mma;
mod parameters;
mod tcgen05;
mod variant;
mod wgmma;

pub use format::{Format, ScaleLayout, Storage};
pub use mma::Mma;
use parameters::Parameters;
use tir::Modifier;
use tir::runtime::{Array, ArrayMut, BufferElement, Result, Span};
pub use variant::Variant;

use crate::Kernels;
use crate::gemm::{Call, Matrices, Output, SIZE_LIMIT, Size, Sizes, boxed};
use crate::shape::{Extent, require, require_len};

/// What a tensor map asks of an address and of a row's size, in bytes.
const ALIGNMENT: u32 = 16;

/// A product to compute; see [`Kernels::scaled_gemm`].
#[derive(Clone, Copy, Debug, PartialEq)]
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
    variant: Option<Variant>,
}

impl ScaledGemm {
    /// A product whose `alpha` is 1.
    pub fn new(format: Format, m: u32, n: u32, k: u32) -> Self {
        Self { format, m, n, k, alpha: 1.0, variant: None }
    }

    /// The same product, times `alpha`.
    #[must_use]
    pub fn alpha(self, alpha: f32) -> Self {
        Self { alpha, ..self }
    }

    /// Uses this kernel, in place of the one that [`Variant::choose`] gives.
    #[must_use]
    pub fn variant(self, variant: Variant) -> Self {
        Self { variant: Some(variant), ..self }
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

    fn size(self) -> Size {
        Size::new(self.m, self.n, self.k)
    }

    fn check(self) -> Result<()> {
        let Self { format, m, n, k, .. } = self;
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
struct Operands<'a, O: Output> {
    problem: ScaledGemm,
    /// A and B are matrices of bytes.
    call: Call<'a, u8, O>,
    scales: [Span<'a, u8>; 2],
}

impl Kernels {
    /// Computes `d = alpha * a * bᵀ`, where `a` is M by K, `b` is N by K and `d` is M by N.
    ///
    /// [`ScaledGemm::a_scales`] and [`ScaledGemm::b_scales`] say where the scales must be. Every
    /// array but one of `f32` scales must start at a multiple of 16 bytes, and `d` must overlap
    /// no other.
    pub fn scaled_gemm<'a, E: Storage, S: Storage, O: Output>(
        &self,
        problem: ScaledGemm,
        a: impl Array<E> + 'a,
        a_scales: impl Array<S> + 'a,
        b: impl Array<E> + 'a,
        b_scales: impl Array<S> + 'a,
        d: impl ArrayMut<O> + 'a,
    ) -> Result<()> {
        let ScaledGemm { format, m, n, k, .. } = problem;
        let multiprocessors = self.multiprocessors();
        let choose = || Variant::choose(self.target(), problem, multiprocessors);
        let variant = problem.variant.map_or_else(choose, Ok)?;
        problem.check()?;
        require_type::<E>(format, "elements", format.element_type())?;
        require_type::<S>(format, "scales", format.scale_type())?;

        let bytes = format.row_bytes(k);
        let depth = if matches!(variant, Variant::Mma(_)) { bytes } else { k };
        let matrix = |name, span: Span<'a, E>, rows| {
            Matrices::new(name, aligned(name, span, ALIGNMENT)?.cast()?, [1, rows, bytes])
        };
        let scales = |name, span: Span<'a, S>, layout: ScaleLayout| {
            require_len(name, &span, layout.count() as u64)?;
            let alignment = if format == Format::Fp8 { 4 } else { ALIGNMENT };
            // Cut to its length, it is whole words.
            aligned(name, span, alignment)?.slice(..layout.count())?.cast()
        };
        let a = matrix("a", self.span("a", a)?, m)?;
        let a_scales = scales("a_scales", self.span("a_scales", a_scales)?, problem.a_scales())?;
        let b = matrix("b", self.span("b", b)?, n)?;
        let b_scales = scales("b_scales", self.span("b_scales", b_scales)?, problem.b_scales())?;
        let d = Matrices::new("d", aligned("d", self.span("d", d)?, ALIGNMENT)?, [1, m, n])?;
        let whole = |name, span: &Span<u8>| Extent::of(name, span, span.len() as u64);
        let inputs = [
            a.extent()?,
            b.extent()?,
            whole("a_scales", &a_scales)?,
            whole("b_scales", &b_scales)?,
        ];
        d.extent()?.require_apart(&inputs)?;
        let sizes =
            Sizes { size: Size::new(m, n, depth), splits: 1, multiprocessors, offsets: None };
        let call = Call { a, b, d, sizes };
        self.multiply_scaled(variant, &Operands { problem, call, scales: [a_scales, b_scales] })
    }

    fn multiply_scaled<O: Output>(&self, variant: Variant, operands: &Operands<O>) -> Result<()> {
        let Operands { problem, call, scales: [a_scales, b_scales] } = operands;
        let format = problem.format;
        let maps = variant.maps(operands)?;
        let words = [a_scales.cast::<u32>()?, b_scales.cast()?];
        let floats = [a_scales.cast::<f32>()?, b_scales.cast()?];
        let mut arguments = Vec::from_iter(maps.iter().map(boxed));
        if matches!(variant, Variant::Mma(_)) {
            arguments.extend([&call.a.span, &call.b.span].map(boxed));
            arguments.extend(words.iter().map(boxed));
        } else if format == Format::Fp8 {
            arguments.extend(floats.iter().map(boxed));
        }
        arguments.extend(call.sizes.arguments());
        arguments.extend([boxed(&call.d.span), boxed(problem.alpha)]);
        let build = || variant.module::<O>(self.target(), format);
        self.launch((variant, format, O::MODIFIER), build, "scaled_gemm", arguments)
    }
}

/// Refuses an array that does not start at a multiple of `alignment` bytes.
fn aligned<'a, T: BufferElement>(
    name: &str,
    span: Span<'a, T>,
    alignment: u32,
) -> Result<Span<'a, T>> {
    require(span.address().is_multiple_of(alignment.into()), || {
        format!("`{name}` must start at a multiple of {alignment} bytes")
    })?;
    Ok(span)
}

/// Refuses an array of `T` for the part of `format` that is `what`, whose numbers are of type `ty`.
pub(crate) fn require_type<T: Storage>(format: Format, what: &str, ty: Modifier) -> Result<()> {
    require(T::holds(ty), || {
        let given = std::any::type_name::<T>().rsplit("::").next().unwrap_or_default();
        format!("the {what} of {format} are `{ty}`, which an array of `{given}` does not hold")
    })
}
