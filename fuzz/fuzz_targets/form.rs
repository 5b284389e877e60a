//! A spelling, as `tir explain` and `tir render` take it.

#![no_main]
#![expect(dead_code, reason = "it needs only a part of the command's modules")]

#[path = "shared/console.rs"]
mod console;
#[path = "../../tir/src/cli/explain.rs"]
mod explain;
#[path = "../../tir/src/cli/layout/mod.rs"]
mod layout;
#[path = "../../tir/src/cli/render.rs"]
mod render;
#[path = "../../tir/src/cli/report.rs"]
mod report;
#[path = "../../tir/src/cli/spelling.rs"]
mod spelling;

use clap::Parser;

#[derive(Parser)]
enum Command {
    Explain(explain::Explain),
    Render(render::Render),
}

const COMMANDS: [&str; 5] = [
    "tir explain --",
    "tir explain --layout --",
    "tir render --",
    "tir render --pred --lang rust --",
    "tir render --pred --preserve-dst --",
];

libfuzzer_sys::fuzz_target!(|text: &str| {
    // One command for each input, since looking for the nearest spelling is slow.
    let command = COMMANDS[text.len() % COMMANDS.len()];
    _ = match Command::try_parse_from(command.split(' ').chain([text])).unwrap() {
        Command::Explain(explain) => explain.run(),
        Command::Render(render) => render.run(),
    };
});
