//! The headers of kernels and functions, and aliases.

use ptx_table::limits::CLUSTERS;
use ptx_table::{Availability, TargetSet};

use super::call::Prototype;
use super::declaration::{Declaration, Specifiers};
use super::lexer::{Kind, Token};
use super::names::Meaning;
use super::{Parsed, Parser, fail};
use crate::{
    Diagnostic, Function, FunctionId, FunctionKind, Linkage, Parameter, RegisterId, Tuning,
};

const AMPERE: Availability = Availability::on(TargetSet::from_number(80));

/// What a function and a `.callprototype` both say.
pub(super) struct Header<'a> {
    pub name: Token<'a>,
    pub results: Vec<Declaration<'a>>,
    pub parameters: Vec<Declaration<'a>>,
    tuning: Tuning,
}

impl<'a> Parser<'a> {
    pub(super) fn function_directive(&mut self, linkage: Linkage) -> Parsed {
        let kind = match self.advance().text {
            ".entry" => FunctionKind::Entry,
            _ => FunctionKind::Func,
        };
        let header = self.header(kind)?;
        let name = header.name;
        let is_defined = self.token.is(b'{');
        if !is_defined && !self.eat(b';') && (linkage != Linkage::Extern || !self.starts_line()) {
            return self.expected("a body or `;`");
        }
        if is_defined && linkage == Linkage::Extern {
            return fail(name.span, "an `.extern` function cannot have a body");
        }
        let function = Function {
            span: name.span,
            is_defined,
            tuning: header.tuning,
            ..Function::new(name.text.to_owned(), kind, linkage)
        };
        let Some(id) = self.add_function(name, function, Prototype::of(&header)) else {
            return Ok(());
        };
        // An `.extern` function can be declared within another.
        let outer = self.current.replace(id);
        if is_defined {
            self.location = None;
            self.names.open(name.span);
        }
        self.function().results = self.bind(&header.results);
        self.function().parameters = self.bind(&header.parameters);
        if is_defined {
            self.body();
            self.end_function();
        }
        self.current = outer;
        Ok(())
    }

    /// Enters `function` in the module, unless it only repeats a declaration.
    fn add_function(
        &mut self,
        name: Token<'a>,
        function: Function,
        prototype: Prototype,
    ) -> Option<FunctionId> {
        let new = FunctionId(self.module.functions.len() as u32);
        if let Some(Meaning::Function(id)) = self.names.find(name.text).map(|found| found.meaning) {
            let earlier = &self.module[id];
            let fault = if earlier.is_defined || earlier.alias_of.is_some() {
                "is defined already"
            } else if earlier.kind != function.kind || *self.prototypes[id.index()] != prototype {
                "does not match its earlier declaration"
            } else if function.is_defined {
                self.module.functions[id.index()] = function;
                return Some(id);
            } else {
                return None;
            };
            let error = Diagnostic::new(name.span, format!("`{}` {fault}", name.text));
            self.errors.push(error.with_related(earlier.span, "the earlier one"));
        } else {
            let declared = self.names.declare(name, None, Meaning::Function(new));
            self.absorb(declared);
        }
        self.module.functions.push(function);
        self.add_prototype(prototype);
        Some(new)
    }

    fn bind(&mut self, declarations: &[Declaration<'a>]) -> Vec<Parameter> {
        let mut parameters = Vec::new();
        for declaration in declarations {
            let name = declaration.name;
            let Specifiers { space, ty, lanes, .. } = declaration.specifiers;
            let variable = space.map(|space| {
                let variable = self.new_variable(declaration, space, Linkage::Internal);
                self.module.add_variable(variable)
            });
            let is_named = self.function().is_defined && name.text != "_";
            if is_named {
                let meaning = variable.map_or(Meaning::Register { ty, lanes }, Meaning::Variable);
                let declared = self.names.declare(name, None, meaning);
                self.absorb(declared);
            }
            if let Some(variable) = variable {
                parameters.push(Parameter::Variable(variable));
                continue;
            }
            let first = match self.names.find(name.text).filter(|_| is_named) {
                Some(found) => self.register(name.text, found, ty, lanes),
                None => self.new_registers(name.text, ty, lanes),
            };
            let elements = (first.0..first.0 + u32::from(lanes)).map(RegisterId);
            parameters.extend(elements.map(Parameter::Register));
        }
        parameters
    }

    pub(super) fn header(&mut self, kind: FunctionKind) -> Parsed<Header<'a>> {
        if self.token.text == ".attribute" {
            self.attribute()?;
        }
        let results = match kind {
            FunctionKind::Entry => Vec::new(),
            FunctionKind::Func => self.parenthesized(Self::parameter)?,
        };
        let name = self.expect_kind(Kind::Name, "a name")?;
        let parameters = self.parenthesized(Self::parameter)?;
        for Declaration { name, specifiers, size, .. } in &parameters {
            if kind == FunctionKind::Entry && (specifiers.space.is_none() || *size == 0) {
                self.report(name.span, "a kernel's parameter must be a `.param` of known size");
            }
        }
        if results.len() > 1 && results.iter().any(|result| result.specifiers.space.is_some()) {
            self.report(
                name.span,
                "a function with several results must return them in `.reg` space",
            );
        }
        let tuning = self.tuning(kind)?;
        let clash = if tuning.no_return && !results.is_empty() {
            "a result and `.noreturn`"
        } else if tuning.max_threads.is_some() && tuning.required_threads.is_some() {
            "`.maxntid` and `.reqntid`"
        } else if tuning.max_cluster_rank.is_some() && tuning.required_cluster.is_some() {
            "`.maxclusterrank` and `.reqnctapercluster`"
        } else {
            ""
        };
        if !clash.is_empty() {
            self.report(name.span, format!("`{}` cannot have both {clash}", name.text));
        }
        if tuning.blocks_are_clusters
            && tuning.required_threads.and(tuning.required_cluster).is_none()
        {
            self.report(
                name.span,
                "`.blocksareclusters` needs `.reqntid` and `.reqnctapercluster`",
            );
        }
        Ok(Header { name, results, parameters, tuning })
    }

