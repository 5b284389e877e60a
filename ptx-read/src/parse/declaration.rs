//! Declarations of registers, variables and parameters.

use ptx_table::{Availability, Space, TargetSet, Type};

use super::lexer::{Kind, Token};
use super::names::Meaning;
use super::{Parsed, Parser, fail};
use crate::{Linkage, Opaque, Span, Variable, VariableId, limits};

/// What comes before the names in a declaration.
#[derive(Clone, Copy)]
pub(super) struct Specifiers {
    /// `None` for `.reg`.
    pub space: Option<Space>,
    pub ty: Type,
    pub lanes: u8,
    opaque: Option<Opaque>,
    align: Option<u32>,
}

/// One declared name.
pub(super) struct Declaration<'a> {
    pub specifiers: Specifiers,
    pub name: Token<'a>,
    /// The count of `name<count>`.
    count: Option<u32>,
    /// The lengths of an array, outermost first. The first is 0 if it is left open.
    pub dimensions: Vec<u64>,
    pub size: u64,
}

impl Specifiers {
    fn element_size(&self) -> u32 {
        u32::from(self.ty.bits().div_ceil(8)) * u32::from(self.lanes)
    }

    pub fn align(&self) -> u32 {
        self.align.unwrap_or(self.element_size())
    }
}

fn state_space(word: &str) -> Option<Option<Space>> {
    Some(match word {
        ".reg" => None,
        ".param" => Some(Space::Param),
        ".global" => Some(Space::Global),
        ".const" => Some(Space::Const),
        ".shared" => Some(Space::Shared),
        ".local" => Some(Space::Local),
        _ => return None,
    })
}

impl<'a> Parser<'a> {
    pub(super) fn at_declaration(&self) -> bool {
        state_space(self.token.text).is_some() || self.token.text == ".align"
    }

    /// Reads `.space .type a, b[4] = {...};`.
    pub(super) fn declarations(&mut self, linkage: Linkage) -> Parsed {
        let start = self.token.span;
        let specifiers = self.specifiers()?;
        let misplaced = match (specifiers.space, self.current, linkage) {
            (None | Some(Space::Local | Space::Param), None, _) => Some("within a function"),
            (_, Some(_), _) if specifiers.opaque.is_some() => Some("at module scope"),
            (Some(Space::Global), _, _) => None,
            (_, _, Linkage::Common) => Some("in `.global` space"),
            _ => None,
        };
        if let Some(place) = misplaced {
            self.report(start.to(self.previous), format!("this can be declared only {place}"));
        }
        self.list(|this| this.declare(specifiers, linkage))?;
        self.end_statement()
    }

    fn declare(&mut self, specifiers: Specifiers, linkage: Linkage) -> Parsed {
        let declaration = self.declarator(specifiers)?;
        let Declaration { name, count, .. } = declaration;
        if name.text == "_" {
            return fail(name.span, "`_` is the sink, and cannot be declared");
        }
        let Some(space) = specifiers.space else {
            if self.current.is_some() {
                let meaning = Meaning::Register { ty: specifiers.ty, lanes: specifiers.lanes };
                let declared = self.names.declare(name, count, meaning);
                self.absorb(declared);
            }
            return Ok(());
        };
        let variable = self.new_variable(&declaration, space, linkage);
        if count.is_some() {
            self.names.templates.push(variable);
            let template = Meaning::Template(self.names.templates.len() as u32 - 1);
            return self.names.declare(name, count, template);
        }
        let id = match self.redeclared(&variable) {
            Some(id) if linkage == Linkage::Extern => id,
            Some(id) => {
                self.module.variables[id.index()] = variable;
                id
            }
            None => {
                let id = self.add_local_or_global(variable);
                let declared = self.names.declare(name, None, Meaning::Variable(id));
                self.absorb(declared);
                id
            }
        };
        if self.token.is(b'=') {
            if linkage == Linkage::Extern || !matches!(space, Space::Global | Space::Const) {
                let message =
                    "only the definition of a global or const variable has an initialiser";
                return fail(self.token.span, message);
            }
            self.advance();
            self.initializer(id, &declaration)?;
        }
        if self.module[id].size == 0 && linkage != Linkage::Extern {
            self.report(
                name.span,
                format!("`{}` needs a length, as it is not `.extern`", name.text),
            );
        }
        Ok(())
    }

    /// The variable that `new` declares again, where one of the two is only `.extern`.
    fn redeclared(&self, new: &Variable) -> Option<VariableId> {
        let Meaning::Variable(id) = self.names.find(&new.name)?.meaning else { return None };
        let old = &self.module[id];
        let alike = (old.owner, old.space, old.ty) == (new.owner, new.space, new.ty)
            && (old.size == new.size || old.size == 0 || new.size == 0);
        (alike && [old.linkage, new.linkage].contains(&Linkage::Extern)).then_some(id)
    }

    pub(super) fn new_variable(
        &self,
        declaration: &Declaration<'_>,
        space: Space,
        linkage: Linkage,
    ) -> Variable {
        Variable {
            name: declaration.name.text.to_owned(),
            span: declaration.name.span,
            space,
            linkage,
            owner: self.current,
            ty: declaration.specifiers.ty,
            opaque: declaration.specifiers.opaque,
            size: declaration.size,
            align: declaration.specifiers.align(),
            initializer: None,
            relocations: Vec::new(),
            location: None,
        }
    }

