//! Libraries, which belong to no context. Each is a module on every GPU that can run it.

use std::collections::{BTreeMap, HashMap};
use std::ffi::c_char;

use super::{ErrorLog, Function};
use crate::image::Image;
use crate::prelude::*;

pub(crate) struct Library {
    /// By the GPU's ordinal. There is at least one.
    modules: BTreeMap<usize, Handle>,
    kernels: HashMap<String, Handle>,
}

pub(crate) struct Kernel {
    library: Handle,
    name: String,
}

impl Driver {
    fn load_library(&mut self, result: Out<Handle>, image: Outcome<Image>) -> Outcome {
        let image = image?;
        let mut modules = BTreeMap::new();
        let mut refusal = CUDA_ERROR_NO_DEVICE.into();
        for gpu in 0..self.gpus.len() {
            match image.ptx_for(self.gpus[gpu].target) {
                Ok(ptx) => _ = modules.insert(gpu, self.load(ptx, gpu, None)?),
                Err(error) => refusal = error.into(),
            }
        }
        if modules.is_empty() {
            return Err(refusal);
        }
        result.set(self.libraries.add(Library { modules, kernels: HashMap::new() }))
    }

    fn module_on(&self, gpu: usize, library: Handle) -> Outcome<Handle> {
        self.libraries.get(library)?.modules.get(&gpu).copied().ok_or_else(|| {
            let why = format!("the library has no PTX that runs on {}", self.gpus[gpu].target);
            CUDA_ERROR_NO_BINARY_FOR_GPU.because(why)
        })
    }

    fn module_here(&mut self, library: Handle) -> Outcome<Handle> {
        let gpu = self.context(Handle::NULL)?.gpu;
        self.module_on(gpu, library)
    }

    /// For what is the same on every GPU.
    fn any_module(&self, library: Handle) -> Outcome<Handle> {
        Ok(*self.libraries.get(library)?.modules.values().next().ok_or(CUDA_ERROR_NO_DEVICE)?)
    }

    pub(super) fn function_on(&mut self, gpu: usize, kernel: Handle) -> Outcome<Handle> {
        let Kernel { library, name } = self.kernels.get(kernel)?;
        self.function_named(self.module_on(gpu, *library)?, &name.clone())
    }

    fn any_function(&mut self, kernel: Handle) -> Outcome<&Function> {
        let Kernel { library, name } = self.kernels.get(kernel)?;
        let function = self.function_named(self.any_module(*library)?, &name.clone())?;
        self.functions.get(function)
    }

    fn kernel_named(&mut self, library: Handle, name: &str) -> Outcome<Handle> {
        self.function_named(self.any_module(library)?, name)?;
        let fresh = || self.kernels.add(Kernel { library, name: name.to_owned() });
        Ok(*self.libraries.get_mut(library)?.kernels.entry(name.to_owned()).or_insert_with(fresh))
    }
}

// The loaders have three more arguments, for options that only save a GPU's driver some memory.
export! {
    fn cuLibraryLoadData(
        driver,
        library: Out<Handle>,
        image: In<u8>,
        options: In<u32>,
        values: In<Out<u8>>,
        count: u32,
    ) {
        ErrorLog::among(count, options, values)?
            .take(driver.load_library(library, Image::at(image)))
    }

    fn cuLibraryLoadFromFile(
        driver,
        library: Out<Handle>,
        path: Text,
        options: In<u32>,
        values: In<Out<u8>>,
        count: u32,
    ) {
        let image = Image::in_file(&path);
        ErrorLog::among(count, options, values)?.take(driver.load_library(library, image))
    }

    fn cuLibraryUnload(driver, library: Handle) {
        let modules = driver.libraries.remove(library)?.modules;
        driver.kernels.0.retain(|_, kernel| kernel.library != library);
        modules.into_values().try_for_each(|module| driver.unload(module))
    }

    fn cuLibraryGetKernel(driver, kernel: Out<Handle>, library: Handle, name: Text) {
        kernel.set(driver.kernel_named(library, &name.get()?)?)
    }

    fn cuLibraryGetKernelCount(driver, count: Out<u32>, library: Handle) {
        count.set(driver.kernel_names(driver.any_module(library)?)?.len() as u32)
    }

    fn cuLibraryEnumerateKernels(driver, kernels: Out<Handle>, count: u32, library: Handle) {
        let names =
            driver.kernel_names(driver.any_module(library)?)?.into_iter().take(count as usize);
        kernels.fill(
            names.map(|name| driver.kernel_named(library, &name)).collect::<Outcome<Vec<_>>>()?,
        )
    }

    fn cuLibraryGetModule(driver, module: Out<Handle>, library: Handle) {
        module.set(driver.module_here(library)?)
    }

    fn cuLibraryGetGlobal(
        driver,
        address: Out<u64>,
        bytes: Out<usize>,
        library: Handle,
        name: Text,
    ) {
        let module = driver.module_here(library)?;
        driver.global(module, name, address, bytes)
    }

    fn cuKernelGetFunction(driver, function: Out<Handle>, kernel: Handle) {
        let gpu = driver.context(Handle::NULL)?.gpu;
        function.set(driver.function_on(gpu, kernel)?)
    }

    fn cuKernelGetLibrary(driver, library: Out<Handle>, kernel: Handle) {
        library.set(driver.kernels.get(kernel)?.library)
    }

    fn cuKernelGetName(driver, name: Out<*const c_char>, kernel: Handle) {
        name.set(driver.any_function(kernel)?.name.as_ptr())
    }

    fn cuKernelGetParamCount(driver, kernel: Handle, count: Out<usize>) {
        count.set(driver.any_function(kernel)?.kernel.parameters().len())
    }

    fn cuKernelGetParamInfo(
        driver,
        kernel: Handle,
        index: usize,
        offset: Out<usize>,
        size: Out<usize>,
    ) {
        driver.any_function(kernel)?.parameter(index, offset, size)
    }

    fn cuKernelGetAttribute(driver, value: Out<u32>, attribute: u32, kernel: Handle, device: i32) {
        let function = driver.function_on(driver.ordinal(device)?, kernel)?;
        value.set(driver.attribute(function, attribute)?)
    }

    fn cuKernelSetAttribute(driver, attribute: u32, value: u32, kernel: Handle, device: i32) {
        let function = driver.function_on(driver.ordinal(device)?, kernel)?;
        driver.function(function)?.set(attribute, value)
    }

    fn cuKernelSetCacheConfig(driver, kernel: Handle, _config: u32, device: i32) {
        driver.function_on(driver.ordinal(device)?, kernel).map(drop)
    }
}
