//! Releases of CUDA, and the PTX that each reads.

use std::fmt;

use ptx_table::Version;

/// A release of CUDA, such as 12.8. A toolkit belongs to one, and so does a driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Release {
    major: u8,
    minor: u8,
}

impl Release {
    /// The release `major.minor`.
    pub const fn new(major: u8, minor: u8) -> Self {
        Self { major, minor }
    }

    /// The 12 of 12.8.
    pub const fn major(self) -> u8 {
        self.major
    }

    /// Reads the start of a tool's version, such as `12.8.93`.
    pub(crate) fn of_tool(version: &str) -> Option<Self> {
        let mut numbers = version.split('.').map(str::parse);
        Some(Self::new(numbers.next()?.ok()?, numbers.next()?.ok()?))
    }

    /// The latest PTX that its tools and its driver read. It is known from CUDA 11.0 on.
    pub fn latest_ptx(self) -> Version {
        // CUDA 12.6 brought no new PTX, so the rest of that series is one behind.
        let skipped = u8::from(self.major == 12 && self.minor >= 6);
        Version::new(self.major.clamp(4, 20) - 4, (self.minor - skipped).min(9))
    }

    /// The first toolkit that reads `ptx`, from CUDA 12.0 on.
    pub fn first_to_read(ptx: Version) -> Self {
        match (ptx.major(), ptx.minor()) {
            (..8, _) => Self::new(12, 0),
            // PTX 8.6 came with CUDA 12.7, which had a driver but no toolkit.
            (8, 6) => Self::new(12, 8),
            (8, minor @ 7..) => Self::new(12, minor + 1),
            (major, minor) => Self::new(major + 4, minor),
        }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn releases_and_ptx_pair_up_as_in_the_manuals_history() {
        for (release, ptx, first) in [
            ("11.8", "7.8", "12.0"),
            ("12.0", "8.0", "12.0"),
            ("12.5", "8.5", "12.5"),
            ("12.6", "8.5", "12.5"),
            ("12.7", "8.6", "12.8"),
            ("12.8.93", "8.7", "12.8"),
            ("12.9", "8.8", "12.9"),
            ("13.0", "9.0", "13.0"),
            ("13.2", "9.2", "13.2"),
        ] {
            let latest = Release::of_tool(release).unwrap().latest_ptx();
            assert_eq!(latest.to_string(), ptx);
            assert_eq!(Release::first_to_read(latest).to_string(), first);
        }
    }
}
