//! The real tools, on small inputs.

use ptx_table::Target;
use ptx_toolkit::{Error, Nvdisasm, PINNED_VERSION, Ptxas, Severity, install, install_ptxas};

fn ptxas() -> Ptxas {
    install().unwrap();
    Ptxas::find().unwrap()
}

/// A module whose `body` starts on line 6.
fn module(body: &str) -> String {
    format!(
        ".version 8.0\n.target sm_90\n.address_size 64\n.entry probe(.param .u64 out) {{
        .reg .b32 r; .reg .b64 d; .shared .b32 tile[48]; ld.param.u64 d, [out];\n{body}\n}}"
    )
}

#[test]
fn the_cached_tools_are_the_pinned_ones() {
    let root = install().unwrap();
    let ptxas = Ptxas::find().unwrap();
    let nvdisasm = Nvdisasm::find().unwrap();
    assert_eq!([ptxas.version(), nvdisasm.version()], [PINNED_VERSION; 2]);
    assert!(ptxas.path().starts_with(std::path::absolute(root).unwrap()));
}

#[test]
fn another_ptxas_is_installed_beside_the_pinned_one() {
    assert_eq!(install_ptxas("12.4.131").unwrap().version(), "12.4.131");
    assert_eq!(ptxas().version(), PINNED_VERSION);
    for version in ["12.4", "11.8.89", "12.4.131/..", ""] {
        let message = install_ptxas(version).unwrap_err().to_string();
        assert!(message.contains("such as 12.8.93"), "{message}");
    }
}

#[test]
fn assembles_reports_and_disassembles() {
    let body = "bar.sync 2; ld.shared.b32 r, [tile + 4]; popc.b32 r, r; st.global.b32 [d], r;";
    let assembly = ptxas().assemble(&module(body), Target::Sm90).unwrap();
    let [kernel] = &assembly.kernels[..] else { panic!("{}", assembly.log) };
    assert_eq!((&*kernel.name, kernel.shared_bytes, kernel.barriers), ("probe", 192, 3));
    assert!(kernel.registers > 0);
    assert!(Nvdisasm::find().unwrap().disassemble(&assembly.cubin).unwrap().contains("POPC"));
}

#[test]
fn the_front_end_reports_each_bad_line() {
    let text = module("add.b32 r, r, r;\nadd.u32 r, r, r;\npopc.b32 r;\nadd.u32 r r;");
    let log = ptxas().check(&text, Target::Sm90).unwrap();
    let errors: Vec<_> = log.errors().map(|error| (error.line, error.severity)).collect();
    let expected = [(6, Severity::Error), (8, Severity::Error), (9, Severity::Fatal)];
    assert_eq!(errors, expected.map(|(line, severity)| (Some(line), severity)));
    assert_eq!(ptxas().check(&module(""), Target::Sm90).unwrap().errors().count(), 0);
}

#[test]
fn bad_input_is_refused_with_the_log() {
    let error = ptxas().assemble(&module("frobnicate r;"), Target::Sm90).unwrap_err();
    assert!(matches!(error, Error::Refused { .. }) && error.to_string().contains("frobnicate"));
    let error = Nvdisasm::find().unwrap().disassemble(b"not a cubin").unwrap_err();
    assert!(matches!(error, Error::Refused { .. }), "{error}");
}

#[cfg(feature = "nvrtc")]
mod nvrtc {
    use ptx_toolkit::Nvrtc;

    use super::*;

    const SOURCE: &str = "#line 70 \"kernel.rs\"
        extern \"C\" __global__ void triple(int* p) { *p *= 3; }";

    fn nvrtc() -> Nvrtc {
        install().unwrap();
        Nvrtc::find().unwrap()
    }

    #[test]
    fn gives_ptx_a_cubin_and_a_report() {
        let compilation = nvrtc().compile(SOURCE, Target::Sm100a).unwrap();
        assert!(compilation.ptx.contains(".target sm_100a") && !compilation.ptx.contains(".loc"));
        assert!(compilation.cubin.starts_with(b"\x7fELF"));
        assert_eq!(compilation.kernels[0].name, "triple");
    }

    #[test]
    fn line_information_follows_line_directives() {
        let ptx = nvrtc().line_info().compile_to_ptx(SOURCE, Target::Sm80).unwrap();
        assert!(ptx.contains("kernel.rs") && ptx.contains(" 70 "), "{ptx}");
    }

    #[test]
    fn bad_input_is_an_error() {
        let message = |nvrtc: Nvrtc, source| nvrtc.compile(source, Target::Sm80).unwrap_err();
        assert!(message(nvrtc(), "int x = missing;").to_string().contains("missing"));
        assert!(message(nvrtc(), "\0").to_string().contains("NUL"));
        assert!(message(nvrtc().option("-\0"), SOURCE).to_string().contains("NUL"));
        assert!(message(nvrtc().option("--bogus"), SOURCE).to_string().contains("bogus"));
    }
}
