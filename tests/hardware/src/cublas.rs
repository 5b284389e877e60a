//! cuBLAS, if the machine has it, as the yardstick for matrix products.

#![expect(unsafe_code, reason = "cuBLAS is a C library")]

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use libloading::Library;
use tir::bf16;
use tir::runtime::Device;

use crate::examples::Result;

const NAMES: [&str; 3] = ["libcublas.so.13", "libcublas.so.12", "libcublas.so"];
const OP_N: c_int = 0;
const OP_T: c_int = 1;
const R_16BF: c_int = 14;
const COMPUTE_32F: c_int = 68;
const GEMM_DEFAULT: c_int = -1;

type Handle = *mut c_void;

#[rustfmt::skip]
type GemmEx = unsafe extern "C" fn(
    Handle, c_int, c_int, c_int, c_int, c_int,
    *const f32, u64, c_int, c_int, u64, c_int, c_int,
    *const f32, u64, c_int, c_int, c_int, c_int,
) -> c_int;

/// The library and its handle stay for the life of the process.
pub struct Cublas {
    handle: Handle,
    gemm: GemmEx,
}

fn check(function: &str, status: c_int) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(format!("{function} gave status {status}").into()) }
}

impl Cublas {
    pub fn load(gpu: &Device) -> Result<Self> {
        // This makes the GPU's context current, which is how cuBLAS finds it.
        gpu.synchronize()?;
        let mut handle = null_mut();
        // SAFETY: the library runs only its own initialisers, and the types are those of its header.
        unsafe {
            let library = NAMES.into_iter().find_map(|name| Library::new(name).ok());
            let library =
                Box::leak(Box::new(library.ok_or(format!("tried {}", NAMES.join(", ")))?));
            let create =
                library.get::<unsafe extern "C" fn(*mut Handle) -> c_int>("cublasCreate_v2")?;
            check("cublasCreate", create(&raw mut handle))?;
            Ok(Self { handle, gemm: *library.get("cublasGemmEx")? })
        }
    }

    /// A call that multiplies random bf16 matrices, both with K innermost, as the examples' are.
    pub fn gemm(&self, gpu: &Device, [m, n, k]: [u32; 3]) -> Result<impl Fn() -> Result<()>> {
        let mut generator = fastrand::Rng::with_seed(1);
        let mut matrix = |rows: u32, columns: u32| {
            let values = (0..rows as usize * columns as usize).map(|_| generator.f32() * 2.0 - 1.0);
            gpu.upload(&values.map(bf16::from_f32).collect::<Vec<_>>())
        };
        let (a, b, c) = (matrix(m, k)?, matrix(n, k)?, matrix(m, n)?);
        let &Self { handle, gemm } = self;
        let [m, n, k] = [m, n, k].map(u32::cast_signed);
        Ok(move || {
            let [a, b, c] = [&a, &b, &c].map(|matrix| matrix.address());
            // SAFETY: the buffers have these sizes. cuBLAS is column-major, so A and B swap places.
            #[rustfmt::skip]
            let status = unsafe {
                gemm(handle, OP_T, OP_N, n, m, k, &1.0, b, R_16BF, k, a, R_16BF, k,
                     &0.0, c, R_16BF, n, COMPUTE_32F, GEMM_DEFAULT)
            };
            check("cublasGemmEx", status)
        })
    }
}
