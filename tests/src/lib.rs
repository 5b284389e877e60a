//! What the tests that cross crates share.

pub mod mutation;
pub mod sass;

#[cfg(doctest)]
mod manual;

use std::path::Path;

use tir::{Backend, Binary, Compiled};

/// Both back ends.
pub const BACKENDS: [Backend; 2] = [Backend::Direct, Backend::Nvrtc];

/// Gets NVIDIA's tools, or fails the test.
pub fn tools() {
    ptx_toolkit::install().unwrap_or_else(|error| panic!("{error}"));
}

/// The module as machine code from each back end; ptxas must also take NVRTC's PTX.
pub fn assemble(compiled: &Compiled) -> [Binary; 2] {
    tools();
    BACKENDS.map(|backend| {
        let text = || if backend == Backend::Direct { compiled.ptx() } else { compiled.cuda() };
        let binary =
            compiled.assemble(backend).unwrap_or_else(|error| panic!("{error}\n{}", text()));
        if backend == Backend::Nvrtc {
            ptx_toolkit::Ptxas::find().unwrap().assemble(&binary.ptx, compiled.target()).unwrap();
        }
        binary
    })
}

/// ptxas has no spill, no stack, and nothing to say of lost performance, which is how it reports a
/// serialised `wgmma` or an ignored `setmaxnreg`.
pub fn assert_clean(binary: &Binary) {
    assert!(!binary.kernels.is_empty());
    for kernel in &binary.kernels {
        let bytes = [kernel.stack_bytes, kernel.spill_store_bytes, kernel.spill_load_bytes];
        assert_eq!(bytes, [0; 3], "{}", binary.log);
    }
    assert!(!has_complaint(&binary.log), "{}", binary.log);
}

/// Whether ptxas' log says that the code is wrong, or slower than it was written.
pub fn has_complaint(log: &str) -> bool {
    ["Performance Loss", "injected", "warning"].iter().any(|words| log.contains(words))
}

/// Compares `actual` with the file at `path` in this package; `TIR_BLESS=1` rewrites the file.
pub fn golden(path: &str, actual: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if std::env::var_os("TIR_BLESS").is_some() {
        std::fs::write(&path, actual).unwrap();
    }
    let expected = std::fs::read_to_string(&path).unwrap_or_default();
    pretty_assertions::assert_eq!(
        expected,
        actual,
        "{} differs; TIR_BLESS=1 rewrites it",
        path.display()
    );
}
