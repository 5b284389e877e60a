//! The order in which a diverged warp runs its lanes, so that they meet again as early as they can.
//!
//! Operations are ranked in the order of the control-flow graph, with each loop's in one run and
//! its head first. The lanes of lowest rank go first, so the others wait for them where paths join,
//! and after loops.

use ptx_program::{ControlFlow, Visit};

use super::{Instruction, Op};

#[derive(Clone, Copy, Default)]
pub(crate) struct Rank {
    /// Even, and above 0.
    pub(crate) own: u32,
    /// At a loop's head, the odd rank after the loop, with which lanes wait for the next lap.
    pub(crate) lap: u32,
}

/// Ranks the last routine in `ops`. `starts` has the first operation of each of its statements, and
/// then the return that ends it.
pub(super) fn rank(ops: &mut [Op], starts: &[u32], graph: &ControlFlow) {
    let first_op = |block: usize| starts[graph.blocks[block].statements.start] as usize;
    let mut last = 0;
    for &visit in &graph.order {
        match visit {
            Visit::Loop { .. } => {}
            Visit::End { head } => ops[first_op(head)].rank.lap = last + 1,
            Visit::Block(block) => {
                let is_last = block + 1 == graph.blocks.len();
                let end = if is_last { ops.len() } else { first_op(block + 1) };
                for op in &mut ops[first_op(block)..end] {
                    last += 2;
                    op.rank = Rank { own: last, lap: last };
                }
            }
        }
    }
}

/// Finds the runs of a ranked routine in which the scheduler has nothing to decide.
pub(super) fn find_straights(ops: &mut [Op]) {
    for at in (1..ops.len()).rev() {
        let [op, next] = &mut ops[at - 1..=at] else { unreachable!("the range has two") };
        let only_runs = matches!(op.instruction, Instruction::Run(_) | Instruction::Collective(_))
            && op.guard.is_none()
            && !op.is_aligned;
        if only_runs && next.rank.own == op.rank.own + 2 {
            op.straight = next.straight + 1;
        }
    }
}
