//! Kernels that work along the rows of a matrix: norms, softmax, and SwiGLU with FP8 quantisation.
//!
//! They are bound by memory, so each moves 16 bytes at a time and keeps its part of a row in
//! registers between reading it and writing it. They run on every target, and compute in `f32`.

mod element;
mod normalize;
mod share;
mod swiglu;
mod variant;

pub use element::Element;
pub use normalize::Operation;
pub use swiglu::{SCALE_BLOCK, swiglu_module};
use tir::Modifier;
use tir::runtime::{Argument, Array, ArrayMut, Result, Span};
pub use variant::Variant;

use crate::Kernels;
use crate::scaled::{Format, Storage, require_type};
use crate::shape::{Extent, require, require_len};

/// The bytes of the widest access.
const WIDEST: u32 = 16;

/// Sizes are below this, so that a sum of two cannot wrap.
const SIZE_LIMIT: u32 = 1 << 31;

/// The shape of a row-major matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Rows {
    /// How many rows there are.
    pub count: u32,
    /// The length of a row.
    pub columns: u32,
    /// The elements from the start of one row to the start of the next.
    pub stride: u32,
}

impl Rows {
    /// `count` rows that lie back to back. Either size may be 0.
    pub fn new(count: u32, columns: u32) -> Self {
        Self { count, columns, stride: columns }
    }

    /// The same rows, `stride` elements apart. What lies between them is neither read nor written.
    #[must_use]
    pub fn with_stride(self, stride: u32) -> Self {
        Self { stride, ..self }
    }

    fn is_empty(self) -> bool {
        self.count == 0 || self.columns == 0
    }

    /// The elements from the first to the last.
    fn extent(self) -> u64 {
        if self.is_empty() {
            return 0;
        }
        u64::from(self.count - 1) * u64::from(self.stride) + u64::from(self.columns)
    }

    fn check(self) -> Result<()> {
        let Self { count, columns, stride } = self;
        require(columns <= stride, || {
            format!("rows of {columns} elements do not fit in a stride of {stride}")
        })?;
        require(count < SIZE_LIMIT && columns < SIZE_LIMIT, || {
            format!("there are {count} rows of {columns} elements, but both must be below 2^31")
        })
    }
}

/// The most elements in a vector whose bytes divide each of `distances`.
fn widest_vector<T>(distances: impl IntoIterator<Item = u64>) -> u32 {
    let all = distances.into_iter().fold(u64::from(WIDEST), |all, distance| all | distance);
    ((1 << all.trailing_zeros()) / size_of::<T>() as u32).max(1)
}

fn bytes<T>(elements: u32) -> u64 {
    u64::from(elements) * size_of::<T>() as u64
}

impl Kernels {
    /// Computes `out = x / sqrt(mean(x²) + epsilon) * weight` along each row. `weight` is one row.
    /// `out` has the stride of `x`, and is either `x` itself or does not overlap it.
    pub fn rms_norm<T: Element>(
        &self,
        rows: Rows,
        epsilon: f32,
        x: impl Array<T>,
        weight: impl Array<T>,
        out: impl ArrayMut<T>,
    ) -> Result<()> {
        let factors = [("weight", self.span("weight", weight)?)];
        let matrices = [self.span("x", x)?, self.span("out", out)?];
        self.normalize(Operation::RmsNorm, rows, Some(epsilon), &matrices, &factors)
    }

    /// Computes `out = (x - mean(x)) / sqrt(variance(x) + epsilon) * weight + bias` along each row.
    /// `weight` and `bias` are one row each. `out` is as for [`rms_norm`](Self::rms_norm).
    pub fn layer_norm<T: Element>(
        &self,
        rows: Rows,
        epsilon: f32,
        x: impl Array<T>,
        weight: impl Array<T>,
        bias: impl Array<T>,
        out: impl ArrayMut<T>,
    ) -> Result<()> {
        let factors =
            [("weight", self.span("weight", weight)?), ("bias", self.span("bias", bias)?)];
        let matrices = [self.span("x", x)?, self.span("out", out)?];
        self.normalize(Operation::LayerNorm, rows, Some(epsilon), &matrices, &factors)
    }

    /// Computes `out = exp(x) / sum(exp(x))` along each row, with no overflow. Minus infinity masks
    /// an element. `out` is as for [`rms_norm`](Self::rms_norm).
    pub fn softmax<T: Element>(
        &self,
        rows: Rows,
        x: impl Array<T>,
        out: impl ArrayMut<T>,
    ) -> Result<()> {
        let matrices = [self.span("x", x)?, self.span("out", out)?];
        self.normalize(Operation::Softmax, rows, None, &matrices, &[])
    }

