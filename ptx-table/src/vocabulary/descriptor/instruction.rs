//! The 32 bits that give a `tcgen05.mma` its shape and its types.

use crate::Modifier::{self, Bf16, CtaGroup1, CtaGroup2, F16, F32, S8, S32, Tf32, U8};
use crate::Modifier::{E2m1, E2m3, E3m2, E4m3, E5m2, Ue4m3, Ue8m0};
use crate::Modifier::{KindF8f6f4, KindF16, KindI8, KindTf32};
use crate::Modifier::{KindMxf4, KindMxf4nvf4, KindMxf8f6f4};
use crate::{Target, prose_list};

// Where each field starts. The sparsity selector is at bit 0, and fields that start at the same bit
// belong to different kinds.
const SPARSE: u32 = 2;
const SATURATE: u32 = 3;
const SCALED_K_128: u32 = 3;
const DTYPE: u32 = 4;
const SCALE_B_ID: u32 = 4;
const ATYPE: u32 = 7;
const BTYPE: u32 = 10;
const SPARSITY_VERSION: u32 = 12;
const NEGATE_A: u32 = 13;
const NEGATE_B: u32 = 14;
const TRANSPOSE_A: u32 = 15;
const TRANSPOSE_B: u32 = 16;
const N: u32 = 17;
const SCALE_TYPE: u32 = 23;
const M: u32 = 24;
const SCALE_A_ID: u32 = 29;
const UNSCALED_K: u32 = 29;
const SCALED_K: u32 = 31;

/// What an instruction descriptor says of A or of B.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MultiplicandFields {
    /// The type of its elements.
    pub ty: Modifier,
    /// Whether it is M-major or N-major.
    pub transposed: bool,
    /// Whether it is negated.
    pub negated: bool,
    /// With block scaling, the byte of a cell at which its scales start.
    pub scale_id: u32,
}

/// What an instruction descriptor says, and the modifiers that decide its format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InstructionFields {
    /// The instruction's `.kind`.
    pub kind: Modifier,
    /// The instruction's `.cta_group`.
    pub cta_group: Modifier,
    /// The rows of A and D.
    pub m: u32,
    /// The columns of B and D.
    pub n: u32,
    /// The K of a dense multiply; `None` for the usual one.
    pub k: Option<u32>,
    /// The left factor.
    pub a: MultiplicandFields,
    /// The right factor.
    pub b: MultiplicandFields,
    /// The type of D.
    pub dtype: Modifier,
    /// Whether integer sums saturate.
    pub saturate: bool,
    /// For `.sp`, the sparsity selector.
    pub sparsity: Option<u32>,
    /// The type of the scales, and `.ue8m0` where there are none.
    pub scale_type: Modifier,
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

impl InstructionFields {
    /// The `idesc` operand, or why the kind or `target` does not allow one of the fields.
    pub fn encode(self, target: Target) -> Result<u32, String> {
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
        let types = code("dtype", self.dtype, sums)? << DTYPE
            | code("atype", self.a.ty, elements)? << ATYPE
            | code("btype", self.b.ty, elements)? << BTYPE;
        require(kind != KindF16 || self.a.ty == self.b.ty, "`.f16` does not mix with `.bf16`")?;
        require(self.a.ty != Bf16 || self.dtype == F32, "`.bf16` needs the dtype `.f32`")?;
        let scaling = match scales {
            [] => {
                let is_unset = (self.scale_type, self.a.scale_id, self.b.scale_id) == (Ue8m0, 0, 0);
                require(is_unset, format_args!("`{kind}` has no scales")).map(|()| 0)?
            }
            _ => code("scale type", self.scale_type, scales)? << SCALE_TYPE | self.scale_ids()?,
        };
        let is_scaled = !scales.is_empty();
        let layout = self.shape(is_scaled)? | self.depth(target)? | self.sparse(target)?;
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
        for id in [self.a.scale_id, self.b.scale_id] {
            let legal_ids = prose_list(legal, "or");
            require(
                legal.contains(&id),
                format_args!("a scale id is {id}, but must be {legal_ids}"),
            )?;
        }
        Ok(self.a.scale_id << SCALE_A_ID | self.b.scale_id << SCALE_B_ID)
    }

    fn blocks(self) -> Encoded {
        match self.cta_group {
            CtaGroup1 => Ok(1),
            CtaGroup2 => Ok(2),
            other => Err(format!("`{other}` is not a `.cta_group`")),
        }
    }

    fn shape(self, is_scaled: bool) -> Encoded {
        let Self { m, n, .. } = self;
        let blocks = self.blocks()?;
        let may_halve = self.k.is_none_or(|k| k == self.usual_k())
            && (!is_scaled || (blocks == 2 && self.sparsity.is_none()));
        let heights = &[64 * blocks, 128 * blocks][usize::from(!may_halve)..];
        require(
            heights.contains(&m),
            format_args!("M is {m}, but must be {}", prose_list(heights, "or")),
        )?;
        let is_coarse = (self.kind == KindI8 && (blocks == 2 || n > 32))
            || (self.b.transposed && self.usual_k() == 32);
        let step = (8 * blocks) << u32::from(is_coarse);
        require(
            (step..=256).contains(&n) && n.is_multiple_of(step),
            format_args!("N is {n}, but must be a multiple of {step}, from {step} to 256"),
        )?;
        Ok((m / 16) << M | (n / 8) << N)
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
        let is_fp8 = [self.a.ty, self.b.ty].iter().all(|ty| matches!(ty, E4m3 | E5m2));
        match (self.kind, k) {
            (KindMxf4 | KindMxf4nvf4, 96) if matches!(target, Target::Sm103a | Target::Sm107a) => {
                Ok(1 << SCALED_K)
            }
            (KindMxf4 | KindMxf4nvf4, 128) if is_107 && self.cta_group == CtaGroup2 => {
                Ok(1 << SCALED_K_128)
            }
            (KindMxf8f6f4, 64) if is_107 => Ok(1 << SCALED_K),
            (KindF8f6f4, 64) if is_107 && is_fp8 => Ok(1 << UNSCALED_K),
            (kind, _) => Err(format!("on {target}, this `{kind}` multiply cannot have K = {k}")),
        }
    }

    fn sparse(self, target: Target) -> Encoded {
        let Some(selector) = self.sparsity else { return Ok(0) };
        let most = if matches!(self.kind, KindF16 | KindTf32) { 3 } else { 0 };
        require(
            selector <= most,
            format_args!("the sparsity selector is {selector}, but is at most {most}"),
        )?;
        let version = u32::from(self.packs_nibbles() && target.number() == 107);
        Ok(selector | 1 << SPARSE | version << SPARSITY_VERSION)
    }

    fn flags(self) -> Encoded {
        let kind = self.kind;
        let is_integer = kind == KindI8;
        require(is_integer || !self.saturate, format_args!("`{kind}` cannot saturate"))?;
        require(
            !is_integer || !(self.a.negated || self.b.negated),
            format_args!("`{kind}` cannot negate"),
        )?;
        let transposes = self.a.transposed || self.b.transposed;
        require(!self.packs_nibbles() || !transposes, format_args!("`{kind}` cannot transpose"))?;
        let flags = [
            (self.saturate, SATURATE),
            (self.a.negated, NEGATE_A),
            (self.b.negated, NEGATE_B),
            (self.a.transposed, TRANSPOSE_A),
            (self.b.transposed, TRANSPOSE_B),
        ];
        Ok(flags.into_iter().map(|(flag, bit)| u32::from(flag) << bit).sum())
    }
}
