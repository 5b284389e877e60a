//! Launches, which are checked and copy their parameters when they are made.

use ptx_sim::LaunchConfig;
use ptx_sim::limits::MULTIPROCESSORS;
use ptx_table::limits::PORTABLE_CLUSTER_BLOCKS;
use sys::{CUlaunchAttributeID, CUlaunchConfig};

use crate::engine::{Launch, Work};
use crate::prelude::*;

/// The keys of the list `extra`.
const END: usize = 0;
const BUFFER_POINTER: usize = 1;
const BUFFER_SIZE: usize = 2;

/// The two ways to pass a kernel's arguments, of which a caller uses one.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Arguments {
    /// A pointer to each value.
    pub pointers: In<In<u8>>,
    /// Keys and values, which give the values packed in one buffer.
    pub extra: In<In<c_void>>,
}

impl Arguments {
    fn pack(self, kernel: &ptx_sim::Kernel) -> Outcome<Vec<u8>> {
        let name = kernel.name();
        let refuse = |why: String| Err(CUDA_ERROR_INVALID_VALUE.because(why));
        if self.extra.is_null() {
            let parameters = kernel.parameters().iter().enumerate();
            let values =
                parameters.map(|(at, parameter)| self.pointers.at(at)?.take(parameter.size));
            let Ok(values) = values.collect::<Outcome<Vec<_>>>() else {
                return refuse(format!("a pointer to an argument of `{name}` is null"));
            };
            return Ok(kernel.pack(values.iter().map(Vec::as_slice))?);
        }
        if !self.pointers.is_null() {
            return refuse("the arguments are given both as pointers and in `extra`".to_owned());
        }
        let mut buffer = None;
        let mut size = 0;
        for at in (0..).step_by(2) {
            match self.extra.at(at)?.as_ptr().addr() {
                END => break,
                BUFFER_POINTER => buffer = Some(self.extra.at(at + 1)?.cast::<u8>()),
                BUFFER_SIZE => size = self.extra.at(at + 1)?.cast::<usize>().get()?,
                key => return refuse(format!("`extra` has the unknown key {key}")),
            }
        }
        match (buffer, kernel.parameter_bytes()) {
            (_, 0) => Ok(Vec::new()),
            (Some(buffer), needed) if needed <= size => buffer.take(needed),
            (_, needed) => refuse(format!("`{name}` has {needed} bytes of parameters, not {size}")),
        }
    }
}

/// The value of a launch's attribute, which is a union that starts with its words.
pub(crate) type AttributeValue = [u32; 16];

/// `CUlaunchAttribute`, with a number for its enum.
#[derive(Clone, Copy)]
#[repr(C)]
struct Attribute {
    id: u32,
    padding: u32,
    value: AttributeValue,
}

/// Applies an attribute, and gives the event that it asks to have recorded, if any.
pub(crate) fn apply(config: &mut LaunchConfig, id: u32, value: AttributeValue) -> Option<Handle> {
    let [x, y, z, ..] = value;
    choose!(id, CUlaunchAttributeID {
        CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION => config.cluster = Some([x, y, z]),
        CU_LAUNCH_ATTRIBUTE_COOPERATIVE => config.cooperative = x != 0,
        CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION => config.programmatic = x != 0,
        CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT | CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT => {
            return Some(Handle((u64::from(y) << 32 | u64::from(x)) as usize));
        },
        // The rest are hints for a GPU's scheduler and caches.
        _ => {},
    });
    None
}

/// What a `CUlaunchConfig` says.
pub(crate) struct Request {
    pub config: LaunchConfig,
    pub stream: Handle,
    events: Vec<Handle>,
}

/// `CUlaunchConfig`, with the driver's own types.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct GivenConfig {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    stream: Handle,
    attributes: In<Attribute>,
    count: u32,
}

const _: () = assert!(size_of::<GivenConfig>() == size_of::<CUlaunchConfig>());
const _: () = assert!(size_of::<Attribute>() == size_of::<sys::CUlaunchAttribute>());

impl GivenConfig {
    pub fn read(self) -> Outcome<Request> {
        let mut config = shape(self.grid, self.block, self.shared_bytes);
        let attributes = self.attributes.take(self.count as usize)?.into_iter();
        let events = attributes.filter_map(|it| apply(&mut config, it.id, it.value)).collect();
        Ok(Request { config, stream: self.stream, events })
    }
}

