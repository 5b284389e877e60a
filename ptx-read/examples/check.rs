//! `check check --short --target T FILE`, until the `tir` command exists.

use std::fmt::Write;
use std::process::ExitCode;

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let target = arguments.iter().skip_while(|word| *word != "--target").nth(1);
    let path = arguments.last().ok_or("no file")?;
    let bytes = std::fs::read(path)?;
    match ptx_read::verdict(
        &ptx_read::decode(&bytes)?,
        target.map(|name| name.parse()).transpose()?,
    ) {
        Ok(module) => println!("{path}: {}", module.availability),
        Err(errors) => {
            let mut text = String::new();
            errors.diagnostics().iter().try_for_each(|error| writeln!(text, "{path}:{error}"))?;
            eprint!("{text}");
            return Ok(ExitCode::FAILURE);
        }
    }
    Ok(ExitCode::SUCCESS)
}
