//! Runs the work that streams and graphs are given.
//!
//! - Work runs at once, in the order of the calls, which is always an order that a GPU could take.
//!   Whether another order could give another result is for the [`Ledger`] to say.
//! - A fault is printed at once, but its call succeeds, as on a GPU. The context drops later work,
//!   and the next wait fails.

mod faults;
mod launch;
mod mirror;
mod order;
mod transfer;

pub(crate) use faults::log_fault;
pub(crate) use launch::Launch;
pub(crate) use order::{Accesses, Clock, Ledger, Use};
pub(crate) use transfer::{Area, End, Fill, Shape, Transfer};

use crate::calls::memory::Lease;
use crate::prelude::*;

/// A function of the host's, with its argument.
pub(crate) type Callback = (unsafe extern "C" fn(usize), usize);

/// What a stream or a node of a graph does.
#[derive(Clone)]
pub(crate) enum Work {
    Launch(Launch),
    Copy(Transfer),
    Fill(Fill),
    /// Only a graph has this. It runs amid the others, and so under the lock.
    Call(Callback),
    /// The allocation may be used from here on.
    Allocate(Lease),
    /// It may no longer be used.
    Free(Lease),
    Record(Handle),
    Wait(Handle),
    Graph(Vec<Step>),
    Nothing,
}

/// A node of a graph that is ready to run.
#[derive(Clone)]
pub(crate) struct Step {
    pub node: Handle,
    pub work: Work,
    /// The earlier steps that it depends on.
    pub after: Vec<usize>,
    pub is_enabled: bool,
}

/// Where in the order of all work a stream or a branch of a graph stands.
#[derive(Clone, Default)]
pub(crate) struct Position {
    pub clock: Clock,
    /// The number of the launch that came just before, which a programmatic one may overlap.
    pub launch: Option<u64>,
}

/// Where work runs.
pub(crate) struct Site {
    pub context: Handle,
    /// What a message calls the place, as in "on the legacy default stream".
    pub name: String,
}

impl Driver {
    /// Runs `work` after `position`, and moves that past it.
    pub fn run(&mut self, work: &Work, site: &Site, position: &mut Position) -> Outcome {
        self.memory.follow(work);
        if self.contexts.get(site.context)?.fault.is_some() {
            return Ok(());
        }
        let before = position.launch.take();
        match work {
            Work::Launch(launch) => self.run_launch(launch, site, before, position),
            Work::Copy(transfer) => self.run_copy(transfer, site, &mut position.clock),
            Work::Fill(fill) => self.run_fill(fill, site, &mut position.clock),
            &Work::Call((function, argument)) => {
                // SAFETY: the program gave the function with this argument, to be called so.
                unsafe { function(argument) };
                // The function can tell the rest of the program that the work before it has ended.
                self.ledger.retire(&position.clock);
                Ok(())
            }
            Work::Allocate(lease) => self.claim(**lease, Use::Allocate, site, position),
            Work::Free(lease) => self.claim(**lease, Use::Free, site, position),
            &Work::Record(event) => self.stamp(event, site.context, position.clock.clone()),
            &Work::Wait(event) => {
                position.clock.join(self.events.get(event)?.clock());
                Ok(())
            }
            Work::Graph(steps) => self.run_graph(steps, site, &mut position.clock),
            Work::Nothing => Ok(()),
        }
    }

    /// The start and the end of an allocation's life conflict with every use of it.
    fn claim(&mut self, address: u64, how: Use, site: &Site, position: &mut Position) -> Outcome {
        let (start, allocation) = self.memory.find(address).ok_or(CUDA_ERROR_INVALID_VALUE)?;
        let accesses = vec![(how, start..start + allocation.size)];
        let what = if how == Use::Free { "cuMemFreeAsync" } else { "cuMemAllocAsync" };
        self.account(what, accesses, site, &mut position.clock).map(drop)
    }

    fn run_graph(&mut self, steps: &[Step], site: &Site, clock: &mut Clock) -> Outcome {
        let mut ends: Vec<Position> = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            let mut position = Position { clock: clock.clone(), launch: None };
            step.after.iter().for_each(|&before| position.clock.join(&ends[before].clock));
            if let [only] = step.after[..] {
                position.launch = ends[only].launch;
            }
            if step.is_enabled {
                let name = format!("in node {index} of a graph {}", site.name);
                self.run(&step.work, &Site { name, ..*site }, &mut position)?;
            }
            ends.push(position);
        }
        ends.iter().for_each(|end| clock.join(&end.clock));
        Ok(())
    }

    /// The host waits for the work of `context` that `clock` covers, and learns of any fault.
    pub fn wait(&mut self, context: Handle, clock: &Clock) -> Outcome {
        self.ledger.retire(clock);
        self.last_launch = None;
        let context = self.contexts.get_mut(context)?;
        context.has_failed = context.fault.is_some();
        context.require_sound()
    }
}
