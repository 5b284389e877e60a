//! The errors or warnings of a PTX file, in the three formats of `tir check`.

use std::fmt::Write;

use annotate_snippets::{Group, Level};
use ptx_program::SourcePosition;
use ptx_read::{Diagnostic, Location, Module};
use serde_json::{Value, json};

use crate::report::{self, MOST_SHOWN, Source};

/// Either errors or warnings, never both.
pub struct Diagnostics<'a> {
    pub source: &'a Source<'a>,
    /// What could be read, which knows the source files that `.loc` names.
    pub module: Option<&'a Module>,
    pub list: &'a [Diagnostic],
}

fn severity(diagnostic: &Diagnostic) -> (&'static str, Level<'static>) {
    match diagnostic.rule.is_warning() {
        true => ("warning", Level::WARNING),
        false => ("error", Level::ERROR),
    }
}

impl Diagnostics<'_> {
    fn positions(&self, location: Option<Location>) -> impl Iterator<Item = SourcePosition<'_>> {
        self.module.into_iter().flat_map(move |module| module.source_positions(location))
    }

    /// Where in the source a diagnostic's statement came from, if the file says.
    fn origin(&self, diagnostic: &Diagnostic) -> Option<String> {
        let positions: Vec<_> =
            self.positions(diagnostic.location).map(|it| it.to_string()).collect();
        (!positions.is_empty()).then(|| format!("from {}", positions.join(", inlined at ")))
    }

    /// One line each.
    pub fn short(&self) -> String {
        let mut text = String::new();
        for diagnostic in self.list {
            let origin = self.origin(diagnostic).map(|origin| format!(" ({origin})"));
            _ = writeln!(text, "{}:{diagnostic}{}", self.source.name, origin.unwrap_or_default());
        }
        text
    }

    /// As rustc shows those in Rust, and then their number.
    pub fn in_full(&self) -> String {
        let Some((noun, level)) = self.list.first().map(severity) else { return String::new() };
        let mut text = String::new();
        for diagnostic in self.list.iter().take(MOST_SHOWN) {
            let Diagnostic { span, message, notes, .. } = diagnostic;
            let notes = notes.iter().map(|(place, how)| {
                self.source.quote(place.span.line, place.span.range(), Some(how))
            });
            let group = Group::with_title(level.clone().primary_title(message))
                .element(self.source.quote(span.line, span.range(), None))
                .elements(notes)
                .elements(self.origin(diagnostic).map(|origin| Level::NOTE.message(origin)));
            _ = writeln!(text, "{}", report::render(report::with_help(group, diagnostic.help())));
        }
        let total = format!("`{}` has {}", self.source.name, report::count(self.list.len(), noun));
        let rest = (self.list.len() > MOST_SHOWN).then(|| {
            format!("the first {MOST_SHOWN} are shown; `tir check --short` lists them all")
        });
        text + &report::render(report::with_help(
            Group::with_title(level.primary_title(total)),
            rest,
        ))
    }

    /// An object each.
    pub fn json(&self) -> impl Iterator<Item = Value> {
        let source = |location| -> Vec<Value> {
            let object = |SourcePosition { file, line, column }| json!({ "file": file, "line": line, "column": column });
            self.positions(location).map(object).collect()
        };
        self.list.iter().enumerate().map(move |(at, diagnostic)| {
            let related = diagnostic.notes.iter().map(|(place, how)| {
                let span = place.span;
                let source = source(place.location);
                json!({ "line": span.line, "column": span.column, "message": how, "source": source })
            });
            json!({
                "file": self.source.name,
                "line": diagnostic.span.line,
                "column": diagnostic.span.column,
                "severity": severity(diagnostic).0,
                "kind": diagnostic.rule.to_string(),
                "message": diagnostic.message,
                // To find the nearest spelling is slow.
                "help": (at < MOST_SHOWN).then(|| diagnostic.help()),
                "source": source(diagnostic.location),
                "related": related.collect::<Vec<_>>(),
            })
        })
    }
}
