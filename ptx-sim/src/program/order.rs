//! The order in which a diverged warp runs its lanes, so that they meet again as early as they can.
//!
//! Operations are ranked topologically, with each loop's in one run and its head first. The lanes
//! of lowest rank go first, so the others wait for them where paths join, and after loops.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use petgraph::visit::Reversed;
use rustc_hash::FxHashMap;

use super::{Instruction, Op};

#[derive(Clone, Copy, Default)]
pub(crate) struct Rank {
    /// Even, and above 0.
    pub(crate) own: u32,
    /// At a loop's head, the odd rank after the loop, with which lanes wait for the next lap.
    pub(crate) lap: u32,
}

/// Loops nested deeper than this are ranked in the order of the text, which bounds the work.
const MAX_DEPTH: u32 = 32;

enum Task {
    Order { blocks: Vec<usize>, depth: u32 },
    Close { head: usize },
}

/// Ranks one routine's operations, the first of which is at `entry`.
pub(super) fn rank(ops: &mut [Op], entry: u32) {
    let (starts, successors) = basic_blocks(ops, entry);
    let reached_at = discovery_order(&successors);
    let mut tasks = vec![Task::Order { blocks: (0..successors.len()).collect(), depth: 0 }];
    let mut last = 0;
    while let Some(task) = tasks.pop() {
        match task {
            Task::Close { head } => ops[starts[head]].rank.lap = last + 1,
            Task::Order { blocks, depth } if blocks.len() == 1 || depth > MAX_DEPTH => {
                for at in blocks.into_iter().flat_map(|block| starts[block]..starts[block + 1]) {
                    last += 2;
                    ops[at].rank = Rank { own: last, lap: last };
                }
            }
            Task::Order { blocks, depth } => {
                // Components come last first, which is the order that the stack needs.
                for mut component in components(&blocks, &successors) {
                    component.sort_by_key(|&block| reached_at[block]);
                    let (head, body) = (component[0], component.split_off(1));
                    tasks.push(Task::Close { head });
                    tasks.push(Task::Order { blocks: body, depth: depth + 1 });
                    tasks.push(Task::Order { blocks: component, depth });
                }
            }
        }
    }
}

/// Where each block starts, then the end; and each block's successors.
fn basic_blocks(ops: &[Op], entry: u32) -> (Vec<usize>, Vec<Vec<usize>>) {
    let local = |target: &u32| (target - entry) as usize;
    let mut starts = vec![0, ops.len()];
    for (at, op) in ops.iter().enumerate() {
        if let Some(targets) = jumps(op) {
            starts.extend(targets.iter().map(local).chain([at + 1]));
        }
    }
    starts.sort_unstable();
    starts.dedup();
    let successors = starts[1..].iter().map(|&end| {
        let last = &ops[end - 1];
        let falls = (jumps(last).is_none() || last.guard.is_some()) && end < ops.len();
        let targets = jumps(last).unwrap_or_default().iter().map(local).chain(falls.then_some(end));
        targets.map(|target| starts.partition_point(|&start| start < target)).collect()
    });
    let successors = successors.collect();
    (starts, successors)
}

/// Where an operation goes, if not simply on.
fn jumps(op: &Op) -> Option<&[u32]> {
    match &op.instruction {
        Instruction::Branch(target) => Some(std::slice::from_ref(target)),
        Instruction::BranchTable(_, targets) => Some(targets),
        Instruction::Return | Instruction::Exit => Some(&[]),
        Instruction::Run(_)
        | Instruction::Retry { .. }
        | Instruction::Wait { .. }
        | Instruction::Collective(_)
        | Instruction::Barrier(_)
        | Instruction::Call(_) => None,
    }
}

/// When a search from the entry first reaches each block. A loop's head is reached before its body.
fn discovery_order(successors: &[Vec<usize>]) -> Vec<usize> {
    let (mut reached_at, mut stack) = (vec![usize::MAX; successors.len()], vec![0]);
    for time in 0.. {
        let Some(block) = stack.pop() else { break };
        if reached_at[block] == usize::MAX {
            reached_at[block] = time;
            stack.extend(&successors[block]);
        }
    }
    reached_at
}

/// The strongly connected components among `blocks`, in reverse topological order. Where that
/// leaves a choice, later blocks and later successors come first, so that they rank later.
fn components(blocks: &[usize], successors: &[Vec<usize>]) -> Vec<Vec<usize>> {
    // The search starts from the node added first, and follows the edge added first.
    let mut graph = DiGraph::<usize, ()>::new();
    let nodes: FxHashMap<_, _> =
        blocks.iter().rev().map(|&block| (block, graph.add_node(block))).collect();
    for block in blocks {
        for &next in successors[*block].iter().rev().filter_map(|next| nodes.get(next)) {
            graph.add_edge(nodes[block], next, ());
        }
    }
    // Kosaraju's algorithm, unlike petgraph's Tarjan, does not recurse. It searches against the
    // edges, so it is given them reversed, and its answer is reversed too.
    let found = kosaraju_scc(Reversed(&graph)).into_iter().rev();
    found.map(|component| component.into_iter().map(|node| graph[node]).collect()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn components_are_the_blocks_that_reach_each_other_and_come_last_first() {
        const BLOCKS: usize = 9;
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut edges = || (0..random.usize(..3)).map(|_| random.usize(..BLOCKS)).collect();
            let successors: Vec<Vec<usize>> = (0..BLOCKS).map(|_| edges()).collect();
            // Block 0 is left out, as a loop's head is from its body.
            let blocks: Vec<usize> = (1..BLOCKS).collect();
            let mut reach: [u16; BLOCKS] = std::array::from_fn(|block| 1 << block);
            for &block in blocks.repeat(BLOCKS).iter() {
                for &next in successors[block].iter().filter(|&&next| next != 0) {
                    reach[block] |= reach[next];
                }
            }
            let found = components(&blocks, &successors);
            assert_eq!(found.concat().len(), blocks.len());
            let place = |block| found.iter().position(|own| own.contains(&block)).unwrap();
            let reaches = |from: usize, to: usize| reach[from] >> to & 1 == 1;
            for (a, b) in blocks.iter().flat_map(|&a| blocks.iter().map(move |&b| (a, b))) {
                assert_eq!(place(a) == place(b), reaches(a, b) && reaches(b, a));
                assert!(!reaches(a, b) || place(b) <= place(a));
            }
        }
    }

    #[test]
    fn the_later_arm_of_a_branch_comes_first() {
        let diamond = [vec![1, 2], vec![3], vec![3], vec![]];
        assert_eq!(components(&[0, 1, 2, 3], &diamond), [[3], [2], [1], [0]]);
    }

    #[test]
    fn a_long_loop_does_not_overflow_the_stack() {
        const BLOCKS: usize = 100_000;
        let successors: Vec<_> = (0..BLOCKS).map(|block| vec![(block + 1) % BLOCKS]).collect();
        let blocks: Vec<usize> = (0..BLOCKS).collect();
        assert_eq!(components(&blocks, &successors).len(), 1);
    }
}
