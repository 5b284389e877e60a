//! What a launch on the simulator cost. [`Simulator::profile`](super::Simulator::profile) turns the
//! counting on.

pub use ptx_sim::{BankConflict, Counts, Line, Occupancy, Profile, Resource, Usage};

use crate::assemble::run_ptxas;

/// Asks ptxas what each kernel uses. It goes on after a failure, and returns the first.
#[doc(hidden)]
pub fn add_usage(profiles: &mut [Profile]) -> crate::Result<()> {
    // Launches mostly repeat a few modules, and each is assembled once.
    let mut assembled = Vec::new();
    for profile in profiles {
        let module = (profile.target, profile.ptx.clone());
        let at = assembled.iter().position(|(known, _)| *known == module).unwrap_or_else(|| {
            let kernels = run_ptxas(module.1.clone(), module.0, false).map(|it| it.kernels);
            assembled.push((module, kernels));
            assembled.len() - 1
        });
        let report = assembled[at].1.iter().flatten().find(|it| it.name == profile.kernel);
        profile.usage = report.map(|report| {
            let mut usage = Usage::default();
            usage.registers = report.registers;
            usage.barriers = report.barriers;
            usage.spill_store_bytes = report.spill_store_bytes;
            usage.spill_load_bytes = report.spill_load_bytes;
            usage
        });
    }
    assembled.into_iter().try_for_each(|(_, kernels)| kernels.map(drop))
}
