//! A tuning record. The input's parts, between NULs, are stored with a valid digest.

#![no_main]
#![expect(dead_code, reason = "it needs only a part of the record's module")]

#[path = "../../tir/src/artifact/container.rs"]
mod container;
#[path = "../../tir/src/runtime/tuner/record.rs"]
mod record;

/// Where `record` looks for `container`.
mod artifact {
    pub(crate) use crate::container;
}

const KEY: &str = "key";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let digest = container::digest(&[KEY.as_bytes()]);
    // The part `key` stands for the key's digest.
    let parts = bytes.split(|&byte| byte == 0);
    let parts = parts.map(|part| if part == KEY.as_bytes() { digest.as_bytes() } else { part });
    container::store(folder.path(), &digest, &Vec::from_iter(parts)).unwrap();

    let winner = record::Record::new(Some(folder.path()), &[KEY]).read();
    assert!(winner.is_none() || bytes.starts_with(b"tir tuning 1\0"));
});
