//! `tir check`.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use ptx_read::{Diagnostic, Verdict};
use ptx_table::Target;

use crate::report::{self, Failure, MOST_SHOWN, Source};
use crate::{console, files};

/// Check PTX files as ptxas would, with no NVIDIA tool
///
/// Each error shows its line, its cause, and the nearest legal spelling or the targets that have
/// the instruction. `.version` is checked too, as are the rules on whole kernels, such as mixed
/// `.cta_group` and too much shared memory. For a file with no error, it prints the targets and
/// the lowest version that the file could take.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tir check kernel.ptx
  tir check --target sm_120a --short build/*.ptx
  nvcc -ptx kernel.cu -o - | tir check -")]
pub struct Check {
    /// The PTX files; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Check for this target, such as sm_90a, in place of the file's `.target`
    #[arg(long, short)]
    target: Option<Target>,
    /// Print each error as one line, `FILE:LINE:COLUMN: error: ...`, however many there are
    #[arg(long)]
    short: bool,
}

impl Check {
    pub fn run(self) -> Result<(), Failure> {
        report::all(self.files.iter().map(|path| self.check(path)))
    }

    fn check(&self, path: &Path) -> Result<(), Failure> {
        let source = Source { name: &files::name(path), text: &files::read_text(path)? };
        match ptx_read::verdict(source.text, self.target) {
            Ok(verdict) => console::print(describe(source.name, verdict)),
            Err(errors) if self.short => {
                let mut text = String::new();
                for error in errors.diagnostics() {
                    _ = writeln!(text, "{}:{error}", source.name);
                }
                Err(Failure::Finding(text))
            }
            Err(errors) => Err(in_full(&source, errors.diagnostics())),
        }
    }
}

fn describe(name: &str, Verdict { target, availability, .. }: Verdict) -> String {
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

/// Shows errors in PTX as rustc shows those in Rust.
pub fn in_full(source: &Source<'_>, errors: &[Diagnostic]) -> Failure {
    let mut text = String::new();
    for error in errors.iter().take(MOST_SHOWN) {
        let related = error.related.as_ref();
        let group = report::error(error.message.clone())
            .element(source.quote(error.span.line, error.span.range(), None))
            .elements(related.map(|(span, how)| source.quote(span.line, span.range(), Some(how))));
        _ = writeln!(text, "{}", report::render(report::with_help(group, error.help())));
    }
    let total = format!("`{}` has {}", source.name, report::count(errors.len(), "error"));
    let rest = (errors.len() > MOST_SHOWN)
        .then(|| format!("the first {MOST_SHOWN} are shown; `tir check --short` lists them all"));
    Failure::Finding(text).and(Failure::finding(total, rest))
}
