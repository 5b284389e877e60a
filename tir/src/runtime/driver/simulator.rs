//! The simulator as a device. Each command runs to its end as it is submitted.

use std::fmt;
use std::io::Write;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ptx_sim::{Im2colMap, LaunchConfig, Options, TensorMap};
use ptx_table::Target;

use super::{
    Code, Command, Driver, Entry, Executable, Facts, Kernel, KernelLaunch, TensorMapBytes,
};
use crate::runtime::{Device, Result};
use crate::{Finding, warning};

/// The options of a simulated device; [`Device::simulator`] has the defaults.
///
/// ```
/// let device = tir::runtime::Simulator::new().seed(7).undefined_value(0).open();
/// assert!(!device.is_gpu());
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Simulator {
    options: Options,
    captures_output: bool,
    rewrite: Option<Rewrite>,
}

/// What a module's PTX goes through on its way to the simulator.
#[derive(Clone)]
struct Rewrite(Arc<dyn Fn(&str) -> String + Send + Sync>);

impl fmt::Debug for Rewrite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Rewrite")
    }
}

impl Simulator {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Picks the schedule. Under 0, the default, warps take long turns in order; any other seed
    /// interleaves them finely.
    pub fn seed(mut self, seed: u64) -> Self {
        self.options.seed = seed;
        self
    }

    /// Whether to look for races and undefined values, which is the default.
    pub fn checks(mut self, checks: bool) -> Self {
        self.options.checks = checks;
        self
    }

    /// Whether warnings are errors. By default a launch goes on after one, and the warning goes to
    /// standard error or to [`take_warnings`](crate::take_warnings).
    pub fn strict(mut self, strict: bool) -> Self {
        self.options.strict = strict;
        self
    }

    /// What every 32 bits of an undefined register, or of fresh shared memory, hold.
    pub fn undefined_value(mut self, bits: u32) -> Self {
        self.options.undefined_value = bits;
        self
    }

    /// How many instructions the warps of one cluster may execute.
    pub fn step_limit(mut self, steps: u64) -> Self {
        self.options.step_limit = steps;
        self
    }

    /// How many host threads to use; the default is one for each core.
    pub fn threads(mut self, threads: usize) -> Self {
        self.options.threads = threads;
        self
    }

    /// Takes only the code that a GPU of this architecture runs, and has its shared memory and the
    /// arithmetic of its tensor cores. By default the simulator runs every target, each with its own.
    pub fn architecture(mut self, gpu: Target) -> Self {
        self.options.architecture = Some(gpu);
        self
    }

    /// Keeps what kernels print for [`Device::take_output`], rather than printing it.
    pub fn capture_output(self) -> Self {
        Self { captures_output: true, ..self }
    }

    /// Runs what `rewrite` makes of each module's PTX. The mutation tests plant their faults so,
    /// since tir's own checks would refuse some of them.
    #[doc(hidden)]
    pub fn rewrite_ptx(self, rewrite: impl Fn(&str) -> String + Send + Sync + 'static) -> Self {
        Self { rewrite: Some(Rewrite(Arc::new(rewrite))), ..self }
    }

    /// A new device with these options.
    pub fn open(mut self) -> Device {
        let gpu = self.options.architecture;
        self.options.capture_warnings = true;
        let machine = Arc::new(Mutex::new(ptx_sim::Device::with_options(self.options)));
        let model = gpu.map(|gpu| format!(" (as sm_{})", gpu.number())).unwrap_or_default();
        let facts = Facts {
            identity: Arc::as_ptr(&machine).addr(),
            name: format!("the simulator{model}"),
            is_gpu: false,
            capability: gpu.map(Target::number),
            multiprocessors: None,
            shared_bytes: gpu.map(Target::max_shared_bytes),
        };
        let captures_output = self.captures_output;
        let rewrite = self.rewrite;
        let streams = Arc::default();
        Device::new(Arc::new(Simulated {
            machine,
            facts,
            captures_output,
            rewrite,
            streams,
            stream: 0,
        }))
    }
}

/// What the streams of a device share. They all run at once, in the order of their commands.
#[derive(Default)]
struct Streams {
    /// The number of the last one made.
    newest: usize,
    /// The one whose launch was the device's last command, which a GPU might still be running.
    launching: Option<usize>,
}

#[derive(Clone)]
struct Simulated {
    machine: Arc<Mutex<ptx_sim::Device>>,
    facts: Facts,
    captures_output: bool,
    rewrite: Option<Rewrite>,
    streams: Arc<Mutex<Streams>>,
    /// Its own number.
    stream: usize,
}