    fn tuning(&mut self, kind: FunctionKind) -> Parsed<Tuning> {
        let mut tuning = Tuning::default();
        loop {
            let Token { text, span, .. } = self.token;
            let (what, owner, availability) = match text {
                ".pragma" => {
                    self.pragma()?;
                    continue;
                }
                ".language" => {
                    self.language()?;
                    continue;
                }
                ".minperctamemory" => {
                    ("`.minperctamemory`", FunctionKind::Entry, AMPERE.since(9, 4))
                }
                ".maxnreg" | ".maxntid" | ".reqntid" | ".minnctapersm" => {
                    ("this directive", FunctionKind::Entry, Availability::EVERYWHERE)
                }
                ".reqnctapercluster" | ".maxclusterrank" | ".explicitcluster" => {
                    ("a cluster directive", FunctionKind::Entry, CLUSTERS)
                }
                ".blocksareclusters" => {
                    ("`.blocksareclusters`", FunctionKind::Entry, CLUSTERS.since(9, 0))
                }
                ".noreturn" => {
                    ("`.noreturn`", FunctionKind::Func, Availability::EVERYWHERE.since(6, 4))
                }
                ".abi_preserve" | ".abi_preserve_control" => {
                    ("an ABI directive", FunctionKind::Func, AMPERE.since(9, 0))
                }
                _ => return Ok(tuning),
            };
            self.advance();
            self.require(span, what, availability);
            if owner != kind {
                let owner = if owner == FunctionKind::Entry { "an `.entry`" } else { "a `.func`" };
                self.report(span, format!("only {owner} can have `{text}`"));
            }
            match text {
                ".maxnreg" => tuning.max_registers = Some(self.positive()?),
                ".maxntid" => tuning.max_threads = Some(self.extents()?),
                ".reqntid" => tuning.required_threads = Some(self.extents()?),
                ".minnctapersm" => tuning.min_blocks_per_multiprocessor = Some(self.positive()?),
                ".reqnctapercluster" => tuning.required_cluster = Some(self.extents()?),
                ".maxclusterrank" => tuning.max_cluster_rank = Some(self.literal("a count")?),
                ".minperctamemory" => tuning.min_block_memory = Some(self.literal("a size")?),
                ".explicitcluster" => tuning.explicit_cluster = true,
                ".blocksareclusters" => tuning.blocks_are_clusters = true,
                ".noreturn" => tuning.no_return = true,
                _ => drop(self.literal::<u32>("a count of registers")?),
            }
        }
    }

    pub(super) fn positive(&mut self) -> Parsed<u32> {
        let count = self.literal("a count")?;
        if count == 0 {
            self.report(self.previous, "this count must be at least 1");
        }
        Ok(count)
    }

    fn extents(&mut self) -> Parsed<[u32; 3]> {
        match self.list(Self::positive)?[..] {
            [x] => Ok([x, 1, 1]),
            [x, y] => Ok([x, y, 1]),
            [x, y, z] => Ok([x, y, z]),
            _ => fail(self.previous, "there are at most three extents"),
        }
    }

    /// Reads the name of a `.func` that has been declared.
    pub(super) fn callable(&mut self) -> Parsed<FunctionId> {
        let name = self.expect_kind(Kind::Name, "a function")?;
        match self.names.find(name.text).ok_or_else(|| self.names.undeclared(name))?.meaning {
            Meaning::Function(id) if self.module[id].kind == FunctionKind::Func => Ok(id),
            Meaning::Function(_) => {
                fail(name.span, format!("`{}` is a kernel, not a `.func`", name.text))
            }
            _ => fail(name.span, format!("`{}` is not a function", name.text)),
        }
    }

    pub(super) fn alias(&mut self) -> Parsed {
        self.advance();
        let span = self.token.span;
        let alias = self.callable()?;
        self.expect(b',')?;
        let original = self.callable()?;
        if self.module[alias].is_defined || self.module[alias].alias_of.is_some() {
            return fail(span, format!("`{}` is defined already", self.module[alias].name));
        }
        if !self.have_one_prototype(alias, original) {
            return fail(span, "an alias must have the parameters and results of its function");
        }
        self.module.functions[alias.index()].alias_of = Some(original);
        self.end_statement()
    }

    pub(super) fn check_aliases(&mut self) {
        for function in &self.module.functions {
            let original = function.alias_of.map(|id| &self.module[id]);
            if let Some(original) = original.filter(|original| !original.is_defined) {
                let message = format!("this is an alias of `{}`, which has no body", original.name);
                self.errors.push(Diagnostic::new(function.span, message));
            }
        }
    }
}
