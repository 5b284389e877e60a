//! The 32 bits that give a `tcgen05.mma` its shape and types.
//!
//! The bit positions are the simulator's own, as a second opinion on the table's encoder.

use ptx_table::Target;

use crate::matrix::Element;
use crate::prelude::*;
use crate::units::descriptor::{Major, field};

/// What the opcode says of a multiply.
#[derive(Clone, Copy, Debug)]
pub(super) struct Variant {
    pub(super) kind: Modifier,
    pub(super) paired: bool,
    pub(super) sparse: bool,
    pub(super) weight_stationary: bool,
    /// The scales of a row for each instruction; 0 without block scaling.
    pub(super) scales: usize,
}

impl Variant {
    pub(super) const KINDS: [Modifier; 7] = {
        use Modifier::*;
        [KindF16, KindTf32, KindF8f6f4, KindI8, KindMxf8f6f4, KindMxf4, KindMxf4nvf4]
    };

    pub(super) fn has_packed_nibbles(self) -> bool {
        matches!(self.kind, Modifier::KindMxf4 | Modifier::KindMxf4nvf4)
    }

    /// A field of `word` that is legal, but whose layouts the simulator does not know.
    fn unmodelled_field(self, word: u32, target: Target) -> Option<&'static str> {
        use Modifier::*;
        let is_set = |bit: u32| word >> bit & 1 != 0;
        let is_107 = target.number() == 107;
        match self.kind {
            KindMxf4 | KindMxf4nvf4 if is_set(31) => Some("a K of 96"),
            KindMxf4 | KindMxf4nvf4 if is_107 && is_set(3) => Some("a K of 128"),
            KindMxf4 | KindMxf4nvf4 if is_107 && is_set(12) => Some("sm_107's sparsity of `.e2m1`"),
            KindMxf8f6f4 if is_107 && is_set(31) => Some("a K of 64"),
            KindF8f6f4 if is_107 && is_set(29) => Some("a K of 64"),
            KindF16 | KindTf32 if self.sparse && is_set(1) => Some("a sparsity selector above 1"),
            _ => None,
        }
    }

    /// The type that `code` names for A or B.
    fn multiplicand_type(self, code: u32) -> Option<Modifier> {
        use Modifier::*;
        Some(match (self.kind, code) {
            (KindF16, 0) => F16,
            (KindF16, 1) => Bf16,
            (KindTf32, 2) => Tf32,
            (KindI8, 0) => U8,
            (KindI8, 1) => S8,
            (KindF8f6f4 | KindMxf8f6f4, 0) => E4m3,
            (KindF8f6f4 | KindMxf8f6f4, 1) => E5m2,
            (KindF8f6f4 | KindMxf8f6f4, 3) => E2m3,
            (KindF8f6f4 | KindMxf8f6f4, 4) => E3m2,
            (KindF8f6f4 | KindMxf8f6f4, 5) | (KindMxf4 | KindMxf4nvf4, 1) => E2m1,
            _ => return None,
        })
    }

    fn accumulator_type(self, code: u32, a: Modifier) -> Option<Modifier> {
        use Modifier::*;
        match (self.kind, code) {
            _ if self.scales > 0 => Some(F32),
            (KindF16 | KindF8f6f4, 0) if a != Bf16 => Some(F16),
            (KindF16 | KindTf32 | KindF8f6f4, 1) => Some(F32),
            (KindI8, 2) => Some(S32),
            _ => None,
        }
    }

    fn has_shape(self, m: usize, n: usize) -> bool {
        let blocks = 1 + usize::from(self.paired);
        if self.weight_stationary {
            return matches!(m, 32 | 64 | 128)
                && (matches!(n, 64 | 128) || (n == 256 && !self.sparse));
        }
        let half_height = m == 64 * blocks && (self.scales == 0 || (self.paired && !self.sparse));
        let is_wide_step = self.kind == Modifier::KindI8 && (self.paired || n > 32);
        (m == 128 * blocks || half_height)
            && (1..=256).contains(&n)
            && n.is_multiple_of((8 * blocks) << usize::from(is_wide_step))
    }
}

