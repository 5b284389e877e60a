//! A process for each case. A kernel's fault spoils its context for good, and a kernel that hangs
//! can be stopped only by ending its process.

use std::io;
use std::process::{self, Command, Stdio};
use std::time::Duration;

use wait_timeout::ChildExt;

use crate::examples::Result;

/// How long a killed process gets to give the GPU back. One that is stuck in the driver is left.
const TIME_TO_DIE: Duration = Duration::from_secs(10);

/// How a case ended. It casts to the exit code of its process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Passed = 0,
    Failed = 1,
    /// Its bits are not the simulator's, but are as near as the case asks. clap has the code 2.
    WithinTolerance = 3,
}

/// Runs this program again with more arguments, and returns its verdict. It prints for
/// itself. An error means that it could not say why it failed.
pub fn run_again(more: &[String], deadline: Duration) -> Result<Verdict> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(more).args(std::env::args_os().skip(1)).stdin(Stdio::piped());
    let mut child = command.spawn()?;
    let _held_open = child.stdin.take();
    let Some(status) = child.wait_timeout(deadline)? else {
        child.kill()?;
        child.wait_timeout(TIME_TO_DIE)?;
        return Err(format!("stopped at its deadline of {} s", deadline.as_secs()).into());
    };
    let verdicts = [Verdict::Passed, Verdict::Failed, Verdict::WithinTolerance];
    let verdict = verdicts.into_iter().find(|&verdict| status.code() == Some(verdict as i32));
    Ok(verdict.ok_or_else(|| format!("its process ended with {status}"))?)
}

/// Ends this process when the one that [started it](run_again) is gone, which closes its input.
/// Otherwise a case that hangs would keep the GPU after the suite was killed.
pub fn end_with_parent() {
    std::thread::spawn(|| {
        io::copy(&mut io::stdin(), &mut io::sink()).ok();
        // `exit` would run the driver's handlers, which may wait for the kernel.
        process::abort()
    });
}
