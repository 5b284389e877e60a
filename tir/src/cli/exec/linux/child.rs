//! Runs a program so that, to whoever started us, it is as if they had started the program.

#![expect(unsafe_code, reason = "the standard library does not send signals")]

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};
use std::{io, mem, ptr};

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, c_int, c_ulong};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use signal_hook::low_level::emulate_default_handler;

/// Runs `command` to its end, and hands it the signals that we are sent meanwhile.
pub fn run(command: &mut Command) -> io::Result<ExitStatus> {
    let mut signals = catch_signals()?;
    // SIGKILL cannot be handed on, so the kernel is asked to do it.
    let end_with_parent = || {
        // SAFETY: the call takes only numbers.
        unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, SIGKILL as c_ulong) };
        Ok(())
    };
    // SAFETY: the closure makes one system call, which is allowed between `fork` and `exec`.
    let mut child = unsafe { command.pre_exec(end_with_parent) }.spawn()?;

    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        for signal in signals.wait() {
            // A terminal sends the signals of its keys to the program as well.
            let is_key =
                matches!(signal.si_signo, SIGINT | SIGQUIT) && signal.si_code == libc::SI_KERNEL;
            if signal.si_signo != SIGCHLD && !is_key {
                // SAFETY: the call takes only numbers. The id is the child's until it is waited for.
                unsafe { libc::kill(child.id().cast_signed(), signal.si_signo) };
            }
        }
    }
}

fn catch_signals() -> io::Result<SignalsInfo<WithRawSiginfo>> {
    // We need SIGCHLD, even if whoever started us had it blocked or ignored.
    // SAFETY: a set of signals is plain bits, and the calls get a pointer to a live one.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, SIGCHLD);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
    }
    // The program must inherit those that we ignore, as `nohup` has us do with SIGHUP.
    let handed_on = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];
    SignalsInfo::new(handed_on.into_iter().filter(|&signal| !is_ignored(signal)).chain([SIGCHLD]))
}

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: an action is plain bits, and with no new action the call only fills in the old one.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Gives the program's exit code. If a signal ended the program, the same signal ends this process.
pub fn pass_on(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or(1) as u8);
    };
    // SAFETY: the call takes only numbers. It keeps our core dump from replacing the program's.
    unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0 as c_ulong) };
    // This returns for a real-time signal, which is then reported as a shell would report it.
    _ = emulate_default_handler(signal);
    ExitCode::from(128 + signal as u8)
}
