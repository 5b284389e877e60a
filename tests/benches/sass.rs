//! Every example's machine code, from the direct back end and from NVRTC.

#[path = "../src/examples.rs"]
mod examples;

use std::process::ExitCode;

use tests::sass::Sass;

fn main() -> examples::Result<ExitCode> {
    println!(
        "| Example | Target | Direct | NVRTC | Difference | Direct registers | NVRTC registers |"
    );
    println!("|---|---|--:|--:|--:|--:|--:|");
    let mut behind = Vec::new();
    for example in examples::all() {
        let name = example.name;
        let target = example.target;
        let [direct, nvrtc] = Sass::of_both(&(example.compile)(target, &[])?);
        let [ours, theirs] = [&direct, &nvrtc].map(|code| code.instructions.len());
        let difference = 100.0 * (ours as f64 / theirs as f64 - 1.0);
        let registers = format!("{} | {}", direct.registers, nvrtc.registers);
        println!("| `{name}` | {target} | {ours} | {theirs} | {difference:+.1}% | {registers} |");
        behind.extend((!direct.keeps_up_with(&nvrtc)).then_some(name));
    }

    let target = examples::gamma::EXAMPLE.target;
    let [direct, _] = Sass::of_both(&examples::gamma::module()?.compile(target)?);
    let by_hand = Sass::of_handwritten_gamma(target);
    let verdict = if direct == by_hand { "the same as" } else { "not the same as" };
    let length = by_hand.instructions.len();
    println!("\n`gamma` by hand has {length} instructions, {verdict} the direct back end's.");
    if !behind.is_empty() {
        println!("The direct back end is behind on: {}", behind.join(", "));
    }
    Ok(if behind.is_empty() && direct == by_hand { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
