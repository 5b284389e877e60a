//! Checks a launch against its kernel, and runs it.

use std::sync::Arc;

use bytemuck::NoUninit;
use ptx_program::Linkage;

use super::{Buffer, Device, Kernel};
use crate::inspect::Plan;
use crate::machine::{Geometry, Launch, tabulate};
use crate::memory::{LaunchRecord, SharedLayout};
use crate::pointers::{Origins, Pointers, part_named_by};
use crate::{Error, Slice, limits, schedule};

/// What cooperative groups keep in the workspace: its size, and the grid's barrier.
const WORKSPACE_BYTES: u64 = 8;

/// The extent of a grid, block or cluster: a number, or an array of two or three.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent([u32; 3]);

impl From<u32> for Extent {
    fn from(x: u32) -> Self {
        Self([x, 1, 1])
    }
}

impl From<[u32; 2]> for Extent {
    fn from([x, y]: [u32; 2]) -> Self {
        Self([x, y, 1])
    }
}

impl From<[u32; 3]> for Extent {
    fn from(extent: [u32; 3]) -> Self {
        Self(extent)
    }
}

/// The shape of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LaunchConfig {
    /// In blocks.
    pub grid: [u32; 3],
    /// In threads.
    pub block: [u32; 3],
    /// In blocks. If absent, it is what the kernel requires, or else one block.
    pub cluster: Option<[u32; 3]>,
    /// The size of the kernel's `.extern .shared` array.
    pub dynamic_shared_bytes: u32,
    /// Whether it may overlap the device's launch before it, until `griddepcontrol.wait`.
    pub programmatic: bool,
    /// Whether the launch is cooperative, which `this_grid().sync()` of cooperative groups needs.
    pub cooperative: bool,
}

impl LaunchConfig {
    /// With no clusters and no dynamic shared memory.
    pub fn new(grid: impl Into<Extent>, block: impl Into<Extent>) -> Self {
        Self {
            grid: grid.into().0,
            block: block.into().0,
            cluster: None,
            dynamic_shared_bytes: 0,
            programmatic: false,
            cooperative: false,
        }
    }

    /// With clusters of this many blocks.
    #[must_use]
    pub fn with_cluster(self, cluster: impl Into<Extent>) -> Self {
        Self { cluster: Some(cluster.into().0), ..self }
    }

    /// With this much dynamic shared memory for each block.
    #[must_use]
    pub fn with_dynamic_shared_bytes(self, bytes: u32) -> Self {
        Self { dynamic_shared_bytes: bytes, ..self }
    }
}

/// A value for a kernel's parameter: a [`Buffer`], or any plain data.
pub trait Argument {
    /// The parameter's bytes.
    fn bytes(&self) -> &[u8];
}

impl<T: NoUninit> Argument for T {
    fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(self)
    }
}

impl<T> Argument for Buffer<T> {
    fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(&self.address)
    }
}

/// What a launch took.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// The instructions that warps executed. Naming a special register, or a shared or local
    /// variable, counts as one.
    pub instructions: u64,
}

impl Device {
    /// Runs a kernel to its end, with one argument for each parameter.
    ///
    /// After a fault, memory holds what was written until then.
    pub fn launch(
        &mut self,
        kernel: &Kernel,
        config: LaunchConfig,
        arguments: &[&dyn Argument],
    ) -> Result<Statistics, Error> {
        let packed = kernel.pack(arguments.iter().map(|argument| argument.bytes()))?;
        self.launch_packed(kernel, config, &packed)
    }

    /// Runs a kernel whose parameters are laid out as [`Kernel::parameters`] says.
    pub fn launch_packed(
        &mut self,
        kernel: &Kernel,
        config: LaunchConfig,
        parameters: &[u8],
    ) -> Result<Statistics, Error> {
        self.launch_with_slices(kernel, config, parameters, &[])
    }

    /// As [`launch_packed`](Self::launch_packed), where some parameters point into parts of
    /// buffers. An access through such a parameter faults if it is elsewhere in the buffer. A
    /// parameter with several slices may be used for any of them.
    pub fn launch_with_slices(
        &mut self,
        kernel: &Kernel,
        config: LaunchConfig,
        parameters: &[u8],
        slices: &[Slice],
    ) -> Result<Statistics, Error> {
        let statistics = self.launch_if(kernel, config, parameters, slices, &mut |_| true)?;
        Ok(statistics.expect("the launch was accepted"))
    }

