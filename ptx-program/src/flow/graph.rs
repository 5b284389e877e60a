//! The walk through a control-flow graph.
//!
//! - Blocks are taken in the graph's order, so all the threads that come to a block are known by
//!   then, except those that go round a loop.
//! - A loop may be walked several times. The threads that leave it are therefore held back until it
//!   has settled, and only those of its first turn and its last walk count.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Flow, Formula, Turns};
use crate::{Block, ControlFlow, Visit};

/// A loop that is being walked.
struct Loop {
    head: usize,
    /// Where it opens in the order.
    start: usize,
    /// Where it ends in the order.
    end: usize,
    /// The threads that came to it.
    entered: Formula,
    /// `None` while its first turn is walked apart.
    turns: Option<Turns>,
    /// The threads that have gone back to its head.
    repeating: Formula,
    /// The threads that have left it, with the block that they go to.
    exits: Vec<(usize, Formula)>,
    /// How many of those are of its first turn.
    first_exits: usize,
}

struct Walk<'w, 'a> {
    flow: &'w mut Flow<'a>,
    graph: &'w ControlFlow,
    /// Where each block is in the order.
    positions: Vec<usize>,
    /// Where the loop of each head ends in the order.
    ends: FxHashMap<usize, usize>,
    /// The threads that have come to each block that is still to be walked.
    arrived: Vec<Formula>,
    open: Vec<Loop>,
}

/// Walks a graph that [`ControlFlow::for_checks`] has given.
pub(crate) fn walk_graph(flow: &mut Flow, graph: &ControlFlow) {
    let mut ends = FxHashMap::default();
    for (position, &visit) in graph.order.iter().enumerate() {
        if let Visit::End { head } = visit {
            ends.insert(head, position);
        }
    }
    let mut arrived = vec![Formula::FALSE; graph.blocks.len()];
    arrived[0] = Formula::TRUE;
    let positions = graph.positions();
    let mut walk = Walk { flow, graph, positions, ends, arrived, open: Vec::new() };
    let mut position = 0;
    while let Some(&visit) = graph.order.get(position) {
        match visit {
            Visit::Block(index) => walk.block(index),
            Visit::Loop { head } => walk.open_loop(head, position),
            Visit::End { .. } => position = walk.close_loop().unwrap_or(position),
        }
        position += 1;
    }
}

impl Walk<'_, '_> {
    fn block(&mut self, index: usize) {
        let Block { statements, jumps, leaves, next } = &self.graph.blocks[index];
        let here = std::mem::replace(&mut self.arrived[index], Formula::FALSE);
        if here == Formula::FALSE {
            return;
        }
        self.flow.here = here;
        let last_guard = statements.clone().map(|at| self.flow.step(at)).last();
        let taken = last_guard.filter(|_| *leaves).unwrap_or(Formula::FALSE);
        let mut jumping = self.flow.logic.and(here, taken);
        for (count, &target) in (1..).zip(jumps) {
            let is_last = count == jumps.len();
            let chosen = if is_last { Formula::TRUE } else { self.flow.logic.unknown() };
            let threads = self.flow.logic.and(jumping, chosen);
            self.send(threads, target);
            jumping = self.flow.logic.and_not(jumping, chosen);
        }
        if let Some(next) = *next {
            let staying = self.flow.logic.and_not(here, taken);
            self.send(staying, next);
        }
    }

    fn send(&mut self, threads: Formula, to: usize) {
        let arrived = match self.open.last_mut() {
            Some(inner) if to == inner.head => &mut inner.repeating,
            Some(inner) if !(inner.start..inner.end).contains(&self.positions[to]) => {
                return inner.exits.push((to, threads));
            }
            Some(_) | None => &mut self.arrived[to],
        };
        *arrived = self.flow.logic.or(threads, *arrived);
    }

    fn open_loop(&mut self, head: usize, start: usize) {
        let mut it = Loop {
            head,
            start,
            end: self.ends[&head],
            entered: self.arrived[head],
            turns: None,
            repeating: Formula::FALSE,
            exits: Vec::new(),
            first_exits: 0,
        };
        if !self.flow.takes_first_turn_apart(steps(self.graph, &it).count()) {
            let turns = self.flow.enter_loop(steps(self.graph, &it), self.arrived[head]);
            self.start_turn(&mut it, turns);
        }
        self.open.push(it);
    }

    fn start_turn(&mut self, it: &mut Loop, mut turns: Turns) {
        self.flow.start_turn(&mut turns);
        self.arrived[it.head] = turns.entering();
        it.turns = Some(turns);
        it.repeating = Formula::FALSE;
        it.exits.truncate(it.first_exits);
    }

    /// Returns where the loop opens in the order, if it is to be walked again.
    fn close_loop(&mut self) -> Option<usize> {
        let mut it = self.open.pop()?;
        let (turns, walks_again) = match it.turns.take() {
            None => {
                it.first_exits = it.exits.len();
                let mut turns = self.flow.enter_loop(steps(self.graph, &it), it.repeating);
                self.flow.trust_later_turns(&mut turns);
                (turns, true)
            }
            Some(mut turns) => {
                let walks_again = self.flow.must_walk_again(&mut turns, it.repeating);
                (turns, walks_again)
            }
        };
        if walks_again {
            self.start_turn(&mut it, turns);
            let start = it.start;
            self.open.push(it);
            return Some(start);
        }
        // The turn that was walked now stands for the last one, so those that go round have ended.
        // They leave with the others, so that no later formula needs to tell them apart.
        self.flow.end(it.repeating);
        self.flow.trust_loop_to_run(&turns, it.entered);
        blocks(self.graph, &it).for_each(|block| self.flow.trust_flagged_writes(block));
        if let Some(&(to, _)) = it.exits.last() {
            it.exits.push((to, it.repeating));
        }
        it.exits.into_iter().rev().for_each(|(to, threads)| self.send(threads, to));
        None
    }
}

/// The indices of a loop's steps.
fn steps<'a>(graph: &'a ControlFlow, it: &Loop) -> impl Iterator<Item = usize> + use<'a> {
    blocks(graph, it).flatten()
}

/// The same, block by block.
fn blocks<'a>(graph: &'a ControlFlow, it: &Loop) -> impl Iterator<Item = Range<usize>> + use<'a> {
    graph.order[it.start..it.end].iter().map(|&visit| match visit {
        Visit::Block(index) => graph.blocks[index].statements.clone(),
        Visit::Loop { .. } | Visit::End { .. } => 0..0,
    })
}
