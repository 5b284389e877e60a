//! `tir check`.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use ptx_read::{Diagnostic, Module, Span};
use ptx_table::Target;

use crate::diagnostics::Diagnostics;
use crate::report::{self, Failure, Source};
use crate::{console, files};

/// Check PTX files as ptxas would, and for mistakes that it accepts
///
/// Each error shows its line, its cause, and the nearest legal spelling or the targets that have
/// the instruction. `.version` is checked too, as are the rules on whole kernels, such as mixed
/// `.cta_group` and too much shared memory. For a file with no error, it prints the targets and
/// the lowest version that the file could take.
///
/// Such a file is also checked for undefined values, registers in flight, divergent warps and
/// constants out of range. ptxas accepts these, so they are warnings.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tir check kernel.ptx
  tir check --target sm_120a --short build/*.ptx
  tir check --strict --json kernel.ptx
  nvcc -ptx kernel.cu -o - | tir check -")]
pub struct Check {
    /// The PTX files; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Check for this target, such as sm_90a, in place of the file's `.target`
    #[arg(long, short)]
    target: Option<Target>,
    /// Print each finding as one line, `FILE:LINE:COLUMN: error: ...`, however many there are
    #[arg(long)]
    short: bool,
    /// Print the findings of all files as one JSON object, on standard output
    #[arg(long, conflicts_with = "short")]
    json: bool,
    /// Fail if there is a warning
    #[arg(long)]
    strict: bool,
}

impl Check {
    pub fn run(self) -> Result<(), Failure> {
        let mut findings = Vec::new();
        let outcome = report::all(self.files.iter().map(|path| self.check(path, &mut findings)));
        if self.json {
            console::print(format!("{}\n", serde_json::json!({ "findings": findings })))?;
        }
        outcome
    }

    fn check(&self, path: &Path, json: &mut Vec<serde_json::Value>) -> Result<(), Failure> {
        let name = &files::name(path);
        let text = match files::try_read_text(path)? {
            Ok(text) => text,
            Err(why) if self.json => {
                let list = &[Diagnostic::new(Span::new(1, 1, 0..0), why)];
                let source = &Source { name, text: "" };
                json.extend(Diagnostics { source, module: None, list }.json());
                return Err(Failure::Finding(String::new()));
            }
            Err(why) => return Err(Failure::in_file(name, why)),
        };
        let source = &Source { name, text: &text };
        let (module, errors) = ptx_read::examine(&text, self.target);
        let is_valid = errors.is_empty();
        let list = &if is_valid { module.warnings() } else { errors };
        let diagnostics = Diagnostics { source, module: Some(&module), list };
        let mut message = String::new();
        if self.json {
            json.extend(diagnostics.json());
        } else {
            message = if self.short { diagnostics.short() } else { diagnostics.in_full() };
        }
        if !is_valid || (self.strict && !list.is_empty()) {
            return Err(Failure::Finding(message));
        }
        console::complain(&message);
        if self.json { Ok(()) } else { console::print(self.describe(name, &module)) }
    }

    fn describe(&self, name: &str, module: &Module) -> String {
        let target = self.target.unwrap_or(module.target);
        let availability = module.availability();
        let mut text =
            format!("{name}: no errors for {target}\n  targets: {}\n", availability.targets());
        if let (Some(lowest), Some(here)) =
            (availability.lowest_version(), availability.version_on(target))
        {
            let on_target =
                if here > lowest { format!(" ({here} on {target})") } else { String::new() };
            _ = writeln!(text, "  lowest .version: {lowest}{on_target}");
        }
        text
    }
}
