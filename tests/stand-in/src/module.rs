//! Modules, their kernels and the kernels' attributes.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::slice::from_raw_parts;

use cudarc::driver::sys::CUfunction_attribute::{self, *};
use cudarc::driver::sys::CUresult::*;
use cudarc::driver::sys::{CUfunction, CUjit_option, CUmodule};
use elf::ElfBytes;
use elf::endian::LittleEndian;

use crate::{GPUS, Outcome, current, note, require, settings};

/// What a block may have without opting in, static and dynamic together.
const DEFAULT_SHARED_BYTES: u32 = 48 * 1024;

/// The version of ELF's ABI that CUDA 13 writes for every target, and CUDA 12 only for Blackwell.
const NEW_ABI: u8 = 8;

/// The latest PTX that the driver reads, from the history in the PTX manual.
fn latest_ptx() -> f32 {
    let history = [(13020, 9.2), (13000, 9.0), (12080, 8.7), (12040, 8.4)];
    let known = history.into_iter().find(|&(version, _)| version <= settings::cuda_version());
    known.map_or(8.0, |(_, ptx)| ptx)
}

pub(crate) struct Function {
    pub kernel: ptx_sim::Kernel,
    module: usize,
    pub max_dynamic_bytes: u32,
    pub allows_large_clusters: bool,
}

/// The PTX in a cubin that a GPU of this capability runs.
///
/// # Safety
///
/// `image` is a whole cubin.
unsafe fn embedded_ptx(image: *const u8, capability: u32) -> Outcome<String> {
    // SAFETY: a cubin starts with a header, and ends with the later of the tables that it names.
    let bytes = unsafe {
        let header = image.cast::<elf::file::Elf64_Ehdr>().read_unaligned();
        let sections = header.e_shoff + u64::from(header.e_shnum) * u64::from(header.e_shentsize);
        let segments = header.e_phoff + u64::from(header.e_phnum) * u64::from(header.e_phentsize);
        from_raw_parts(image, sections.max(segments) as usize)
    };
    let file =
        ElfBytes::<LittleEndian>::minimal_parse(bytes).map_err(|_| CUDA_ERROR_INVALID_IMAGE)?;
    let is_new = file.ehdr.abiversion >= NEW_ABI;
    let built_for = file.ehdr.e_flags >> if is_new { 8 } else { 0 } & 0xff;
    note(format_args!("cubin for sm_{built_for}"));
    let runs = built_for / 10 == capability / 10 && built_for <= capability;
    require(runs, CUDA_ERROR_NO_BINARY_FOR_GPU)?;
    let is_of_cuda_13 = is_new && built_for < 100;
    require(!is_of_cuda_13 || settings::cuda_version() >= 13000, CUDA_ERROR_INVALID_IMAGE)?;
    let section = file.section_header_by_name(".nv_debug_ptx_txt").ok().flatten();
    let text =
        section.and_then(|it| file.section_data(&it).ok()).ok_or(CUDA_ERROR_INVALID_IMAGE)?;
    Ok(String::from_utf8_lossy(text.0).replace('\0', "\n"))
}

fn check_ptx(ptx: &str, capability: u32) -> Outcome {
    let directive = |name| ptx.lines().find_map(|line| Some(line.strip_prefix(name)?.trim()));
    let (version, target) =
        directive(".version").zip(directive(".target sm_")).ok_or(CUDA_ERROR_INVALID_PTX)?;
    note(format_args!("PTX {version} for sm_{target}"));
    require(
        version.parse().is_ok_and(|it: f32| it <= latest_ptx()),
        CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
    )?;
    let number: u32 =
        target.trim_end_matches(['a', 'f']).parse().map_err(|_| CUDA_ERROR_INVALID_PTX)?;
    let runs = number <= capability
        && (!target.ends_with('a') || number == capability)
        && (!target.ends_with('f') || number / 10 == capability / 10);
    require(runs, CUDA_ERROR_INVALID_PTX)
}

export! {
    fn cuModuleLoadDataEx(
        state,
        module: *mut CUmodule,
        image: *const u8,
        _count: c_uint,
        _options: *mut CUjit_option,
        _values: *mut *mut c_void,
    ) {
        let gpu = state.gpu()?;
        let (capability, _) = GPUS[current()?];
        let ptx = if *image == 0x7f {
            embedded_ptx(image, capability)?
        } else {
            let text = CStr::from_ptr(image.cast()).to_string_lossy().into_owned();
            check_ptx(&text, capability).map(|()| text)?
        };
        let loaded = gpu.machine.load(&ptx).inspect_err(|error| eprintln!("stand-in driver: {error}"));
        *module = gpu.modules.add(loaded.map_err(|_| CUDA_ERROR_INVALID_PTX)?);
        Ok(())
    }

    fn cuModuleUnload(state, module: CUmodule) {
        let gpu = state.gpu()?;
        gpu.functions.0.retain(|_, function| function.module != module.addr());
        gpu.modules.remove(module).map(drop)
    }

    fn cuModuleGetFunction(state, function: *mut CUfunction, module: CUmodule, name: *const c_char) {
        let gpu = state.gpu()?;
        let name = CStr::from_ptr(name).to_string_lossy();
        let kernel = gpu.modules.get(module)?.kernel(&name).map_err(|_| CUDA_ERROR_NOT_FOUND)?;
        let max_dynamic_bytes = DEFAULT_SHARED_BYTES.saturating_sub(kernel.static_shared_bytes() as u32);
        let module = module.addr();
        *function = gpu.functions.add(Function { kernel, module, max_dynamic_bytes, allows_large_clusters: false });
        Ok(())
    }

    fn cuFuncGetAttribute(state, value: *mut c_int, attribute: CUfunction_attribute, function: CUfunction) {
        let function = state.gpu()?.functions.get(function)?;
        *value = match attribute {
            CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES => function.kernel.static_shared_bytes() as c_int,
            CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK => 1024,
            _ => return Err(CUDA_ERROR_NOT_SUPPORTED),
        };
        Ok(())
    }

    fn cuFuncSetAttribute(state, function: CUfunction, attribute: CUfunction_attribute, value: c_int) {
        let function = state.gpu()?.functions.get(function)?;
        let (_, shared_kib) = GPUS[current()?];
        note(format_args!("{attribute:?} = {value}"));
        match attribute {
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => {
                let total = function.kernel.static_shared_bytes() + u64::from(value.cast_unsigned());
                require(total <= u64::from(shared_kib) * 1024, CUDA_ERROR_INVALID_VALUE)?;
                function.max_dynamic_bytes = value.cast_unsigned();
            }
            CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED => function.allows_large_clusters = value != 0,
            _ => return Err(CUDA_ERROR_NOT_SUPPORTED),
        }
        Ok(())
    }
}
