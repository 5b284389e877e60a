// CUTLASS's persistent, warp-specialised bf16 GEMM for sm_90a and sm_100a. The benchmark defines
// the architecture, the tile, the cluster, the stages and the two schedules.
#include <cutlass/cutlass.h>
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>

using namespace cutlass;

using TileShape = cute::Shape<cute::Int<TILE_M>, cute::Int<TILE_N>, cute::Int<TILE_K>>;
using ClusterShape = cute::Shape<cute::Int<CLUSTER>, cute::_1, cute::_1>;

using Epilogue = epilogue::collective::CollectiveBuilder<
    arch::ARCHITECTURE, arch::OpClassTensorOp, TileShape, ClusterShape,
    epilogue::collective::EpilogueTileAuto, float, float,
    void, layout::RowMajor, 8,
    bfloat16_t, layout::RowMajor, 8,
    epilogue::EPILOGUE_SCHEDULE>::CollectiveOp;

using MainLoop = gemm::collective::CollectiveBuilder<
    arch::ARCHITECTURE, arch::OpClassTensorOp,
    bfloat16_t, layout::RowMajor, 8,
    bfloat16_t, layout::ColumnMajor, 8,
    float, TileShape, ClusterShape, gemm::collective::StageCount<STAGES>,
    gemm::MAIN_SCHEDULE>::CollectiveOp;

using Gemm = gemm::kernel::GemmUniversal<cute::Shape<int, int, int, int>, MainLoop, Epilogue>;

extern "C" __global__ __launch_bounds__(Gemm::MaxThreadsPerBlock, Gemm::MinBlocksPerMultiprocessor)
void cutlass_gemm(const __grid_constant__ Gemm::Params params) {
  extern __shared__ char shared[];
  Gemm()(params, shared);
}
