//! The typed surface: what `cargo check` refuses, and that the three ways to write agree.

mod constants;
mod expressions;
mod generated;
mod sample;
mod three_ways;

#[test]
fn mistakes_do_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/typed/ui/*.rs");
}

/// The test above holds rustc to the expected files, so a bound on them is one on rustc's output.
#[test]
fn an_error_in_the_macro_is_short() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/typed/ui");
    let mut seen = 0;
    for file in std::fs::read_dir(folder).unwrap() {
        let path = file.unwrap().path();
        if path.extension().unwrap() != "stderr" {
            continue;
        }
        let text = std::fs::read_to_string(path).unwrap();
        for error in text.split("\n\n").filter(|error| error.contains("ptx!(")) {
            // Outside these tests, rustc adds two lines where it has shortened a type.
            assert!(error.lines().count() + 2 <= 12, "{error}");
            assert!(!error.contains("is not satisfied"), "{error}");
            seen += 1;
        }
    }
    assert!(seen > 30, "only {seen} errors were found");
}

#[test]
fn ptx_asm_refuses_in_the_same_words() {
    // A message ends with the Rust type that was given, which is a `Reg` in only one of them.
    let messages = |text: &'static str| -> Vec<&str> {
        let lines = text.lines().filter(|line| line.starts_with("error"));
        lines.map(|line| line.split(", not `").next().unwrap()).collect()
    };
    let ours = messages(include_str!("ui/same.stderr"));
    assert_eq!(ours.len(), include_str!("ui/same.rs").matches("ptx!(").count());
    pretty_assertions::assert_eq!(
        ours,
        messages(include_str!("../../../ptx-asm/tests/ui/same.stderr"))
    );
}