pub(crate) fn shape(grid: [u32; 3], block: [u32; 3], shared_bytes: u32) -> LaunchConfig {
    LaunchConfig::new(grid, block).with_dynamic_shared_bytes(shared_bytes)
}

fn volume(extent: [u32; 3]) -> u64 {
    extent.map(u64::from).into_iter().fold(1, u64::saturating_mul)
}

impl Driver {
    /// Refuses what a GPU would refuse, of a launch of this function.
    pub fn check_launch(&self, function: Handle, config: LaunchConfig) -> Outcome {
        let function = self.functions.get(function)?;
        let name = function.kernel.name();
        let allowed = function.max_dynamic_bytes;
        if config.dynamic_shared_bytes > allowed {
            return Err(CUDA_ERROR_INVALID_VALUE.because(format!(
                "`{name}` may have {allowed} bytes of dynamic shared memory, and not {}\n\
                 help: opt into more with CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES",
                config.dynamic_shared_bytes
            )));
        }
        let blocks = config.cluster.or(function.kernel.tuning().required_cluster).map_or(1, volume);
        if blocks > 1 && !self.gpus[function.gpu].has_clusters() {
            let why = format!("{} has no clusters", function.target);
            return Err(CUDA_ERROR_INVALID_CLUSTER_SIZE.because(why));
        }
        if blocks > function.max_cluster_blocks().into() {
            return Err(CUDA_ERROR_INVALID_CLUSTER_SIZE.because(format!(
                "a cluster of `{name}` may have {} blocks, and not {blocks}\nhelp: more than \
                 {PORTABLE_CLUSTER_BLOCKS} need CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED",
                function.max_cluster_blocks()
            )));
        }
        function.kernel.check(config)?;
        let threads = volume(config.block) as u32;
        let room = function.resident_blocks(threads, config.dynamic_shared_bytes.into());
        let room = u64::from(room * MULTIPROCESSORS);
        let blocks = volume(config.grid);
        if config.cooperative && blocks > room {
            let why = format!("{room} blocks of `{name}` fit on the GPU at once, and not {blocks}");
            return Err(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE.because(why));
        }
        Ok(())
    }

    /// A launch in `context` of a function, or of a library's kernel.
    pub fn prepare(
        &mut self,
        context: Handle,
        code: Handle,
        mut config: LaunchConfig,
        arguments: Arguments,
    ) -> Outcome<Launch> {
        let handle = self.function_in(context, code)?;
        let function = self.functions.get(handle)?;
        config.cluster = config.cluster.or(function.chosen_cluster());
        self.check_launch(handle, config)?;
        Ok(Launch { function: handle, config, parameters: arguments.pack(&function.kernel)? })
    }

    fn launch(
        &mut self,
        stream: Handle,
        code: Handle,
        config: LaunchConfig,
        arguments: Arguments,
    ) -> Outcome {
        let context = self.stream(stream)?.context;
        let launch = self.prepare(context, code, config, arguments)?;
        self.submit(stream, Work::Launch(launch))
    }
}

export! {
    fn cuLaunchKernel + _ptsz(
        driver,
        function: Handle,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared_bytes: u32,
        stream: Handle,
        pointers: In<In<u8>>,
        extra: In<In<c_void>>,
    ) {
        let config = shape([grid_x, grid_y, grid_z], [block_x, block_y, block_z], shared_bytes);
        driver.launch(stream, function, config, Arguments { pointers, extra })
    }

    fn cuLaunchCooperativeKernel + _ptsz(
        driver,
        function: Handle,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        shared_bytes: u32,
        stream: Handle,
        pointers: In<In<u8>>,
    ) {
        let mut config = shape([grid_x, grid_y, grid_z], [block_x, block_y, block_z], shared_bytes);
        config.cooperative = true;
        driver.launch(stream, function, config, Arguments { pointers, extra: In::NULL })
    }

    fn cuLaunchKernelEx + _ptsz(
        driver,
        given: In<GivenConfig>,
        function: Handle,
        pointers: In<In<u8>>,
        extra: In<In<c_void>>,
    ) {
        let Request { config, stream, events } = given.get()?.read()?;
        driver.launch(stream, function, config, Arguments { pointers, extra })?;
        events.into_iter().try_for_each(|event| driver.record(event, stream, 0))
    }
}
