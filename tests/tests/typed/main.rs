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
