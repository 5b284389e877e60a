//! What `tir exec` and the driver library tell each other.
//!
//! Settings go down in environment variables, so they reach every process that the program starts.
//! Faults come back as lines in a file, which all of those processes share.

use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Command;
use std::str::FromStr;
use std::{env, fs};

use ptx_table::Target;

use crate::Options;

/// The variable that lists the GPUs, with commas between them.
pub const GPUS: &str = "TIR_EXEC_GPUS";
const STRICT: &str = "TIR_EXEC_STRICT";
const SEED: &str = "TIR_EXEC_SEED";
const PROFILE: &str = "TIR_EXEC_PROFILE";
const CHECKS: &str = "TIR_EXEC_CHECKS";
const STEP_LIMIT: &str = "TIR_EXEC_STEP_LIMIT";
const SAVE_FAULTS: &str = "TIR_EXEC_SAVE_FAULTS";
const FAULT_LOG: &str = "TIR_EXEC_FAULT_LOG";

/// How the driver library runs a program. Paths are absolute, as a program may change its folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The GPUs that it plays, in order.
    pub gpus: Vec<Target>,
    /// See [`Options::strict`].
    pub strict: bool,
    /// See [`Options::seed`].
    pub seed: u64,
    /// Whether each launch's profile goes to standard error.
    pub profile: bool,
    /// See [`Options::checks`]. It covers races between streams too.
    pub checks: bool,
    /// See [`Options::step_limit`].
    pub step_limit: u64,
    /// The folder in which a launch that faults is saved.
    pub save_faults: Option<PathBuf>,
    /// The file that gains a line for each fault.
    pub fault_log: Option<PathBuf>,
}

impl Default for Settings {
    fn default() -> Self {
        let Options { strict, seed, profile, checks, step_limit, .. } = Options::default();
        let gpus = vec![Target::Sm90];
        Self { gpus, strict, seed, profile, checks, step_limit, save_faults: None, fault_log: None }
    }
}

fn parse<T: FromStr<Err: Display>>(variable: &str, text: &str) -> Result<T, String> {
    text.parse().map_err(|why| format!("{variable} cannot be `{text}`: {why}"))
}

fn read<T: FromStr<Err: Display>>(variable: &str, default: T) -> Result<T, String> {
    env::var_os(variable).map_or(Ok(default), |text| parse(variable, &text.to_string_lossy()))
}

impl Settings {
    /// Hands them to the process that `command` starts, in place of any that it would inherit.
    pub fn apply(&self, command: &mut Command) {
        let Self { gpus, strict, seed, profile, checks, step_limit, save_faults, fault_log } = self;
        let text = |value: &dyn Display| Some(OsString::from(value.to_string()));
        let variables = [
            (GPUS, text(&Vec::from_iter(gpus.iter().map(|gpu| gpu.name())).join(","))),
            (STRICT, text(strict)),
            (SEED, text(seed)),
            (PROFILE, text(profile)),
            (CHECKS, text(checks)),
            (STEP_LIMIT, text(step_limit)),
            (SAVE_FAULTS, save_faults.clone().map(OsString::from)),
            (FAULT_LOG, fault_log.clone().map(OsString::from)),
        ];
        for (variable, value) in variables {
            match value {
                Some(value) => command.env(variable, value),
                None => command.env_remove(variable),
            };
        }
    }

    /// Those that this process was given.
    pub fn from_environment() -> Result<Self, String> {
        let default = Self::default();
        let list = |text: OsString| -> Result<Vec<Target>, String> {
            text.to_string_lossy().split(',').map(|name| parse(GPUS, name)).collect()
        };
        Ok(Self {
            gpus: env::var_os(GPUS).map_or(Ok(default.gpus), list)?,
            strict: read(STRICT, default.strict)?,
            seed: read(SEED, default.seed)?,
            profile: read(PROFILE, default.profile)?,
            checks: read(CHECKS, default.checks)?,
            step_limit: read(STEP_LIMIT, default.step_limit)?,
            save_faults: env::var_os(SAVE_FAULTS).map(PathBuf::from),
            fault_log: env::var_os(FAULT_LOG).map(PathBuf::from),
        })
    }

    /// The simulator's options that they ask for.
    pub fn options(&self) -> Options {
        let &Self { strict, seed, profile, checks, step_limit, .. } = self;
        Options { strict, seed, profile, checks, step_limit, ..Options::default() }
    }

    /// Adds a line to the log of faults, if there is one.
    pub fn log_fault(&self, kind: impl Display) -> io::Result<()> {
        let Some(path) = &self.fault_log else { return Ok(()) };
        let mut log = fs::File::options().create(true).append(true).open(path)?;
        log.write_all(format!("{kind}\n").as_bytes())
    }
}
