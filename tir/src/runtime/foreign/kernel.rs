//! One kernel of a PTX module, and the checks of a launch against its declaration.

use std::fmt;
use std::sync::Arc;

use ptx_program::{Module, Parameter, Tuning, Variable};
use ptx_table::{Target, Type};

use super::Grid;
use super::value::Value;
use crate::ir::{Attributes, size_of_type};
use crate::runtime::argument::Given;
use crate::runtime::driver::{Command, Entry, Facts, Kernel, KernelLaunch};
use crate::runtime::program::Plan;
use crate::runtime::{Arguments, Error, Prepared, Recorder, Result, Stream, guard};

/// What a kernel's declaration says.
pub(super) struct Signature {
    pub name: String,
    parameters: Vec<Variable>,
    tuning: Tuning,
}

impl Signature {
    pub fn of(module: &Module, function: &ptx_program::Function) -> Self {
        let parameters = function.parameters.iter().filter_map(|parameter| match *parameter {
            Parameter::Variable(id) => Some(module[id].clone()),
            Parameter::Register(_) => None,
        });
        let name = function.name.clone();
        Self { name, parameters: parameters.collect(), tuning: function.tuning }
    }

    pub fn entry(&self) -> Entry<'_> {
        let mut end: u32 = 0;
        let layout = self.parameters.iter().map(|parameter| {
            let offset = end.next_multiple_of(parameter.align.max(1));
            end = offset + parameter.size as u32;
            (offset, parameter.size as u32)
        });
        let cluster = self.tuning.required_cluster.filter(|_| !self.tuning.blocks_are_clusters);
        let attributes = Attributes { cluster, ..Attributes::default() };
        Entry { symbol: &self.name, attributes, layout: layout.collect() }
    }

    /// The bytes of each argument, if they all fit their parameters.
    fn bytes_of(&self, arguments: &[Given], device: &Facts) -> Result<Vec<Vec<u8>>> {
        let name = &self.name;
        if arguments.len() != self.parameters.len() {
            let declared = Vec::from_iter(self.parameters.iter().map(type_of));
            return Err(Error::Argument(format!(
                "`{name}({})` takes {} arguments, but {} were given",
                declared.join(", "),
                declared.len(),
                arguments.len()
            )));
        }
        let pairs = self.parameters.iter().zip(arguments).enumerate();
        let bytes = pairs.map(|(at, (parameter, given))| {
            let what = format!("parameter {at} of `{name}`");
            let Value { ty, bytes, .. } = Value::of(given, device, &what)?;
            let size = bytes.len();
            if size as u64 == parameter.size && can_hold(parameter.ty, ty) {
                return Ok(bytes);
            }
            let declared = type_of(parameter);
            let size = if ty.is_bits() { format!(" of {size} bytes") } else { String::new() };
            Err(Error::Argument(format!("{what} is a `{declared}`, but was given {given}{size}")))
        });
        bytes.collect()
    }
}

/// A parameter's type, such as `u32` or `b8[128]`.
fn type_of(parameter: &Variable) -> String {
    match parameter.size / u64::from(size_of_type(parameter.ty)) {
        1 => parameter.ty.to_string(),
        count => format!("{}[{count}]", parameter.ty),
    }
}

/// Compilers declare signed integers as `.uN`, so only a float in place of an integer, or the
/// reverse, is known to be a mistake.
fn can_hold(declared: Type, given: Type) -> bool {
    declared.is_bits() || given.is_bits() || declared.is_float() == given.is_float()
}

/// A kernel of a [`PtxModule`](super::PtxModule).
#[derive(Clone)]
pub struct PtxKernel {
    stream: Stream,
    target: Target,
    signature: Arc<Signature>,
    loaded: Arc<Kernel>,
}

impl PtxKernel {
    pub(super) fn new(stream: &Stream, target: Target, signature: Signature, code: Kernel) -> Self {
        Self { stream: stream.clone(), target, signature: signature.into(), loaded: code.into() }
    }

    /// The same kernel, launching on another stream of its device.
    pub fn on(&self, stream: &Stream) -> Result<Self> {
        self.stream.0.facts().require_own(stream.0.facts().identity, "the stream")?;
        Ok(Self { stream: stream.clone(), ..self.clone() })
    }

    /// Checks the grid and the arguments against the kernel's declaration, and queues the launch.
    /// A grid with no blocks launches nothing.
    pub fn launch(&self, grid: Grid, mut arguments: impl Arguments) -> Result<()> {
        self.plan(grid, &mut arguments)?.submit_call(&self.stream, &mut arguments)
    }

    /// Does all the work of a launch but the queueing, which can then be done many times.
    pub fn prepare(&self, grid: Grid, mut arguments: impl Arguments) -> Result<Prepared> {
        Ok(Prepared::new(&self.stream, self.plan(grid, &mut arguments)?.kept()?))
    }

    fn plan(&self, grid: Grid, arguments: &mut dyn Arguments) -> Result<Plan> {
        let driver = &*self.stream.0;
        let Signature { name, parameters: declared, tuning } = &*self.signature;
        let arguments = arguments.give_all(driver);
        let values = self.signature.bytes_of(&arguments, driver.facts())?;
        let mut parameters = Vec::new();
        for (value, &(offset, _)) in values.iter().zip(&self.loaded.layout) {
            parameters.resize(offset as usize, 0);
            parameters.extend(value);
        }
        let names = declared.iter().map(|parameter| parameter.name.as_str());
        let launch = KernelLaunch {
            kernel: self.with_cluster(grid.cluster),
            grid: grid.blocks,
            block: grid.threads,
            dynamic_shared_bytes: grid.shared_bytes,
            parameters,
            #[cfg(feature = "sim")]
            slices: crate::runtime::slices::given_directly(names.clone(), &arguments),
        };
        tuning.check_launch(name, grid.threads, grid.cluster).map_err(Error::refused)?;
        if let Some(reason) = guard::shape(&launch, driver.facts().shared_limit(self.target), false)
        {
            return Err(Error::refused(format!("cannot launch `{name}`: {reason}")));
        }
        let commands = Vec::from_iter((!grid.blocks.contains(&0)).then(|| Command::Launch(launch)));
        Ok(Plan::new(commands, driver, names.zip(&arguments)))
    }

    fn with_cluster(&self, cluster: Option<[u32; 3]>) -> Arc<Kernel> {
        if cluster.is_none() || cluster == self.loaded.attributes.cluster {
            return self.loaded.clone();
        }
        let mut kernel = Kernel::clone(&self.loaded);
        kernel.attributes.cluster = cluster;
        kernel.into()
    }
}

impl Recorder {
    /// Checks a launch of a PTX kernel now, and records it.
    pub fn launch(
        &mut self,
        kernel: &PtxKernel,
        grid: Grid,
        mut arguments: impl Arguments,
    ) -> Result<()> {
        let device = kernel.stream.0.facts().identity;
        self.add(device, "the kernel", || kernel.plan(grid, &mut arguments)).map(drop)
    }
}

impl fmt::Debug for PtxKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PtxKernel").field(&self.signature.name).finish()
    }
}
