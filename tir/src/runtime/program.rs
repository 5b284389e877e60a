//! Loaded modules, and calls of their functions.

use std::fmt;
use std::sync::Arc;

use ptx_table::Target;

use super::argument::Given;
use super::buffer::Allocation;
use super::driver::{Code, Command, Driver};
use super::host::Variant;
use super::{Arguments, Error, Result, Results, Stream, guard};
use crate::Artifact;
use crate::ir::{self, FunctionId};

/// A module on a device; see [`Device::load`](super::Device::load).
#[derive(Clone)]
pub struct Program {
    stream: Stream,
    /// The variants that run on the device, each with its place among all that were given.
    variants: Vec<(usize, Arc<Variant>)>,
}

fn is_callable(function: &ir::Function) -> bool {
    function.exposed && !function.is_device()
}

impl Program {
    /// Builds and loads the variants that the device runs.
    pub(super) fn load<T>(
        stream: &Stream,
        given: impl Iterator<Item = (Target, T)>,
        build: impl Fn(T) -> crate::Result<Artifact>,
    ) -> Result<Self> {
        let device = stream.0.facts();
        let mut variants = Vec::new();
        let mut reasons = Vec::new();
        for (place, (target, source)) in given.enumerate() {
            if let Err(reason) = device.require_runs(target) {
                reasons.push(reason);
                continue;
            }
            let artifact = build(source)?;
            let kernels =
                stream.0.load(&Code::of(&artifact))?.into_iter().collect::<Result<_>>()?;
            let module = artifact.compiled().ir().clone();
            let shared_limit = device.shared_limit(target);
            variants.push((place, Arc::new(Variant::new(module, kernels, shared_limit))));
        }
        match (variants.is_empty(), reasons.is_empty()) {
            (false, _) => Ok(Self { stream: stream.clone(), variants }),
            (true, false) => Err(Error::Refused(reasons)),
            (true, true) => Err(Error::Argument("there is no variant to load".to_owned())),
        }
    }

    /// The names of the functions that can be called.
    fn names(&self) -> Vec<&str> {
        let functions = self.variants.iter().flat_map(|(_, variant)| &variant.module.functions);
        let mut names: Vec<_> =
            functions.filter(|it| is_callable(it)).map(|it| it.name.as_str()).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// The exposed function of this name.
    pub fn function(&self, name: &str) -> Result<Function> {
        let candidate = |(place, variant): &(usize, Arc<Variant>)| {
            let mut functions = variant.module.functions.iter();
            let id =
                FunctionId(functions.position(|it| is_callable(it) && it.name == name)? as u32);
            let narrow = variant.indexes_narrowly(id);
            Some(Candidate { place: *place, variant: variant.clone(), id, narrow })
        };
        let candidates: Arc<[_]> = self.variants.iter().filter_map(candidate).collect();
        if candidates.is_empty() {
            let known = self.names().join("`, `");
            return Err(Error::Argument(format!("no function `{name}`; there is `{known}`")));
        }
        Ok(Function { stream: self.stream.clone(), candidates })
    }

    /// The same program, whose functions launch on another stream of its device.
    #[cfg(feature = "export")]
    pub(super) fn on(&self, stream: &Stream) -> Result<Self> {
        self.stream.0.facts().require_own(stream.0.facts().identity, "the stream")?;
        Ok(Self { stream: stream.clone(), variants: self.variants.clone() })
    }

    /// Looks up a [function](Self::function) and [calls](Function::call) it.
    pub fn call(&self, name: &str, arguments: impl Arguments) -> Result<Results> {
        self.function(name)?.call(arguments)
    }
}

/// An exposed function of a [`Program`].
#[derive(Clone)]
pub struct Function {
    stream: Stream,
    candidates: Arc<[Candidate]>,
}

/// A function in one variant.
struct Candidate {
    place: usize,
    variant: Arc<Variant>,
    id: FunctionId,
    narrow: bool,
}

impl Candidate {
    fn function(&self) -> &ir::Function {
        &self.variant.module.functions[self.id.index()]
    }

    fn plan(&self, stream: &Stream, arguments: &[Given]) -> Result<Plan> {
        let function = self.function();
        guard::signature(function, arguments, stream.0.facts())?;
        if self.narrow {
            guard::narrow_buffers(function, arguments)?;
        }
        let (commands, values) = self.variant.run(self.id, arguments, self.narrow)?;
        let results = Results(function.results.iter().map(|ty| ty.storage()).zip(values).collect());
        let names = function.parameters.iter().map(|parameter| parameter.name.as_str());
        let plan = Plan::new(commands, &*stream.0, names.zip(arguments));
        Ok(Plan { variant: self.place, results, ..plan })
    }
}

/// A call that has passed its guard.
pub(super) struct Plan {
    variant: usize,
    pub commands: Vec<Command>,
    pub results: Results,
    pub allocations: Vec<Arc<Allocation>>,
    /// A parameter whose memory cannot be kept alive.
    borrowed: Option<String>,
}

impl Plan {
    /// A plan of `commands`, which use these arguments of these parameters.
    pub fn new<'a>(
        commands: Vec<Command>,
        driver: &dyn Driver,
        arguments: impl Iterator<Item = (&'a str, &'a Given)>,
    ) -> Self {
        let results = Results::default();
        let mut plan =
            Self { variant: 0, commands, results, allocations: Vec::new(), borrowed: None };
        arguments.for_each(|(name, given)| plan.note_use(driver, name, given));
        plan
    }

