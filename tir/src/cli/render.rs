//! `tir render`.

use std::fmt::Write;

use ptx_render::{CUDA_PRELUDE, Helper, PredicationError};

use crate::report::{self, Failure};
use crate::{console, spelling};

/// Print the inline-asm helper for an instruction, in CUDA C++ or in Rust
///
/// The helper is a function that needs no header and no crate. Its constraints, and how freely a
/// compiler may move it, follow from what the instruction does. An instruction with several
/// operand lists gets a helper for each, and several spellings make a header.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tir render ex2.approx.ftz.f32 --pred --preserve-dst
  tir render ld.global.nc.v4.f32 st.shared.v4.f32 > helpers.cuh
  tir render shfl.sync.bfly.b32 --lang rust")]
pub struct Render {
    /// Whole opcodes, such as ld.shared.f32
    #[arg(required = true, value_name = "SPELLING")]
    spellings: Vec<String>,
    /// Add a predicate as the last parameter; where it is false, destinations are undefined
    #[arg(long)]
    pred: bool,
    /// With --pred: where the predicate is false, destinations keep their old values
    #[arg(long)]
    preserve_dst: bool,
    /// The helper's language
    #[arg(long, value_enum, default_value_t = Language::Cuda)]
    lang: Language,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Language {
    /// A `__device__` function
    Cuda,
    /// A function with `asm!`, for the target nvptx64-nvidia-cuda
    Rust,
}

impl Render {
    pub fn run(self) -> Result<(), Failure> {
        if self.preserve_dst && !self.pred {
            return Err(Failure::misuse(format!(
                "{}; add `--pred`",
                PredicationError::NoPredicate
            )));
        }
        let mut helpers = Vec::new();
        report::all(
            self.spellings.iter().map(|text| self.add(spelling::opcode(text), &mut helpers)),
        )?;

        let mut parts = Vec::new();
        let is_cuda = self.lang == Language::Cuda;
        if is_cuda && self.spellings.len() > 1 {
            parts.push("#pragma once\n".to_owned());
        }
        if is_cuda && helpers.iter().any(|(helper, _)| helper.needs_prelude()) {
            parts.push(CUDA_PRELUDE.to_owned());
        }
        for (helper, mut text) in helpers {
            match self.lang {
                Language::Cuda => helper.write_definition(&mut text),
                Language::Rust => helper.write_rust_definition(&mut text),
            }
            parts.push(text.trim_end().to_owned() + "\n");
        }
        console::print(parts.join("\n"))
    }

    /// Adds the helpers of `opcode` that are new, each with its comment.
    fn add(
        &self,
        opcode: &str,
        helpers: &mut Vec<(Helper<'static>, String)>,
    ) -> Result<(), Failure> {
        let form = spelling::form(opcode)?;
        let signatures = form.signatures().iter().enumerate();
        let signatures: Vec<_> = signatures.filter(|&(at, _)| Helper::exists(form, at)).collect();
        if signatures.is_empty() {
            let message = format!(
                "`{form}` has no helper, since inline asm cannot branch out of itself or name a parameter"
            );
            return Err(Failure::finding(message, None));
        }
        let mut refusal = None;
        let mut any = false;
        for (at, signature) in signatures {
            match Helper::new(form, at, self.pred, self.preserve_dst) {
                Ok(helper) if helpers.iter().any(|(known, _)| *known == helper) => any = true,
                Ok(helper) => {
                    let mut comment = format!("// {}", format!("{form} {signature}").trim_end());
                    _ = writeln!(comment, ";\n// On {}.", signature.availability);
                    helpers.push((helper, comment));
                    any = true;
                }
                Err(why) => refusal = Some(why),
            }
        }
        match refusal.filter(|_| !any) {
            Some(why) => Err(Failure::finding(format!("`{form}`: {why}"), None)),
            None => Ok(()),
        }
    }
}
