//! Helper names, which flatten dots and colons and so could run two forms together.

use std::hash::{BuildHasher, RandomState};

use ptx_table::Form;
use rayon::prelude::*;

use super::helpers::variants;
use crate::certify::Run;
use crate::certify::oracle::progress;

pub fn certify(run: &Run) -> String {
    // There are millions of names, so only their hashes are kept until two are equal.
    let hasher = RandomState::new();
    let bar = progress("names", run.subjects.iter().map(|subject| subject.spellings.len()).sum());
    let forms = || run.subjects.par_iter().flat_map_iter(|subject| subject.forms());
    let hashes = forms().inspect(|_| bar.inc(1)).flat_map_iter(|form| names(&form));
    let mut hashes: Vec<u64> = hashes.map(|name| hasher.hash_one(name)).collect();
    hashes.par_sort_unstable();
    let repeated: Vec<_> =
        hashes.windows(2).filter(|two| two[0] == two[1]).map(|two| two[0]).collect();
    if !repeated.is_empty() {
        let is_suspect = |name: &String| repeated.binary_search(&hasher.hash_one(name)).is_ok();
        let suspects = forms().flat_map_iter(|form| {
            names(&form).into_iter().filter(is_suspect).map(move |name| (name, form.spelling()))
        });
        let mut suspects: Vec<_> = suspects.collect();
        suspects.sort_by(|a, b| a.0.cmp(&b.0));
        for two in suspects.windows(2).filter(|two| two[0].0 == two[1].0) {
            let example = format!("{}, for {} and {}", two[0].0, two[0].1, two[1].1);
            run.findings.add(two[0].1, "two helpers have one name", None, &example);
        }
    }
    format!("{} helper names", hashes.len())
}

fn names(form: &Form) -> Vec<String> {
    let helpers = (0..form.signatures().len()).flat_map(|signature| variants(form, signature));
    helpers.map(|helper| helper.name()).collect()
}
