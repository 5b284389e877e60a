//! The simulator's options, and a run of a launch file with them.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use ptx_sim::launch_file::{self, LaunchFile};
use ptx_sim::{Device, Options, Progress, Watch};

use crate::diagnostics::Diagnostics;
use crate::report::{self, Failure, Source};
use crate::{console, files};

/// A run that ends sooner shows no progress.
const QUIET_TIME: Duration = Duration::from_millis(500);

// What `tir exec` takes too. Clap would make a doc comment the help of each command.
#[derive(clap::Args)]
pub struct Checking {
    /// Pick another schedule; the same seed gives the same run
    #[arg(long, default_value_t = Options::default().seed)]
    pub seed: u64,
    /// Make the simulator's warnings errors
    #[arg(long)]
    pub strict: bool,
    /// Do not look for races and undefined values, and so run faster
    #[arg(long)]
    pub no_checks: bool,
    /// Stop when the warps of one cluster have executed this many instructions
    #[arg(long, value_name = "COUNT", default_value_t = Options::default().step_limit)]
    pub step_limit: u64,
}

#[derive(clap::Args)]
pub struct Simulation {
    #[command(flatten)]
    checking: Checking,
    /// Use this many host threads; 0 is one for each core
    #[arg(long, value_name = "COUNT", default_value_t = Options::default().threads)]
    threads: usize,
    /// Write a timeline for ui.perfetto.dev to FILE, even if the kernel faults
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Print each write of a thread, or to some memory; may be repeated
    ///
    /// WHAT is `thread:BLOCK/THREAD`, the `NAME` of a buffer or a variable, `NAME+BYTE`,
    /// `global:ADDRESS` or `shared:ADDRESS`. An index may be `X,Y,Z`, and a byte or an address
    /// `START..END`.
    #[arg(long, value_name = "WHAT")]
    watch: Vec<Watch>,
}

impl Simulation {
    /// Whether it asks for something that only the simulator can show.
    #[cfg(feature = "driver")]
    pub fn looks_inside(&self) -> bool {
        self.trace.is_some() || !self.watch.is_empty()
    }

    /// Runs the launch on `device`, which then has what the kernel printed. If all goes well, it
    /// writes the buffers to `out`.
    pub fn run(
        &self,
        file: &LaunchFile,
        device: &mut Device,
        out: Option<&PathBuf>,
    ) -> Result<(), Failure> {
        device.options.seed = self.checking.seed;
        device.options.checks = !self.checking.no_checks;
        device.options.strict = self.checking.strict;
        // They are shown once the bar is gone.
        device.options.capture_warnings = true;
        device.options.step_limit = self.checking.step_limit;
        device.options.threads = self.threads;
        device.options.trace = self.trace.is_some();
        device.options.watches = self.watch.iter().cloned().map(Watch::required).collect();
        let bar = show_progress(&mut device.options);
        let contents = file.run(device);
        bar.finish_and_clear();
        let outcome = contents.and_then(|contents| match out {
            Some(folder) => file.write_outputs(folder, &contents),
            None => Ok(()),
        });
        for warning in device.take_warnings() {
            console::complain(&format!("{warning}\n\n"));
        }
        let traced = match self.trace.as_ref().zip(device.take_trace()) {
            Some((path, trace)) => files::write(path, trace.to_string().as_bytes()),
            None => Ok(()),
        };
        report::all([outcome.map_err(|error| failure(file, error)), traced].into_iter())
    }
}

/// Draws a bar on standard error, if that is a terminal.
fn show_progress(options: &mut Options) -> ProgressBar {
    let style = ProgressStyle::with_template("{elapsed} {wide_bar} {pos}/{len} blocks, {msg}");
    let bar = ProgressBar::no_length().with_style(style.expect("the template is well formed"));
    if !bar.is_hidden() {
        let bar = bar.clone();
        options.progress = Some(Arc::new(move |progress: Progress| {
            if bar.elapsed() > QUIET_TIME {
                bar.set_length(progress.blocks);
                bar.set_position(progress.blocks_done);
                bar.set_message(format!("{} instructions", HumanCount(progress.instructions)));
            }
        }));
    }
    bar
}

/// What is wrong with the kernel is a finding; a launch that cannot be made is misuse.
pub fn failure(file: &LaunchFile, error: launch_file::Error) -> Failure {
    match error {
        launch_file::Error::Simulator(ptx_sim::Error::Fault(fault)) => {
            Failure::Finding(format!("{fault}\n"))
        }
        launch_file::Error::Simulator(ptx_sim::Error::Ptx(errors)) => {
            let source = Source { name: &file.module.to_string_lossy(), text: &file.ptx };
            let list = errors.diagnostics();
            Failure::Finding(Diagnostics { source: &source, module: None, list }.in_full())
        }
        other => Failure::misuse(other),
    }
}
