//! What ptxas and nvdisasm have in common.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

use crate::error::Doing;
use crate::search::{Search, program_name};
use crate::{Error, Log, Release};

/// One of NVIDIA's command-line tools, known to start.
#[derive(Clone, Debug)]
pub(crate) struct Program {
    tool: &'static str,
    pub(crate) path: PathBuf,
    pub(crate) version: String,
    pub(crate) release: Release,
}

impl Program {
    pub(crate) fn find(tool: &'static str) -> Result<Self, Error> {
        Search::from_environment().find(tool, &[program_name(tool)], |path| Self::open(tool, path))
    }

    pub(crate) fn open(tool: &'static str, path: &Path) -> Result<Self, String> {
        let path = std::path::absolute(path).map_err(|error| error.to_string())?;
        let output = Command::new(&path).arg("--version").stdin(Stdio::null()).output();
        let banner = output.map_err(|error| error.to_string())?.stdout;
        let version = String::from_utf8_lossy(&banner)
            .lines()
            .find_map(|line| Some(line.rsplit_once(", V")?.1.trim().to_owned()))
            .ok_or("`--version` prints no version")?;
        let release = Release::of_tool(&version).ok_or("`--version` prints no release")?;
        Ok(Self { tool, path, version, release })
    }

    /// Runs the tool on `input`, saved as `file` in a fresh folder, which is also where it runs.
    pub(crate) fn run(
        &self,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        file: &str,
        input: &[u8],
    ) -> Result<Run, Error> {
        let tool = self.tool;
        let folder = tempfile::tempdir().doing(|| format!("make a folder for {tool}"))?;
        fs::write(folder.path().join(file), input)
            .doing(|| format!("write the input of {tool}"))?;
        let mut command = Command::new(&self.path);
        command.args(arguments).arg(file).current_dir(folder.path()).stdin(Stdio::null());
        let Output { status, stdout, stderr } =
            command.output().doing(|| format!("run {}", self.path.display()))?;
        let log = Log::new(String::from_utf8_lossy(&stderr).into_owned());
        if status.success() {
            Ok(Run { folder, stdout, log })
        } else if status.code().is_some() && log.errors().next().is_some() {
            Err(Error::Refused { tool, log })
        } else {
            Err(Error::Crashed { tool, status, log })
        }
    }
}

/// What a successful run leaves.
pub(crate) struct Run {
    pub(crate) folder: TempDir,
    pub(crate) stdout: Vec<u8>,
    pub(crate) log: Log,
}
