//! What the tools print, taken apart.

use std::fmt;

/// All that a tool printed about one input.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Log(String);

/// How much a [`Diagnostic`] matters, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// A note or an advisory.
    Info,
    /// The input is taken, but suspect.
    Warning,
    /// The input is refused, and the tool goes on reading.
    Error,
    /// The tool stops here.
    Fatal,
}

/// One message of ptxas or nvdisasm. NVRTC passes on those of the ptxas inside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic<'a> {
    /// How much it matters.
    pub severity: Severity,
    /// The line of the PTX, counted from 1, if it names one.
    pub line: Option<usize>,
    /// The text after the severity.
    pub message: &'a str,
}

/// The resources that one kernel uses.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelReport {
    /// The kernel's name.
    pub name: String,
    /// Registers in each thread.
    pub registers: u32,
    /// Named barriers in each block.
    pub barriers: u32,
    /// Static shared memory in each block.
    pub shared_bytes: u32,
    /// The kernel's own stack frame.
    pub stack_bytes: u32,
    /// Bytes that spill code stores.
    pub spill_store_bytes: u32,
    /// Bytes that spill code loads.
    pub spill_load_bytes: u32,
}

impl Log {
    pub(crate) fn new(text: String) -> Self {
        Self(text)
    }

    /// The text, as printed.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The messages, in order.
    pub fn diagnostics(&self) -> impl Iterator<Item = Diagnostic<'_>> {
        self.0.lines().filter_map(Diagnostic::parse)
    }

    /// The errors, fatal or not, without the closing remark that there were some.
    pub fn errors(&self) -> impl Iterator<Item = Diagnostic<'_>> {
        self.diagnostics().filter(|diagnostic| {
            diagnostic.severity >= Severity::Error
                && diagnostic.message != "Ptx assembly aborted due to errors"
        })
    }

    /// ptxas' messages C7500 to C7599, which say that it made the code slower than it was written:
    /// it serialised `wgmma`, put in a wait, or ignored `setmaxnreg`. It prints them as mere notes.
    pub fn slowdowns(&self) -> impl Iterator<Item = Diagnostic<'_>> {
        self.diagnostics().filter(|diagnostic| diagnostic.message.starts_with("(C75"))
    }

    /// The reports that `ptxas -v` prints.
    pub(crate) fn kernels(&self) -> Vec<KernelReport> {
        let mut kernels = Vec::<KernelReport>::new();
        // Device functions have properties too, printed among those of the kernels.
        let mut subject = "";
        for line in self.0.lines() {
            let text = Diagnostic::parse(line).map_or(line, |diagnostic| diagnostic.message);
            if let Some(rest) = text.strip_prefix("Compiling entry function '") {
                subject = rest.split('\'').next().unwrap_or(rest);
                kernels.push(KernelReport { name: subject.to_owned(), ..KernelReport::default() });
            } else if let Some(name) = text.strip_prefix("Function properties for ") {
                subject = name;
            } else if let Some(kernel) = kernels.last_mut().filter(|last| last.name == subject) {
                text.split(',').for_each(|figure| kernel.note(figure.trim()));
            }
        }
        kernels
    }
}

impl fmt::Display for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.trim_end())
    }
}

impl<'a> Diagnostic<'a> {
    /// Reads `ptxas input.ptx, line 5; error   : text` or `ptxas info    : text`.
    fn parse(text: &'a str) -> Option<Self> {
        let (head, message) = text.split_once(": ")?;
        let (place, severity) = head.trim_end().rsplit_once(' ')?;
        let severity = match severity {
            "info" | "advisory" => Severity::Info,
            "warning" => Severity::Warning,
            "error" => Severity::Error,
            "fatal" => Severity::Fatal,
            _ => return None,
        };
        // Some instructions expand to PTX of ptxas' own, whose lines mean nothing to us.
        let place = place.strip_suffix(';').filter(|place| !place.contains("<builtin>"));
        let line = place.and_then(|place| place.rsplit_once(' ')?.1.parse().ok());
        Some(Self { severity, line, message: message.trim() })
    }
}

impl KernelReport {
    /// Takes in a figure such as `Used 6 registers` or `256 bytes smem`.
    fn note(&mut self, figure: &str) {
        let figure = figure.trim_start_matches("Used ").trim_start_matches("used ");
        let Some((count, unit)) = figure.split_once(' ') else { return };
        let field = match unit {
            "registers" => &mut self.registers,
            "barriers" => &mut self.barriers,
            "bytes smem" => &mut self.shared_bytes,
            "bytes stack frame" => &mut self.stack_bytes,
            "bytes spill stores" => &mut self.spill_store_bytes,
            "bytes spill loads" => &mut self.spill_load_bytes,
            _ => return,
        };
        *field = count.parse().unwrap_or(*field);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_function_does_not_overwrite_its_kernel() {
        let log = Log::new(
            "ptxas info    : Compiling entry function 'outer' for 'sm_80'\r
ptxas info    : Function properties for outer\r
    24 bytes stack frame, 8 bytes spill stores, 12 bytes spill loads\r
ptxas info    : Used 32 registers, used 2 barriers, 64 bytes smem, 360 bytes cmem[0]\r
ptxas info    : Function properties for inner\r
    99 bytes stack frame, 99 bytes spill stores, 99 bytes spill loads\r
"
            .to_owned(),
        );
        let expected = KernelReport {
            name: "outer".to_owned(),
            registers: 32,
            barriers: 2,
            shared_bytes: 64,
            stack_bytes: 24,
            spill_store_bytes: 8,
            spill_load_bytes: 12,
        };
        assert_eq!(log.kernels(), [expected]);
    }
}