    /// Runs the launch, and asks `accept`, which sees its [accesses](Self::last_accesses) and memory
    /// as it was before. A launch that is not accepted gives `None` and has no effect, not even a fault.
    #[doc(hidden)]
    pub fn launch_if(
        &mut self,
        kernel: &Kernel,
        config: LaunchConfig,
        parameters: &[u8],
        slices: &[Slice],
        accept: &mut dyn FnMut(&Self) -> bool,
    ) -> Result<Option<Statistics>, Error> {
        self.require_own(&kernel.module)?;
        let geometry = kernel.geometry(config)?;
        let name = kernel.name();
        let expected = kernel.parameter_bytes();
        let given = parameters.len();
        if given != expected {
            let message = format!("`{name}` has {expected} bytes of parameters, not {given}");
            return Err(Error::Launch(message));
        }
        let program = &*kernel.module.program;
        let (shared, shared_addresses) = kernel.lay_out_shared(config.dynamic_shared_bytes);
        let origins = kernel.origins(slices, &shared_addresses)?;
        let inspection = Plan::new(&self.options, program, &geometry, (&self.heap, &shared))?;
        let workspace = match config.cooperative {
            true => self.insert(WORKSPACE_BYTES, Some("the grid's workspace"), false)?,
            false => 0,
        };
        let predecessor =
            self.last_launch.take().filter(|_| config.programmatic && self.options.checks);
        let launch = Launch {
            program,
            heap: &self.heap,
            predecessor: predecessor.as_ref(),
            pool: &self.pool,
            record: Arc::new(LaunchRecord { program: kernel.module.program.clone(), geometry }),
            parameters,
            workspace,
            pointers: Pointers::new(program, &kernel.reached, origins),
            shared,
            shared_addresses,
            static_shared_bytes: kernel.static_shared_bytes() as u32,
            geometry,
            starting_registers: kernel.starting_registers,
            number: self.launches,
            next_cluster: Default::default(),
            tolerates_undefined: false.into(),
            architecture: self.options.architecture.unwrap_or(program.module.target),
            checks: self.options.checks,
            strict: self.options.strict,
            fill: self.options.undefined_value,
            inspection,
        };
        let routine = &program.routines[kernel.function.index()];
        let mut ending = schedule::run(&launch, routine, &self.options);
        self.last_launch = Some(ending.footprint);
        if !accept(self) {
            self.last_launch = predecessor;
            self.heap.remove(workspace);
            return Ok(None);
        }
        let warnings = schedule::describe_warnings(ending.warnings, &launch);
        if ending.result.is_ok() {
            self.profiles.extend(ending.seen.profile(name, &launch));
        }
        self.trace = ending.seen.trace(name, &launch);
        let writes = ending.seen.writes(&launch);
        self.report_warnings(&kernel.module, warnings);
        self.launches += 1;
        let views = self.last_launch.iter_mut().flat_map(|footprint| &mut footprint.views);
        views.for_each(|view| view.commit(&mut self.heap));
        self.heap.remove(workspace);
        if let Some(pool) = ending.pool {
            self.pool = pool;
            self.pool.end_launch();
        }
        let printed = ending.output.into_values().try_for_each(|text| self.print(&text));
        let printed = printed.and_then(|()| self.print(writes.as_bytes()));
        let instructions = ending.result.map_err(|fault| Error::Fault(Box::new(fault)))?;
        printed.map(|()| Some(Statistics { instructions }))
    }

    fn print(&mut self, text: &[u8]) -> Result<(), Error> {
        let text = String::from_utf8_lossy(text);
        let total = (self.output.len() + text.len()) as u64;
        self.output.try_reserve(text.len()).map_err(|_| Error::OutOfMemory(total))?;
        self.output += &text;
        Ok(())
    }
}

fn volume(extent: [u32; 3]) -> u64 {
    extent.map(u64::from).into_iter().fold(1, u64::saturating_mul)
}

impl Kernel {
    /// Says what is wrong with launching it in this shape, without running it.
    pub fn check(&self, config: LaunchConfig) -> Result<(), Error> {
        self.geometry(config).map(drop)
    }

