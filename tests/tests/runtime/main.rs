//! The runtime, on the simulator and through the driver; and the collectives and atomic updates.

#![expect(unsafe_code, reason = "the tests open the spy's GPUs")]

mod artifacts;
mod atomic;
mod calls;
mod collectives;
#[cfg(target_os = "linux")]
mod driver;
#[path = "../../src/examples.rs"]
mod examples;
mod foreign;
mod graphs;
mod guards;
#[cfg(target_os = "linux")]
mod out_of_memory;
#[cfg(target_os = "linux")]
mod own_cudarc;
mod running_examples;
mod simulator;
mod slices;
#[cfg(target_os = "linux")]
mod toolkits;
#[cfg(target_os = "linux")]
mod tuning;

use std::ffi::OsStr;
use std::fmt::Debug;
use std::process::{Child, Command, Stdio};

use tir::prelude::*;
use tir::runtime::{Device, Program, Result, Simulator};

/// One of the spy's GPUs: 0 is sm_86, 1 is sm_90, 2 is sm_100 and 3 is sm_120.
fn gpu(ordinal: usize) -> Device {
    tests::tools();
    driver_spy::install();
    // SAFETY: the driver runs kernels on the simulator, which checks every access.
    unsafe { Device::gpu(ordinal) }.unwrap()
}

/// An sm_90 of each kind. Whatever is tested on these must be the same on both.
fn devices() -> Vec<Device> {
    let simulator = Simulator::new().architecture(Target::Sm90).open();
    [simulator].into_iter().chain(cfg!(target_os = "linux").then(|| gpu(1))).collect()
}

/// A module of the one function `f`, for sm_90.
#[track_caller]
fn compile<R: tir::Variables>(body: impl FnOnce(&Kernel) -> R) -> tir::Compiled {
    Module::build("f", body).unwrap().compile(Target::Sm90).unwrap()
}

#[track_caller]
fn load(device: &Device, compiled: &tir::Compiled) -> Program {
    device.load(compiled, Backend::Direct).unwrap()
}

/// `sum[i] = a[i] + b[i]`, for `i` below `n`.
fn add(k: &Kernel) {
    let [a, b, sum] = ["a", "b", "sum"].map(|name| k.param::<Ptr<i32>>(name));
    let n = k.param::<Reg<u32>>("n");
    k.device_entry(Launch::new(n.div_ceil(32), 32), || {
        let i = k.global_index32();
        k.if_(i.lt(n), || (sum + i).store((a + i).load() + (b + i).load()));
    });
}

#[track_caller]
fn assert_fails(outcome: Result<impl Debug>, expected: &str) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(expected), "expected `{expected}` in: {message}");
}

const CHILD: &str = "TIR_TEST_CHILD";

/// Whether this process was started by [`spawn_self`].
fn is_child() -> bool {
    std::env::var_os(CHILD).is_some()
}

/// Runs the current test again in a process of its own, with these variables set.
fn spawn_self(variables: &[(&str, &OsStr)]) -> Child {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap()]).env(CHILD, "1");
    command.envs(variables.iter().copied()).stdout(Stdio::piped()).spawn().unwrap()
}

#[track_caller]
fn assert_passes(child: Child) {
    let text = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    assert!(text.contains("ok. 1 passed"), "{text}");
}
