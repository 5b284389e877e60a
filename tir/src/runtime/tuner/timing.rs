//! Times variants against each other.
//!
//! A variant's work is repeated in a graph, so that the host's cost of launching is left out and a
//! short kernel outlasts the grain of the GPU's clock. The variants take turns, so that a GPU that
//! warms up or throttles treats them alike.

use std::time::Duration;

use crate::runtime::{Device, Error, Graph, Program, Recorder, Result};

/// How long one sample should last.
const SAMPLE: Duration = Duration::from_millis(1);
const MOST_REPEATS: u32 = 100;
const ROUNDS: usize = 7;

type Work<'a> = &'a mut dyn FnMut(&Program, &mut Recorder) -> Result<()>;

pub(super) struct Contender {
    pub program: Program,
    graph: Graph,
    /// How many times the graph holds the work.
    repeats: u32,
    /// The time of the work, from each round.
    samples: Vec<Duration>,
}

impl Contender {
    /// Records the work, which passes the variant's guard or fails. Nothing runs yet.
    pub fn new(device: &Device, program: Program, work: Work) -> Result<Self> {
        let mut graph = device.graph();
        graph.record(|recorder| work(&program, recorder))?;
        Ok(Self { program, graph, repeats: 1, samples: Vec::new() })
    }

    fn sample(&mut self, device: &Device) -> Result<Duration> {
        Ok(device.stream().0.time(&mut || self.graph.launch())? / self.repeats)
    }

    /// Repeats the work until it lasts for a sample. The first launch of a graph also builds it, and
    /// so is never timed.
    fn warm_up(&mut self, device: &Device, work: Work) -> Result<()> {
        self.graph.launch()?;
        let once = self.sample(device)?;
        let wanted = SAMPLE.as_nanos() / once.as_nanos().max(1);
        while u128::from(self.repeats) < wanted.min(MOST_REPEATS.into()) {
            self.graph.record(|recorder| work(&self.program, recorder))?;
            self.repeats += 1;
        }
        self.graph.launch()?;
        device.stream().synchronize()
    }

    /// The time of the work, once it has been in a [`race`].
    pub fn median(&self) -> Duration {
        let mut samples = self.samples.clone();
        samples.sort_unstable();
        samples[samples.len() / 2]
    }
}

/// Takes the samples of each variant that has not been dropped.
pub(super) fn race(
    device: &Device,
    contenders: &mut [Result<Contender, String>],
    names: &[String],
    work: &mut dyn FnMut(usize, &Program, &mut Recorder) -> Result<()>,
) -> Result<()> {
    for round in 0..ROUNDS {
        for (index, contender) in contenders.iter_mut().enumerate() {
            let Ok(contender) = contender else { continue };
            let blame = |error| Error::Device(format!("while timing `{}`: {error}", names[index]));
            if round == 0 {
                let mut own_work = |program: &Program, it: &mut Recorder| work(index, program, it);
                contender.warm_up(device, &mut own_work).map_err(blame)?;
            }
            let sample = contender.sample(device).map_err(blame)?;
            contender.samples.push(sample);
        }
    }
    Ok(())
}
