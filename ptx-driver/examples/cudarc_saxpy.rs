//! An ordinary cudarc program, which knows nothing of tir. It compiles its kernel with NVRTC.
//!
//! With `--faulty`, the kernel has no check of its bounds. Run it under `tir exec`.

#![expect(unsafe_code, reason = "cudarc's launch is unsafe")]

use std::error::Error;

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::{CompileOptions, compile_ptx_with_opts};

const SOURCE: &str = r#"extern "C" __global__ void saxpy(float a, const float* x, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (FAULTY || i < n)
        y[i] = a * x[i] + y[i];
}"#;

const COUNT: u16 = 1000;

fn main() -> Result<(), Box<dyn Error>> {
    run(std::env::args().any(|argument| argument == "--faulty"))
}

/// Prints the sum of the result.
pub fn run(is_faulty: bool) -> Result<(), Box<dyn Error>> {
    let options = CompileOptions {
        name: Some("saxpy.cu".to_owned()),
        options: vec!["-lineinfo".to_owned(), format!("-DFAULTY={is_faulty}")],
        ..CompileOptions::default()
    };
    let context = CudaContext::new(0)?;
    let module = context.load_module(compile_ptx_with_opts(SOURCE, options)?)?;
    let saxpy = module.load_function("saxpy")?;

    let stream = context.new_stream()?;
    let x = stream.clone_htod(&Vec::from_iter((0..COUNT).map(f32::from)))?;
    let mut y = stream.clone_htod(&vec![1.0_f32; COUNT.into()])?;
    let count = i32::from(COUNT);
    let mut launch = stream.launch_builder(&saxpy);
    launch.arg(&2.0_f32).arg(&x).arg(&mut y).arg(&count);
    // SAFETY: the arguments are the kernel's. The faulty kernel is only for the simulator.
    unsafe { launch.launch(LaunchConfig::for_num_elems(COUNT.into())) }?;

    let sum: f32 = stream.clone_dtoh(&y)?.iter().sum();
    println!("the sum is {sum}");
    Ok(())
}
