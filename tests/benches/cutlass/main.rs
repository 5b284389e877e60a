//! The main loops of our GEMMs, beside those of CUTLASS's GEMMs of the same shapes. It counts
//! machine instructions, and is no timing. With `--show` it also prints the loops.

mod main_loop;
mod peer;

use std::process::ExitCode;

use main_loop::MainLoop;
use peer::Peer;
use ptx_kernels::gemm::{Epilogue, Form, Size, Variant};
use tir::{Target, bf16};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// How many times CUTLASS's instructions ours may have, for each tensor instruction.
const LIMIT: f64 = 1.05;
/// Each target is given the variant that it would choose for this product.
const SIZE: Size = Size::new(8192, 8192, 8192);
/// An A100, an H100 and a B200, with their multiprocessors.
const DEVICES: [(Target, u32); 3] =
    [(Target::Sm80, 108), (Target::Sm90a, 132), (Target::Sm100a, 148)];

/// CUTLASS's kernel with the same tile, stages and division of the work.
fn peer(variant: Variant) -> Result<Peer> {
    let [m, n, k] = variant.tile();
    let (source, definitions) = match variant {
        Variant::Mma(shape) => {
            let [down, across] = shape.warps;
            let warp = format!("WARP_M={} WARP_N={}", m / down, n / across);
            let definitions =
                format!("TILE_M={m} TILE_N={n} TILE_K={k} {warp} STAGES={}", shape.stages);
            (include_str!("multistage.cu"), definitions)
        }
        Variant::Wgmma(shape) if !shape.is_ping_pong => {
            let definitions = format!(
                "ARCHITECTURE=Sm90 TILE_M={} TILE_N={n} TILE_K={k} CLUSTER={} STAGES={} \
                 MAIN_SCHEDULE=KernelTmaWarpSpecializedCooperative \
                 EPILOGUE_SCHEDULE=TmaWarpSpecializedCooperative",
                shape.tile_m, shape.cluster, shape.stages
            );
            (include_str!("warp_specialized.cu"), definitions)
        }
        Variant::Tcgen05(shape) if shape.blocks() == 2 => {
            let definitions = format!(
                "ARCHITECTURE=Sm100 TILE_M={m} TILE_N={n} TILE_K={k} CLUSTER=2 STAGES={} \
                 MAIN_SCHEDULE=KernelTmaWarpSpecialized2SmSm100 \
                 EPILOGUE_SCHEDULE=TmaWarpSpecialized2Sm",
                shape.stages
            );
            (include_str!("warp_specialized.cu"), definitions)
        }
        other => return Err(format!("the benchmark has no peer for {other:?}").into()),
    };
    Ok(Peer { source, definitions })
}

fn main_loop(sass: &str) -> Result<MainLoop<'_>> {
    let found = MainLoop::find(sass).ok_or("no loop has a tensor instruction")?;
    if std::env::args().any(|argument| argument == "--show") {
        eprintln!("{}\n", found.instructions.join("\n"));
    }
    Ok(found)
}

fn main() -> Result<ExitCode> {
    tests::tools();
    println!(
        "Machine instructions in one turn of the main loop, beside CUTLASS {}.",
        peer::VERSION
    );
    println!("This is no timing.\n");
    println!("| Target | Tile | Tensor instructions | CUTLASS | Direct | Ratio | NVRTC | Ratio |");
    println!("|---|---|---|--:|--:|--:|--:|--:|");
    let mut behind = Vec::new();
    for (target, multiprocessors) in DEVICES {
        let variant = Variant::choose(target, SIZE, multiprocessors);
        let sass = peer(variant)?.sass(target)?;
        let theirs = main_loop(&sass)?;
        let multiplies = theirs.tensor_instructions();
        let [m, n, k] = variant.tile();
        let tensor = format!("{} `{}`", multiplies.len(), multiplies[0]);
        let mut row =
            format!("| {target} | {m}x{n}x{k} | {tensor} | {} |", theirs.instructions.len());

        let module = variant.module::<bf16, bf16>(target, Form::default(), &Epilogue::default())?;
        for (backend, binary) in
            tests::BACKENDS.into_iter().zip(tests::assemble(&module.compile(target)?))
        {
            let sass = binary.sass()?;
            let ours = main_loop(&sass)?;
            // Smaller multiplies would make any loop look cheap.
            if let Some(other) = ours.tensor_instructions().iter().find(|&&it| it != multiplies[0])
            {
                return Err(format!("{target}: we have `{other}`, and CUTLASS has {tensor}").into());
            }
            let ratio = ours.cost() / theirs.cost();
            row += &format!(" {} | {ratio:.3} |", ours.instructions.len());
            behind.extend((ratio > LIMIT).then(|| format!("{target} from {backend}")));
        }
        println!("{row}");
    }
    if !behind.is_empty() {
        println!("\nAbove the limit of {LIMIT}: {}", behind.join(", "));
    }
    Ok(if behind.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
