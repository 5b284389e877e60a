//! What is wrong, where, and what to do about it.

use std::fmt;

use ptx_table::nearest_spelling;

use crate::{Location, Place, Span};

/// The kinds of mistake. Each prints as its name in snake case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Rule {
    /// The text is not PTX, or a statement is not a form of the table.
    Syntax,
    /// The target or the version lacks something.
    Target,
    /// A kernel lacks a directive that one of its statements needs.
    Directive,
    /// A variable in `.param` space is used as it cannot be.
    Parameter,
    /// A kernel has two modifiers on which all of its instructions must agree.
    Mixed,
    /// A kernel has too much static shared memory.
    StaticShared,
    /// Any other size is past its limit.
    Limit,
    /// A value that nothing has written is used.
    Unwritten,
    /// A value that an instruction left undefined is used.
    Undefined,
    /// One register is two destinations of an instruction, and is then used.
    Overlap,
    /// A register is touched while an asynchronous instruction has it, or with no fence after.
    InFlight,
    /// Only part of a warp reaches an instruction that all of it must execute.
    Divergent,
    /// A constant is out of range, or a constant offset leaves its array.
    Range,
    /// A constant offset breaks the alignment of an access.
    Misaligned,
}

impl Rule {
    /// Whether ptxas accepts a module that breaks it.
    pub fn is_warning(self) -> bool {
        use Rule::*;
        match self {
            Syntax | Target | Directive | Parameter | Mixed | StaticShared | Limit => false,
            Unwritten | Undefined | Overlap | InFlight | Divergent | Range | Misaligned => true,
        }
    }
}

/// One mistake in a module.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// The text at fault.
    pub span: Span,
    /// The cause.
    pub message: String,
    /// Another place that bears on it, and how.
    pub related: Option<(Span, String)>,
    /// Its kind.
    #[doc(hidden)]
    pub rule: Rule,
    /// Where the text at fault came from.
    #[doc(hidden)]
    pub location: Option<Location>,
    /// Every other place that bears on it. The first is `related`.
    #[doc(hidden)]
    pub notes: Vec<(Place, String)>,
    help: Option<Help>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Help {
    Text(String),
    /// The search is slow, so it waits until someone asks.
    NearestTo(String),
}

impl Diagnostic {
    /// A mistake of syntax.
    #[doc(hidden)]
    pub fn new(span: Span, message: impl Into<String>) -> Self {
        Self::of(Rule::Syntax, span.into(), message)
    }

    #[cold]
    pub(crate) fn of(rule: Rule, place: Place, message: impl Into<String>) -> Self {
        let Place { span, location } = place;
        let message = message.into();
        Self { span, message, related: None, rule, location, notes: Vec::new(), help: None }
    }

    #[doc(hidden)]
    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(Help::Text(help.into())), ..self }
    }

    #[doc(hidden)]
    pub fn with_nearest_to(self, opcode: &str) -> Self {
        Self { help: Some(Help::NearestTo(opcode.to_owned())), ..self }
    }

    #[doc(hidden)]
    pub fn with_related(mut self, place: impl Into<Place>, how: impl Into<String>) -> Self {
        let place = place.into();
        let how = how.into();
        self.related.get_or_insert_with(|| (place.span, how.clone()));
        self.notes.push((place, how));
        self
    }

    /// Puts a list in the order of the text, with no repetition.
    #[doc(hidden)]
    pub fn sort(list: &mut Vec<Self>) {
        list.sort_by_key(|diagnostic| diagnostic.span.start);
        list.dedup();
    }

    /// A way to mend it, such as the nearest legal spelling, which is searched for now.
    pub fn help(&self) -> Option<String> {
        match self.help.as_ref()? {
            Help::Text(text) => Some(text.clone()),
            Help::NearestTo(opcode) => nearest_spelling(opcode)
                .map(|nearest| format!("the nearest legal spelling is `{nearest}`")),
        }
    }
}

/// Prints `LINE:COLUMN: error: MESSAGE`, or the same with `warning`.
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let level = if self.rule.is_warning() { "warning" } else { "error" };
        write!(f, "{}:{}: {level}: {}", self.span.line, self.span.column, self.message)
    }
}

/// The errors in a module: at least one, in the order of the text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Errors(Vec<Diagnostic>);

impl Errors {
    #[doc(hidden)]
    pub fn unless_empty(mut found: Vec<Diagnostic>) -> Result<(), Self> {
        Diagnostic::sort(&mut found);
        if found.is_empty() { Ok(()) } else { Err(Self(found)) }
    }

    /// Each error.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.0
    }
}

/// Prints one error a line.
impl fmt::Display for Errors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, diagnostic) in self.0.iter().enumerate() {
            write!(f, "{}{diagnostic}", if at == 0 { "" } else { "\n" })?;
        }
        Ok(())
    }
}
