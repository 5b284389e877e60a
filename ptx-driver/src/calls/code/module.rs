//! Modules, each loaded for one GPU.

use std::collections::HashMap;

use super::{ErrorLog, Function};
use crate::calls::memory::Kind;
use crate::image::Image;
use crate::prelude::*;

pub(crate) struct Module {
    pub loaded: ptx_sim::Module,
    pub ptx: String,
    pub gpu: usize,
    /// A library's module has none, and serves every context of its GPU.
    pub context: Option<Handle>,
    functions: HashMap<String, Handle>,
}

impl Driver {
    pub(super) fn load(
        &mut self,
        ptx: &str,
        gpu: usize,
        context: Option<Handle>,
    ) -> Outcome<Handle> {
        let loaded = self.machine.load(ptx)?;
        for (_, variable) in loaded.variables() {
            self.memory.add(
                variable.address(),
                variable.len() as u64,
                gpu,
                context,
                Kind::Variable,
            );
        }
        let functions = HashMap::new();
        Ok(self.modules.add(Module { loaded, ptx: ptx.to_owned(), gpu, context, functions }))
    }

    fn load_here(&mut self, result: Out<Handle>, image: Outcome<Image>) -> Outcome {
        let context = self.current()?;
        let gpu = self.contexts.get(context)?.gpu;
        result.set(self.load(image?.ptx_for(self.gpus[gpu].target)?, gpu, Some(context))?)
    }

    pub fn unload(&mut self, handle: Handle) -> Outcome {
        let module = self.modules.remove(handle)?;
        self.functions.0.retain(|_, function| function.module != handle);
        for (_, variable) in module.loaded.variables() {
            self.forget(variable.address())?;
        }
        Ok(self.machine.unload(module.loaded)?)
    }

    pub(super) fn function_named(&mut self, handle: Handle, name: &str) -> Outcome<Handle> {
        let module = self.modules.get_mut(handle)?;
        if let Some(&known) = module.functions.get(name) {
            return Ok(known);
        }
        let target = self.gpus[module.gpu].target;
        let function = Function::new(module.loaded.kernel(name)?, handle, module.gpu, target);
        let function = self.functions.add(function);
        module.functions.insert(name.to_owned(), function);
        Ok(function)
    }

    pub(super) fn kernel_names(&self, module: Handle) -> Outcome<Vec<String>> {
        Ok(self.modules.get(module)?.loaded.kernel_names().map(str::to_owned).collect())
    }

    pub(super) fn global(
        &self,
        module: Handle,
        name: Text,
        address: Out<u64>,
        bytes: Out<usize>,
    ) -> Outcome {
        let variable = self.modules.get(module)?.loaded.variable(&name.get()?)?;
        address.offer(variable.address());
        bytes.offer(variable.len());
        Ok(())
    }
}

export! {
    fn cuModuleLoad(driver, module: Out<Handle>, path: Text) {
        driver.load_here(module, Image::in_file(&path))
    }

    fn cuModuleLoadData(driver, module: Out<Handle>, image: In<u8>) {
        driver.load_here(module, Image::at(image))
    }

    fn cuModuleLoadFatBinary(driver, module: Out<Handle>, image: In<u8>) {
        driver.load_here(module, Image::at(image))
    }

    fn cuModuleLoadDataEx(
        driver,
        module: Out<Handle>,
        image: In<u8>,
        count: u32,
        options: In<u32>,
        values: In<Out<u8>>,
    ) {
        ErrorLog::among(count, options, values)?.take(driver.load_here(module, Image::at(image)))
    }

    fn cuModuleUnload(driver, module: Handle) {
        require(driver.modules.get(module)?.context.is_some(), CUDA_ERROR_NOT_PERMITTED)?;
        driver.unload(module)
    }

    fn cuModuleGetFunction(driver, function: Out<Handle>, module: Handle, name: Text) {
        function.set(driver.function_named(module, &name.get()?)?)
    }

    fn cuModuleGetFunctionCount(driver, count: Out<u32>, module: Handle) {
        count.set(driver.kernel_names(module)?.len() as u32)
    }

    fn cuModuleEnumerateFunctions(driver, functions: Out<Handle>, count: u32, module: Handle) {
        let names = driver.kernel_names(module)?.into_iter().take(count as usize);
        functions.fill(
            names.map(|name| driver.function_named(module, &name)).collect::<Outcome<Vec<_>>>()?,
        )
    }

    fn cuModuleGetGlobal_v2(
        driver,
        address: Out<u64>,
        bytes: Out<usize>,
        module: Handle,
        name: Text,
    ) {
        driver.global(module, name, address, bytes)
    }

    fn cuModuleGetLoadingMode(_, mode: Out<sys::CUmoduleLoadingMode>) {
        mode.set(sys::CUmoduleLoadingMode::CU_MODULE_EAGER_LOADING)
    }
}
