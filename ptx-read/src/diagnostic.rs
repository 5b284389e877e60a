//! What is wrong, where, and what to do about it.

use std::fmt;

use ptx_table::nearest_spelling;

use crate::Span;

/// One error in a module.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// The text at fault.
    pub span: Span,
    /// The cause.
    pub message: String,
    /// Another place that bears on it, and how.
    pub related: Option<(Span, String)>,
    help: Option<Help>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Help {
    Text(String),
    /// The search is slow, so it waits until someone asks.
    NearestTo(String),
}

impl Diagnostic {
    pub(crate) fn new(span: Span, message: impl Into<String>) -> Self {
        Self { span, message: message.into(), related: None, help: None }
    }

    pub(crate) fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(Help::Text(help.into())), ..self }
    }

    pub(crate) fn with_nearest_to(self, opcode: &str) -> Self {
        Self { help: Some(Help::NearestTo(opcode.to_owned())), ..self }
    }

    pub(crate) fn with_related(self, span: Span, how: impl Into<String>) -> Self {
        Self { related: Some((span, how.into())), ..self }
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

/// Prints `LINE:COLUMN: error: MESSAGE`.
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: error: {}", self.span.line, self.span.column, self.message)
    }
}

/// The errors in a module: at least one, in the order of the text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Errors(Vec<Diagnostic>);

impl Errors {
    pub(crate) fn unless_empty(mut found: Vec<Diagnostic>) -> Result<(), Self> {
        found.sort_by_key(|diagnostic| diagnostic.span.start);
        found.dedup();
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
