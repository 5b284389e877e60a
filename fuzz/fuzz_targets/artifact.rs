//! An artifact. The fuzzer would never find a digest, so the input's parts, between NULs, get one.

#![no_main]
#![expect(dead_code, reason = "it needs only a part of the container's module")]

#[path = "../../tir/src/artifact/container.rs"]
mod container;
#[path = "shared/mutator.rs"]
mod mutator;

use tir::Artifact;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // Here the input is the parts' lengths too.
    container::parts(&[bytes, &hmac_sha256::Hash::hash(bytes)].concat());

    let parts = Vec::from_iter(bytes.split(|&byte| byte == 0));
    match Artifact::from_bytes(&container::join(&parts)) {
        Ok(artifact) => {
            let written = artifact.to_bytes();
            let again = Artifact::from_bytes(&written).expect("what was written can be read");
            assert_eq!(again.to_bytes(), written);
        }
        Err(error) => drop(error.to_string()),
    }
});
