//! Asks NVIDIA's tools about many statements in few calls.

pub mod code_generator;
pub mod front_end;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use ptx_toolkit::Error;

/// A bar on standard error, if that is a terminal.
pub fn progress(label: &'static str, length: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix:>10} {wide_bar} {percent:>3}%, {eta} left");
    let bar = ProgressBar::new(length as u64).with_prefix(label);
    bar.with_style(style.expect("the template is valid")).with_finish(ProgressFinish::AndClear)
}

/// Splits the failures of a tool into a verdict on its input, a crash included, and our own.
pub fn complaint<T>(outcome: Result<T, Error>) -> Result<Result<T, String>> {
    let first_line = |text: &str| text.lines().next().unwrap_or_default().to_owned();
    match outcome {
        Ok(value) => Ok(Ok(value)),
        Err(Error::Refused { log, .. }) => Ok(Err(match log.errors().next() {
            Some(error) => error.message.to_owned(),
            None => first_line(log.as_str()),
        })),
        Err(Error::Crashed { tool, status, .. }) => Ok(Err(format!("{tool} crashes ({status})"))),
        Err(error) => Err(error.into()),
    }
}

/// Halves `batch` until `attempt` passes each part or fails on one item, which it then `blame`s.
pub fn bisect<T>(
    batch: &[T],
    attempt: &impl Fn(&[T]) -> Result<Result<(), String>>,
    blame: &impl Fn(&T, &str),
) -> Result<()> {
    match (attempt(batch)?, batch) {
        (Ok(()), _) => {}
        (Err(complaint), [only]) => blame(only, &complaint),
        (Err(_), _) => {
            let (first, second) = batch.split_at(batch.len() / 2);
            bisect(first, attempt, blame)?;
            bisect(second, attempt, blame)?;
        }
    }
    Ok(())
}
