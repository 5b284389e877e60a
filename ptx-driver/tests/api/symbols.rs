//! How programs find the driver's functions, and what they get for one that it lacks.

use crate::harness::*;

fn by_version(name: &CStr, version: i32, flags: u64) -> *mut c_void {
    let mut function = std::ptr::dangling_mut();
    ok!(cuGetProcAddress_v2(name.as_ptr(), &raw mut function, version, flags, null_mut()));
    function
}

fn by_symbol(symbol: &str) -> *mut c_void {
    // SAFETY: it is only looked up.
    *unsafe { sys::culib().get(symbol) }.unwrap()
}

#[test]
fn a_base_name_and_a_version_give_the_symbol_of_that_version() {
    let program = || {
        for (name, version, flags, symbol) in [
            (c"cuInit", 2000, 0, "cuInit"),
            (c"cuMemAlloc", 2000, 0, "cuMemAlloc"),
            (c"cuMemAlloc", 3020, 0, "cuMemAlloc_v2"),
            (c"cuMemAlloc", 13000, 2, "cuMemAlloc_v2"),
            (c"cuCtxCreate", 11040, 0, "cuCtxCreate_v3"),
            (c"cuCtxCreate", 13000, 0, "cuCtxCreate_v4"),
            (c"cuCtxSynchronize", 12090, 0, "cuCtxSynchronize"),
            (c"cuCtxSynchronize", 13000, 0, "cuCtxSynchronize_v2"),
            (c"cuMemcpyHtoD", 7000, 2, "cuMemcpyHtoD_v2_ptds"),
            (c"cuLaunchKernel", 7000, 2, "cuLaunchKernel_ptsz"),
            (c"cuArrayCreate", 3020, 0, "cuArrayCreate_v2"),
        ] {
            assert_eq!(by_version(name, version, flags), by_symbol(symbol), "{symbol}");
        }
        assert!([c"cuNothing", c"cuserid"].iter().all(|name| by_version(name, 13000, 0).is_null()));
    };
    run_bare(Settings::default(), program, |report| _ = report.is_quiet());
}

#[test]
fn a_per_thread_symbol_takes_the_null_stream_for_the_threads_own() {
    let program = || {
        type Memset = unsafe extern "C" fn(u64, u8, usize) -> CUresult;
        let x = upload(&[0]);
        ok!(cuMemsetD8Async(x, 0, 1, blocking()));
        // SAFETY: that is the function's type.
        unsafe { sys::culib().get::<Memset>("cuMemsetD8_v2_ptds").unwrap()(x, 0, 1) };
    };
    run(program, |report| _ = report.has_faults(&["race"]).says(&["a thread's default stream"]));
}

#[test]
fn a_call_that_is_lacking_is_an_error_that_names_it() {
    let program = || {
        let code = code!(cuArrayDestroy(null_mut()));
        assert_eq!(code, CUDA_ERROR_NOT_SUPPORTED);
        let error = cudarc::driver::DriverError(code);
        assert_eq!(error.error_name().unwrap(), c"CUDA_ERROR_NOT_SUPPORTED");
    };
    run(program, |report| _ = report.says(&["cuArrayDestroy", "does not have this call"]));
}

#[test]
fn the_runtime_api_is_told_why_it_cannot_run() {
    let ask_for = |id: u128| {
        let id = sys::CUuuid { bytes: id.to_be_bytes().map(|byte| byte as _) };
        assert_eq!(code!(cuGetExportTable(&mut null(), &raw const id)), CUDA_ERROR_NOT_SUPPORTED);
    };
    let runtime = || ask_for(0x6bd5fb6c_5bf4_e74a_8987_d93912fd9df9);
    run(runtime, |report| _ = report.has_faults(&["runtime_api"]).says(&["CUDA runtime API"]));
    run_quietly(|| ask_for(1));
}

#[test]
fn a_bad_setting_is_an_error_that_names_it() {
    let program = || assert_eq!(code!(cuInit(0)), CUDA_ERROR_NO_DEVICE);
    run_bare(on(&[]), program, |report| _ = report.says(&["TIR_EXEC_GPUS cannot be ``"]));
}