    fn geometry(&self, config: LaunchConfig) -> Result<Geometry, Error> {
        let name = self.name();
        let tuning = self.tuning();
        let refuse = |message: String| Err(Error::Launch(message));
        let LaunchConfig { mut grid, block, dynamic_shared_bytes, .. } = config;
        let explicit = config.cluster.or(tuning.required_cluster);
        let cluster = explicit.unwrap_or([1; 3]);
        if tuning.blocks_are_clusters {
            grid = tabulate(|axis| grid[axis].saturating_mul(cluster[axis]));
        }
        let parts = [
            ("grid", "blocks", grid, limits::GRID, limits::GRID_BLOCKS),
            ("block", "threads", block, limits::BLOCK, limits::BLOCK_THREADS),
            ("cluster", "blocks", cluster, limits::GRID, limits::CLUSTER_BLOCKS),
        ];
        for (part, unit, extent, extents, total) in parts {
            if extent.contains(&0) {
                return refuse(format!("the {part} {extent:?} is empty"));
            }
            for ((axis, asked), limit) in "xyz".chars().zip(extent).zip(extents) {
                let what = format_args!("{unit} along {axis} in a {part}");
                limits::check(what, asked.into(), limit.into())?;
            }
            limits::check(format_args!("{unit} in a {part}"), volume(extent), total)?;
        }
        let shared = self.static_shared_bytes().saturating_add(dynamic_shared_bytes.into());
        limits::check("bytes of static and dynamic shared memory", shared, limits::SHARED_BYTES)?;
        for variable in self.shared.iter().map(|&id| &self.module.program.module[id]) {
            let what = format_args!("bytes of alignment for `{}`", variable.name);
            limits::check(what, variable.align.into(), 1 << 16)?;
        }

        tuning.check_launch(name, block, config.cluster).map_err(Error::Launch)?;
        if (0..3).any(|axis| grid[axis] % cluster[axis] != 0) {
            return refuse(format!("the cluster {cluster:?} does not divide the grid {grid:?}"));
        }
        let is_explicit_cluster = explicit.is_some();
        Ok(Geometry { grid, block, cluster, is_explicit_cluster, dynamic_shared_bytes })
    }

    /// The parameters and shared symbols whose pointers have bounds.
    fn origins(&self, slices: &[Slice], shared_addresses: &[u32]) -> Result<Origins, Error> {
        let module = &self.module.program.module;
        let mut origins = Origins::default();
        for slice in slices {
            match module[self.function].parameters.get(slice.parameter) {
                Some(&ptx_program::Parameter::Variable(id)) if module[id].size == 8 => {
                    origins.add_slice(id, slice);
                }
                Some(_) | None => {
                    return Err(Error::Launch(format!(
                        "the slice `{}` is for parameter {} of `{}`, which has no address there",
                        slice.name,
                        slice.parameter,
                        self.name()
                    )));
                }
            }
        }
        for &id in &self.shared {
            if let Some(part) = part_named_by(&module[id]) {
                let base = u64::from(shared_addresses[id.index()]);
                let bytes = base + u64::from(part.start)..base + u64::from(part.end);
                origins.add_array(id, &module[id].name, bytes);
            }
        }
        Ok(origins)
    }

    /// The layout, and each variable's address in it.
    fn lay_out_shared(&self, dynamic_bytes: u32) -> (SharedLayout, Vec<u32>) {
        /// Swizzled layouts need this, whatever alignment the PTX declares.
        const DYNAMIC_ALIGNMENT: usize = 1024;
        let module = &self.module.program.module;
        let mut layout = SharedLayout::default();
        let mut addresses = vec![0; module.variables.len()];
        let (dynamic, fixed): (Vec<_>, Vec<_>) = (self.shared.iter().copied())
            .partition(|&id| module[id].linkage == Linkage::Extern && module[id].size == 0);
        if self.uses_reserved_shared {
            layout.reserve();
        }
        for id in fixed {
            let variable = &module[id];
            addresses[id.index()] =
                layout.push(&variable.name, variable.size as usize, variable.align as usize);
        }
        if !dynamic.is_empty() {
            let alignments = dynamic.iter().map(|&id| module[id].align as usize);
            let alignment = alignments.fold(DYNAMIC_ALIGNMENT, usize::max);
            let whole = dynamic.iter().find(|&&id| part_named_by(&module[id]).is_none());
            let name = whole.map_or("dynamic shared memory", |&id| &module[id].name);
            let start = layout.push(name, dynamic_bytes as usize, alignment);
            dynamic.iter().for_each(|id| addresses[id.index()] = start);
        }
        (layout, addresses)
    }
}
