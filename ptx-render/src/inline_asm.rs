//! A helper's C++ text.
//!
//! Predicates, bytes and 128-bit values have no constraint letter, so they cross into the block in
//! a *carrier* and are moved to a register declared there. The block reads every input before the
//! instruction and writes every carried output after it, so no output is ever early-clobbered.

use std::fmt::Write;

use ptx_table::{Effect, Role, Transfer, Variation};

use crate::helper::identifier;
use crate::{Binding, CudaType, Helper, Predication, write_statement};

/// An `asm` statement under construction.
#[derive(Default)]
struct Block {
    /// Constraint and expression. Outputs are all added first, so an index is an operand's number.
    operands: Vec<String>,
    outputs: usize,
    before: String,
    after: String,
    setup: String,
    teardown: String,
}

impl Block {
    /// The one place where operands are numbered.
    fn add(&mut self, mode: &str, letter: char, expression: &str) -> String {
        self.operands.push(format!("\"{mode}{letter}\"({expression})"));
        self.outputs += usize::from(!mode.is_empty());
        format!("%{}", self.operands.len() - 1)
    }

    /// Passes the parameter `name`, and returns the text that stands for it in the instruction.
    fn pass(&mut self, name: &str, ty: CudaType, read: bool, written: bool) -> String {
        let mode = match (written, read) {
            (false, _) => "",
            (true, false) => "=",
            (true, true) => "+",
        };
        let letter = ty.constraint();
        let Some((held, carrier)) = ty.carried() else { return self.add(mode, letter, name) };
        let inner = format!("t_{name}");
        let outer = if carrier.ty.bits() < held.bits() {
            let halves = ["lo", "hi"].map(|half| self.add(mode, letter, &format!("{name}.{half}")));
            format!("{{{}}}", halves.join(", "))
        } else {
            self.carry(name, CudaType::of(carrier.ty), mode)
        };
        _ = write!(self.before, ".reg .{held} {inner}; ");
        if read {
            _ = write!(self.before, "{}; ", transfer(carrier.unpack, &inner, &outer));
        }
        if written {
            _ = write!(self.after, " {};", transfer(carrier.pack, &outer, &inner));
        }
        inner
    }

    /// Passes `name` in a wider integer, seeded from the old value wherever that is read.
    fn carry(&mut self, name: &str, carrier: CudaType, mode: &str) -> String {
        let ty = carrier.name();
        let letter = carrier.constraint();
        if mode.is_empty() {
            return self.add(mode, letter, &format!("({ty}){name}"));
        }
        let seed = if mode == "+" { format!(" = {name}") } else { String::new() };
        _ = writeln!(self.setup, "  {ty} {name}_carrier{seed};");
        _ = writeln!(self.teardown, "  {name} = {name}_carrier;");
        self.add(mode, letter, &format!("{name}_carrier"))
    }
}

fn transfer(Transfer { opcode, before, after }: Transfer, to: &str, from: &str) -> String {
    let constants =
        |list: &[i64]| -> String { list.iter().map(|value| format!(", {value}")).collect() };
    format!("{opcode} {to}{}, {from}{}", constants(before), constants(after))
}

impl Helper<'_> {
    /// Appends the function's definition.
    pub fn write_definition(&self, out: &mut String) {
        let names = self.operand_names();
        let (block, statement) = self.block(&names);
        self.write_header(out, &names);
        out.push_str(&block.setup);

        let is_volatile = |binding| matches!(binding, Binding::Special(special) if special.variation() == Variation::Volatile);
        let (volatile, clobber) = match self.form.effect() {
            Effect::Pure => (self.places.iter().any(|place| is_volatile(place.binding)), false),
            Effect::Volatile | Effect::Collective => (true, false),
            Effect::Memory | Effect::Control => (true, true),
        };
        out.push_str(if volatile { "  asm volatile(" } else { "  asm(" });
        // Braces scope the block's registers, so that the helper can be inlined twice.
        _ = match block.before.is_empty() {
            true => write!(out, "\"{statement}\""),
            false => write!(out, "\"{{ {}{statement}{} }}\"", block.before, block.after),
        };
        let (outputs, inputs) = block.operands.split_at(block.outputs);
        let clobbers = clobber.then(|| "\"memory\"".to_owned());
        for list in [outputs.join(", "), inputs.join(", ")].into_iter().chain(clobbers) {
            _ = write!(out, "\n      :{}{list}", if list.is_empty() { "" } else { " " });
        }
        _ = writeln!(out, ");\n{}}}", block.teardown);
    }

    /// Each leaf's name in C++: the manual's, numbered where several share it.
    fn operand_names(&self) -> Vec<String> {
        let leaves = self.leaves();
        let names = leaves.iter().enumerate().map(|(at, leaf)| {
            let count =
                |among: &[ptx_table::Leaf]| among.iter().filter(|l| l.name == leaf.name).count();
            match count(leaves) {
                1 => identifier(leaf.name),
                _ => format!("{}_{}", identifier(leaf.name), count(&leaves[..at])),
            }
        });
        names.collect()
    }

    fn write_header(&self, out: &mut String, names: &[String]) {
        let mut constants = Vec::new();
        let mut offsets = Vec::new();
        let mut parameters = Vec::new();
        for ((leaf, place), name) in self.leaves().iter().zip(&self.places).zip(names) {
            match place.binding {
                Binding::Parameter(ty) => {
                    let reference = if leaf.role == Role::Source { "" } else { "&" };
                    parameters.push(format!("{}{reference} {name}", ty.name()));
                }
                Binding::Template => constants.push(format!("long long {name}")),
                Binding::Sink | Binding::Special(_) => {}
            }
            offsets.extend(leaf.takes_offset().then(|| format!("int {name}_offset = 0")));
        }
        parameters.extend((self.predication != Predication::None).then(|| "bool guard".to_owned()));
        constants.append(&mut offsets);
        if !constants.is_empty() {
            _ = writeln!(out, "template <{}>", constants.join(", "));
        }
        let name = self.name();
        let parameters = parameters.join(", ");
        _ = writeln!(out, "static __device__ __forceinline__ void {name}({parameters}) {{");
    }

    fn block(&self, names: &[String]) -> (Block, String) {
        let leaves = self.leaves();
        let mut block = Block::default();
        let mut texts = vec![String::new(); leaves.len()];
        // Outputs are numbered before inputs, and PTX too puts what it writes first.
        for at in 0..leaves.len() {
            let leaf = &leaves[at];
            let name = &names[at];
            texts[at] = match self.places[at].binding {
                Binding::Parameter(ty) => {
                    block.pass(name, ty, self.reads(leaf.role), leaf.role != Role::Source)
                }
                Binding::Template => block.add("", 'n', name),
                Binding::Sink => "_".to_owned(),
                Binding::Special(special) => format!("%{special}"),
            };
            if leaf.takes_offset() {
                let offset = block.add("", 'n', &format!("{name}_offset"));
                _ = write!(texts[at], "+{offset}");
            }
        }
        let mut statement = String::new();
        if self.predication != Predication::None {
            _ = write!(statement, "@{} ", block.pass("guard", CudaType::Bool, true, false));
        }
        let decoration = |at: usize| self.places[at].decoration;
        write_statement(&mut statement, self.form, leaves, decoration, |out, at| {
            out.push_str(&texts[at])
        });
        (block, statement)
    }
}
