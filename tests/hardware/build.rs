//! Compiles every example ahead of time, through both back ends. The machine that runs the suite
//! then needs none of NVIDIA's tools, and its driver need not read NVRTC's version of PTX.

#[path = "../src/examples.rs"]
mod examples;

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use examples::Result;
use tir::{Artifact, Backend, FindingKind, Target};

const VARIABLE: &str = "TIR_SUITE_TARGETS";

fn targets() -> Result<Vec<Target>> {
    let is_release = env::var("PROFILE")? == "release";
    let default = if is_release { "sm_80,sm_90a,sm_100a,sm_120a" } else { "sm_90a" };
    let names = env::var(VARIABLE).unwrap_or(default.to_owned());
    names.split(',').map(|name| Ok(name.trim().parse()?)).collect()
}

/// Writes the artifacts to `folder`, and returns an `Embedded` for each, as Rust.
fn embed(folder: &Path) -> Result<String> {
    let mut table = String::new();
    for example in examples::all() {
        let problems = [(false, Some(&[][..])), (true, example.timing_flags)];
        for (target, (large, flags)) in
            targets()?.into_iter().flat_map(|it| [it; 2].into_iter().zip(problems))
        {
            let Some(flags) = flags else { continue };
            let compiled = match (example.compile)(target, flags) {
                Ok(compiled) => compiled.with_line_info(),
                Err(error) if target != example.target && is_about_target(&*error) => continue,
                Err(error) => return Err(error),
            };
            for backend in [Backend::Direct, Backend::Nvrtc] {
                let name = example.name;
                let path = folder.join(format!("{name}-{target}-{backend}-{large}"));
                fs::write(&path, Artifact::assembled(&compiled, backend)?.to_bytes())?;
                writeln!(
                    table,
                    "Embedded {{ example: {name:?}, target: Target::{target:?}, \
                     backend: Backend::{backend:?}, large: {large}, bytes: include_bytes!({path:?}) }},"
                )?;
            }
        }
    }
    Ok(table)
}

fn is_about_target(error: &(dyn std::error::Error + 'static)) -> bool {
    let findings = error.downcast_ref::<tir::Error>().map_or(&[][..], tir::Error::findings);
    findings.iter().any(|finding| finding.kind == FindingKind::Target)
}

fn main() -> Result<()> {
    println!("cargo::rerun-if-env-changed={VARIABLE}");
    let folder = PathBuf::from(env::var("OUT_DIR")?);
    // The workspace builds with no CUDA tools to be had; the suite then says why it is empty.
    let table = match ptx_toolkit::install() {
        Ok(_) => format!("Ok(&[{}])", embed(&folder)?),
        Err(error) => format!("Err({:?})", error.to_string()),
    };
    Ok(fs::write(folder.join("embedded.rs"), table)?)
}
