//! Products of `f16` or `bf16` matrices.

use std::ffi::c_int;

use tir::Modifier;
use tir::runtime::Device;

use super::{COMPUTE_32F, Handle, OP_N, OP_T, Product, R_16BF, R_16F, check, open};
use crate::examples::Result;

const GEMM_DEFAULT: c_int = -1;

#[rustfmt::skip]
type GemmEx = unsafe extern "C" fn(
    Handle, c_int, c_int, c_int, c_int, c_int,
    *const f32, u64, c_int, c_int, u64, c_int, c_int,
    *const f32, u64, c_int, c_int, c_int, c_int,
) -> c_int;

#[rustfmt::skip]
type GemmStridedBatchedEx = unsafe extern "C" fn(
    Handle, c_int, c_int, c_int, c_int, c_int,
    *const f32, u64, c_int, c_int, i64, u64, c_int, c_int, i64,
    *const f32, u64, c_int, c_int, i64, c_int, c_int, c_int,
) -> c_int;

pub(super) fn prepare(
    gpu: &Device,
    Product { size, matrices: [a, b, d], .. }: Product,
    ty: Modifier,
    batches: u32,
) -> Result<impl Fn() -> Result<()>> {
    let (library, handle) = open(gpu, "cublas", "cublasCreate_v2")?;
    // SAFETY: the type is that of the header.
    let single: GemmEx = *unsafe { library.get("cublasGemmEx") }?;
    // SAFETY: as above.
    let batched: GemmStridedBatchedEx = *unsafe { library.get("cublasGemmStridedBatchedEx") }?;
    let ty = if ty == Modifier::F16 { R_16F } else { R_16BF };
    let [m, n, k] = size.map(u32::cast_signed);
    let area = |rows, columns| i64::from(rows) * i64::from(columns);
    Ok(move || {
        // SAFETY: the matrices have these sizes.
        #[rustfmt::skip]
        let status = unsafe {
            match batches {
                1 => single(handle, OP_T, OP_N, n, m, k, &1.0, b, ty, k, a, ty, k,
                            &0.0, d, ty, n, COMPUTE_32F, GEMM_DEFAULT),
                _ => batched(handle, OP_T, OP_N, n, m, k, &1.0, b, ty, k, area(n, k), a, ty, k, area(m, k),
                             &0.0, d, ty, n, area(m, n), batches.cast_signed(), COMPUTE_32F, GEMM_DEFAULT),
            }
        };
        check("cuBLAS's GEMM", status)
    })
}
