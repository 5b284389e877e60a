//! Launches and copies that are recorded once and replayed.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::buffer::Allocation;
use super::driver::{Command, Executable};
use super::program::Plan;
use super::{Arguments, Buffer, BufferElement, Error, Function, Result, Results, Stream};

/// Recordings that run in the order in which they were made: a CUDA graph, on a GPU.
///
/// Each recording owns its commands, with their arguments, and keeps its buffers alive.
pub struct Graph {
    id: u64,
    stream: Stream,
    /// Made at the first launch, and again after a change that its nodes cannot take.
    executable: Option<Box<dyn Executable>>,
    recordings: Vec<Recorder>,
}

/// Names one recording of a [`Graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Recording {
    graph: u64,
    index: usize,
}

/// Collects the commands of one recording.
pub struct Recorder {
    stream: Stream,
    commands: Vec<Command>,
    allocations: Vec<Arc<Allocation>>,
}

impl Recorder {
    /// Runs the function's guard and host part now, and records the launches.
    pub fn call(&mut self, function: &Function, mut arguments: impl Arguments) -> Result<Results> {
        self.add(function.device(), "the function", || function.plan(&mut arguments))
    }

    /// Records the plan of `what`, which is loaded on `device`.
    pub(super) fn add(
        &mut self,
        device: usize,
        what: &str,
        plan: impl FnOnce() -> Result<Plan>,
    ) -> Result<Results> {
        self.stream.0.facts().require_own(device, what)?;
        let plan = plan()?.kept()?;
        self.commands.extend(plan.commands);
        self.allocations.extend(plan.allocations);
        Ok(plan.results)
    }

    /// Records a copy of one buffer to another of the same length.
    pub fn copy<T: BufferElement>(&mut self, from: &Buffer<T>, to: &Buffer<T>) -> Result<()> {
        self.commands.extend(from.copy_to(to, self.stream.0.facts())?);
        self.allocations.extend([from, to].map(|buffer| buffer.allocation.clone()));
        Ok(())
    }
}

impl Graph {
    pub(super) fn new(stream: Stream) -> Self {
        static GRAPHS: AtomicU64 = AtomicU64::new(0);
        let id = GRAPHS.fetch_add(1, Ordering::Relaxed);
        Self { id, stream, executable: None, recordings: Vec::new() }
    }

    fn collect<T>(&self, commands: impl FnOnce(&mut Recorder) -> Result<T>) -> Result<Recorder> {
        let stream = self.stream.clone();
        let mut recorder = Recorder { stream, commands: Vec::new(), allocations: Vec::new() };
        commands(&mut recorder)?;
        Ok(recorder)
    }

    /// Appends what `commands` records, without running it. After an error the graph is as it was.
    pub fn record<T>(
        &mut self,
        commands: impl FnOnce(&mut Recorder) -> Result<T>,
    ) -> Result<Recording> {
        self.recordings.push(self.collect(commands)?);
        self.executable = None;
        Ok(Recording { graph: self.id, index: self.recordings.len() - 1 })
    }

    /// Replaces one recording, and no other. After an error the graph is as it was.
    ///
    /// Where the same kernels and copies come in the same order, with whatever buffers, numbers and
    /// grids, their nodes change in place. Otherwise the next launch builds the graph anew.
    pub fn update<T>(
        &mut self,
        recording: Recording,
        commands: impl FnOnce(&mut Recorder) -> Result<T>,
    ) -> Result<()> {
        if recording.graph != self.id {
            return Err(Error::Argument("the recording belongs to another graph".to_owned()));
        }
        let new = self.collect(commands)?;
        let old = &self.recordings[recording.index].commands;
        let earlier = &self.recordings[..recording.index];
        let first: usize = earlier.iter().map(|it| it.commands.len()).sum();
        let same_shape = new.commands.len() == old.len()
            && new.commands.iter().zip(old).all(|(new, old)| new.has_shape_of(old));
        // A driver may decline a change in place, and building anew is always right.
        self.executable.take_if(|executable| {
            let mut nodes = (first..).zip(&new.commands);
            !same_shape || nodes.any(|(node, command)| executable.update(node, command).is_err())
        });
        self.recordings[recording.index] = new;
        Ok(())
    }

    /// Queues every recording on the graph's stream.
    pub fn launch(&mut self) -> Result<()> {
        let executable = match &mut self.executable {
            Some(executable) => executable,
            absent => {
                let commands: Vec<_> = self.recordings.iter().flat_map(|it| &it.commands).collect();
                absent.insert(self.stream.0.instantiate(&commands)?)
            }
        };
        let memory = self.recordings.iter().flat_map(|it| &it.allocations);
        self.stream.queue(memory, || executable.launch())
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").field("recordings", &self.recordings).finish_non_exhaustive()
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder").field("commands", &self.commands.len()).finish_non_exhaustive()
    }
}