    /// Adds a variable that is not a parameter, and lists it in the function that owns it.
    pub(super) fn add_local_or_global(&mut self, variable: Variable) -> VariableId {
        let owner = variable.owner;
        let id = self.module.add_variable(variable);
        if let Some(owner) = owner {
            self.module.functions[owner.index()].variables.push(id);
        }
        id
    }

    pub(super) fn parameter(&mut self) -> Parsed<Declaration<'a>> {
        if !matches!(self.token.text, ".param" | ".reg" | ".align") {
            return self.expected("`.param` or `.reg`");
        }
        let specifiers = self.specifiers()?;
        // What a pointer points to is only a hint.
        if self.eat_word(".ptr") && state_space(self.token.text).is_some() {
            self.advance();
        }
        if self.eat_word(".align") {
            self.alignment()?;
        }
        let declaration = self.declarator(specifiers)?;
        match declaration.count {
            Some(_) => fail(declaration.name.span, "a parameter cannot be `name<count>`"),
            None => Ok(declaration),
        }
    }

    fn specifiers(&mut self) -> Parsed<Specifiers> {
        let mut space = None;
        let mut align = None;
        let mut lanes = 1;
        let (ty, opaque) = loop {
            let Token { text, span, .. } = self.token;
            match text {
                ".align" => align = Some(self.after_word(Self::alignment)?),
                ".attribute" => self.attribute()?,
                ".v2" | ".v4" | ".v8" if lanes == 1 => {
                    lanes = self.advance().text.as_bytes()[2] - b'0'
                }
                ".texref" => break (Type::B64, Some(Opaque::Texture)),
                ".samplerref" => break (Type::B64, Some(Opaque::Sampler)),
                ".surfref" => break (Type::B64, Some(Opaque::Surface)),
                _ if space.is_none() && state_space(text).is_some() => {
                    space = state_space(self.advance().text);
                }
                _ => match text.strip_prefix('.').and_then(|word| word.parse().ok()) {
                    Some(ty @ (Type::Bf16 | Type::Bf16x2)) => {
                        return fail(span, format!("declare a `.{ty}` as `.b{}`", ty.bits()));
                    }
                    Some(ty) => break (ty, None),
                    None => return self.expected("a type, such as `.b32`"),
                },
            }
        };
        let span = self.advance().span;
        let Some(space) = space else {
            return fail(span, "a state space must come before the type");
        };
        let specifiers = Specifiers { space, ty, lanes, opaque, align };
        self.check_type(specifiers, span);
        Ok(specifiers)
    }

    fn check_type(&mut self, specifiers: Specifiers, span: Span) {
        let Specifiers { space, ty, lanes, opaque, .. } = specifiers;
        if ty == Type::Pred && (space.is_some() || lanes > 1) {
            self.report(span, "a `.pred` can only be a scalar register");
        } else if opaque.is_some() && !matches!(space, Some(Space::Global | Space::Param)) {
            self.report(span, "an opaque type can only be in `.global` or `.param` space");
        } else if opaque == Some(Opaque::Sampler) && !self.independent_samplers {
            self.report(span, "a `.samplerref` needs `texmode_independent` in `.target`");
        } else if specifiers.element_size() > 16 {
            self.report(span, "a vector cannot be wider than 128 bits");
        } else if ty == Type::B128 {
            self.require(span, "`.b128`", ptx_table::limits::WIDE_REGISTERS);
        }
    }

    fn after_word<T>(&mut self, rest: fn(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.advance();
        rest(self)
    }

    fn alignment(&mut self) -> Parsed<u32> {
        let align: u32 = self.literal("an alignment")?;
        if !align.is_power_of_two() {
            self.report(self.previous, "an alignment must be a power of two");
        }
        Ok(align.checked_next_power_of_two().unwrap_or(1))
    }

    /// Reads `.attribute(...)`, which matters only to the loader.
    pub(super) fn attribute(&mut self) -> Parsed {
        self.advance();
        self.parenthesized(|this| {
            if this.eat_word(".unified") {
                let hopper = Availability::on(TargetSet::from_number(90)).since(8, 0);
                this.require(this.previous, "`.unified`", hopper);
                return this.parenthesized(Self::integer).map(drop);
            }
            this.expect_word(".managed")
        })
        .map(drop)
    }

    fn declarator(&mut self, specifiers: Specifiers) -> Parsed<Declaration<'a>> {
        let name = self.expect_kind(Kind::Name, "a name")?;
        let mut count = None;
        let mut dimensions = Vec::new();
        let mut size = u64::from(specifiers.element_size());
        if self.eat(b'<') {
            count = Some(self.literal("a count")?);
            self.expect(b'>')?;
        }
        let mut open = false;
        while count.is_none() && self.eat(b'[') {
            let length = match self.token.is(b']') && dimensions.is_empty() {
                true => 0,
                false => self.literal("a length")?,
            };
            self.expect(b']')?;
            open |= length == 0;
            size = size.saturating_mul(length.max(1));
            let bytes = limits::VARIABLE_BYTES;
            let depth = limits::NESTING;
            let fault = match () {
                () if specifiers.space.is_none() => "a register cannot be an array".to_owned(),
                () if length == 0 && !dimensions.is_empty() => "this length cannot be 0".to_owned(),
                () if size > bytes => format!("this array is past the limit of {bytes} bytes"),
                () if dimensions.len() == depth => format!("the limit is {depth} dimensions"),
                () => {
                    dimensions.push(length);
                    continue;
                }
            };
            return fail(name.span.to(self.previous), fault);
        }
        Ok(Declaration { specifiers, name, count, dimensions, size: if open { 0 } else { size } })
    }
}
