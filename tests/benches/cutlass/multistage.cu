// CUTLASS's bf16 GEMM for sm_80. The benchmark defines the tile, the warp's share and the stages.
#include <cutlass/cutlass.h>
#include <cutlass/epilogue/thread/linear_combination.h>
#include <cutlass/gemm/kernel/default_gemm.h>
#include <cutlass/gemm/threadblock/threadblock_swizzle.h>

using namespace cutlass;

using Gemm = gemm::kernel::DefaultGemm<
    bfloat16_t, layout::RowMajor, 8,
    bfloat16_t, layout::ColumnMajor, 8,
    bfloat16_t, layout::RowMajor, float,
    arch::OpClassTensorOp, arch::Sm80,
    gemm::GemmShape<TILE_M, TILE_N, TILE_K>,
    gemm::GemmShape<WARP_M, WARP_N, TILE_K>,
    gemm::GemmShape<16, 8, 16>,
    epilogue::thread::LinearCombination<bfloat16_t, 8, float, float>,
    gemm::threadblock::GemmIdentityThreadblockSwizzle<8>,
    STAGES, false, arch::OpMultiplyAdd>::GemmKernel;

extern "C" __global__ void cutlass_gemm(Gemm::Params params) {
  extern __shared__ int shared[];
  Gemm()(params, *reinterpret_cast<Gemm::SharedStorage*>(shared));
}