    fn normalize<T: Element>(
        &self,
        operation: Operation,
        rows: Rows,
        epsilon: Option<f32>,
        [x, out]: &[Span<T>; 2],
        factors: &[(&str, Span<T>)],
    ) -> Result<()> {
        rows.check()?;
        if let Some(epsilon) = epsilon {
            require(epsilon >= 0.0, || format!("`epsilon` is {epsilon}, but must be 0 or more"))?;
        }
        require_len("x", x, rows.extent())?;
        require_len("out", out, rows.extent())?;
        for (name, factor) in factors {
            require_len(name, factor, rows.columns.into())?;
        }
        let apart = x.address().abs_diff(out.address());
        // Rows may also take turns, as the two halves of a wider matrix do.
        let offset = apart.checked_rem(bytes::<T>(rows.stride)).unwrap_or_default();
        let width = bytes::<T>(rows.columns);
        let take_turns = offset >= width && offset + width <= bytes::<T>(rows.stride);
        require(apart == 0 || apart >= rows.extent() * bytes::<T>(1) || take_turns, || {
            "`out` overlaps `x`, but does not start where it does".to_owned()
        })?;
        if rows.is_empty() {
            return Ok(());
        }

        let vector = widest_vector::<T>([apart]);
        let starts = factors.iter().map(|(_, factor)| factor.address());
        let starts = starts.chain([x.address(), bytes::<T>(rows.stride), width]);
        let is_ragged = widest_vector::<T>(starts) < vector;
        let variant = Variant::choose(rows, vector, is_ragged, self.multiprocessors());
        let segments = rows.count as usize * rows.columns.div_ceil(variant.capacity()) as usize;
        let summaries = variant.is_split.then(|| self.workspace::<f32>("rows", 2 * segments));
        let summaries = summaries.transpose()?;

        let mut arguments: Vec<Box<dyn Argument + '_>> = vec![Box::new(x), Box::new(out)];
        arguments.extend([rows.count, rows.columns, rows.stride].map(|it| Box::new(it) as _));
        arguments.extend(epsilon.map(|epsilon| Box::new(epsilon) as _));
        arguments.extend(factors.iter().map(|(_, factor)| Box::new(factor) as _));
        arguments.extend(summaries.as_ref().map(|summaries| Box::new(summaries) as _));
        let build = || variant.module::<T>(operation);
        self.launch((variant, operation, T::MODIFIER), build, operation.name(), arguments)
    }

    /// Computes `gate * sigmoid(gate) * up`, and quantises it to E4M3 with one scale for each
    /// [`SCALE_BLOCK`] elements of a row.
    ///
    /// `gate` and `up` have the shape `rows`. `out` gets the codes, as `E4m3` or `u8`, with rows back
    /// to back, and `scales` gets `columns.div_ceil(128)` for each row. A code's value times its
    /// scale is the result. These are the A operand of an FP8 GEMM with block scales. Neither may
    /// overlap another of the arrays.
    pub fn swiglu_fp8<T: Element, Code: Storage>(
        &self,
        rows: Rows,
        gate: impl Array<T>,
        up: impl Array<T>,
        out: impl ArrayMut<Code>,
        scales: impl ArrayMut<f32>,
    ) -> Result<()> {
        let gate = self.span("gate", gate)?;
        let up = self.span("up", up)?;
        require_type::<Code>(Format::Fp8, "elements", Modifier::E4m3)?;
        let out = self.span("out", out)?.cast::<u8>()?;
        let scales = self.span("scales", scales)?;
        rows.check()?;
        let Rows { count, columns, stride } = rows;
        let read =
            [Extent::of("gate", &gate, rows.extent())?, Extent::of("up", &up, rows.extent())?];
        let blocks = Rows::new(count, columns.div_ceil(SCALE_BLOCK));
        let written_codes = Extent::of("out", &out, Rows::new(count, columns).extent())?;
        let written_scales = Extent::of("scales", &scales, blocks.extent())?;
        written_codes.require_apart(&read)?;
        written_scales.require_apart(&read)?;
        written_scales.require_apart(&[written_codes])?;
        if rows.is_empty() {
            return Ok(());
        }
        // A vector of codes has one byte for each element, so it needs that much less alignment.
        let codes = out.address().wrapping_mul(bytes::<T>(1));
        let starts = [gate.address(), up.address(), codes, bytes::<T>(stride), bytes::<T>(columns)];
        let vector = widest_vector::<T>(starts);
        let build = || swiglu_module::<T>(vector);
        let arguments = (&gate, &up, &out, &scales, count, columns, stride);
        self.launch(("swiglu_fp8", vector, T::MODIFIER), build, "swiglu_fp8", arguments)
    }
}
