//! `tir render`.

use std::fmt::Write;

use ptx_render::{CUDA_PRELUDE, Helper, PredicationError};

use crate::report::{self, Failure};
use crate::{console, spelling};

/// Print the CUDA inline-asm helper for an instruction
///
/// The helper is a C++ function that needs no header. Its constraints, `volatile` and memory
/// clobber follow from what the instruction does. An instruction with several operand lists gets a
/// helper for each, and several spellings make a header.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tir render ex2.approx.ftz.f32 --pred --preserve-dst
  tir render ld.global.nc.v4.f32 st.shared.v4.f32 > helpers.cuh")]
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
        if self.spellings.len() > 1 {
            parts.push("#pragma once\n".to_owned());
        }
        if helpers.iter().any(|(helper, _)| helper.needs_prelude()) {
            parts.push(CUDA_PRELUDE.to_owned());
        }
        for (helper, mut text) in helpers {
            helper.write_definition(&mut text);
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
