//! Runs a kernel.

use std::collections::BTreeSet;
use std::io::Write;
use std::time::Duration;

use ptx_sim::exec::Settings;
use ptx_sim::launch_file::{self, Snapshot};
use ptx_sim::{Accessed, FaultKind, LaunchConfig};

use super::mirror::stale_allocations;
use super::{Accesses, Position, Site, Use};
use crate::failure::say;
use crate::prelude::*;

/// What each block of a launch adds to the time that events read. It is no model of a GPU: it only
/// makes more work take longer, and is slow so that a benchmark settles for few repetitions.
const BLOCK_TIME: Duration = Duration::from_micros(125);
/// What each instruction of a warp adds.
const INSTRUCTION_NANOSECONDS: u64 = 10;

#[derive(Clone)]
pub(crate) struct Launch {
    pub function: Handle,
    pub config: LaunchConfig,
    pub parameters: Vec<u8>,
}

fn use_of(access: &Accessed) -> Use {
    match (access.is_write, access.is_strong) {
        (true, false) => Use::Write,
        (false, false) => Use::Read,
        (true, true) => Use::StrongWrite,
        (false, true) => Use::StrongRead,
    }
}

impl Driver {
    /// `before` is the number of the launch just before it, if nothing came between them.
    pub(super) fn run_launch(
        &mut self,
        launch: &Launch,
        site: &Site,
        before: Option<u64>,
        position: &mut Position,
    ) -> Outcome {
        let function = self.functions.get(launch.function);
        let unloaded = |_| CUDA_ERROR_INVALID_HANDLE.because("the kernel's module was unloaded");
        let function = function.map_err(unloaded)?;
        let kernel = function.kernel.clone();
        let module = function.module;
        let gpu = self.contexts.get(site.context)?.gpu;
        let mut config = launch.config;
        // The simulator holds a programmatic launch against its own last one.
        let last = self.last_launch.take();
        config.programmatic &= before.is_some() && before == last;
        self.machine.options.architecture = Some(self.gpus[gpu].target);

        self.refresh_arguments(&launch.parameters)?;
        // Other host threads may go on writing to these, so each is copied only once.
        let mut copied = BTreeSet::new();
        let (outcome, snapshot) = loop {
            let snapshot = (self.settings.save_faults.is_some())
                .then(|| Snapshot::take(&self.machine, &kernel, config, &launch.parameters));
            let mut stale = BTreeSet::new();
            let mut accept = |machine: &ptx_sim::Device| {
                stale = &stale_allocations(&self.memory, machine) - &copied;
                stale.is_empty()
            };
            let tried =
                self.machine.launch_if(&kernel, config, &launch.parameters, &[], &mut accept);
            if let Some(outcome) = tried.transpose() {
                break (outcome, snapshot);
            }
            stale.iter().try_for_each(|&start| self.refresh(start..u64::MAX))?;
            copied.extend(stale);
        };
        let has_run = matches!(outcome, Ok(_) | Err(ptx_sim::Error::Fault(_)));
        let accesses = if has_run { self.last_accesses() } else { Accesses::new() };
        for (how, addresses) in &accesses {
            if let Use::Write | Use::StrongWrite = how {
                self.write_back(addresses.clone())?;
            }
        }
        self.print_output();

        let what = format!("the kernel `{}`", kernel.name());
        let statistics = match outcome {
            Ok(statistics) => statistics,
            Err(error) => {
                let (kind, mut report) = match error {
                    ptx_sim::Error::Fault(fault) => (fault.kind, fault.to_string()),
                    other => (FaultKind::Unsupported, format!("error: {other}")),
                };
                report += &format!("\n  in {what} {}", site.name);
                report.extend(snapshot.and_then(|snapshot| self.save(snapshot, module)));
                return self.raise(site, kind, report);
            }
        };
        self.gpus[gpu].time += config.grid.iter().fold(BLOCK_TIME, |time, &blocks| time * blocks)
            + Duration::from_nanos(statistics.instructions * INSTRUCTION_NANOSECONDS);
        let number = self.account(&what, accesses, site, &mut position.clock)?;
        position.launch = Some(number);
        self.last_launch = Some(number);
        Ok(())
    }

    /// Leaves out the simulator's own memory, such as a cooperative launch's workspace.
    fn last_accesses(&self) -> Accesses {
        let is_needed = self.settings.checks || self.memory.has_host_memory();
        let all = is_needed.then(|| self.machine.last_accesses()).into_iter().flatten();
        let known = all.filter(|access| self.memory.find(access.addresses.start).is_some());
        known.map(|access| (use_of(&access), access.addresses)).collect()
    }

    fn print_output(&mut self) {
        let mut stdout = std::io::stdout().lock();
        // As with C's `printf`, a closed output is not the kernel's fault.
        stdout.write_all(self.machine.take_output().as_bytes()).and_then(|()| stdout.flush()).ok();
        self.machine.take_profiles().iter().for_each(say);
    }

    /// Saves a launch that faulted, and gives the line of its report that says so.
    fn save(&self, launch: Result<Snapshot, launch_file::Error>, module: Handle) -> Option<String> {
        let folder = self.settings.save_faults.as_ref()?;
        let ptx = &self.modules.get(module).ok()?.ptx;
        Some(match launch.and_then(|launch| launch.save(ptx, folder)) {
            Ok(path) => format!(
                "\n  note: the launch is saved; to repeat it: tir run {}{}",
                path.display(),
                flags_of_run(&self.settings),
            ),
            Err(error) => format!("\n  note: the launch is not saved: {error}"),
        })
    }
}

/// The options with which `tir run` does as these settings do.
fn flags_of_run(settings: &Settings) -> String {
    let usual = Settings::default();
    let flags = [
        (settings.seed != usual.seed, format!(" --seed {}", settings.seed)),
        (settings.strict, " --strict".to_owned()),
        (!settings.checks, " --no-checks".to_owned()),
        (settings.step_limit != usual.step_limit, format!(" --step-limit {}", settings.step_limit)),
    ];
    flags.into_iter().filter_map(|(is_needed, flag)| is_needed.then_some(flag)).collect()
}
