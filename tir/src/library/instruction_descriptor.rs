//! The 32 bits that give a `tcgen05.mma` its shape and its types.

use Modifier::*;
use ptx_table::prose_list;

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

/// Modifiers, each with the number that stands for it.
type Codes = &'static [(Modifier, u32)];
type Encoded = Result<u32, String>;

const NARROW_FLOATS: Codes = &[(E4m3, 0), (E5m2, 1), (E2m3, 3), (E3m2, 4), (E2m1, 5)];

/// For each kind, the types of A and B, of D, and of the scales.
const KINDS: [(Modifier, Codes, Codes, Codes); 7] = [
    (KindF16, &[(F16, 0), (Bf16, 1)], &[(F16, 0), (F32, 1)], &[]),
    (KindTf32, &[(Tf32, 2)], &[(F32, 1)], &[]),
    (KindF8f6f4, NARROW_FLOATS, &[(F16, 0), (F32, 1)], &[]),
    (KindI8, &[(U8, 0), (S8, 1)], &[(S32, 2)], &[]),
    (KindMxf8f6f4, NARROW_FLOATS, &[(F32, 0)], &[(Ue8m0, 1)]),
    (KindMxf4, &[(E2m1, 1)], &[(F32, 0)], &[(Ue8m0, 1)]),
    (KindMxf4nvf4, &[(E2m1, 1)], &[(F32, 0)], &[(Ue4m3, 0), (Ue8m0, 1)]),
];

fn require(holds: bool, message: impl ToString) -> Result<(), String> {
    if holds { Ok(()) } else { Err(message.to_string()) }
}

