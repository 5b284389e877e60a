//! Runs a part of a test as a program of its own, with the library as its driver.

use std::cell::Cell;
use std::env;
pub use std::ffi::{CStr, c_void};
use std::path::PathBuf;
use std::process::Command;
pub use std::ptr::{null, null_mut};

pub use cudarc::driver::sys::CUresult::*;
pub use cudarc::driver::sys::{self, CUfunction, CUmodule, CUresult, CUstream};
pub use ptx_sim::exec::Settings;
pub use ptx_table::Target;

/// Calls the driver, and gives its code.
macro_rules! code {
    ($function:ident($($argument:expr),* $(,)?)) => {
        // SAFETY: the tests pass pointers as the reference asks, or wrongly in ways that are checked.
        unsafe { sys::$function($($argument),*) }
    };
}

/// Calls the driver, which must succeed.
macro_rules! ok {
    ($($call:tt)*) => {
        assert_eq!(code!($($call)*), CUDA_SUCCESS)
    };
}

/// Gives what the call writes through its first argument.
macro_rules! get {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut result = std::mem::MaybeUninit::zeroed();
        ok!($function(result.as_mut_ptr(), $($argument),*));
        // SAFETY: the call has written it.
        unsafe { result.assume_init() }
    }};
}

/// Says which of a test's programs a process is.
const PROGRAM: &str = "TIR_TEST_CHILD";

pub struct Report {
    status: Option<i32>,
    pub out: String,
    pub err: String,
    /// The lines of the log of faults.
    pub faults: Vec<String>,
}

impl Report {
    #[track_caller]
    pub fn says(&self, parts: &[&str]) -> &Self {
        parts.iter().for_each(|part| assert!(self.err.contains(part), "`{part}` in: {}", self.err));
        self
    }

    #[track_caller]
    pub fn has_faults(&self, kinds: &[&str]) -> &Self {
        assert_eq!(self.faults, kinds, "{}", self.err);
        self
    }

    #[track_caller]
    pub fn is_quiet(&self) -> &Self {
        assert_eq!(self.err, "");
        self.has_faults(&[])
    }
}

pub fn library() -> PathBuf {
    env::current_exe().unwrap().with_file_name("libptx_driver.so")
}

/// Runs a command as `tir exec` would, on a machine that has NVRTC.
fn exec(command: &mut Command, settings: Settings) -> Report {
    let folder = tempfile::tempdir().unwrap();
    for name in ["libcuda.so", "libcuda.so.1"] {
        std::os::unix::fs::symlink(library(), folder.path().join(name)).unwrap();
    }
    let log = folder.path().join("faults");
    Settings { fault_log: Some(log.clone()), ..settings }.apply(command);
    let nvrtc = ptx_toolkit::install().unwrap().join("lib");
    let path = env::join_paths([folder.path(), &nvrtc]).unwrap();
    let output = command.env("LD_LIBRARY_PATH", path).output().unwrap();
    Report {
        status: output.status.code(),
        out: String::from_utf8(output.stdout).unwrap(),
        err: String::from_utf8(output.stderr).unwrap(),
        faults: std::fs::read_to_string(log)
            .unwrap_or_default()
            .lines()
            .map(String::from)
            .collect(),
    }
}

/// Runs `program` in a process of its own, with no call made yet, and `check` on what that leaves.
/// The process runs the test again, and skips all its other programs.
pub fn run_bare(settings: Settings, program: impl FnOnce(), check: impl FnOnce(&Report)) {
    thread_local!(static COUNT: Cell<u32> = const { Cell::new(0) });
    let number = COUNT.replace(COUNT.get() + 1).to_string();
    match env::var(PROGRAM) {
        Ok(own) if own == number => {
            program();
            std::process::exit(ENDED);
        }
        Ok(_) => {}
        Err(_) => {
            let mut command = Command::new(env::current_exe().unwrap());
            command.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]);
            let report = exec(command.env(PROGRAM, &number), settings);
            assert_eq!(report.status, Some(ENDED), "program {number}: {}", report.err);
            check(&report);
        }
    }
}

/// The status of a process that has run its program to the end.
const ENDED: i32 = 42;

