//! Mistakes, reported as rustc reports them.

use std::fmt;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

/// A result whose error lists [`Finding`]s.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of mistake a [`Finding`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::Display)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum FindingKind {
    /// An opcode that names no instruction.
    Spelling,
    /// Operands that the instruction does not take.
    Operand,
    /// A `preserve_dst` with nothing to preserve.
    PreserveDst,
    /// A function, call or control flow that is not well formed.
    Structure,
    /// A register used outside the function that made it.
    ForeignRegister,
    /// Code on the wrong side of the host and device divide.
    Side,
    /// Something that the target lacks, or has too little of.
    Target,
    /// A predicated destination used where its predicate may have been false.
    Undefined,
    /// A register or the carry flag read before any write.
    Unwritten,
    /// A register touched while an asynchronous instruction still has it.
    InFlight,
    /// A constant outside its range, or an offset outside its array.
    Range,
    /// An access that is not aligned to its size.
    Misaligned,
    /// An `.aligned` instruction that only part of a warp reaches.
    Divergent,
    /// Instructions of one kernel that disagree on a modifier, such as `.cta_group`.
    Mixed,
    /// IR text that cannot be read.
    Syntax,
    /// One of NVIDIA's tools is missing, refused the code, or made it slower.
    Tool,
    /// Rust's `=` in a body, where it changes a Rust variable and no register.
    Assignment,
    /// A GPU scope whose threads would not run the code as often as it says.
    Scope,
    /// Two parts of shared memory, or two destinations, that are the same place.
    Overlap,
    /// A wait or a barrier that is missing, or that meets fewer threads than it seems to.
    Synchronization,
    /// A warning of the simulator's, about a kernel that it ran.
    Simulator,
    /// A variant that the tuner took without timing any.
    Tuning,
}

/// Whether a [`Finding`] stops the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Severity {
    /// It is a mistake, and is returned in an [`Error`].
    Error,
    /// It may be meant, so the work goes on; see [`take_warnings`](crate::take_warnings).
    Warning,
}

/// A place in the author's Rust, or in IR text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// The file, as the compiler or the caller named it.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The column, in characters from 1.
    pub column: u32,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// One mistake, or one warning.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// Its kind.
    pub kind: FindingKind,
    /// Whether it is an error or a warning.
    pub severity: Severity,
    /// A sentence that names the cause.
    pub message: String,
    /// Where it is, if it is anywhere.
    pub location: Option<Location>,
    /// Other places that bear on it, each with why.
    pub related: Vec<(Location, String)>,
    /// Ways to mend it.
    pub help: Vec<String>,
    /// For a warning of the simulator's: its own kind, the thread and the PTX line.
    #[cfg(feature = "sim")]
    pub fault: Option<Box<ptx_sim::Fault>>,
}

impl Finding {
    pub(crate) fn new(
        kind: FindingKind,
        location: impl Into<Option<Location>>,
        message: impl ToString,
    ) -> Self {
        Self {
            kind,
            severity: Severity::Error,
            message: message.to_string(),
            location: location.into(),
            related: Vec::new(),
            help: Vec::new(),
            #[cfg(feature = "sim")]
            fault: None,
        }
    }

    #[cfg(feature = "sim")]
    pub(crate) fn of_fault(fault: ptx_sim::Fault) -> Self {
        let location = fault.place.source.as_ref().map(|source| Location {
            file: source.file.clone(),
            line: source.line,
            column: source.column.max(1),
        });
        let finding = Self::new(FindingKind::Simulator, location, &fault.message);
        Self { fault: Some(Box::new(fault)), ..finding }
    }

    pub(crate) fn into_warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    pub(crate) fn related(mut self, location: Location, why: impl Into<String>) -> Self {
        self.related.push((location, why.into()));
        self
    }

    pub(crate) fn help(mut self, help: impl Into<String>) -> Self {
        self.help.push(help.into());
        self
    }
}

/// The line at `location`, if the file is at hand. rustc names files from the workspace's root,
/// which may be above the current folder.
fn source_line(location: &Location) -> Option<String> {
    let here = std::env::current_dir().ok()?;
    let text = here
        .ancestors()
        .find_map(|folder| std::fs::read_to_string(folder.join(Path::new(&location.file))).ok())?;
    text.lines().nth(location.line.checked_sub(1)? as usize).map(str::to_owned)
}

fn with_place<'a>(group: Group<'a>, location: &'a Location, line: Option<&'a str>) -> Group<'a> {
    let start =
        line.and_then(|line| line.char_indices().nth((location.column as usize).checked_sub(1)?));
    let (Some(line), Some((start, first))) = (line, start) else {
        let origin = Origin::path(&location.file).line(location.line as usize);
        return group.element(origin.char_column(location.column as usize));
    };
    let in_word = |c: char| c.is_alphanumeric() || "_.:".contains(c);
    let length =
        line[start..].find(|c| !in_word(c)).unwrap_or(line.len() - start).max(first.len_utf8());
    let snippet = Snippet::source(line).path(&location.file).line_start(location.line as usize);
    group.element(snippet.annotation(AnnotationKind::Primary.span(start..start + length)))
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        #[cfg(feature = "sim")]
        if let Some(fault) = &self.fault {
            return fault.fmt(f);
        }
        let line = self.location.as_ref().and_then(source_line);
        let related_lines: Vec<_> =
            self.related.iter().map(|(location, _)| source_line(location)).collect();
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let mut main =
            Group::with_title(level.primary_title(&self.message).id(<&str>::from(self.kind)));
        if let Some(location) = &self.location {
            main = with_place(main, location, line.as_deref());
        }
        let mut groups =
            vec![main.elements(self.help.iter().map(|help| Level::HELP.message(help)))];
        for ((location, why), line) in self.related.iter().zip(&related_lines) {
            groups.push(with_place(
                Group::with_title(Level::NOTE.primary_title(why)),
                location,
                line.as_deref(),
            ));
        }
        f.write_str(&Renderer::plain().render(&groups))
    }
}

/// Every mistake that was found, in order.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
pub struct Error(Vec<Finding>);

impl Error {
    /// The mistakes; there is at least one.
    pub fn findings(&self) -> &[Finding] {
        &self.0
    }

    /// `value`, unless an error was found. The warnings among `findings` are issued either way.
    pub(crate) fn unless<T>(findings: Vec<Finding>, value: T) -> Result<T> {
        let (errors, warnings): (Vec<_>, Vec<_>) =
            findings.into_iter().partition(|finding| finding.severity == Severity::Error);
        warnings.into_iter().for_each(crate::warning::warn);
        if errors.is_empty() { Ok(value) } else { Err(Self(errors)) }
    }
}

impl From<Finding> for Error {
    fn from(finding: Finding) -> Self {
        Self(vec![finding])
    }
}

impl From<ptx_toolkit::Error> for Error {
    fn from(error: ptx_toolkit::Error) -> Self {
        Finding::new(FindingKind::Tool, None, error).into()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let texts: Vec<String> = self.0.iter().map(ToString::to_string).collect();
        f.write_str(&texts.join("\n\n"))
    }
}

/// The same as `Display`, so that `unwrap` and a `main` that returns it read well.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}