/// What the descriptor says of A or of B.
#[derive(Clone, Copy, Debug)]
pub(super) struct Multiplicand {
    /// Its type as shared memory packs it.
    pub(super) packed: Element,
    /// Its type as tensor memory holds it, whose width also counts the padding in shared memory.
    pub(super) held: Element,
    pub(super) major: Major,
    /// The byte of a cell at which its scales start.
    pub(super) scale_id: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct InstructionDescriptor {
    pub(super) m: usize,
    pub(super) n: usize,
    pub(super) k: usize,
    pub(super) a: Multiplicand,
    pub(super) b: Multiplicand,
    pub(super) d: Element,
    pub(super) scale: Element,
    /// Whether just one of A and B is negated.
    pub(super) negated: bool,
    pub(super) saturate: bool,
    pub(super) selector: usize,
}

impl InstructionDescriptor {
    pub(super) fn read(word: u32, variant: Variant, target: Target) -> Outcome<Self> {
        if let Some(what) = variant.unmodelled_field(word, target) {
            return Err(Violation::new(FaultKind::Unsupported, format!("{what} is not modelled")));
        }
        Self::parse(word, variant).map_err(|reason| {
            Violation::new(
                FaultKind::InvalidDescriptor,
                format!("the instruction descriptor {word:#010x} {reason}"),
            )
        })
    }

    fn parse(word: u32, variant: Variant) -> Result<Self, String> {
        let bits = |start, width| field(word.into(), start, width);
        let kind = variant.kind;
        let is_scaled = variant.scales > 0;
        let reserved: u32 = match kind {
            Modifier::KindMxf8f6f4 => 0x8700_004b,
            Modifier::KindMxf4 | Modifier::KindMxf4nvf4 => 0x0701_904b,
            Modifier::KindI8 => 0x2080_6040,
            _ => 0x2080_0048,
        };
        if word & reserved != 0 {
            return Err(format!(
                "sets bit {}, which must be 0 for `{kind}`",
                (word & reserved).trailing_zeros()
            ));
        }
        if (bits(2, 1) == 1) != variant.sparse {
            return Err("disagrees with the opcode, in bit 2, on whether A is sparse".into());
        }
        let element = |name: &str, ty: Option<Modifier>| {
            ty.and_then(Element::of)
                .ok_or_else(|| format!("gives {name} a type that `{kind}` does not allow here"))
        };
        let [atype, btype] = [7, 10].map(|start| variant.multiplicand_type(bits(start, 3)));
        let multiplicand = |name, ty, transpose, scale_id| {
            let packed = element(name, ty)?;
            let scale_id = if is_scaled { bits(scale_id, 2) as usize } else { 0 };
            if is_scaled && scale_id % variant.scales != 0 {
                return Err(format!(
                    "starts {} scales of {name} at byte {scale_id}",
                    variant.scales
                ));
            }
            let held = if variant.has_packed_nibbles() { packed } else { packed.in_bytes() };
            Ok(Multiplicand {
                packed,
                held,
                major: Major::transposed(bits(transpose, 1) == 1),
                scale_id,
            })
        };
        let (a, b) = (multiplicand("A", atype, 15, 29)?, multiplicand("B", btype, 16, 4)?);
        if kind == Modifier::KindF16 && atype != btype {
            return Err("mixes `.f16` with `.bf16`".into());
        }
        let d = element("D", atype.and_then(|a| variant.accumulator_type(bits(4, 2), a)))?;
        let scale = match bits(23, 1) {
            0 if is_scaled => (variant.scales == 4).then_some(Modifier::Ue4m3),
            _ => Some(Modifier::Ue8m0),
        };
        let (m, n) = (bits(24, 5) as usize * 16, bits(17, 6) as usize * 8);
        let narrow_transpose = b.major == Major::Mn
            && b.held.bits == 8
            && n % (16 << usize::from(variant.paired)) != 0;
        if !variant.has_shape(m, n) || narrow_transpose {
            return Err(format!(
                "has M = {m} and N = {n}, which is not a shape of this instruction"
            ));
        }
        if variant.sparse && bits(0, 2) > u32::from(a.held.bits >= 16) {
            return Err(format!(
                "has the sparsity selector {}, which is too large for `{kind}`",
                bits(0, 2)
            ));
        }
        Ok(Self {
            m,
            n,
            k: (256 / a.held.bits as usize) << usize::from(variant.sparse),
            a,
            b,
            d,
            scale: element("the scales", scale)?,
            negated: bits(13, 1) != bits(14, 1),
            saturate: bits(3, 1) == 1,
            selector: bits(0, 2) as usize,
        })
    }
}

#[cfg(test)]
mod tests;
