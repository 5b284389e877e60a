//! The manual as a whole.

use std::path::Path;

#[test]
fn every_page_is_listed_and_has_its_code_compiled() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let read = |path: &str| std::fs::read_to_string(root.join(path)).unwrap();
    let readme = read("README.md");
    let doctests = read("tests/src/manual.rs");
    for page in std::fs::read_dir(root.join("docs")).unwrap() {
        let page = format!("docs/{}", page.unwrap().file_name().display());
        assert!(readme.contains(&page), "the README does not list {page}");
        assert!(
            !read(&page).contains("```rust") || doctests.contains(&page),
            "{page} is not compiled"
        );
    }
}
