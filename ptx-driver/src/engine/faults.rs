//! Reports what work did wrong.

use std::fmt::Display;
use std::mem;

use ptx_sim::FaultKind;
use ptx_sim::exec::Settings;

use super::order::Race;
use super::{Accesses, Clock, Site};
use crate::failure::say;
use crate::prelude::*;

/// Tells `tir exec`, which fails even if the program ignores its error.
pub(crate) fn log_fault(settings: &Settings, kind: impl Display) {
    if let Err(error) = settings.log_fault(kind) {
        say(format_args!("error: cannot add to the log of faults: {error}"));
    }
}

/// What a GPU would give. One that it would not notice is a launch that failed.
fn code(kind: FaultKind) -> CUresult {
    match kind {
        FaultKind::OutOfBounds => CUDA_ERROR_ILLEGAL_ADDRESS,
        FaultKind::Misaligned => CUDA_ERROR_MISALIGNED_ADDRESS,
        FaultKind::Assertion => CUDA_ERROR_ASSERT,
        FaultKind::StackOverflow => CUDA_ERROR_HARDWARE_STACK_ERROR,
        FaultKind::Deadlock | FaultKind::StepLimit => CUDA_ERROR_LAUNCH_TIMEOUT,
        FaultKind::InvalidOperand | FaultKind::InvalidDescriptor => CUDA_ERROR_ILLEGAL_INSTRUCTION,
        _ => CUDA_ERROR_LAUNCH_FAILED,
    }
}

impl Driver {
    /// Prints the report of a fault, which the context's next wait will give.
    pub(super) fn raise(&mut self, site: &Site, kind: FaultKind, report: impl Display) -> Outcome {
        say(report);
        log_fault(&self.settings, kind);
        self.contexts.get_mut(site.context)?.fault.get_or_insert(code(kind));
        Ok(())
    }

    /// Holds the accesses of `what` against all work that is not before `clock`, and then enters them
    /// in the ledger. Gives their number there.
    pub(super) fn account(
        &mut self,
        what: &str,
        accesses: Accesses,
        site: &Site,
        clock: &mut Clock,
    ) -> Outcome<u64> {
        let name = format!("{what} {}", site.name);
        let races = self.ledger.races(&accesses, clock).filter(|_| self.settings.checks);
        if let Some(race) = races.min_by_key(|race| race.seems_ended) {
            let is_warning = race.seems_ended && !self.settings.strict;
            let report = self.describe(&race, &name, is_warning);
            if !is_warning {
                self.raise(site, FaultKind::Race, report)?;
            } else if !mem::replace(&mut self.contexts.get_mut(site.context)?.is_warned, true) {
                say(report);
            }
        }
        Ok(self.ledger.add(name, accesses, clock))
    }

    fn describe(&self, race: &Race, later: &str, is_warning: bool) -> String {
        let help = match race.seems_ended {
            true => {
                "a copy from pageable memory may return before the GPU has the bytes; wait for \
                     its stream, or copy on the stream that uses them"
            }
            false => {
                "make the later one wait for an event that is recorded after the earlier one, \
                      or synchronise between them; in a graph, add an edge"
            }
        };
        format!(
            "{}[{}]: nothing orders two pieces of work that use {}\n  \
             {later} {} it\n  earlier, {} {} it\n  help: {help}",
            if is_warning { "warning" } else { "error" },
            FaultKind::Race,
            self.machine.describe(race.address),
            race.later_use.verb(),
            race.earlier,
            race.earlier_use.verb(),
        )
    }
}
