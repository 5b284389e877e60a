//! Programs as a Rust programmer would write them. Each gives the right result on both back ends,
//! or is stopped at its own line; and a correct one builds in silence.

mod accepted;
mod assignment;
mod growth;
mod loops;
mod random;
mod roles;
mod scopes;
mod shared;
mod values;

use tests::BACKENDS;
use tir::prelude::*;
use tir::runtime::{Result, Simulator};
use tir::{Compiled, Finding, FindingKind, Severity};

/// What `n` holds in every call.
const N: u32 = 3;
const WORDS: usize = 16;

/// A function `f(out, n)` that has been built and compiled, with all that tir said about it.
struct Outcome {
    compiled: Option<Compiled>,
    findings: Vec<Finding>,
}

fn module_for(target: Target, build: impl FnOnce(&ModuleBuilder)) -> Outcome {
    let (compiled, mut findings) = tir::take_warnings(|| {
        let m = ModuleBuilder::new();
        build(&m);
        m.finish()?.compile(target)
    });
    if let Err(error) = &compiled {
        findings.extend_from_slice(error.findings());
    }
    Outcome { compiled: compiled.ok(), findings }
}

fn module(build: impl FnOnce(&ModuleBuilder)) -> Outcome {
    module_for(Target::Sm90a, build)
}

fn expose(m: &ModuleBuilder, body: impl FnOnce(&Kernel, Ptr<u32>, Reg<u32>)) {
    m.exposed("f", |k| body(k, k.param("out"), k.param("n")));
}

/// `body` starts on the host.
fn host(body: impl FnOnce(&Kernel, Ptr<u32>, Reg<u32>)) -> Outcome {
    module(|m| expose(m, body))
}

fn launch(launch: Launch, body: impl FnOnce(&Kernel, Ptr<u32>, Reg<u32>)) -> Outcome {
    host(|k, out, n| k.device_entry(launch, || body(k, out, n)))
}

/// `body` is a kernel of one thread.
fn kernel(body: impl FnOnce(&Kernel, Ptr<u32>, Reg<u32>)) -> Outcome {
    launch(Launch::new(1, 1), body)
}

fn once(k: &Kernel, body: impl FnOnce()) {
    k.device_entry(Launch::new(1, 1), body);
}

/// Adds 1 to a word, whichever other threads do too.
#[track_caller]
fn count(k: &Kernel, word: Ptr<u32>) {
    ptx!(k, red.global.add.u32[word], 1);
}

impl Outcome {
    fn said(&self) -> String {
        self.findings.iter().map(|finding| format!("{finding}\n")).collect()
    }

    #[track_caller]
    fn compiled(&self) -> &Compiled {
        self.compiled.as_ref().unwrap_or_else(|| panic!("{}", self.said()))
    }

    #[track_caller]
    fn run(&self, backend: Backend) -> Result<Vec<u32>> {
        tests::tools();
        let device = Simulator::new().step_limit(1 << 20).open();
        let out = device.zeros::<u32>(WORDS)?;
        device.load(self.compiled(), backend)?.call("f", (&out, N))?;
        out.read()
    }

    /// `out` starts with `expected`, and the rest of it is still 0.
    #[track_caller]
    fn computes(&self, expected: &[u32]) {
        let mut expected = expected.to_vec();
        expected.resize(WORDS, 0);
        for backend in BACKENDS {
            let out = self.run(backend).unwrap_or_else(|error| panic!("{backend}: {error}"));
            assert_eq!(out, expected, "from {backend}");
        }
    }

    #[track_caller]
    fn is_silent(&self) -> &Self {
        assert_eq!(self.said(), "");
        self
    }

    #[track_caller]
    fn gives(&self, expected: &[u32]) {
        self.is_silent().computes(expected);
    }

    /// The call ends in an error that has `words` in it.
    #[track_caller]
    fn fails(&self, words: &str) {
        for backend in BACKENDS {
            let error = self.is_silent().run(backend).expect_err(words).to_string();
            assert!(error.contains(words), "from {backend}: {error}");
        }
    }

    /// There is such a finding, in the caller's file.
    #[track_caller]
    fn says(&self, severity: Severity, kind: FindingKind, words: &str) -> &Self {
        let file = std::panic::Location::caller().file();
        let fits = |finding: &Finding| {
            (finding.severity, finding.kind) == (severity, kind)
                && finding.location.as_ref().is_some_and(|place| place.file == file)
                && finding.to_string().contains(words)
        };
        assert!(self.findings.iter().any(fits), "expected `{words}` in:\n{}", self.said());
        assert_eq!(self.compiled.is_some(), severity == Severity::Warning, "{}", self.said());
        self
    }

    #[track_caller]
    fn is_refused(&self, kind: FindingKind, words: &str) {
        self.says(Severity::Error, kind, words);
    }

    #[track_caller]
    fn warns(&self, kind: FindingKind, words: &str) -> &Self {
        self.says(Severity::Warning, kind, words)
    }
}
