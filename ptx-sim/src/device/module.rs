//! Loaded modules and their kernels.

use std::fmt;
use std::sync::{Arc, Mutex};

use ptx_program::{FunctionId, FunctionKind, Tuning, VariableId};
use ptx_table::{Target, Type};
use rustc_hash::FxHashSet;

use super::{Buffer, Device};
use crate::Error;
use crate::machine::WarningKey;
use crate::program::{self, Home, Program};

/// A PTX module, decoded and with its variables in one device's memory. Clones share it.
#[derive(Clone)]
pub struct Module {
    pub(super) program: Arc<Program>,
    pub(super) device: u64,
    /// The warnings that its launches have given.
    pub(super) warned: Arc<Mutex<FxHashSet<WarningKey>>>,
}

/// One of a kernel's parameters.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name in the PTX.
    pub name: String,
    /// Its type, or that of its elements.
    pub ty: Type,
    /// Where it is among the packed parameters.
    pub offset: usize,
    /// Its bytes.
    pub size: usize,
}

/// A kernel in which everything is modelled.
#[derive(Clone, Debug)]
pub struct Kernel {
    pub(crate) module: Module,
    pub(super) function: FunctionId,
    /// It, and the functions that it may call.
    pub(super) reached: Vec<FunctionId>,
    parameters: Vec<Parameter>,
    /// The shared variables that it and its callees name.
    pub(super) shared: Vec<VariableId>,
    pub(super) uses_reserved_shared: bool,
    pub(super) starting_registers: Option<u32>,
}

impl Device {
    /// Reads and decodes a module, and allocates its `.global` and `.const` variables.
    pub fn load(&mut self, ptx: &str) -> Result<Module, Error> {
        let module = ptx_read::check(ptx, None)?;
        let (homes, routines) = program::lay_out(&module, self)?;
        let program = Arc::new(program::lower(ptx, module, homes, routines));
        Ok(Module { program, device: self.id, warned: Arc::default() })
    }

    /// Frees a module's variables.
    pub fn unload(&mut self, module: Module) -> Result<(), Error> {
        self.require_own(&module)?;
        module.program.homes.iter().try_for_each(|home| match *home {
            Home::Device(address) => self.free(address),
            Home::Shared | Home::Frame(_) | Home::Parameter(_) | Home::Nowhere => Ok(()),
        })
    }

    pub(super) fn require_own(&self, module: &Module) -> Result<(), Error> {
        match module.device == self.id {
            true => Ok(()),
            false => Err(Error::Launch("the module was loaded on another device".to_owned())),
        }
    }
}

impl Module {
    /// Its `.target`.
    pub fn target(&self) -> Target {
        self.program.module.target
    }

    /// The names of its kernels.
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.kernels().map(|id| self.program.module[id].name.as_str())
    }

    fn kernels(&self) -> impl Iterator<Item = FunctionId> {
        let module = &self.program.module;
        let is_kernel = |id: &FunctionId| module[*id].kind == FunctionKind::Entry;
        module.function_ids().filter(is_kernel).filter(|id| module[*id].is_defined)
    }

    /// The kernel of this name, unless it may reach something that is not modelled.
    pub fn kernel(&self, name: &str) -> Result<Kernel, Error> {
        let Program { module, routines, homes, .. } = &*self.program;
        let function = self.kernels().find(|&id| module[id].name == name).ok_or_else(|| {
            let known = self.kernel_names().map(str::to_owned).collect();
            Error::NotFound { kind: "kernel", name: name.to_owned(), known }
        })?;
        let mut is_reached = vec![false; routines.len()];
        let mut pending = vec![function];
        let mut shared = Vec::new();
        let mut uses_reserved_shared = false;
        let mut reached = Vec::new();
        while let Some(id) = pending.pop() {
            let routine = &routines[id.index()];
            if let Some((line, what)) = routine.unmodelled.clone() {
                return Err(Error::Unmodelled { line, what });
            }
            if !std::mem::replace(&mut is_reached[id.index()], true) {
                reached.push(id);
                shared.extend(&routine.shared);
                uses_reserved_shared |= routine.uses_reserved_shared;
                pending.extend(&routine.callees);
            }
        }
        shared.sort_unstable();
        shared.dedup();
        let parameters = module[function].parameters.iter().filter_map(|parameter| {
            let ptx_program::Parameter::Variable(id) = *parameter else { return None };
            let Home::Parameter(offset) = homes[id.index()] else { return None };
            let ptx_program::Variable { name, ty, size, .. } = &module[id];
            let offset = offset as usize;
            let size = *size as usize;
            Some(Parameter { name: name.clone(), ty: *ty, offset, size })
        });
        let starting_registers = crate::units::starting_registers(module, function, &reached);
        Ok(Kernel {
            starting_registers,
            module: self.clone(),
            function,
            reached,
            parameters: parameters.collect(),
            shared,
            uses_reserved_shared,
        })
    }

    /// The bytes of the `.global` or `.const` variable of this name.
    pub fn variable(&self, name: &str) -> Result<Buffer<u8>, Error> {
        let found = self.variables().find(|(own, _)| *own == name);
        found.map(|(_, buffer)| buffer).ok_or_else(|| {
            let known = self.variables().map(|(own, _)| own.to_owned()).collect();
            Error::NotFound { kind: "variable", name: name.into(), known }
        })
    }

    /// Each `.global` and `.const` variable, with its name.
    #[doc(hidden)]
    pub fn variables(&self) -> impl Iterator<Item = (&str, Buffer<u8>)> {
        let all = self.program.module.variables.iter().zip(&self.program.homes);
        all.filter_map(|(variable, home)| match *home {
            Home::Device(address) => {
                Some((variable.name.as_str(), Buffer::at(address, variable.size as usize)))
            }
            Home::Shared | Home::Frame(_) | Home::Parameter(_) | Home::Nowhere => None,
        })
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Module").field(&self.kernel_names().collect::<Vec<_>>()).finish()
    }
}

impl Kernel {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.module.program.module[self.function].name
    }

    /// Its parameters, in order.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// The size of its packed parameters.
    pub fn parameter_bytes(&self) -> usize {
        self.parameters.last().map_or(0, |last| last.offset + last.size)
    }

    /// The size of its static shared variables.
    pub fn static_shared_bytes(&self) -> u64 {
        let sizes = self.shared.iter().map(|&id| self.module.program.module[id].size);
        sizes.fold(0, u64::saturating_add)
    }

    /// What its directives ask of a launch.
    #[doc(hidden)]
    pub fn tuning(&self) -> &Tuning {
        &self.module.program.module[self.function].tuning
    }

    /// Packs one value for each parameter, as [`Device::launch_packed`] takes them.
    pub fn pack<'a>(
        &self,
        arguments: impl ExactSizeIterator<Item = &'a [u8]>,
    ) -> Result<Vec<u8>, Error> {
        let kernel = self.name();
        let expected = self.parameters.len();
        let given = arguments.len();
        if given != expected {
            let message = format!("`{kernel}` has {expected} parameters, but {given} were given");
            return Err(Error::Launch(message));
        }
        let mut packed = vec![0; self.parameter_bytes()];
        for (at, (parameter, bytes)) in self.parameters.iter().zip(arguments).enumerate() {
            let Parameter { name, offset, size, .. } = parameter;
            let given = bytes.len();
            if given != *size {
                return Err(Error::Launch(format!(
                    "parameter {at} of `{kernel}`, `{name}`, has {size} bytes, but {given} were given"
                )));
            }
            packed[*offset..][..given].copy_from_slice(bytes);
        }
        Ok(packed)
    }
}
