//! The undefined bits that an atomic update leaves in memory.

use super::atomic::Update;
use crate::machine::Transfer;
use crate::memory::Hole;
use crate::prelude::*;

impl Update {
    /// Follows one lane's update of the bytes at `at`, and stores them again with the undefined bits
    /// that they now have. `old` is what they held, and `b` and `c` are the operands.
    #[cold]
    pub(super) fn trace(
        self,
        memory: &mut Port,
        at: Location,
        [old, b, c]: [&Transfer; 3],
        lane: usize,
    ) -> Outcome {
        let mut new = old.bytes(lane).to_vec();
        self.apply(at, &mut new, b.bytes(lane), c.bytes(lane));
        let holes = match self {
            Self::Exchange => b.holes(lane),
            Self::CompareAndSwap => swapped(old, b.bytes(lane), c, lane),
            Self::Reduce(op, width, _) => reduced(op, width, &old.holes(lane), b.bytes(lane)),
        };
        memory.write(at, &new, &holes)
    }
}

fn swapped(old: &Transfer, expected: &[u8], new: &Transfer, lane: usize) -> Holes {
    let mut holes = old.holes(lane);
    let undefined = |byte| holes.get(byte).map_or(0, |hole| hole.bits);
    let differs = |byte: usize| (old.bytes(lane)[byte] ^ expected[byte]) & !undefined(byte) != 0;
    if (0..expected.len()).any(differs) {
        return holes;
    }
    let Some(cause) = holes.find(0..expected.len()) else { return new.holes(lane) };
    // Whether it swapped is undefined.
    holes.insert(0..expected.len(), cause);
    holes
}

fn reduced(op: Modifier, width: usize, old: &Holes, operand: &[u8]) -> Holes {
    let hole = |(byte, &operand): (usize, &u8)| {
        let kept = |mask: u8| old.get(byte).and_then(|old| Hole::new(old.bits & mask, old.cause));
        let element = byte - byte % width;
        match op {
            Modifier::And => kept(operand),
            Modifier::Or => kept(!operand),
            Modifier::Xor => kept(u8::MAX),
            _ => Hole::new(u8::MAX, old.find(element..element + width)?),
        }
    };
    operand.iter().enumerate().map(hole).collect()
}
