//! IR text. What parses must print as text that parses to the same, and must compile or be refused.

#![no_main]

#[path = "shared/mutator.rs"]
mod mutator;

use tir::{Module, Target};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let module = match Module::parse(text, "fuzz.tir") {
        Ok(module) => module,
        Err(error) => return drop(error.to_string()),
    };
    let printed = module.to_string();
    let again = Module::parse(&printed, "printed.tir").expect("printed text parses");
    assert_eq!(again.to_string(), printed);

    let (compiled, _) = tir::take_warnings(|| module.compile(Target::Sm90a));
    match compiled {
        Ok(compiled) => drop((compiled.ptx(), compiled.cuda())),
        Err(error) => drop(error.to_string()),
    }
});
