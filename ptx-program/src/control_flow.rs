//! A function's basic blocks, and the order in which to visit them.
//!
//! - Block 0 is the entry. The last block is empty, and stands for running off the end.
//! - In [`ControlFlow::order`], every block comes after the blocks that lead to it, except where a
//!   loop goes round. The blocks of a loop come together, with its head first. Where that leaves a
//!   choice, the order is that of the text.
//!
//! ```text
//!       mov.u32 %i, 0;            block 0      Block(0)
//! head: @%p bra done;             block 1      Loop { head: 1 }, Block(1)
//!       bra head;                 block 2      Block(2), End { head: 1 }
//! done: ret;                      block 3      Block(3), Block(4)
//! ```

use std::ops::Range;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use petgraph::visit::Reversed;
use ptx_table::Traits;
use rustc_hash::FxHashMap;

use crate::{Function, Statement, Term};

/// Loops nested deeper than this are left in the order of the text, which bounds the work.
const MAX_DEPTH: u32 = 32;

/// Statements that run one after the other. Only the last may jump or end the thread.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    /// Their indices.
    pub statements: Range<usize>,
    /// The blocks that the last statement may jump to, where its guard holds.
    pub jumps: Vec<usize>,
    /// Whether the last statement, where its guard holds, does anything but go on to the next.
    pub leaves: bool,
    /// The next block in the text, if a thread can go straight on to it.
    pub next: Option<usize>,
}

impl Block {
    fn successors(&self) -> Vec<usize> {
        self.jumps.iter().copied().chain(self.next).collect()
    }
}

/// One step of a walk through a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visit {
    /// The block at this index.
    Block(usize),
    /// Opens a loop.
    Loop {
        /// The block that starts each turn, which is visited next.
        head: usize,
    },
    /// Closes the innermost loop.
    End {
        /// Its head.
        head: usize,
    },
}

/// The control-flow graph of one function.
#[derive(Clone, Debug)]
pub struct ControlFlow {
    /// In the order of the text.
    pub blocks: Vec<Block>,
    /// Each block once, within the loops that it belongs to.
    pub order: Vec<Visit>,
}

impl ControlFlow {
    /// The graph of a function that has a body.
    pub fn of(function: &Function) -> Self {
        let blocks = basic_blocks(function);
        let successors: Vec<_> = blocks.iter().map(Block::successors).collect();
        Self { blocks, order: order(&successors) }
    }

    /// The graph, if the checks can walk it in time proportional to the function. They cannot if a
    /// loop is entered in its middle or nested too deep, or if many jumps share a long table.
    pub(crate) fn for_checks(function: &Function) -> Option<Self> {
        let jumps = function.statements.iter().filter_map(|statement| jumps(function, statement));
        let in_tables: usize = function.branch_targets.iter().map(Vec::len).sum();
        let most_edges = 4 * (function.statements.len() + in_tables);
        let has_few_edges = jumps.map(<[u32]>::len).sum::<usize>() <= most_edges;
        has_few_edges.then(|| Self::of(function)).filter(Self::has_plain_loops)
    }

    /// Where each block is in [`order`](Self::order).
    pub(crate) fn positions(&self) -> Vec<usize> {
        let mut positions = vec![0; self.blocks.len()];
        for (position, &visit) in self.order.iter().enumerate() {
            if let Visit::Block(index) = visit {
                positions[index] = position;
            }
        }
        positions
    }