impl Simulated {
    fn streams(&self) -> MutexGuard<'_, Streams> {
        self.streams.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The machine, for a command that no `programmatic` kernel could start before.
    fn idle_machine(&self) -> MutexGuard<'_, ptx_sim::Device> {
        let machine = self.machine();
        self.streams().launching = None;
        machine
    }

    fn machine(&self) -> MutexGuard<'_, ptx_sim::Device> {
        self.machine.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn launch(&self, launch: &KernelLaunch) -> Result<()> {
        let KernelLaunch { kernel, grid, block, dynamic_shared_bytes, parameters, slices } = launch;
        let mut config = LaunchConfig::new(*grid, *block);
        config.cluster = kernel.attributes.cluster;
        config.dynamic_shared_bytes = *dynamic_shared_bytes;
        let mut machine = self.machine();
        let follows_launch = self.streams().launching.replace(self.stream) == Some(self.stream);
        config.programmatic = kernel.attributes.programmatic && follows_launch;
        let outcome = machine.launch_with_slices(kernel.handle(), config, parameters, slices);
        if !self.captures_output {
            // As on a GPU, output that nobody reads is no fault of the kernel's.
            std::io::stdout().write_all(machine.take_output().as_bytes()).ok();
        }
        machine.take_warnings().into_iter().map(Finding::of_fault).for_each(warning::warn);
        outcome?;
        Ok(())
    }
}

impl Driver for Simulated {
    fn facts(&self) -> &Facts {
        &self.facts
    }

    fn load(&self, code: &Code) -> Result<Vec<Result<Kernel>>> {
        let rewritten = self.rewrite.as_ref().map(|rewrite| rewrite.0(code.ptx));
        let module = self.machine().load(rewritten.as_deref().unwrap_or(code.ptx))?;
        let load = |entry: &Entry| {
            let kernel = module.kernel(entry.symbol)?;
            let shared_bytes = kernel.static_shared_bytes().try_into().unwrap_or(u32::MAX);
            Ok(Kernel::new(entry, kernel, shared_bytes))
        };
        Ok(code.entries.iter().map(load).collect())
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        Ok(self.machine().allocate::<u8>(bytes)?.address())
    }

    fn free(&self, address: u64) {
        self.idle_machine().free(address).ok();
    }

    fn read(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        bytes.copy_from_slice(self.idle_machine().bytes(address, bytes.len())?);
        Ok(())
    }

    fn write(&self, address: u64, bytes: &[u8]) -> Result<()> {
        Ok(self.idle_machine().write_bytes(address, bytes)?)
    }

    fn label(&self, address: u64, name: &str) {
        self.machine().set_name(address, name).ok();
    }

    fn checks_as_slice(&self, addresses: Range<u64>) -> bool {
        let machine = self.machine();
        let exists = |byte| !matches!(machine.bytes(byte, 1), Err(ptx_sim::Error::Address(_)));
        exists(addresses.start - 1) || exists(addresses.end)
    }

    fn encode(&self, map: &TensorMap, address: u64) -> Result<TensorMapBytes> {
        Ok(TensorMapBytes(map.encode(address)?))
    }

    fn encode_im2col(&self, map: &Im2colMap, address: u64) -> Result<TensorMapBytes> {
        Ok(TensorMapBytes(map.encode(address)?))
    }

    fn submit(&self, command: &Command) -> Result<()> {
        match *command {
            Command::Launch(ref launch) => self.launch(launch),
            Command::Copy { from, to, bytes } => Ok(self.idle_machine().copy(to, from, bytes)?),
        }
    }

    fn instantiate(&self, commands: &[&Command]) -> Result<Box<dyn Executable>> {
        let commands = commands.iter().map(|&command| command.clone()).collect();
        Ok(Box::new(Replay { device: self.clone(), commands }))
    }

    fn new_stream(&self) -> Result<Arc<dyn Driver>> {
        let mut streams = self.streams();
        streams.newest += 1;
        Ok(Arc::new(Self { stream: streams.newest, ..self.clone() }))
    }

    fn wait_for(&self, _: &dyn Driver) -> Result<()> {
        self.synchronize()
    }

    fn synchronize(&self) -> Result<()> {
        self.streams().launching = None;
        Ok(())
    }

    fn synchronize_all_streams(&self) -> Result<()> {
        self.synchronize()
    }

    fn take_output(&self) -> String {
        self.machine().take_output()
    }
}

struct Replay {
    device: Simulated,
    commands: Vec<Command>,
}

impl Executable for Replay {
    fn update(&mut self, index: usize, command: &Command) -> Result<()> {
        self.commands[index] = command.clone();
        Ok(())
    }

    fn launch(&mut self) -> Result<()> {
        // A graph's kernels overlap neither each other nor what is around them.
        for command in &self.commands {
            self.device.synchronize()?;
            self.device.submit(command)?;
        }
        self.device.synchronize()
    }
}
