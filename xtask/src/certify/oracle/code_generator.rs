//! The whole of ptxas. It drops dead code unchecked, so every operand is loaded or stored.

use std::fmt::Write;

use anyhow::Result;
use ptx_table::{Role, Target, Type, Version};
use ptx_toolkit::Ptxas;

use super::complaint;
use crate::certify::statement::{
    CALL_SYMBOL, CLOSE_KERNEL, Company, Statement, module_header, open_kernel,
};

/// A call's argument is live only before a call, and its result only after one.
const CALLEES: &str = "\
.func (.param .align 16 .b8 result[64]) give() { st.param.b32 [result], 1; ret; }
.func take(.param .align 16 .b8 argument[64]) {
.reg .b32 %word; ld.param.b32 %word, [argument]; st.global.b32 [global_symbol], %word; ret; }
";

/// Takes `statements` to a cubin, or gives ptxas' first complaint.
pub fn assemble(
    ptxas: &Ptxas,
    target: Target,
    version: Version,
    statements: &[&Statement],
) -> Result<Result<(), String>> {
    Ok(complaint(ptxas.assemble(&module(target, version, statements), target))?.map(drop))
}

/// A module in which every one of `statements` is live.
pub fn module(target: Target, version: Version, statements: &[&Statement]) -> String {
    let mut out = module_header(target, version) + CALLEES;
    let kernels = Company::kernels(statements, |statement| statement.company);
    for (number, kernel) in kernels.enumerate() {
        open_kernel(&mut out, number, version);
        // An address that differs by thread keeps the operands out of uniform registers.
        out.push_str(
            ".reg .b64 %data; .reg .b32 %word; ld.param.u64 %data, [data];
mov.u32 %word, %tid.x; mad.wide.u32 %data, %word, 65536, %data;\n",
        );
        let mut offsets = (0_usize..).step_by(16);
        for statement in kernel {
            let except = |role| statement.registers.iter().filter(move |(.., own)| *own != role);
            for (&(at, ty, _), offset) in except(Role::Destination).zip(&mut offsets) {
                _ = match ty {
                    Type::Pred => writeln!(
                        out,
                        "ld.global.b32 %word, [%data+{offset}]; setp.ne.b32 %pred_{at}, %word, 0;"
                    ),
                    _ => writeln!(out, "ld.global.b{} %{ty}_{at}, [%data+{offset}];", ty.bits()),
                };
            }
            let text = &statement.text;
            let declared = format!(".param .align 16 .b8 {CALL_SYMBOL}[64];");
            _ = match (text.contains(CALL_SYMBOL), except(Role::Source).next()) {
                (false, _) => writeln!(out, "{text}"),
                (true, Some(_)) => {
                    writeln!(out, "{{ {declared} call ({CALL_SYMBOL}), give; {text} }}")
                }
                (true, None) => {
                    writeln!(out, "{{ {declared} {text} call take, ({CALL_SYMBOL}); }}")
                }
            };
            for (&(at, ty, _), offset) in except(Role::Source).zip(&mut offsets) {
                _ = match ty {
                    Type::Pred => writeln!(out, "@%pred_{at} st.global.b32 [%data+{offset}], 1;"),
                    _ => writeln!(out, "st.global.b{} [%data+{offset}], %{ty}_{at};", ty.bits()),
                };
            }
        }
        out.push_str(CLOSE_KERNEL);
    }
    out
}