    /// Whether every loop is in the order, and is entered only at its head. Structured code with no
    /// `goto` always has such loops.
    fn has_plain_loops(&self) -> bool {
        let positions = self.positions();
        // For each block, the head of the innermost loop that it is in and does not head.
        let mut within = vec![None; self.blocks.len()];
        let mut ends = FxHashMap::default();
        let mut heads = Vec::new();
        for (position, &visit) in self.order.iter().enumerate() {
            match visit {
                Visit::Loop { head } => heads.push(head),
                Visit::End { head } => {
                    heads.pop();
                    ends.insert(head, position);
                }
                Visit::Block(index) => {
                    within[index] = heads.iter().rev().copied().find(|&head| head != index);
                }
            }
        }
        let is_in_loop = |block: usize, head: usize| {
            ends.get(&head).is_some_and(|&end| (positions[head]..end).contains(&positions[block]))
        };
        let successors: Vec<_> = self.blocks.iter().map(Block::successors).collect();
        let reached_at = discovery_order(&successors);
        (0..self.blocks.len()).filter(|&from| reached_at[from] != usize::MAX).all(|from| {
            successors[from].iter().all(|&to| {
                let goes_back = positions[to] <= positions[from];
                (!goes_back || is_in_loop(from, to))
                    && within[to].is_none_or(|head| is_in_loop(from, head))
            })
        })
    }
}

/// The statements that one may jump to, or `None` if it simply goes on.
fn jumps<'a>(function: &'a Function, statement: &Statement) -> Option<&'a [u32]> {
    if !statement.operation.traits().intersects(Traits::BRANCHES | Traits::TERMINATES) {
        return None;
    }
    Some(match function.operands(statement).last().map(|operand| &operand.term) {
        Some(Term::Label(target)) => std::slice::from_ref(target),
        Some(&Term::BranchTargets(list)) => &function.branch_targets[list as usize],
        Some(_) | None => &[],
    })
}

fn basic_blocks(function: &Function) -> Vec<Block> {
    let length = function.statements.len();
    let mut starts = vec![0, length];
    for (at, statement) in function.statements.iter().enumerate() {
        if let Some(targets) = jumps(function, statement) {
            starts.extend(targets.iter().map(|&target| target as usize).chain([at + 1]));
        }
    }
    starts.sort_unstable();
    starts.dedup();
    let block_at = |&statement: &u32| starts.partition_point(|&start| start < statement as usize);
    let blocks = starts.windows(2).enumerate().map(|(index, bounds)| {
        let last = &function.statements[bounds[1] - 1];
        let targets = jumps(function, last);
        Block {
            statements: bounds[0]..bounds[1],
            jumps: targets.unwrap_or_default().iter().map(block_at).collect(),
            leaves: targets.is_some(),
            next: (targets.is_none() || last.guard.is_some()).then_some(index + 1),
        }
    });
    let end = Block { statements: length..length, jumps: Vec::new(), leaves: true, next: None };
    blocks.chain([end]).collect()
}

enum Task {
    /// Orders blocks that lie within `depth` loops.
    Order {
        blocks: Vec<usize>,
        depth: u32,
    },
    Emit(Visit),
}

fn order(successors: &[Vec<usize>]) -> Vec<Visit> {
    let reached_at = discovery_order(successors);
    let mut tasks = vec![Task::Order { blocks: (0..successors.len()).collect(), depth: 0 }];
    let mut visits = Vec::new();
    while let Some(task) = tasks.pop() {
        match task {
            Task::Emit(visit) => visits.push(visit),
            Task::Order { blocks, depth } if depth > MAX_DEPTH => {
                visits.extend(blocks.into_iter().map(Visit::Block));
            }
            Task::Order { blocks, depth } => {
                // Components come last first, which is the order that the stack needs.
                for mut component in components(&blocks, successors) {
                    component.sort_by_key(|&block| reached_at[block]);
                    let body = component.split_off(1);
                    let head = component[0];
                    if body.is_empty() && !successors[head].contains(&head) {
                        tasks.push(Task::Emit(Visit::Block(head)));
                        continue;
                    }
                    tasks.push(Task::Emit(Visit::End { head }));
                    tasks.push(Task::Order { blocks: body, depth: depth + 1 });
                    tasks.push(Task::Emit(Visit::Block(head)));
                    tasks.push(Task::Emit(Visit::Loop { head }));
                }
            }
        }
    }
    visits
}

/// When a search from the entry first reaches each block. A loop's head is reached before its body.
fn discovery_order(successors: &[Vec<usize>]) -> Vec<usize> {
    let mut reached_at = vec![usize::MAX; successors.len()];
    let mut stack = vec![0];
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
/// leaves a choice, later blocks and later successors come first, so that they are visited later.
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
