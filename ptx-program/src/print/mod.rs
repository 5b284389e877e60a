//! A module as PTX text.
//!
//! Names that the model does not keep apart are made here: registers are numbered by type, labels by
//! their statement, and a function's variables get a number where two would share a name.

mod body;
mod variable;

use std::fmt::Write;

use rustc_hash::FxHashSet;

use crate::call_graph::addressed_in;
use crate::{Function, FunctionKind, Linkage, Module, Opaque, Parameter, Tuning, Variable};

/// A file's name as `.file` and `#line` can both hold it: printable ASCII, with no quote or escape.
pub fn printable_path(path: &str) -> String {
    let is_unfit = |c: char| !(' '..='~').contains(&c) || c == '"' || c == '?';
    path.replace('\\', "/").replace(is_unfit, "_")
}

#[doc(hidden)]
impl Module {
    /// Appends the module's text to `out`. With `line_info` it has `.file` and `.loc`, which give
    /// the innermost location of inlined code.
    pub fn print(&self, out: &mut String, line_info: bool) {
        let printer = Printer { module: self, names: variable_names(self), line_info };
        let is_sampler = |variable: &Variable| variable.opaque == Some(Opaque::Sampler);
        let mode = if self.variables.iter().any(is_sampler) { ", texmode_independent" } else { "" };
        _ = writeln!(out, ".version {}\n.target {}{mode}", self.version, self.target);
        out.push_str(".address_size 64\n");

        // A function is declared before whatever names it. The last body can name no later one.
        let earlier = &self.functions[..self.functions.len().saturating_sub(1)];
        let addressed: FxHashSet<_> =
            self.addressed_in_data().chain(earlier.iter().flat_map(addressed_in)).collect();
        for (id, function) in self.function_ids().zip(&self.functions) {
            if function.kind == FunctionKind::Func
                || !function.is_defined
                || addressed.contains(&id)
            {
                printer.header(out, function, &body::register_names(function));
                out.push_str(";\n");
            }
        }
        for id in self.variable_ids().filter(|&id| self[id].owner.is_none()) {
            printer.definition(out, id);
        }
        for function in self.functions.iter().filter(|function| function.is_defined) {
            printer.function(out, function);
        }
        for function in &self.functions {
            if let Some(original) = function.alias_of {
                _ = writeln!(out, ".alias {}, {};", function.name, self[original].name);
            }
        }
        let mut files: Vec<_> = self.files.iter().filter(|_| line_info).collect();
        files.sort_unstable();
        for (number, path) in files {
            _ = writeln!(out, ".file {number} \"{}\"", printable_path(path));
        }
    }
}

struct Printer<'a> {
    module: &'a Module,
    /// The name of each variable.
    names: Vec<String>,
    line_info: bool,
}

/// Scopes are flattened, so a function's variable must not share its name with another of that
/// function, or with anything of the module.
fn variable_names(module: &Module) -> Vec<String> {
    let functions = module.functions.iter().map(|function| &function.name);
    let globals = module.variables.iter().filter(|it| it.owner.is_none()).map(|it| &it.name);
    let of_module: FxHashSet<_> = functions.chain(globals).collect();
    let mut taken = FxHashSet::default();
    let names = module.variables.iter().enumerate().map(|(index, Variable { name, owner, .. })| {
        let is_free = name != "_" && !of_module.contains(name) && taken.insert((owner, name));
        if owner.is_none() || is_free { name.clone() } else { format!("{name}${index}") }
    });
    names.collect()
}

fn linkage(linkage: Linkage) -> &'static str {
    match linkage {
        Linkage::Internal => "",
        Linkage::Extern => ".extern ",
        Linkage::Visible => ".visible ",
        Linkage::Weak => ".weak ",
        Linkage::Common => ".common ",
    }
}

impl Printer<'_> {
    fn header(&self, out: &mut String, function: &Function, registers: &body::RegisterNames) {
        let parameters = |out: &mut String, list: &[Parameter], indent: &str| {
            for (at, &parameter) in list.iter().enumerate() {
                out.push_str(if at == 0 { "" } else { "," });
                out.push_str(if at > 0 && indent.is_empty() { " " } else { indent });
                match parameter {
                    Parameter::Variable(id) => self.declaration(out, id),
                    Parameter::Register(id) => {
                        _ = write!(out, ".reg .{} ", function[id].ty);
                        registers.write(out, id);
                    }
                }
            }
        };
        out.push_str(linkage(function.linkage));
        out.push_str(if function.kind == FunctionKind::Entry { ".entry " } else { ".func " });
        if !function.results.is_empty() {
            out.push('(');
            parameters(out, &function.results, "");
            out.push_str(") ");
        }
        _ = write!(out, "{}(", function.name);
        parameters(out, &function.parameters, "\n\t");
        out.push(')');
        tuning(out, function.tuning);
    }
}

fn tuning(out: &mut String, tuning: Tuning) {
    let Tuning {
        max_registers,
        max_threads,
        required_threads,
        min_blocks_per_multiprocessor,
        min_block_memory,
        required_cluster,
        max_cluster_rank,
        explicit_cluster,
        blocks_are_clusters,
        no_return,
    } = tuning;
    let count = |count: Option<u32>| count.map(|count| format!(" {count}"));
    let extents = |extents: Option<[u32; 3]>| extents.map(|[x, y, z]| format!(" {x}, {y}, {z}"));
    let flag = |is_set: bool| is_set.then(String::new);
    let directives = [
        (".maxnreg", count(max_registers)),
        (".maxntid", extents(max_threads)),
        (".reqntid", extents(required_threads)),
        (".minnctapersm", count(min_blocks_per_multiprocessor)),
        (".minperctamemory", count(min_block_memory)),
        (".explicitcluster", flag(explicit_cluster)),
        (".reqnctapercluster", extents(required_cluster)),
        (".maxclusterrank", count(max_cluster_rank)),
        (".blocksareclusters", flag(blocks_are_clusters)),
        (".noreturn", flag(no_return)),
    ];
    for (directive, value) in directives {
        if let Some(value) = value {
            _ = write!(out, "\n{directive}{value}");
        }
    }
}