    fn note_use(&mut self, driver: &dyn Driver, name: &str, given: &Given) {
        let allocation = match given {
            Given::Scalar { .. } => return,
            Given::Aggregate(fields) => {
                return fields.iter().for_each(|field| self.note_use(driver, name, field));
            }
            Given::TensorMap(map) => &map.allocation,
            Given::Memory(memory) => {
                driver.label(memory.address, name);
                &memory.allocation
            }
        };
        match allocation {
            Some(allocation) => self.allocations.push(allocation.clone()),
            None => self.borrowed = Some(name.to_owned()),
        }
    }

    /// The plan, if it stays valid after its arguments are gone.
    pub fn kept(self) -> Result<Self> {
        let Some(name) = &self.borrowed else { return Ok(self) };
        Err(Error::Argument(format!(
            "`{name}` is only borrowed, and could be freed before the launch; \
             `Device::adopt` makes a buffer of a `CudaSlice`"
        )))
    }

    /// Submits a plan that was just made of `arguments`.
    pub fn submit_call(&self, stream: &Stream, arguments: &mut dyn Arguments) -> Result<()> {
        let submitted = self.submit(stream);
        if self.borrowed.is_some() {
            // cudarc's slices note where in the stream they were last used, which is now here.
            arguments.give_all(&*stream.0);
        }
        submitted
    }

    fn submit(&self, stream: &Stream) -> Result<()> {
        let submit = || self.commands.iter().try_for_each(|command| stream.0.submit(command));
        stream.queue(self.allocations.iter(), submit)
    }
}

impl Function {
    /// The same function, launching on another stream of its device.
    pub fn on(&self, stream: &Stream) -> Result<Self> {
        self.stream.0.facts().require_own(stream.0.facts().identity, "the stream")?;
        Ok(Self { stream: stream.clone(), candidates: self.candidates.clone() })
    }

    /// Runs the host part, and queues the launches that it makes. A GPU may still be running them
    /// when this returns; [`Buffer::read`](super::Buffer::read) waits.
    pub fn call(&self, mut arguments: impl Arguments) -> Result<Results> {
        let plan = self.plan(&mut arguments)?;
        plan.submit_call(&self.stream, &mut arguments).map(|()| plan.results)
    }

    /// Does all the work of a call but the launching, which can then be done many times.
    pub fn prepare(&self, mut arguments: impl Arguments) -> Result<Prepared> {
        Ok(Prepared::new(&self.stream, self.plan(&mut arguments)?.kept()?))
    }

    /// The one way from arguments to launches.
    pub(super) fn plan(&self, arguments: &mut dyn Arguments) -> Result<Plan> {
        let arguments = arguments.give_all(&*self.stream.0);
        let mut refusals = Vec::new();
        for candidate in &*self.candidates {
            match candidate.plan(&self.stream, &arguments) {
                Err(Error::Refused(reasons)) => refusals.extend(reasons),
                outcome => return outcome,
            }
        }
        Err(Error::Refused(refusals))
    }

    /// What it is in its first variant.
    pub(super) fn ir(&self) -> &ir::Function {
        self.candidates[0].function()
    }

    pub(super) fn device(&self) -> usize {
        self.stream.0.facts().identity
    }
}

/// A call that has passed its guard and has its parameters packed. It keeps its buffers alive.
pub struct Prepared {
    stream: Stream,
    plan: Plan,
}

impl Prepared {
    pub(super) fn new(stream: &Stream, plan: Plan) -> Self {
        Self { stream: stream.clone(), plan }
    }

    /// Queues the call's launches. On a GPU this allocates nothing.
    pub fn launch(&self) -> Result<()> {
        self.plan.submit(&self.stream)
    }

    /// What the host part returned.
    pub fn results(&self) -> &Results {
        &self.plan.results
    }

    /// Which of the variants that were given to the device it uses, counted from 0.
    pub fn variant(&self) -> usize {
        self.plan.variant
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Program").field(&self.names()).finish()
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Function").field(&self.ir().name).finish()
    }
}

impl fmt::Debug for Prepared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Prepared").field("launches", &self.plan.commands.len()).finish()
    }
}
