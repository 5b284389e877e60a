//! A saturating float addition, which no `atom` instruction does: 200 blocks add to 16 tiles, each
//! starting at a different one.
//!
//! The deltas are exact and the sums stay below the limit, so a lost update would show.

mod common;

use common::{Example, NoFlags, Output};
use tir::prelude::*;
use tir::runtime::{Device, Program, Result};

const BLOCKS: u32 = 200;
const TILES: u32 = 16;
const TILE: u32 = 32;
const LIMIT: f32 = 1e6;

/// The kernel, with its host part.
pub fn module() -> tir::Result<Module> {
    Module::build("accumulate", |k| {
        let tiles = k.param::<Ptr<f32>>("tiles");
        k.device_entry(Launch::new(BLOCKS, TILE), || {
            let block = k.block_index();
            let tid = k.thread_index();
            k.for_(0..TILES, |turn: Reg<u32>| {
                let element = (block + turn) % TILES * TILE + tid;
                let delta = ((block + element) % 8 + 1).cast::<f32>() * 0.25;
                (tiles + element).atomic_update(|current| (current + delta).min(LIMIT));
            });
        });
    })
}

fn run(device: &Device, program: &Program, _: &NoFlags) -> Result<Vec<Output>> {
    let tiles = device.zeros::<f32>((TILES * TILE) as usize)?;
    program.call("accumulate", &tiles)?;
    let total = |element| (0..BLOCKS).map(|block| (block + element) % 8 + 1).sum::<u32>();
    let expected = (0..TILES * TILE).map(|element| f64::from(total(element)) * 0.25);
    Ok(vec![Output::exact("tiles", tiles.read()?, expected)])
}

/// What the command line, the tests and the hardware suite run.
pub const EXAMPLE: Example = Example {
    name: "atomic_update",
    target: Target::Sm80,
    module: |_, _| module(),
    run,
    timing: None,
};

fn main() -> std::process::ExitCode {
    EXAMPLE.main()
}
