//! The order in which a diverged warp runs its lanes, so that they meet again as early as they can.
//!
//! Operations are ranked topologically, with each loop's in one run and its head first. The lanes
//! of lowest rank go first, so the others wait for them where paths join, and after loops.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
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

/// The strongly connected components among `blocks`, in reverse topological order.
fn components(blocks: &[usize], successors: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut graph = DiGraph::<usize, ()>::new();
    let nodes: FxHashMap<_, _> = blocks.iter().map(|&at| (at, graph.add_node(at))).collect();
    for block in blocks {
        for successor in successors[*block].iter().filter_map(|successor| nodes.get(successor)) {
            graph.add_edge(nodes[block], *successor, ());
        }
    }
    let blocks_of = |nodes: Vec<_>| nodes.into_iter().map(|node| graph[node]).collect();
    kosaraju_scc(&graph).into_iter().map(blocks_of).collect()
}
