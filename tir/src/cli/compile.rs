//! `tir compile`.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use tir::{Backend, Binding, Compiled, Error, FindingKind, Module, Pass, Target};

use crate::report::{self, Failure, MOST_SHOWN};
use crate::{console, files};

/// Check IR text, and compile it to CUDA C++, PTX or a cubin
///
/// IR text is what a `Module` prints as, and what an example prints with `--emit ir`. CUDA C++ and
/// the direct back end's PTX need no NVIDIA tool. A cubin needs ptxas or NVRTC, but no GPU.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tir compile kernel.tir --emit cuda
  tir compile kernel.tir --emit cubin --target sm_100a --output kernel.cubin")]
pub struct Compile {
    /// The IR text; `-` is standard input
    file: PathBuf,
    /// What to make
    #[arg(long, value_enum, default_value_t = Emit::Ptx)]
    emit: Emit,
    /// Print the IR as it is after this pass
    #[arg(long, value_enum, value_name = "PASS", conflicts_with = "emit")]
    after: Option<Pass>,
    /// The GPU, such as sm_90a [default: the one that the IR is bound to, or else the first that
    /// can run it]
    #[arg(long, short)]
    target: Option<Target>,
    /// The way to PTX: `direct`, or `nvrtc` for CUDA C++ with inline asm
    #[arg(long, default_value_t)]
    backend: Backend,
    /// Make the output point at the lines of the IR text
    #[arg(long)]
    line_info: bool,
    /// Write to this file, whole or not at all, in place of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Emit {
    /// The IR, bound to the target and split into host and device
    Ir,
    /// CUDA C++ that includes no header
    Cuda,
    /// PTX, with the lowest `.version` that it needs
    Ptx,
    /// Machine code
    Cubin,
    /// Machine code as text, from nvdisasm
    Sass,
}

impl Compile {
    pub fn run(self) -> Result<(), Failure> {
        let output = self.output.as_deref().filter(|path| *path != Path::new(files::STANDARD));
        if self.emit == Emit::Cubin && output.is_none() && std::io::stdout().is_terminal() {
            return Err(Failure::misuse("a cubin is not text; name a file with `--output`"));
        }
        let name = files::name(&self.file);
        let text = files::read_text(&self.file)?;
        let module = Module::parse(&text, &name).map_err(|error| failure(&name, &error))?;
        if module.bindings().next().is_none() {
            return Err(Failure::in_file(&name, "there is no function in this file"));
        }
        let bytes = self.compile(module).map_err(|error| failure(&name, &error))?;
        match output {
            Some(path) => files::write(path, &bytes),
            None => console::print(bytes),
        }
    }

    fn compile(&self, module: Module) -> tir::Result<Vec<u8>> {
        let mut compiled = match self.target.or_else(|| bound_target(&module)) {
            Some(target) => module.clone().compile(target)?,
            None => {
                let compiled = for_first_target(&module)?;
                // Unlike PTX, machine code neither shows its target nor runs on later ones.
                if matches!(self.emit, Emit::Cubin | Emit::Sass) {
                    let target = compiled.target();
                    console::complain(&format!(
                        "note: compiling for {target}; `--target` picks another\n"
                    ));
                }
                compiled
            }
        };
        if let Some(pass) = self.after {
            return Ok(module.text_after(pass, compiled.target()).into());
        }
        if self.line_info {
            compiled = compiled.with_line_info();
        }
        Ok(match self.emit {
            Emit::Ir => compiled.ir().to_string().into(),
            Emit::Cuda => compiled.cuda().into(),
            Emit::Ptx => compiled.ptx_from(self.backend)?.into(),
            Emit::Cubin => compiled.assemble(self.backend)?.cubin,
            Emit::Sass => compiled.assemble(self.backend)?.sass()?.into(),
        })
    }
}

fn bound_target(module: &Module) -> Option<Target> {
    module.bindings().find_map(|(_, binding)| match binding {
        Binding::Device(target) | Binding::DeviceWithHost(target) => Some(target),
        _ => None,
    })
}

fn for_first_target(module: &Module) -> tir::Result<Compiled> {
    let compile = |target| module.clone().compile(target);
    let (result, warnings) = tir::take_warnings(|| Compiled::for_first(Target::ALL[0], compile));
    warnings.iter().for_each(|warning| console::complain(&format!("{warning}\n\n")));
    result
}

fn failure(name: &str, error: &Error) -> Failure {
    let findings = error.findings();
    let text = findings.iter().take(MOST_SHOWN).map(|finding| format!("{finding}\n\n")).collect();
    if findings.iter().any(|finding| finding.kind == FindingKind::Tool) {
        return Failure::Misuse(text);
    }
    let total = format!("`{name}` has {}", report::count(findings.len(), "error"));
    let rest = (findings.len() > MOST_SHOWN).then(|| format!("the first {MOST_SHOWN} are shown"));
    Failure::Finding(text).and(Failure::finding(total, rest))
}
