//! The reader, through its public interface.

mod checks;
mod declarations;
mod errors;
mod printing;
mod robustness;
mod statements;
mod warnings;

use ptx_read::{Errors, Module, Term};

const HEADER: &str = ".version 9.0\n.target sm_90\n.address_size 64\n";

/// A module with `top` on line 4 and `body` from line 6, in a kernel that has some registers.
fn kernel(top: &str, body: &str) -> String {
    let registers = ".reg .pred %p<4>; .reg .b32 %r<8>; .reg .f32 %f<4>; .reg .b64 %d<4>;";
    format!("{HEADER}{top}\n.visible .entry k(.param .u64 out) {{ {registers}\n{body}\n}}\n")
}

fn check(text: &str) -> Result<Module, Errors> {
    ptx_read::check(text, None)
}

#[track_caller]
fn read(text: &str) -> Module {
    check(text).unwrap_or_else(|errors| panic!("{errors}"))
}

/// The line and message of each error.
fn errors(text: &str) -> Vec<(u32, String)> {
    let Err(errors) = check(text) else { return Vec::new() };
    errors.diagnostics().iter().map(|error| (error.span.line, error.message.clone())).collect()
}

#[track_caller]
fn assert_one_error(text: &str, line: u32, part: &str) {
    let found = errors(text);
    let fits = matches!(&found[..], [(at, message)] if *at == line && message.contains(part));
    assert!(fits, "wanted {part:?} on line {line}, found {found:?} in\n{text:.600}");
}

/// The operands of each statement of the last function.
fn terms(module: &Module) -> Vec<Vec<Term>> {
    let function = module.functions.last().unwrap();
    let of = |statement| function.operands(statement).iter().map(|operand| operand.term).collect();
    function.statements.iter().map(of).collect()
}
