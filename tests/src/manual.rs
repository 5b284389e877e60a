//! The pages that hold Rust, so that their code is compiled and run as doctests.

macro_rules! pages {
    ($($name:ident = $path:literal;)*) => {$(
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )*};
}

pages! {
    readme = "README.md";
    arrays = "docs/arrays.md";
    attention = "docs/attention.md";
    checks = "docs/checks.md";
    collectives = "docs/collectives.md";
    decoding = "docs/decoding.md";
    export = "docs/export.md";
    fragments = "docs/fragments.md";
    gemm = "docs/gemm.md";
    ir = "docs/ir.md";
    kernels = "docs/kernels.md";
    maths = "docs/maths.md";
    narrow_types = "docs/narrow-types.md";
    pieces = "docs/pieces.md";
    predication = "docs/predication.md";
    profiling = "docs/profiling.md";
    rows = "docs/rows.md";
    running = "docs/running.md";
    rustc = "docs/rustc.md";
    scaled_gemm = "docs/scaled-gemm.md";
    simulator_layouts = "docs/simulator-layouts.md";
    simulator = "docs/simulator.md";
    tensor_cores = "docs/tensor-cores.md";
    tensor_memory = "docs/tensor-memory.md";
    tracing = "docs/tracing.md";
    tuning = "docs/tuning.md";
    tutorial = "docs/tutorial.md";
    writing_kernels = "docs/writing-kernels.md";
}
