//! Initialisers, turned into bytes and the addresses that belong among them.

use ptx_table::{Space, Type};

use super::declaration::Declaration;
use super::expression::is_name;
use super::lexer::Kind;
use super::names::Meaning;
use super::{Parsed, Parser, fail};
use crate::{Constant, Relocation, Span, Symbol, VariableId, limits};

/// One level of braces: how many elements it can have (0 for any number), and how far apart.
struct Level {
    length: u64,
    stride: u64,
}

impl Parser<'_> {
    pub(super) fn initializer(&mut self, id: VariableId, declaration: &Declaration<'_>) -> Parsed {
        let ty = declaration.specifiers.ty;
        let lanes = declaration.specifiers.lanes;
        if self.module[id].opaque.is_some() {
            return self.opaque_fields();
        }
        if matches!(ty, Type::F16 | Type::F16x2 | Type::Pred) {
            return fail(self.previous, format!("a `.{ty}` variable cannot have an initialiser"));
        }
        let vector = (lanes > 1).then_some(u64::from(lanes));
        let mut levels = Vec::new();
        let mut stride = u64::from(ty.bits() / 8);
        for length in declaration.dimensions.iter().copied().chain(vector).rev() {
            levels.push(Level { length, stride });
            stride *= length;
        }
        levels.reverse();
        self.module.variables[id.index()].initializer = Some(Vec::new());
        let filled = self.elements(id, &levels, 0)?;
        if declaration.size == 0 {
            self.module.variables[id.index()].size = filled;
        }
        Ok(())
    }

    /// Reads what goes at `offset`, and returns how many bytes that spans.
    fn elements(&mut self, id: VariableId, levels: &[Level], offset: u64) -> Parsed<u64> {
        let Some((level, inner)) = levels.split_first() else {
            return self.element(id, offset).map(|()| 0);
        };
        self.expect(b'{')?;
        let mut count = 0;
        while !self.eat(b'}') {
            if count > 0 && !self.eat(b',') {
                return self.expected("`,` or `}`");
            }
            if count > 0 && count == level.length {
                return fail(self.token.span, format!("there is room for only {count} elements"));
            }
            if (count + 1) * level.stride > limits::VARIABLE_BYTES {
                let message =
                    format!("this array is past the limit of {} bytes", limits::VARIABLE_BYTES);
                return fail(self.token.span, message);
            }
            self.elements(id, inner, offset + count * level.stride)?;
            count += 1;
        }
        Ok(count * level.stride)
    }

    fn element(&mut self, id: VariableId, offset: u64) -> Parsed {
        let start = self.token.span;
        let ty = self.module[id].ty;
        let shift = self.mask()?;
        let constant = if is_name(self.token) {
            let size = if shift.is_some() { 1 } else { (ty.bits() / 8) as u8 };
            if ty.is_float() || (shift.is_none() && !matches!(size, 4 | 8)) {
                return fail(start, format!("a `.{ty}` cannot hold an address"));
            }
            let (symbol, generic, addend) = self.address()?;
            let relocation =
                Relocation { offset, size, symbol, generic, addend, shift: shift.unwrap_or(0) };
            self.module.variables[id.index()].relocations.push(relocation);
            Constant::Integer(0)
        } else if let Some(shift) = shift {
            Constant::Integer(self.integer()? >> shift & 0xFF)
        } else {
            self.constant()?
        };
        if shift.is_some() {
            self.expect(b')')?;
        }
        let fits = match constant {
            Constant::Integer(_) => !ty.is_float(),
            Constant::F32(_) | Constant::F64(_) => !ty.is_integer(),
        };
        if !fits {
            let wanted = if ty.is_float() { "a float" } else { "an integer" };
            return fail(
                start.to(self.previous),
                format!("a `.{ty}` is initialised with {wanted}"),
            );
        }
        let as_type = match (constant, ty) {
            (Constant::F64(_), Type::B32) => Type::F32,
            _ => ty,
        };
        let bytes = u128::from(constant.bits(as_type)).to_le_bytes();
        self.store(id, offset, &bytes[..usize::from(ty.bits() / 8)], start)
    }

    fn store(&mut self, id: VariableId, offset: u64, value: &[u8], span: Span) -> Parsed {
        let bytes = self.module.variables[id.index()].initializer.get_or_insert_default();
        let total = self.initializer_bytes + offset + value.len() as u64 - bytes.len() as u64;
        if total > limits::INITIALIZER_BYTES {
            let limit = limits::INITIALIZER_BYTES;
            return fail(span, format!("the initialisers are past the limit of {limit} bytes"));
        }
        self.initializer_bytes = total;
        bytes.resize(offset as usize, 0);
        bytes.extend_from_slice(value);
        Ok(())
    }

    /// Reads the start of `0xFF00(...)`, and returns the bits below the byte that it picks.
    fn mask(&mut self) -> Parsed<Option<u8>> {
        if self.token.kind != Kind::Number || !self.peek().is(b'(') {
            return Ok(None);
        }
        let mask: u64 = self.literal("a mask")?;
        let Some(shift) = (0..64).step_by(8).find(|shift| mask == 0xFF << shift) else {
            return fail(self.previous, "a mask picks one whole byte, as `0xFF00` does");
        };
        self.require_version(self.previous, "a mask", 7, 1);
        self.advance();
        Ok(Some(shift))
    }

    /// Reads `name + offset` or `generic(name) + offset`.
    fn address(&mut self) -> Parsed<(Symbol, bool, i64)> {
        let mut name = self.advance();
        let generic = name.text == "generic" && self.eat(b'(');
        if generic {
            name = self.expect_kind(Kind::Name, "a variable")?;
            self.expect(b')')?;
        }
        let found = self.names.find(name.text).ok_or_else(|| self.names.undeclared(name))?;
        let symbol = match (found.meaning, self.variable(name.text, found)) {
            (Meaning::Function(id), _) => Symbol::Function(id),
            (_, Some(id)) if matches!(self.module[id].space, Space::Global | Space::Const) => {
                Symbol::Variable(id)
            }
            _ => {
                let message =
                    "an initialiser can name only a function or a global or const variable";
                return fail(name.span, message);
            }
        };
        Ok((symbol, generic, self.offset()?.unwrap_or(0)))
    }

    /// Reads `{ filter_mode = nearest, ... }`, which only the texture unit would use.
    fn opaque_fields(&mut self) -> Parsed {
        self.expect(b'{')?;
        self.list(|this| {
            this.expect_kind(Kind::Name, "a field, such as `filter_mode`")?;
            this.expect(b'=')?;
            match this.token.kind {
                Kind::Name => this.expect_kind(Kind::Name, "a value").map(drop),
                _ => this.integer().map(drop),
            }
        })?;
        self.expect(b'}')
    }
}
