"""What the Python tests share. `cargo xtask python` builds what they need, and runs them."""

import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest

Word = str | Path


@dataclass
class Run:
    """A command that has ended."""

    status: int
    out: str
    err: str

    def says(self, status: int, *parts: str) -> "Run":
        """Asserts the status, and that the stream which goes with it has each of `parts`."""
        text = self.out if status == 0 else self.err
        fits = self.status == status and all(part in text for part in parts)
        assert fits, f"wanted {status} and {parts}, got {self.status}:\n{self.out}{self.err}"
        return self


@dataclass
class Tir:
    """The `tir` command, in a folder of its own."""

    program: Path
    folder: Path

    def __call__(self, *arguments: Word) -> Run:
        command = [self.program, *arguments]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        return Run(done.returncode, done.stdout, done.stderr)

    def exec(self, *command: Word, options: Sequence[Word] = ()) -> Run:
        return self("exec", *options, "--", *command)


@pytest.fixture(scope="session")
def built() -> Path:
    """The folder in which cargo put `tir`. The examples are in its `examples`."""
    if "TIR_BUILT" not in os.environ:
        pytest.exit("run these tests with `cargo xtask python`", returncode=2)
    return Path(os.environ["TIR_BUILT"])


@pytest.fixture
def tir(built: Path, tmp_path: Path) -> Tir:
    return Tir(built / "tir", tmp_path)
