//! A module's kernels, and their attributes.

use std::collections::HashMap;
use std::ffi::{CString, c_char};

use ptx_sim::{Occupancy, Usage};
use ptx_table::{Target, limits};
use sys::CUfunction_attribute as Attribute;

use crate::calls::device::DEFAULT_SHARED_BYTES;
use crate::prelude::*;

/// Only ptxas knows how many registers a kernel takes. So many never limit occupancy.
const REGISTERS: u32 = 32;

const CLUSTER_AXES: [Attribute; 3] = [
    Attribute::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
    Attribute::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
    Attribute::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
];

pub(crate) struct Function {
    pub kernel: ptx_sim::Kernel,
    pub(super) name: CString,
    pub module: Handle,
    pub gpu: usize,
    /// That of its GPU.
    pub target: Target,
    pub max_dynamic_bytes: u32,
    /// The other attributes that the program has set.
    chosen: HashMap<u32, u32>,
}

impl Function {
    pub(super) fn new(kernel: ptx_sim::Kernel, module: Handle, gpu: usize, target: Target) -> Self {
        let name = CString::new(kernel.name()).unwrap_or_default();
        let room = u64::from(DEFAULT_SHARED_BYTES).saturating_sub(kernel.static_shared_bytes());
        let chosen = HashMap::new();
        Self { kernel, name, module, gpu, target, max_dynamic_bytes: room as u32, chosen }
    }

    fn chosen(&self, attribute: Attribute) -> u32 {
        self.chosen.get(&(attribute as u32)).copied().unwrap_or(0)
    }

    pub fn max_threads(&self) -> u32 {
        let tuning = self.kernel.tuning();
        let bound = tuning.required_threads.or(tuning.max_threads);
        let bound = bound.map_or(u32::MAX, |block| block.into_iter().fold(1, u32::saturating_mul));
        bound.min(Target::MAX_BLOCK_THREADS)
    }

    /// The cluster that the program has set as attributes.
    pub fn chosen_cluster(&self) -> Option<[u32; 3]> {
        Some(CLUSTER_AXES.map(|axis| self.chosen(axis))).filter(|cluster| !cluster.contains(&0))
    }

    pub fn required_cluster(&self) -> Option<[u32; 3]> {
        self.kernel.tuning().required_cluster.or(self.chosen_cluster())
    }

    pub fn max_cluster_blocks(&self) -> u32 {
        match self.chosen(Attribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) {
            0 => limits::PORTABLE_CLUSTER_BLOCKS,
            _ => limits::CLUSTER_BLOCKS as u32,
        }
    }

    /// How many blocks one multiprocessor holds at once.
    pub fn resident_blocks(&self, threads: u32, dynamic_bytes: u64) -> u32 {
        if threads > self.max_threads() || dynamic_bytes > self.max_dynamic_bytes.into() {
            return 0;
        }
        let shared = (self.kernel.static_shared_bytes() + dynamic_bytes).try_into();
        Occupancy::of(self.target, threads, shared.unwrap_or(u32::MAX), Usage::default()).blocks
    }

    pub(super) fn set(&mut self, attribute: u32, value: u32) -> Outcome {
        choose!(attribute, Attribute {
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => {
                let fixed = self.kernel.static_shared_bytes();
                let limit = self.target.max_shared_bytes();
                if fixed.saturating_add(value.into()) > limit.into() {
                    return Err(CUDA_ERROR_INVALID_VALUE.because(format!(
                        "{value} bytes of dynamic shared memory and the {fixed} static ones of `{}` \
                         are more than the {limit} that a block has on {}",
                        self.kernel.name(),
                        self.target
                    )));
                }
                self.max_dynamic_bytes = value;
            },
            CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT
                | CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH
                | CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT
                | CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH
                | CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED
                | CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE => {
                self.chosen.insert(attribute, value);
            },
            // Triton sets a newer attribute to learn whether the driver has it, so this is quiet.
            _ => return Err(CUDA_ERROR_INVALID_VALUE.into()),
        });
        Ok(())
    }

