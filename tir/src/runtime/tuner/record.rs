//! Winners on disk.
//!
//! A record is a [`container`] whose first part names its format. Format 1 goes on with the digest
//! that also names the file, and the winner's index in decimal. Whatever else a file holds, be it
//! damage or a later format, counts as no record.

use std::path::Path;
use std::{fs, io};

use crate::artifact::container;

const FORMAT: &[u8] = b"tir tuning 1";

/// The place of one record.
pub(super) struct Record<'a> {
    folder: Option<&'a Path>,
    digest: String,
}

impl<'a> Record<'a> {
    pub fn new(folder: Option<&'a Path>, key: &[&str]) -> Self {
        let parts: Vec<&[u8]> = key.iter().map(|part| part.as_bytes()).collect();
        Self { folder, digest: container::digest(&parts) }
    }

    /// The winner's index.
    pub fn read(&self) -> Option<usize> {
        let bytes = fs::read(self.folder?.join(&self.digest)).ok()?;
        let [format, digest, winner] = container::split(&bytes)?;
        let winner = str::from_utf8(winner).ok()?.parse().ok();
        winner.filter(|_| format == FORMAT && digest == self.digest.as_bytes())
    }

    pub fn write(&self, winner: usize) -> io::Result<()> {
        let Some(folder) = self.folder else { return Ok(()) };
        let winner = winner.to_string();
        container::store(folder, &self.digest, &[FORMAT, self.digest.as_bytes(), winner.as_bytes()])
    }
}

#[test]
fn only_a_record_of_this_format_and_key_is_read() {
    let folder = tempfile::tempdir().unwrap();
    let record = Record::new(Some(folder.path()), &["a GPU", "a shape"]);
    let read = |parts: [&str; 3]| {
        container::store(folder.path(), &record.digest, &parts.map(str::as_bytes)).unwrap();
        record.read()
    };
    assert_eq!(read(["tir tuning 1", &record.digest, "12"]), Some(12));
    assert_eq!(read(["tir tuning 2", &record.digest, "12"]), None);
    assert_eq!(read(["tir tuning 1", "another digest", "12"]), None);
    assert_eq!(read(["tir tuning 1", &record.digest, "the twelfth"]), None);
}
