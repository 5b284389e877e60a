//! CUTLASS's kernels. Its headers and nvcc come from NVIDIA's packages into the tool cache, and each
//! cubin is kept beside them, since one takes half a minute to compile. nvcc needs a C++ compiler.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use ptx_toolkit::{Nvdisasm, PINNED_VERSION};
use tir::Target;

use crate::Result;

/// The release of CUTLASS.
pub const VERSION: &str = "4.2.0.0";
/// Later releases of these headers declare `tuple_size` in a way that CUTLASS's own clash with.
const CCCL_VERSION: &str = "13.0.85";
/// The compiler, at the version that assembles our kernels too.
const COMPILER: [&str; 4] =
    ["nvidia-cuda-nvcc", "nvidia-nvvm", "nvidia-cuda-crt", "nvidia-cuda-runtime"];
/// Without `NDEBUG` there are calls to `assert`, for which ptxas serialises `wgmma`.
const OPTIONS: [&str; 5] =
    ["-cubin", "-std=c++17", "--expt-relaxed-constexpr", "-DNDEBUG", "--ptxas-options=-v"];

/// One of CUTLASS's kernels.
pub struct Peer {
    pub source: &'static str,
    /// The macros that the source expects, as `NAME=VALUE` with spaces between them.
    pub definitions: String,
}

impl Peer {
    /// Its machine code, as nvdisasm prints it.
    pub fn sass(&self, target: Target) -> Result<String> {
        let folder = install()?;
        let mut options = Vec::from(OPTIONS.map(str::to_owned));
        options.push(format!("-arch={target}"));
        options.extend(self.definitions.split_whitespace().map(|it| format!("-D{it}")));
        let inputs = format!("{}\n{}", options.join(" "), self.source);
        let hash = hmac_sha256::Hash::hash(inputs.as_bytes());
        let name = String::from_iter(hash.map(|byte| format!("{byte:02x}")));
        let cubin = folder.join(name).with_extension("cubin");
        if !cubin.exists() {
            eprintln!("Compiling CUTLASS's GEMM for {target}");
            let staging = tempfile::tempdir_in(&folder)?;
            fs::write(staging.path().join("gemm.cu"), self.source)?;
            let mut nvcc = Command::new(folder.join("nvidia/cu13/bin/nvcc"));
            nvcc.current_dir(&staging).args(options).arg("gemm.cu");
            let log = run(nvcc.arg("-I").arg(folder.join("cutlass_library/source/include")))?;
            // A peer that ptxas has handicapped would flatter us.
            if !log.contains(" 0 bytes spill stores") || log.contains("Performance Loss") {
                return Err(format!("CUTLASS compiled badly:\n{log}").into());
            }
            fs::rename(staging.path().join("gemm.cubin"), &cubin)?;
        }
        Ok(Nvdisasm::find()?.disassemble(&fs::read(cubin)?)?)
    }
}

/// The folder of the packages, which is whole or absent.
fn install() -> Result<PathBuf> {
    let cache = ptx_toolkit::cache_folder().ok_or("there is no cache folder; set TIR_CACHE")?;
    let folder = cache.join(format!("cutlass-{VERSION}-cuda-{PINNED_VERSION}"));
    if !folder.exists() {
        eprintln!("Getting CUTLASS {VERSION} and nvcc {PINNED_VERSION}");
        let staging = tempfile::tempdir_in(&cache)?;
        let packages = staging.path().join("packages");
        let mut pip = Command::new(if cfg!(windows) { "python" } else { "python3" });
        pip.args(["-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"])
            .args(["--only-binary=:all:", "--disable-pip-version-check", "--target"])
            .arg(&packages)
            .arg(format!("nvidia-cutlass=={VERSION}"))
            .arg(format!("nvidia-cuda-cccl=={CCCL_VERSION}"))
            .args(COMPILER.map(|package| format!("{package}=={PINNED_VERSION}")));
        run(&mut pip)?;
        fs::rename(packages, &folder)?;
    }
    Ok(folder)
}

/// What `command` wrote to standard error, if it succeeded.
fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.output().map_err(|error| format!("cannot run {program}: {error}"))?;
    let log = String::from_utf8_lossy(&output.stderr).into_owned();
    if output.status.success() { Ok(log) } else { Err(format!("{program} failed:\n{log}").into()) }
}
