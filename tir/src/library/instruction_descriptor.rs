//! The 32 bits that give a `tcgen05.mma` its shape and its types.

use Modifier::*;
use ptx_table::descriptor::{InstructionFields, MultiplicandFields};

use crate::{FindingKind, Kernel, Modifier, Target};

/// The named fields of an instruction descriptor. More may come, so start from [`new`](Self::new):
///
/// ```
/// # use tir::{library::InstructionDescriptor, Modifier::*};
/// let nvfp4 = InstructionDescriptor {
///     scale_type: Ue4m3,
///     ..InstructionDescriptor::new(KindMxf4nvf4, E2m1, 128, 256)
/// };
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InstructionDescriptor {
    /// The instruction's `.kind`, which decides the format.
    pub kind: Modifier,
    /// The instruction's `.cta_group`, which decides the legal shapes.
    pub cta_group: Modifier,
    /// The rows of A and D.
    pub m: u32,
    /// The columns of B and D.
    pub n: u32,
    /// The K of a dense multiply, where the target has a choice; `None` for the usual one.
    pub k: Option<u32>,
    /// The type of A.
    pub atype: Modifier,
    /// The type of B.
    pub btype: Modifier,
    /// The type of D.
    pub dtype: Modifier,
    /// Whether A is M-major.
    pub transpose_a: bool,
    /// Whether B is N-major.
    pub transpose_b: bool,
    /// Whether A is negated.
    pub negate_a: bool,
    /// Whether B is negated.
    pub negate_b: bool,
    /// Whether integer sums saturate.
    pub saturate: bool,
    /// For `.sp`, the sparsity selector.
    pub sparsity: Option<u32>,
    /// With block scaling, the type of the scales.
    pub scale_type: Modifier,
    /// With block scaling, the byte of a cell at which the scales of A start.
    pub scale_a_id: u32,
    /// With block scaling, the byte of a cell at which the scales of B start.
    pub scale_b_id: u32,
    /// Later targets bring more fields, so a value is written with `..`.
    #[doc(hidden)]
    pub __more: (),
}

impl InstructionDescriptor {
    /// A dense, K-major `m` by `n` multiply of two matrices of `element` by one block, with a
    /// 32-bit accumulator. Scales, if `kind` has them, are `.ue8m0`.
    pub fn new(kind: Modifier, element: Modifier, m: u32, n: u32) -> Self {
        Self {
            kind,
            cta_group: CtaGroup1,
            m,
            n,
            k: None,
            atype: element,
            btype: element,
            dtype: if kind == KindI8 { S32 } else { F32 },
            transpose_a: false,
            transpose_b: false,
            negate_a: false,
            negate_b: false,
            saturate: false,
            sparsity: None,
            scale_type: Ue8m0,
            scale_a_id: 0,
            scale_b_id: 0,
            __more: (),
        }
    }

    /// The `idesc` operand. A field that the kind or `target` does not allow is an error.
    #[track_caller]
    pub fn encode(self, k: &Kernel, target: Target) -> u32 {
        match self.fields().encode(target) {
            Ok(bits) => bits,
            Err(message) => {
                k.report(FindingKind::Range, message);
                0
            }
        }
    }

    fn fields(self) -> InstructionFields {
        let Self { kind, cta_group, m, n, k, dtype, saturate, sparsity, scale_type, .. } = self;
        let a = MultiplicandFields {
            ty: self.atype,
            transposed: self.transpose_a,
            negated: self.negate_a,
            scale_id: self.scale_a_id,
        };
        let b = MultiplicandFields {
            ty: self.btype,
            transposed: self.transpose_b,
            negated: self.negate_b,
            scale_id: self.scale_b_id,
        };
        InstructionFields { kind, cta_group, m, n, k, a, b, dtype, saturate, sparsity, scale_type }
    }
}