/// The same, in the primary context of the first GPU.
pub fn run_with(settings: Settings, program: impl FnOnce(), check: impl FnOnce(&Report)) {
    let started = || {
        ok!(cuInit(0));
        ok!(cuCtxSetCurrent(get!(cuDevicePrimaryCtxRetain(0))));
        program();
    };
    run_bare(settings, started, check);
}

pub fn run(program: impl FnOnce(), check: impl FnOnce(&Report)) {
    run_with(Settings::default(), program, check);
}

pub fn run_quietly(program: impl FnOnce()) {
    run(program, |report| _ = report.is_quiet());
}

pub fn on(gpus: &[Target]) -> Settings {
    Settings { gpus: gpus.to_vec(), ..Settings::default() }
}

/// Each kernel has a thread for each word. `add` adds 1 from `from` to `to`, and `count` adds 1 to
/// `to` atomically.
pub const KERNELS: &str = r#".version 8.0
.target sm_80
.address_size 64
.file 1 "kernels.cu"
.entry add(.param .u64 to, .param .u64 from) {
    .reg .b32 %i, %x; .reg .b64 %to, %from;
    ld.param.u64 %to, [to]; ld.param.u64 %from, [from]; mov.u32 %i, %tid.x;
    mad.wide.u32 %to, %i, 4, %to; mad.wide.u32 %from, %i, 4, %from;
    .loc 1 7 0
    ld.global.u32 %x, [%from];
    add.u32 %x, %x, 1;
    .loc 1 8 0
    st.global.u32 [%to], %x;
}
.entry count(.param .u64 to) {
    .reg .b64 %to;
    ld.param.u64 %to, [to]; red.global.add.u32 [%to], 1;
}
"#;

pub fn try_load(image: &[u8]) -> Result<CUmodule, CUresult> {
    let mut module = null_mut();
    let image = [image, &[0]].concat();
    match code!(cuModuleLoadData(&raw mut module, image.as_ptr().cast())) {
        CUDA_SUCCESS => Ok(module),
        code => Err(code),
    }
}

pub fn function(ptx: &str, name: &CStr) -> CUfunction {
    get!(cuModuleGetFunction(try_load(ptx.as_bytes()).unwrap(), name.as_ptr()))
}

pub fn upload(words: &[u32]) -> u64 {
    let address = get!(cuMemAlloc_v2(size_of_val(words)));
    ok!(cuMemcpyHtoD_v2(address, words.as_ptr().cast(), size_of_val(words)));
    ok!(cuStreamSynchronize(null_mut()));
    address
}

/// After all work has ended.
pub fn read<const N: usize>(address: u64) -> [u32; N] {
    let mut words = [0; N];
    ok!(cuCtxSynchronize());
    ok!(cuMemcpyDtoH_v2(words.as_mut_ptr().cast(), address, N * 4));
    words
}

pub fn pointers(arguments: &[u64]) -> Vec<*mut c_void> {
    arguments.iter().map(|argument| std::ptr::from_ref(argument).cast_mut().cast()).collect()
}

/// One block, whose arguments all have 64 bits.
pub fn try_launch(
    kernel: CUfunction,
    threads: u32,
    shared: u32,
    stream: CUstream,
    arguments: &[u64],
) -> CUresult {
    let mut pointers = pointers(arguments);
    let pointers = pointers.as_mut_ptr();
    code!(cuLaunchKernel(kernel, 1, 1, 1, threads, 1, 1, shared, stream, pointers, null_mut()))
}

#[track_caller]
pub fn launch(kernel: CUfunction, threads: u32, stream: CUstream, arguments: &[u64]) {
    assert_eq!(try_launch(kernel, threads, 0, stream, arguments), CUDA_SUCCESS);
}

pub const DEFAULT: CUstream = null_mut();

pub fn blocking() -> CUstream {
    get!(cuStreamCreate(0))
}

pub fn non_blocking() -> CUstream {
    get!(cuStreamCreate(1))
}

/// Makes `later` wait for what `earlier` has been given.
pub fn order(earlier: CUstream, later: CUstream) {
    let event = get!(cuEventCreate(0));
    ok!(cuEventRecord(event, earlier));
    ok!(cuStreamWaitEvent(later, event, 0));
}

pub fn zeroed<T>() -> T {
    // SAFETY: the tests use it for types of the API in which zeros are a value.
    unsafe { std::mem::MaybeUninit::zeroed().assume_init() }
}
