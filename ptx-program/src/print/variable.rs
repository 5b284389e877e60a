//! Variables and their initialisers.

use std::fmt::Write;

use ptx_table::Type;
use rustc_hash::FxHashMap;

use super::{Printer, linkage};
use crate::{Opaque, Relocation, Symbol, Variable, VariableId};

fn element_bytes(variable: &Variable) -> u64 {
    variable.ty.bits().div_ceil(8).into()
}

/// What follows the state space in a declaration. A vector is declared as an aligned array.
pub(super) fn type_and_name(out: &mut String, variable: &Variable, name: &str) {
    let Variable { ty, size, align, .. } = *variable;
    let element = element_bytes(variable);
    _ = match variable.opaque {
        Some(Opaque::Texture) => write!(out, ".texref {name}"),
        Some(Opaque::Sampler) => write!(out, ".samplerref {name}"),
        Some(Opaque::Surface) => write!(out, ".surfref {name}"),
        None if is_scalar(variable) => write!(out, ".{ty} {name}"),
        None if size == 0 => write!(out, ".align {align} .{ty} {name}[]"),
        None => write!(out, ".align {align} .{ty} {name}[{}]", size / element),
    };
}

fn is_scalar(variable: &Variable) -> bool {
    [variable.size, variable.align.into()] == [element_bytes(variable); 2]
}

impl Printer<'_> {
    pub(super) fn declaration(&self, out: &mut String, id: VariableId) {
        _ = write!(out, ".{} ", self.module[id].space);
        type_and_name(out, &self.module[id], &self.names[id.index()]);
    }

    /// A whole line, with the linkage and the initialiser.
    pub(super) fn definition(&self, out: &mut String, id: VariableId) {
        let variable = &self.module[id];
        out.push_str(linkage(variable.linkage));
        self.declaration(out, id);
        if let Some(bytes) = variable.initializer.as_ref().filter(|_| variable.opaque.is_none()) {
            let [open, close] = if is_scalar(variable) { [""; 2] } else { ["{", "}"] };
            _ = write!(out, " = {open}");
            self.elements(out, variable, bytes);
            out.push_str(close);
        }
        out.push_str(";\n");
    }

    fn elements(&self, out: &mut String, variable: &Variable, bytes: &[u8]) {
        let relocations: FxHashMap<_, _> =
            variable.relocations.iter().map(|it| (it.offset as usize, it)).collect();
        let end = relocations.keys().map(|offset| offset + 1).fold(bytes.len().max(1), usize::max);
        let width = element_bytes(variable) as usize;
        for offset in (0..end).step_by(width) {
            out.push_str(if offset == 0 { "" } else { ", " });
            let own = bytes.iter().skip(offset).take(width).rev();
            let bits = own.fold(0_u128, |bits, &byte| bits << 8 | u128::from(byte));
            _ = match (relocations.get(&offset), variable.ty) {
                (Some(relocation), _) => self.address(out, relocation),
                (None, Type::F32) => write!(out, "0f{bits:08X}"),
                (None, Type::F64) => write!(out, "0d{bits:016X}"),
                (None, _) => write!(out, "{bits}"),
            };
        }
    }

    fn address(&self, out: &mut String, relocation: &Relocation) -> std::fmt::Result {
        let Relocation { offset: _, size, symbol, generic, addend, shift } = *relocation;
        let name = match symbol {
            Symbol::Variable(id) => &self.names[id.index()],
            Symbol::Function(id) => &self.module[id].name,
        };
        let mut address = if generic { format!("generic({name})") } else { name.clone() };
        if addend != 0 {
            write!(address, "+{addend}")?;
        }
        match size == 1 || shift > 0 {
            true => write!(out, "{:#X}({address})", 0xff_u64 << shift),
            false => out.write_str(&address),
        }
    }
}
