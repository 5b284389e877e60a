//! Builds and assembles variants on all cores.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{panic, thread};

use super::reason;
use crate::runtime::driver::Facts;
use crate::{Backend, Cache, Compiled, assemble, take_warnings, warning};

pub(super) struct Built {
    pub compiled: Result<Compiled, String>,
    /// The host part, which sizes the launches, and the source that the assembler gets.
    pub code: String,
}

/// `job` of each index below `count`, in order.
fn on_all_cores<T: Send>(count: usize, job: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let done = indices.take_while(|&index| index < count).map(|index| (index, job(index)));
        done.collect::<Vec<_>>()
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let mut results = Vec::new();
    thread::scope(|scope| {
        let workers: Vec<_> = (0..cores.min(count)).map(|_| scope.spawn(worker)).collect();
        for worker in workers {
            results.extend(worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        }
    });
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}

pub(super) fn build_all(
    count: usize,
    build: &(dyn Fn(usize) -> crate::Result<Compiled> + Sync),
    backend: Backend,
) -> Vec<Built> {
    let code = |compiled: &Compiled| match backend {
        Backend::Direct => format!("{}{}", compiled.ir(), compiled.ptx()),
        #[cfg(feature = "nvrtc")]
        Backend::Nvrtc => format!("{}{}", compiled.ir(), compiled.cuda()),
    };
    let results = on_all_cores(count, |index| {
        let (compiled, warnings) = take_warnings(|| build(index));
        let code = compiled.as_ref().map(code).unwrap_or_default();
        (Built { compiled: compiled.map_err(reason), code }, warnings)
    });
    // Warnings belong to the caller's thread.
    let pass_on = |(built, warnings): (Built, Vec<_>)| {
        warnings.into_iter().for_each(warning::warn);
        built
    };
    results.into_iter().map(pass_on).collect()
}

/// The versions of the tools that the back end uses, of those that are installed.
pub(super) fn tool_versions(backend: Backend) -> String {
    let ptxas = assemble::ptxas().ok().map(|ptxas| ptxas.version().to_string());
    let nvrtc: Option<String> = match backend {
        Backend::Direct => None,
        #[cfg(feature = "nvrtc")]
        Backend::Nvrtc => ptx_toolkit::Nvrtc::find().ok().map(|nvrtc| nvrtc.version().to_string()),
    };
    format!("ptxas {}, NVRTC {}", ptxas.unwrap_or_default(), nvrtc.unwrap_or_default())
}

/// Puts each variant's cubin in the cache, and gives those that are worth timing.
pub(super) fn assemble_all<'a>(
    built: &'a [Built],
    device: &Facts,
    backend: Backend,
) -> Vec<Result<&'a Compiled, String>> {
    on_all_cores(built.len(), |index| {
        let compiled = built[index].compiled.as_ref().map_err(String::clone)?;
        device.require_runs(compiled.target())?;
        // Loading gives the assembler's warnings again, on the caller's thread.
        let (spilled, _) = take_warnings(|| spilled_bytes(compiled, device, backend));
        match spilled.map_err(reason)? {
            0 => Ok(compiled),
            bytes => Err(format!("it spills {bytes} bytes of registers")),
        }
    })
}

/// Assembles as loading will, which is for the GPU's own architecture.
fn spilled_bytes(compiled: &Compiled, device: &Facts, backend: Backend) -> crate::Result<u32> {
    let cache = Cache::of_user();
    let ptx = match backend {
        Backend::Direct => compiled.ptx(),
        #[cfg(feature = "nvrtc")]
        Backend::Nvrtc => {
            let entry = cache.entry(compiled, backend)?;
            if device.loads_cubin(compiled.target()) {
                return Ok(entry.spilled_bytes);
            }
            entry.ptx
        }
    };
    // The driver will assemble it, and a spill shows only in the time.
    if assemble::ptxas().is_err() {
        return Ok(0);
    }
    let native = device.native(compiled.target());
    Ok(cache.assemble_ptx(&ptx, native, compiled.line_info)?.spilled_bytes)
}
