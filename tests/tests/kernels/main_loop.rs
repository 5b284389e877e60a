//! How the benchmark against CUTLASS counts a main loop.

#[path = "../../benches/cutlass/main_loop.rs"]
mod counting;

use counting::MainLoop;

/// The lines, as nvdisasm would print them.
fn listing(lines: &[&str]) -> String {
    let print = |(at, line): (usize, &&str)| match line.ends_with(':') {
        true => format!("{line}\n"),
        false => format!("        /*{at:04x}*/      {line} ;\n"),
    };
    lines.iter().enumerate().map(print).collect()
}

#[test]
fn the_innermost_loop_that_multiplies_is_counted_without_its_retries() {
    let sass = listing(&[
        ".tiles:",
        "HGMMA.64x8x16.F32 R4, gdesc[UR4], RZ, !UPT",
        ".turns:",
        "SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR8], R0",
        "@P0 BRA `(.ready)",
        ".again:",
        "SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR8], R0",
        "@!P0 BRA `(.again)",
        ".ready:",
        "HGMMA.64x8x16.F32 R4, gdesc[UR4], R4",
        "HGMMA.64x8x16.F32 R4, gdesc[UR4], R4",
        "@P1 BRA `(.skip)",
        "MEMBAR.ALL.CTA",
        ".skip:",
        "BRA.U UP0, `(.turns)",
        "@P2 BRA `(.tiles)",
    ]);
    let found = MainLoop::find(&sass).unwrap();
    assert_eq!(found.tensor_instructions(), ["HGMMA.64x8x16.F32"; 2]);
    assert_eq!(found.cost(), 3.5, "{found:?}");
}

#[test]
fn code_that_multiplies_in_no_loop_has_no_main_loop() {
    let sass = listing(&["HMMA.16816.F32 R0, R4, R8, R0", ".end:", "BRA `(.end)"]);
    assert!(MainLoop::find(&sass).is_none());
}
