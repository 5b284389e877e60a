//! The coverage page.

/// The coverage page.
pub fn coverage() -> String {
    String::new()
}
