//! Several strings of bytes as one: each with its length before it, and a digest of all at the end.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use hmac_sha256::Hash as Sha256;

const DIGEST_BYTES: usize = 32;

pub(super) fn join(parts: &[&[u8]]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for part in parts {
        bytes.extend((part.len() as u64).to_le_bytes());
        bytes.extend_from_slice(part);
    }
    bytes.extend(Sha256::hash(&bytes));
    bytes
}

/// The parts, if no byte has changed.
pub(super) fn parts(bytes: &[u8]) -> Option<Vec<&[u8]>> {
    let (mut rest, digest) = bytes.split_last_chunk::<DIGEST_BYTES>()?;
    if Sha256::hash(rest) != *digest {
        return None;
    }
    let mut parts = Vec::new();
    while !rest.is_empty() {
        let (length, after) = rest.split_first_chunk()?;
        let (part, after) = after.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)?;
        parts.push(part);
        rest = after;
    }
    Some(parts)
}

/// The parts, if there are `N` and no byte has changed.
pub(crate) fn split<const N: usize>(bytes: &[u8]) -> Option<[&[u8]; N]> {
    parts(bytes)?.try_into().ok()
}

/// A name that only these parts have.
pub(crate) fn digest(parts: &[&[u8]]) -> String {
    let joined = join(parts);
    joined[joined.len() - DIGEST_BYTES..].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Writes a file under another name and then renames it, so that a reader sees all of it or none.
pub(crate) fn store(folder: &Path, name: &str, parts: &[&[u8]]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&join(parts))?;
    file.persist(folder.join(name))?;
    Ok(())
}
