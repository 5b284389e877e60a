//! Fifteen ordinary mistakes, and who stops each. `docs/checks.md` shows these same messages.

use std::fmt::Write;
use std::path::Path;

use tir::FindingKind;
use tir::prelude::*;

use crate::{assert_kinds, findings_on};

enum StoppedBy {
    /// The `trybuild` case that holds the mistake, written with `ptx!` and with a builder.
    Rustc(&'static str),
    Check(FindingKind, Target, fn(&Kernel, Ptr<u32>, Reg<u32>)),
}

use StoppedBy::{Check, Rustc};

const MISTAKES: [(&str, StoppedBy); 15] = [
    ("`preserve_dst` with no predicate", Rustc("preserve_dst_without_predicate")),
    ("`preserve_dst` on a store", Rustc("preserve_dst_on_store")),
    ("`preserve_dst` on an accumulator", Rustc("preserve_dst_on_accumulator")),
    ("`kind::mxf4` with `.block16`", Rustc("mxf4_with_block16")),
    (
        "tcgen05 on sm_90a",
        Check(
            FindingKind::Target,
            Target::Sm90a,
            |k, _, _| ptx!(k, tcgen05.fence::before_thread_sync),
        ),
    ),
    (
        "wgmma on sm_100a",
        Check(FindingKind::Target, Target::Sm100a, |k, _, _| ptx!(k, wgmma.fence.sync.aligned)),
    ),
    ("an `f32` register in `add.s32`", Rustc("wrong_operand_type")),
    ("a shared address in `ld.global`", Rustc("wrong_state_space")),
    ("a wrong vector length", Rustc("wrong_vector_length")),
    ("a misspelt modifier", Rustc("misspelt_modifier")),
    ("`bar.sync 99`", Check(FindingKind::Operand, Target::Sm90a, |k, _, _| ptx!(k, bar.sync 99))),
    (
        "`setmaxnreg` of 1000",
        Check(
            FindingKind::Operand,
            Target::Sm90a,
            |k, _, _| ptx!(k, setmaxnreg.inc.sync.aligned.u32 1000),
        ),
    ),
    ("an unmerged predicated load stored", Check(FindingKind::Undefined, Target::Sm90a, unmerged)),
    (
        "a register never written",
        Check(FindingKind::Unwritten, Target::Sm90a, |k, out, _| {
            ptx!(k, st.global.u32[out], k.reg::<u32>())
        }),
    ),
    ("mixed `cta_group`", Check(FindingKind::Mixed, Target::Sm100a, mixed)),
];

fn unmerged(k: &Kernel, data: Ptr<u32>, tid: Reg<u32>) {
    let x = k.reg::<u32>();
    let p = tid.lt(16);
    ptx!(k, {
        @p ld.global.u32 x, [data];
        st.global.u32 [data], x;
    });
}

fn mixed(k: &Kernel, _: Ptr<u32>, _: Reg<u32>) {
    ptx!(k, {
        tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;
        tcgen05.relinquish_alloc_permit.cta_group::2.sync.aligned;
    });
}

#[test]
fn all_fifteen_are_stopped_with_the_messages_that_the_docs_show() {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut table = String::new();
    for (mistake, stopped_by) in MISTAKES {
        let (who, message) = match stopped_by {
            Rustc(case) => {
                let errors =
                    std::fs::read_to_string(package.join(format!("tests/typed/ui/{case}.stderr")))
                        .unwrap();
                let errors: Vec<&str> =
                    errors.lines().filter(|line| line.starts_with("error")).collect();
                assert_eq!(
                    errors.len(),
                    2,
                    "{case} is refused once for `ptx!` and once for the builder"
                );
                ("rustc", errors[0].split_once(": ").unwrap().1.to_owned())
            }
            Check(kind, target, body) => {
                let findings = findings_on(target, body);
                assert_kinds(&findings, &[kind]);
                assert_eq!(findings[0].location.as_ref().unwrap().file, file!());
                ("the kernel's check", findings[0].message.clone())
            }
        };
        _ = writeln!(table, "| {mistake} | {who} | {message} |");
    }
    let docs = std::fs::read_to_string(package.join("../docs/checks.md")).unwrap();
    assert!(docs.contains(&table), "docs/checks.md should have:\n{table}");
}

#[test]
fn the_error_shows_the_write_the_use_and_both_mends() {
    tests::golden(
        "tests/checks/unmerged.txt",
        &findings_on(Target::Sm90a, unmerged)[0].to_string(),
    );
}
