//! Failures, their exit statuses, and how they look.

use std::fmt::Display;
use std::ops::Range;
use std::process::ExitCode;

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Renderer, Snippet};

use crate::console;

/// More errors than this, each with its source line, help nobody.
pub const MOST_SHOWN: usize = 100;

/// Why a command did not succeed, as the text for standard error.
pub enum Failure {
    /// Something is wrong with the input.
    Finding(String),
    /// The command could not be carried out as it was given.
    Misuse(String),
}

impl Failure {
    pub fn finding(message: impl Display, help: Option<String>) -> Self {
        Self::Finding(render(with_help(error(message.to_string()), help)))
    }

    /// A finding about a whole file, in the format of `--short`.
    pub fn in_file(name: &str, message: impl Display) -> Self {
        Self::Finding(format!("{name}:1:1: error: {message}\n"))
    }

    pub fn misuse(message: impl Display) -> Self {
        Self::Misuse(render(error(message.to_string())))
    }

    pub fn misuse_with_help(message: impl Display, help: &str) -> Self {
        Self::Misuse(render(with_help(error(message.to_string()), Some(help.to_owned()))))
    }

    /// Both failures; misuse outweighs a finding.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Finding(first), Self::Finding(second)) => Self::Finding(first + &second),
            (
                Self::Finding(first) | Self::Misuse(first),
                Self::Finding(second) | Self::Misuse(second),
            ) => Self::Misuse(first + &second),
        }
    }

    pub fn finish(self) -> ExitCode {
        let (text, status) = match self {
            Self::Finding(text) => (text, 1),
            Self::Misuse(text) => (text, 2),
        };
        console::complain(&text);
        ExitCode::from(status)
    }
}

/// Does all of `steps`, and fails with the failures of all.
pub fn all(steps: impl Iterator<Item = Result<(), Failure>>) -> Result<(), Failure> {
    steps.filter_map(Result::err).reduce(Failure::and).map_or(Ok(()), Err)
}

pub fn error(message: String) -> Group<'static> {
    Group::with_title(Level::ERROR.primary_title(message))
}

pub fn with_help(group: Group<'_>, help: Option<String>) -> Group<'_> {
    group.elements(help.map(|help| Level::HELP.message(help)))
}

pub fn render(group: Group<'_>) -> String {
    let renderer = if console::wants_colour() { Renderer::styled() } else { Renderer::plain() };
    renderer.render(&[group]) + "\n"
}

/// A file that messages quote.
pub struct Source<'a> {
    pub name: &'a str,
    pub text: &'a str,
}

impl<'a> Source<'a> {
    /// Quotes line number `line`, marking the part of `bytes` that is on it.
    pub fn quote(
        &self,
        line: u32,
        bytes: Range<usize>,
        label: Option<&'a str>,
    ) -> Snippet<'a, Annotation<'a>> {
        let (before, after) = self.text.split_at(bytes.start);
        let start = before.rfind(['\n', '\r']).map_or(0, |at| at + 1);
        let end = bytes.start + after.find(['\n', '\r']).unwrap_or(after.len());
        let kind = if label.is_some() { AnnotationKind::Context } else { AnnotationKind::Primary };
        let mark = kind.span(bytes.start - start..bytes.end.min(end) - start).label(label);
        let snippet = Snippet::source(&self.text[start..end]).line_start(line as usize);
        snippet.path(self.name).annotation(mark)
    }
}

/// `1 error`, `2 errors`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
