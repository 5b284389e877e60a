//! Machine code, reduced to what can be compared.

use ptx_toolkit::{Nvdisasm, Ptxas};
use tir::{Binary, Compiled, Target};

/// How much longer the direct back end's code may be than NVRTC's, in percent.
pub const ALLOWANCE: usize = 2;

/// The `gamma` example, as one would write it by hand.
const GAMMA: &str = include_str!("gamma.ptx");

/// The instructions in nvdisasm's `text`, without their addresses and without padding.
pub fn instructions(text: &str) -> Vec<String> {
    let after_address =
        text.lines().filter_map(|line| line.trim().strip_prefix("/*")?.split_once("*/"));
    let instructions = after_address.map(|(_, rest)| rest.trim().trim_end_matches([';', ' ']));
    instructions.filter(|&instruction| instruction != "NOP").map(str::to_owned).collect()
}

/// A module's machine code.
#[derive(Debug, PartialEq, Eq)]
pub struct Sass {
    /// Those of every function.
    pub instructions: Vec<String>,
    /// The most that any of its kernels gives a thread.
    pub registers: u32,
}

impl Sass {
    /// The code in `binary`.
    pub fn of(binary: &Binary) -> Self {
        let registers = binary.kernels.iter().map(|kernel| kernel.registers).max().unwrap();
        Self { instructions: instructions(&binary.sass().unwrap()), registers }
    }

    /// The code from the direct back end, and from NVRTC.
    pub fn of_both(compiled: &Compiled) -> [Self; 2] {
        crate::assemble(compiled).each_ref().map(Self::of)
    }

    /// The code of `gamma`, from PTX that was not generated.
    pub fn of_handwritten_gamma(target: Target) -> Self {
        crate::tools();
        let done = Ptxas::find().unwrap().assemble(GAMMA, target).unwrap();
        let text = Nvdisasm::find().unwrap().disassemble(&done.cubin).unwrap();
        Self { instructions: instructions(&text), registers: done.kernels[0].registers }
    }

    /// Whether this is within the [`ALLOWANCE`] of `other`, with no more registers.
    pub fn keeps_up_with(&self, other: &Self) -> bool {
        100 * self.instructions.len() <= (100 + ALLOWANCE) * other.instructions.len()
            && self.registers <= other.registers
    }
}
