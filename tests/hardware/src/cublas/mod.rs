//! cuBLAS, if the machine has it, as the yardstick for matrix products.
//!
//! Ours are row-major with K innermost, and cuBLAS is column-major. So it is asked for the transpose
//! of D, and A and B swap places. The libraries and their handles stay for the life of the process.

#![expect(unsafe_code, reason = "cuBLAS is a C library")]

mod dense;
mod scaled;

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use libloading::Library;
use ptx_kernels::scaled::Format;
use tir::runtime::Device;
use tir::{Modifier, bf16};

use crate::examples::Result;
use crate::timing::Timer;

const OP_N: c_int = 0;
const OP_T: c_int = 1;
const R_32F: c_int = 0;
const R_16F: c_int = 2;
const R_16BF: c_int = 14;
const COMPUTE_32F: c_int = 68;

type Handle = *mut c_void;

/// A product of matrices on the GPU, which must outlive its timing.
#[derive(Clone, Copy)]
pub struct Product {
    pub kind: Kind,
    /// M, N and K.
    pub size: [u32; 3],
    /// The addresses of A, B and D.
    pub matrices: [u64; 3],
}

#[derive(Clone, Copy)]
pub enum Kind {
    /// All three matrices are of this type, `f16` or `bf16`.
    Dense { ty: Modifier, batches: u32 },
    /// D is `bf16`. The scales are at these addresses.
    Scaled { format: Format, scales: [u64; 2] },
}

fn check(function: &str, status: c_int) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(format!("{function} gave status {status}").into()) }
}

/// The library `name`, and a handle from its function `create`.
fn open(gpu: &Device, name: &str, create: &str) -> Result<(&'static Library, Handle)> {
    // This makes the GPU's context current, which is how cuBLAS finds it.
    gpu.synchronize()?;
    let files = [".13", ".12", ""].map(|version| format!("lib{name}.so{version}"));
    let mut handle = null_mut();
    // SAFETY: the library runs only its own initialisers, and the type is that of its header.
    unsafe {
        let library = files.iter().find_map(|file| Library::new(file.as_str()).ok());
        let library = Box::leak(Box::new(library.ok_or(format!("tried {}", files.join(", ")))?));
        let function = library.get::<unsafe extern "C" fn(*mut Handle) -> c_int>(create)?;
        check(create, function(&raw mut handle))?;
        Ok((library, handle))
    }
}

/// The seconds that cuBLAS takes over `product`, whose D it overwrites.
pub fn time(timer: Timer, product: Product) -> Result<f64> {
    match product.kind {
        Kind::Dense { ty, batches } => timer.time(dense::prepare(timer.gpu, product, ty, batches)?),
        Kind::Scaled { format, scales } => {
            timer.time(scaled::prepare(timer.gpu, product, format, scales)?)
        }
    }
}

/// The seconds that it takes over random `bf16` matrices.
pub fn time_bf16(timer: Timer, size @ [m, n, k]: [u32; 3]) -> Result<f64> {
    let mut generator = fastrand::Rng::with_seed(1);
    let mut matrix = |rows: u32, columns: u32| {
        let values = (0..rows as usize * columns as usize).map(|_| generator.f32() * 2.0 - 1.0);
        timer.gpu.upload(&values.map(bf16::from_f32).collect::<Vec<_>>())
    };
    let buffers = [matrix(m, k)?, matrix(n, k)?, matrix(m, n)?];
    let matrices = buffers.each_ref().map(|buffer| buffer.address());
    time(timer, Product { kind: Kind::Dense { ty: Modifier::Bf16, batches: 1 }, size, matrices })
}
