//! Programs generated from the table: one that uses every shape, and one that breaks every rule.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use fastrand::Rng;
use ptx_render::rust::{builder_name, chain, method_name};
use ptx_table::{Condition, Signature};

use crate::sample::{cover, declarations, entries, find, operands};

const HEAD: &str = "#![allow(unused)]\nuse tir::{operand::*, prelude::*};\n";
/// rustc's time grows faster than a function's length.
const STATEMENTS_PER_FUNCTION: usize = 50;

/// Appends functions that hold `statements`, a line each; returns their names and each one's line.
fn functions(program: &mut String, name: &str, statements: &[String]) -> (Vec<String>, Vec<usize>) {
    let mut names = Vec::new();
    let mut lines = Vec::new();
    for (at, chunk) in statements.chunks(STATEMENTS_PER_FUNCTION).enumerate() {
        _ = writeln!(program, "fn {name}{at}(k: &Kernel) {{ {}", declarations());
        lines.extend((program.lines().count() + 1..).take(chunk.len()));
        _ = writeln!(program, "{}\n}}", chunk.join("\n"));
        names.push(format!("{name}{at}"));
    }
    (names, lines)
}

/// Runs cargo on a package that depends only on `ptx-tir`, with no optional feature.
fn cargo(name: &str, command: &str, program: &str) -> Output {
    let (root, scratch) = (
        Path::new(env!("CARGO_MANIFEST_DIR")).join(".."),
        PathBuf::from(env!("CARGO_TARGET_TMPDIR")),
    );
    let package = scratch.join(name);
    std::fs::create_dir_all(package.join("src")).unwrap();
    let dependency =
        format!("ptx-tir = {{ path = {:?}, default-features = false }}", root.join("tir"));
    let manifest = format!(
        "[workspace]\n[package]\nname = {name:?}\nedition = \"2024\"\n[dependencies]\n{dependency}\n[profile.dev]\ndebug = false\n"
    );
    std::fs::write(package.join("Cargo.toml"), manifest).unwrap();
    std::fs::copy(root.join("Cargo.lock"), package.join("Cargo.lock")).unwrap();
    std::fs::write(package.join("src/main.rs"), program).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([command, "--quiet", "--offline", "--message-format=short"]).current_dir(package);
    cargo.env("CARGO_TARGET_DIR", scratch.join("target")).output().unwrap()
}

#[test]
fn every_shape_compiles_three_ways_to_equal_ir() {
    let statements = cover().into_iter().map(|(form, signature)| {
        let [in_macro, tuple] = operands(signature, None);
        [
            format!("ptx!(k, {form}{in_macro});"),
            format!("ptx::{}.emit(k, {tuple});", chain(form)),
            format!("k.instruction(\"{form}\", {tuple});"),
        ]
    });
    let (statements, mut program): (Vec<[String; 3]>, _) = (statements.collect(), HEAD.to_owned());
    let ways = [0, 1, 2].map(|way| {
        let own: Vec<String> = statements.iter().map(|three| three[way].clone()).collect();
        format!("&[{}]", functions(&mut program, &format!("way{way}_"), &own).0.join(", "))
    });
    program += &format!(
        "fn main() {{
            let ways: [&[fn(&Kernel)]; 3] = [{}];
            let modules = ways.map(|way| Module::build(\"all\", |k| way.iter().for_each(|part| part(k))).unwrap());
            assert!(modules[0] == modules[1] && modules[0] == modules[2]);
            print!(\"{{}}\", modules[0]);
        }}",
        ways.join(", ")
    );
    let output = cargo("shapes", "run", &program);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8(output.stdout).unwrap();
    assert_eq!(text.lines().filter(|line| line.ends_with(';')).count(), statements.len());
    assert_eq!(tir::Module::parse(&text, "shapes").unwrap().to_string(), text);
}

#[test]
fn rustc_refuses_every_broken_rule_and_a_wrong_operand_in_every_shape() {
    let (mut random, mut cases) = (Rng::with_seed(7), Vec::<(String, Vec<&str>)>::new());
    let mut rules = 0;
    for (index, entry) in entries() {
        for (at, rule) in entry.rules.iter().enumerate() {
            let wanted: Vec<Condition> = entry.rules[..at]
                .iter()
                .map(|earlier| !earlier.forbidden)
                .chain([rule.forbidden])
                .collect();
            rules += 1;
            let Some(spelling) = find(index, &wanted, &mut random) else { continue };
            let methods: String = spelling
                .modifiers()
                .map(|modifier| format!(".{}()", method_name(modifier)))
                .collect();
            let broken = entry
                .rules
                .iter()
                .filter(|rule| rule.forbidden.holds(&spelling))
                .map(|rule| rule.message.as_str());
            cases.push((
                format!("ptx::{}(){methods}.emit(k, &OperandList::new());", builder_name(entry)),
                broken.collect(),
            ));
        }
    }
    // No chain can leave out a type that comes before another, so a few rules cannot be broken.
    assert!(cases.len() * 10 > rules * 9, "only {} of {rules} rules were broken", cases.len());
    for (form, signature) in cover() {
        // Another shape may take the predicate that is put in.
        let candidates = (0..signature.leaves.len()).filter(|&at| {
            let takes_predicate = |other: &Signature| {
                other
                    .leaves
                    .get(at)
                    .is_some_and(|leaf| leaf.registers.contains(ptx_table::Type::Pred))
            };
            signature.leaves.len() <= 8
                && !signature.leaves[at].is_address
                && !form.signatures().iter().any(takes_predicate)
        });
        if let Some(wrong) = random.choice(candidates.collect::<Vec<_>>()) {
            cases.push((
                format!("ptx::{}.emit(k, {});", chain(form), operands(signature, Some(wrong))[1]),
                vec![" must be "],
            ));
        }
    }
    let mut program = format!("{HEAD}fn main() {{}}\n");
    let (_, lines) = functions(
        &mut program,
        "part",
        &cases.iter().map(|case| case.0.clone()).collect::<Vec<_>>(),
    );
    let errors = String::from_utf8(cargo("mistakes", "check", &program).stderr).unwrap();
    for ((statement, messages), line) in cases.iter().zip(lines) {
        let own: Vec<&str> =
            errors.lines().filter(|error| error.contains(&format!("main.rs:{line}:"))).collect();
        assert!(
            own.iter().any(|error| messages.iter().any(|message| error.contains(message))),
            "{statement}\n{own:?}"
        );
    }
}
