//! Structured sparsity: half of each chunk of a row of A is stored, and four bits say which.

use super::Matrix;
use crate::prelude::*;

/// How a sparse A is packed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sparsity {
    /// The width of an element's container.
    pub(crate) bits: u32,
    /// Whether a chunk's two indices must ascend.
    pub(crate) ordered: bool,
}

impl Sparsity {
    /// The elements stored for each chunk.
    fn kept(self) -> usize {
        match self.bits {
            32 => 1,
            4 => 4,
            _ => 2,
        }
    }

    /// The `packed` half of A, with the K that the `metadata` of each row and chunk gives each element.
    /// The other half takes no part in a multiply, so it makes no NaN of an infinity in B.
    pub(crate) fn expand(
        self,
        packed: &Matrix,
        mut metadata: impl FnMut(usize, usize) -> Outcome<u32>,
    ) -> Outcome<Matrix> {
        let kept = self.kept();
        let mut placed = packed.clone();
        for (row, chunk) in (0..packed.rows)
            .flat_map(|row| (0..packed.columns / kept).map(move |chunk| (row, chunk)))
        {
            let code = metadata(row, chunk)? as usize & 0xf;
            let indices = [code & 3, code >> 2];
            let is_valid = match kept {
                1 => matches!(code, 0b0100 | 0b1110),
                _ => indices[0] < indices[1] || (!self.ordered && indices[0] > indices[1]),
            };
            if !is_valid {
                let message = format!(
                    "the sparsity metadata {code:#06b} of row {row}, chunk {chunk} has no meaning"
                );
                return Err(Violation::new(FaultKind::InvalidOperand, message));
            }
            // An index counts quarters of the chunk, each of which is half an element, one or two.
            for at in 0..kept {
                let within = indices[2 * at / kept] * kept / 2 + at % kept.div_ceil(2);
                placed.places_in_k.push((2 * kept * chunk + within) as u8);
            }
        }
        Ok(placed)
    }
}

/// The metadata of 16 rows, in a register of a warp.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Metadata {
    pub(crate) sparsity: Sparsity,
    pub(crate) register: Operand,
    /// Which lanes of each four hold it.
    pub(crate) selector: usize,
}

impl Metadata {
    pub(crate) fn expand(&self, warp: &Warp, packed: &Matrix) -> Outcome<Matrix> {
        let words = warp.read::<u32>(self.register);
        // A lane holds eight codes, and each four lanes hold those of two rows.
        let holders = packed.columns / self.sparsity.kept() / 4;
        self.sparsity.expand(packed, |row, chunk| {
            let (holder, code) = match self.sparsity.bits {
                16.. => (chunk / 4, row / 8 * 4 + chunk % 4),
                ..16 => (chunk / 8 * 2 + row / 8, chunk % 8),
            };
            let lane = row % 8 * 4 + (self.selector * holders + holder) % 4;
            warp.require_defined(words.undefined.within(1 << lane), "sparsity metadata")?;
            Ok(words[lane] >> (4 * code))
        })
    }
}