    pub(super) fn parameter(&self, index: usize, offset: Out<usize>, size: Out<usize>) -> Outcome {
        let parameter = self.kernel.parameters().get(index).ok_or(CUDA_ERROR_INVALID_VALUE)?;
        size.offer(parameter.size);
        offset.set(parameter.offset)
    }
}

impl Driver {
    /// The function that a handle names in `context`. It may be that of a library's kernel.
    pub fn function_in(&mut self, context: Handle, code: Handle) -> Outcome<Handle> {
        let gpu = self.contexts.get(context)?.gpu;
        if self.kernels.get(code).is_ok() {
            return self.function_on(gpu, code);
        }
        let function = self.functions.get(code)?;
        let module = self.modules.get(function.module)?;
        if module.gpu != gpu || module.context.is_some_and(|own| own != context) {
            let why = format!("`{}` was loaded in another context", function.kernel.name());
            return Err(CUDA_ERROR_INVALID_HANDLE.because(why));
        }
        Ok(code)
    }

    /// A function, or a library's kernel in the current context.
    pub fn function(&mut self, mut code: Handle) -> Outcome<&mut Function> {
        if self.kernels.get(code).is_ok() {
            let context = self.current()?;
            code = self.function_in(context, code)?;
        }
        self.functions.get_mut(code)
    }

    pub(super) fn attribute(&mut self, code: Handle, attribute: u32) -> Outcome<u32> {
        let module = self.function(code)?.module;
        let built_for = self.modules.get(module)?.loaded.target();
        let function = &*self.function(code)?;
        let cluster = function.required_cluster().unwrap_or_default();
        Ok(choose!(attribute, Attribute {
            CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK => function.max_threads(),
            CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES => function.kernel.static_shared_bytes() as u32,
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => function.max_dynamic_bytes,
            CU_FUNC_ATTRIBUTE_NUM_REGS => REGISTERS,
            CU_FUNC_ATTRIBUTE_PTX_VERSION => built_for.number(),
            CU_FUNC_ATTRIBUTE_BINARY_VERSION => function.target.number(),
            CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET => function.kernel.tuning().explicit_cluster.into(),
            CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH => cluster[0],
            CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT => cluster[1],
            CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH => cluster[2],
            CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES
                | CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES
                | CU_FUNC_ATTRIBUTE_CACHE_MODE_CA
                | CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT
                | CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED
                | CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE
                => function.chosen.get(&attribute).copied().unwrap_or(0),
            _ => return Err(CUDA_ERROR_INVALID_VALUE.into()),
        }))
    }
}

export! {
    fn cuFuncGetAttribute(driver, value: Out<u32>, attribute: u32, function: Handle) {
        value.set(driver.attribute(function, attribute)?)
    }

    fn cuFuncSetAttribute(driver, function: Handle, attribute: u32, value: u32) {
        driver.function(function)?.set(attribute, value)
    }

    // The simulator has no caches, and no choice of banks.
    fn cuFuncSetCacheConfig(driver, function: Handle, _config: u32) {
        driver.function(function).map(drop)
    }

    fn cuFuncSetSharedMemConfig(driver, function: Handle, _config: u32) {
        driver.function(function).map(drop)
    }

    fn cuFuncGetModule(driver, module: Out<Handle>, function: Handle) {
        module.set(driver.function(function)?.module)
    }

    fn cuFuncGetName(driver, name: Out<*const c_char>, function: Handle) {
        name.set(driver.function(function)?.name.as_ptr())
    }

    fn cuFuncGetParamCount(driver, function: Handle, count: Out<usize>) {
        count.set(driver.function(function)?.kernel.parameters().len())
    }

    fn cuFuncGetParamInfo(
        driver,
        function: Handle,
        index: usize,
        offset: Out<usize>,
        size: Out<usize>,
    ) {
        driver.function(function)?.parameter(index, offset, size)
    }

    fn cuFuncLoad(driver, function: Handle) {
        driver.function(function).map(drop)
    }

    fn cuFuncIsLoaded(driver, state: Out<sys::CUfunctionLoadingState>, function: Handle) {
        driver.function(function)?;
        state.set(sys::CUfunctionLoadingState::CU_FUNCTION_LOADING_STATE_LOADED)
    }
}
