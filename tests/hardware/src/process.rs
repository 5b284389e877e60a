//! A process for each case. A kernel's fault spoils its context for good, and a kernel that hangs
//! can be stopped only by ending its process.

use std::io;
use std::process::{self, Command, Stdio};
use std::time::Duration;

use wait_timeout::ChildExt;

use crate::examples::Result;

/// How long a killed process gets to give the GPU back. One that is stuck in the driver is left.
const TIME_TO_DIE: Duration = Duration::from_secs(10);

/// Runs this program again with more arguments, and returns whether it succeeded. It prints for
/// itself. An error means that it could not say why it failed.
pub fn run_again(more: &[&str], deadline: Duration) -> Result<bool> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(more).args(std::env::args_os().skip(1)).stdin(Stdio::piped());
    let mut child = command.spawn()?;
    let _held_open = child.stdin.take();
    let Some(status) = child.wait_timeout(deadline)? else {
        child.kill()?;
        child.wait_timeout(TIME_TO_DIE)?;
        return Err(format!("stopped at its deadline of {} s", deadline.as_secs()).into());
    };
    match status.code() {
        Some(0) => Ok(true),
        Some(1) => Ok(false),
        Some(_) | None => Err(format!("its process ended with {status}").into()),
    }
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