fn either(modifiers: impl Iterator<Item = Modifier>) -> String {
    prose_list(modifiers.map(|modifier| format!("`{modifier}`")), "or")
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
        match self.bits(target) {
            Ok(bits) => bits,
            Err(message) => {
                k.report(FindingKind::Range, message);
                0
            }
        }
    }

    fn bits(self, target: Target) -> Encoded {
        let Some(&(kind, elements, sums, scales)) = KINDS.iter().find(|it| it.0 == self.kind)
        else {
            let kinds = either(KINDS.iter().map(|it| it.0));
            return Err(format!("the kind is `{}`, but must be {kinds}", self.kind));
        };
        let code = |name: &str, ty: Modifier, codes: Codes| {
            codes.iter().find(|it| it.0 == ty).map(|it| it.1).ok_or_else(|| {
                let types = either(codes.iter().map(|it| it.0));
                format!("with `{kind}`, the {name} is {types}, not `{ty}`")
            })
        };
        let types = code("dtype", self.dtype, sums)? << 4
            | code("atype", self.atype, elements)? << 7
            | code("btype", self.btype, elements)? << 10;
        require(kind != KindF16 || self.atype == self.btype, "`.f16` does not mix with `.bf16`")?;
        require(self.atype != Bf16 || self.dtype == F32, "`.bf16` needs the dtype `.f32`")?;
        let scaling = match scales {
            [] => {
                let is_unset = (self.scale_type, self.scale_a_id, self.scale_b_id) == (Ue8m0, 0, 0);
                require(is_unset, format_args!("`{kind}` has no scales")).map(|()| 0)?
            }
            _ => code("scale type", self.scale_type, scales)? << 23 | self.scale_ids()?,
        };
        let is_scaled = !scales.is_empty();
        let layout =
            self.shape(is_scaled)? | self.depth(target)? | self.sparse(is_scaled, target)?;
        Ok(types | scaling | layout | self.flags()?)
    }

    fn packs_nibbles(self) -> bool {
        matches!(self.kind, KindMxf4 | KindMxf4nvf4)
    }

    fn scale_ids(self) -> Encoded {
        let legal: &[u32] = match self.scale_type {
            // These come four to an instruction, and fill the cell.
            Ue4m3 => &[0],
            _ if self.packs_nibbles() => &[0, 2],
            _ => &[0, 1, 2, 3],
        };
        for id in [self.scale_a_id, self.scale_b_id] {
            let legal_ids = prose_list(legal, "or");
            require(
                legal.contains(&id),
                format_args!("a scale id is {id}, but must be {legal_ids}"),
            )?;
        }
        Ok(self.scale_a_id << 29 | self.scale_b_id << 4)
    }

    fn blocks(self) -> Encoded {
        match self.cta_group {
            CtaGroup1 => Ok(1),
            CtaGroup2 => Ok(2),
            other => Err(format!("`{other}` is not a `.cta_group`")),
        }
    }

    fn shape(self, is_scaled: bool) -> Encoded {
        let (Self { m, n, .. }, blocks) = (self, self.blocks()?);
        let may_halve = self.k.is_none_or(|k| k == self.usual_k())
            && (!is_scaled || (blocks == 2 && self.sparsity.is_none()));
        let heights = &[64 * blocks, 128 * blocks][usize::from(!may_halve)..];
        require(
            heights.contains(&m),
            format_args!("M is {m}, but must be {}", prose_list(heights, "or")),
        )?;
        let is_coarse = (self.kind == KindI8 && (blocks == 2 || n > 32))
            || (self.transpose_b && self.usual_k() == 32);
        let step = (8 * blocks) << u32::from(is_coarse);
        require(
            (step..=256).contains(&n) && n.is_multiple_of(step),
            format_args!("N is {n}, but must be a multiple of {step}, from {step} to 256"),
        )?;
        Ok((m / 16) << 24 | (n / 8) << 17)
    }

    fn usual_k(self) -> u32 {
        match self.kind {
            KindTf32 => 8,
            KindF16 => 16,
            KindMxf4 | KindMxf4nvf4 => 64,
            _ => 32,
        }
    }

    fn depth(self, target: Target) -> Encoded {
        let Some(k) = self.k.filter(|&k| k != self.usual_k()) else { return Ok(0) };
        let is_107 = matches!(target, Target::Sm107a | Target::Sm107f);
        let is_fp8 = [self.atype, self.btype].iter().all(|ty| matches!(ty, E4m3 | E5m2));
        match (self.kind, k) {
            (KindMxf4 | KindMxf4nvf4, 96) if matches!(target, Target::Sm103a | Target::Sm107a) => {
                Ok(1 << 31)
            }
            (KindMxf4 | KindMxf4nvf4, 128) if is_107 && self.cta_group == CtaGroup2 => Ok(1 << 3),
            (KindMxf8f6f4, 64) if is_107 => Ok(1 << 31),
            (KindF8f6f4, 64) if is_107 && is_fp8 => Ok(1 << 29),
            (kind, _) => Err(format!("on {target}, this `{kind}` multiply cannot have K = {k}")),
        }
    }

    fn sparse(self, is_scaled: bool, target: Target) -> Encoded {
        let Some(selector) = self.sparsity else { return Ok(0) };
        let most = if is_scaled { 0 } else { 3 };
        require(
            selector <= most,
            format_args!("the sparsity selector is {selector}, but is at most {most}"),
        )?;
        let version = u32::from(self.packs_nibbles() && target.number() == 107);
        Ok(selector | 1 << 2 | version << 12)
    }

    fn flags(self) -> Encoded {
        let (kind, is_integer) = (self.kind, self.kind == KindI8);
        require(is_integer || !self.saturate, format_args!("`{kind}` cannot saturate"))?;
        require(
            !is_integer || !(self.negate_a || self.negate_b),
            format_args!("`{kind}` cannot negate"),
        )?;
        let transposes = self.transpose_a || self.transpose_b;
        require(!self.packs_nibbles() || !transposes, format_args!("`{kind}` cannot transpose"))?;
        let flags = [
            (self.saturate, 3),
            (self.negate_a, 13),
            (self.negate_b, 14),
            (self.transpose_a, 15),
            (self.transpose_b, 16),
        ];
        Ok(flags.into_iter().map(|(flag, bit)| u32::from(flag) << bit).sum())
    }
}
