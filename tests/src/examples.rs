//! Every example behind one type, for the tests and the hardware suite to include by `#[path]`.
//!
//! Each example has its own copy of `common`, and so its own types; here they become the same.

#![allow(dead_code, clippy::duplicate_mod, reason = "the examples are programs, included whole")]

use tir::runtime::{Device, Prepared, Program};
use tir::{Backend, Compiled, Target};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// An example's own flags, such as `["--n", "7"]`.
pub type Flags<'a> = &'a [&'a str];

pub struct Example {
    pub name: &'static str,
    pub target: Target,
    /// The flags of a problem that is large enough to time, if it has a workload.
    pub timing_flags: Option<Flags<'static>>,
    /// Whether it takes `--blocks`, and loops over the tiles that the grid does not cover.
    pub is_persistent: bool,
    pub compile: fn(Target, Flags) -> Result<Compiled>,
    /// Runs it, and fails unless it matches its reference.
    pub check: fn(&Device, &Program, Flags) -> Result<Vec<Output>>,
    pub workload: fn(&Device, &Program, Flags) -> Result<Option<Workload>>,
}

/// The values of one result.
pub type Output = Vec<f64>;

pub struct Workload {
    pub call: Prepared,
    pub bytes: u64,
    pub gemm: Option<[u32; 3]>,
}

impl Example {
    /// Compiles it for its own target, loads it and checks it.
    pub fn run(&self, device: &Device, backend: Backend, flags: Flags) -> Result<Vec<Output>> {
        let compiled = (self.compile)(self.target, flags)?.with_line_info();
        (self.check)(device, &device.load(&compiled, backend)?, flags)
    }
}

macro_rules! examples {
    ($($name:ident = $path:literal,)*) => {
        $(#[path = $path] pub mod $name;)*

        pub fn all() -> Vec<Example> {
            vec![$(Example {
                name: $name::EXAMPLE.name,
                target: $name::EXAMPLE.target,
                timing_flags: $name::EXAMPLE.timing.map(|(flags, _)| flags),
                is_persistent: $name::EXAMPLE.flags(&["--blocks=1"]).is_ok(),
                compile: |target, flags| Ok($name::EXAMPLE.compile(target, &$name::EXAMPLE.flags(flags)?)?),
                check: |device, program, flags| {
                    let outputs = $name::EXAMPLE.check(device, program, &$name::EXAMPLE.flags(flags)?)?;
                    Ok(outputs.into_iter().map(|output| output.actual).collect())
                },
                workload: |device, program, flags| {
                    let Some((_, prepare)) = $name::EXAMPLE.timing else { return Ok(None) };
                    let it = prepare(device, program, &$name::EXAMPLE.flags(flags)?)?;
                    Ok(Some(Workload { call: it.call, bytes: it.bytes, gemm: it.gemm }))
                },
            }),*]
        }
    };
}

examples! {
    atomic_update = "../../tir/examples/atomic_update.rs",
    device_helpers = "../../tir/examples/device_helpers.rs",
    gamma = "../../tir/examples/gamma.rs",
    gemm_ampere = "../../tir/examples/gemm_ampere.rs",
    gemm_blackwell = "../../tir/examples/gemm_blackwell.rs",
    gemm_fp4 = "../../tir/examples/gemm_fp4.rs",
    gemm_hopper = "../../tir/examples/gemm_hopper.rs",
    graph_update = "../../tir/examples/graph_update.rs",
    rmsnorm = "../../tir/examples/rmsnorm.rs",
    saxpy = "../../tir/examples/saxpy.rs",
    scan = "../../tir/examples/scan.rs",
    softmax = "../../tir/examples/softmax.rs",
}
