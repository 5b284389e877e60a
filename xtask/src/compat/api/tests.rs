//! Changes to a small `tir` that exports another crate's items, through the real rustdoc.

use std::fs;
use std::process::Command;

use super::*;
use crate::scratch::output;

const PART: &str = "
    mod inner {
        pub struct Reg(u32);
        impl Reg {
            pub fn get(&self, lane: u32) -> u32 { self.0 + lane }
            #[doc(hidden)] pub fn secret() {}
        }
    }
    pub use inner::Reg;
    pub enum Closed { A }
    #[non_exhaustive] pub enum Open { B }
    pub struct Fields { pub a: u8 }
    pub struct Cell<T>(T);
    impl<T: Clone> Cell<T> { pub fn read(self) {} }
    pub trait Data { #[doc(hidden)] type Class; }
    impl Data for Reg { type Class = u8; }
    pub fn unexported() {}
    pub mod instructions {
        pub struct LdBuilder<A = ()>(A);
        impl<A> LdBuilder<A> { pub fn global(self) -> LdBuilder<u8> { LdBuilder(0) } }
    }";

const TIR: &str = "
    pub use ptx_stubs::{Cell, Closed, Data, Fields, Open, Reg, instructions as ptx};
    pub fn first(reg: Reg) -> Reg { reg }";

const KERNELS: &str = "pub fn gemm(_: tir::Reg) {}";

fn facts(part: &str) -> Facts {
    let folder = tempfile::tempdir().unwrap();
    let run = |program, name, arguments: &str| {
        let mut command = Command::new(program);
        command.current_dir(&folder).env("RUSTC_BOOTSTRAP", "1").arg(format!("{name}.rs"));
        command.args(["--edition=2024", "--crate-type=lib", "--out-dir=.", "-Awarnings"]);
        output(command.args(arguments.split(' '))).unwrap();
    };
    fs::write(folder.path().join("ptx_stubs.rs"), part).unwrap();
    fs::write(folder.path().join("tir.rs"), TIR).unwrap();
    fs::write(folder.path().join("ptx_kernels.rs"), KERNELS).unwrap();
    let json = "-Zunstable-options --output-format=json --document-hidden-items";
    run("rustc", "ptx_stubs", "--emit=metadata");
    run("rustdoc", "ptx_stubs", json);
    run("rustdoc", "tir", &format!("{json} --extern=ptx_stubs=libptx_stubs.rmeta"));
    run("rustc", "tir", "--emit=metadata --extern=ptx_stubs=libptx_stubs.rmeta");
    run("rustdoc", "ptx_kernels", &format!("{json} -L. --extern=tir=libtir.rmeta"));
    let files =
        ["tir.json", "ptx_kernels.json", "ptx_stubs.json"].map(|file| folder.path().join(file));
    Listing::new(&files).unwrap().facts()
}

fn lost(changes: &[(&str, &str)]) -> Vec<String> {
    let changed = changes.iter().fold(PART.to_owned(), |text, (old, new)| {
        assert!(text.contains(old), "{old}");
        text.replace(old, new)
    });
    facts(PART).difference(&facts(&changed)).cloned().collect()
}

#[test]
fn only_some_crates_are_promised_whole() {
    let facts = facts(PART);
    assert!(facts.contains("pub fn ptx_kernels::gemm(tir::Reg)"), "{facts:#?}");
    assert!(!facts.iter().any(|fact| fact.contains("unexported")), "{facts:#?}");
}

#[test]
fn what_breaks_nobody_loses_no_fact() {
    let changes = [
        ("inner", "moved"),
        ("lane", "renamed"),
        ("pub fn get", "pub fn new() {} pub const fn get"),
        ("secret", "other"),
        ("Class = u8", "Class = u16"),
        ("unexported", "other"),
        ("{ B }", "{ A, B }"),
        ("LdBuilder<u8>", "LdBuilder<u16>"),
    ];
    assert_eq!(lost(&changes), [""; 0]);
}

#[test]
fn each_break_in_an_exported_item_loses_a_fact() {
    let changes = [
        ("lane: u32) -> u32 { self.0 + lane }", "lane: u64) -> u32 { 0 }"),
        ("pub fn global", "fn global"),
        ("T: Clone", "T: Copy"),
        ("{ A }", "{ A, B }"),
        ("pub a: u8", "pub a: u8, b: u8"),
        ("Reg(u32)", "Reg(std::sync::MutexGuard<'static, u32>)"),
    ];
    let expected = [
        "impl std::Send for tir::Reg",
        "pub enum tir::Closed has only {A}",
        "pub fn tir::Cell<T>::read(self) in impl<T: std::Clone> tir::Cell<T>",
        "pub fn tir::Reg::get(&self, u32) -> u32",
        "pub fn tir::ptx::LdBuilder::global(self) -> tir::ptx::LdBuilder",
        "pub struct tir::Fields has only {a}",
    ];
    assert_eq!(lost(&changes), expected);
}
