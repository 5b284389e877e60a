//! A PTX file, as `tir check` reads and reports it, and as the simulator loads it.

#![no_main]
#![expect(dead_code, reason = "it needs only a part of the command's modules")]

#[path = "shared/console.rs"]
mod console;
#[path = "../../tir/src/cli/diagnostics.rs"]
mod diagnostics;
#[path = "shared/mutator.rs"]
mod mutator;
#[path = "../../tir/src/cli/report.rs"]
mod report;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(text) = ptx_read::decode(bytes) else { return };
    let (module, errors) = ptx_read::examine(&text, None);
    let is_valid = errors.is_empty();
    let findings = if is_valid { module.warnings() } else { errors };

    let source = &report::Source { name: "fuzz.ptx", text: &text };
    for finding in &findings {
        source.quote(finding.span.line, finding.span.range(), None);
    }
    // Wording findings in full takes many times as long as all the rest.
    if bytes.len().is_multiple_of(32) {
        let list = &findings[..findings.len().min(2)];
        diagnostics::Diagnostics { source, module: Some(&module), list }.in_full();
    }

    if is_valid {
        module.availability();
        if let Ok(loaded) = ptx_sim::Device::new().load(&text) {
            loaded.kernel_names().for_each(|name| drop(loaded.kernel(name)));
        }
    }
});
