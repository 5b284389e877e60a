//! Products with block scales, which cuBLASLt has from CUDA 12.8 on, for some formats on each GPU.
//!
//! It orders the `f32` scales of FP8 otherwise than we do. There are as many, so its time is the same.

use std::ffi::{c_int, c_void};
use std::ptr::{null, null_mut};

use ptx_kernels::scaled::Format;
use tir::runtime::Device;

use super::{COMPUTE_32F, Handle, OP_T, Product, R_16BF, R_32F, check, open};
use crate::examples::Result;

const R_8F_E4M3: c_int = 28;
const R_4F_E2M1: c_int = 33;

const TRANSA: c_int = 3;
const A_SCALE_POINTER: c_int = 17;
const B_SCALE_POINTER: c_int = 18;
const A_SCALE_MODE: c_int = 31;
const B_SCALE_MODE: c_int = 32;

const VEC16_UE4M3: c_int = 1;
const VEC32_UE8M0: c_int = 2;
const VEC128_32F: c_int = 4;
const BLK128X128_32F: c_int = 5;

const WORKSPACE_BYTES: usize = 32 << 20;

type DescCreate = unsafe extern "C" fn(*mut Handle, c_int, c_int) -> c_int;
type SetAttribute = unsafe extern "C" fn(Handle, c_int, *const u8, usize) -> c_int;
type LayoutCreate = unsafe extern "C" fn(*mut Handle, c_int, u64, u64, i64) -> c_int;

#[rustfmt::skip]
type Matmul = unsafe extern "C" fn(
    Handle, Handle, *const f32, u64, Handle, u64, Handle,
    *const f32, u64, Handle, u64, Handle, *const c_void, u64, usize, Handle,
) -> c_int;

pub(super) fn prepare(
    gpu: &Device,
    Product { size: [m, n, k], matrices: [a, b, d], .. }: Product,
    format: Format,
    [a_scales, b_scales]: [u64; 2],
) -> Result<impl Fn() -> Result<()>> {
    let (ty, [a_mode, b_mode]) = match format {
        Format::Fp8 => (R_8F_E4M3, [VEC128_32F, BLK128X128_32F]),
        Format::Mxfp8 => (R_8F_E4M3, [VEC32_UE8M0; 2]),
        Format::Nvfp4 => (R_4F_E2M1, [VEC16_UE4M3; 2]),
        // If it lacks the pairing, the product is refused with a status.
        _ => (R_4F_E2M1, [VEC32_UE8M0; 2]),
    };
    let (library, handle) = open(gpu, "cublasLt", "cublasLtCreate")?;
    // SAFETY: the types are those of the header.
    let (create, set, create_layout, matmul) = unsafe {
        (
            *library.get::<DescCreate>("cublasLtMatmulDescCreate")?,
            *library.get::<SetAttribute>("cublasLtMatmulDescSetAttribute")?,
            *library.get::<LayoutCreate>("cublasLtMatrixLayoutCreate")?,
            *library.get::<Matmul>("cublasLtMatmul")?,
        )
    };

    let mut operation = null_mut();
    // SAFETY: the pointer is to a live handle.
    check("cublasLtMatmulDescCreate", unsafe { create(&raw mut operation, COMPUTE_32F, R_32F) })?;
    let attributes: [(c_int, &[u8]); 5] = [
        (TRANSA, &OP_T.to_ne_bytes()),
        (A_SCALE_MODE, &b_mode.to_ne_bytes()),
        (B_SCALE_MODE, &a_mode.to_ne_bytes()),
        (A_SCALE_POINTER, &b_scales.to_ne_bytes()),
        (B_SCALE_POINTER, &a_scales.to_ne_bytes()),
    ];
    for (attribute, value) in attributes {
        // SAFETY: the descriptor is live, and the value has the size that is given.
        let status = unsafe { set(operation, attribute, value.as_ptr(), value.len()) };
        check("cublasLtMatmulDescSetAttribute", status)?;
    }
    let layout = |ty, rows: u32, columns: u32| {
        let mut layout = null_mut();
        // SAFETY: the pointer is to a live handle.
        let status =
            unsafe { create_layout(&raw mut layout, ty, rows.into(), columns.into(), rows.into()) };
        check("cublasLtMatrixLayoutCreate", status).map(|()| layout)
    };
    let [of_a, of_b, of_d] = [layout(ty, k, m)?, layout(ty, k, n)?, layout(R_16BF, n, m)?];
    let workspace = gpu.zeros::<u8>(WORKSPACE_BYTES)?;
    Ok(move || {
        // SAFETY: the arrays have the sizes of their layouts. With no algorithm it chooses one.
        #[rustfmt::skip]
        let status = unsafe {
            matmul(handle, operation, &1.0, b, of_b, a, of_a, &0.0, d, of_d, d, of_d,
                   null(), workspace.address(), workspace.len(), null_mut())
        };
        check("cublasLtMatmul", status)
    })
}
