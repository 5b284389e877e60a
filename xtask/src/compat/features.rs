//! Cargo features: which there are, what each turns on, and which items of `tir` it gives.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::api;
use super::promises::Facts;
use super::user::{FeatureTable, User, WHOLE};

/// The features that items of `tir` itself stand behind.
const GATES: [&str; 5] = ["sim", "cuda", "gpu", "nvrtc", "export"];

/// On in every listing, since turning it off would have all the builders checked again.
const ALWAYS: &str = "half";

pub fn facts(user: &User) -> Result<Facts> {
    let tir = user.features("ptx-tir").context("`ptx-tir` is gone")?;
    let mut facts = implications(tir);
    for (package, _) in &WHOLE[1..] {
        let own = user.features(package).into_iter().flat_map(implications);
        facts.extend(own.map(|fact| format!("in `{package}`, {fact}")));
    }
    let base = api::names(user, &[ALWAYS])?;
    for gate in GATES.into_iter().filter(|&gate| tir.contains_key(gate)) {
        let names = api::names(user, &[ALWAYS, gate])?;
        facts.extend(names.difference(&base).map(|name| format!("`{gate}` gives {name}")));
    }
    facts.extend(base.iter().map(|name| format!("every build has {name}")));
    Ok(facts)
}

fn implications(table: &FeatureTable) -> Facts {
    let mut facts = Facts::new();
    for (feature, listed) in table {
        facts.insert(format!("`{feature}` is a feature"));
        let mut reached = BTreeSet::new();
        let mut pending: Vec<&String> = listed.iter().collect();
        while let Some(next) = pending.pop() {
            if let Some(further) = table.get(next)
                && reached.insert(next)
            {
                pending.extend(further);
            }
        }
        facts.extend(reached.iter().map(|other| format!("`{feature}` turns on `{other}`")));
    }
    facts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lost(before: &str, after: &str) -> Vec<String> {
        let [before, after] =
            [before, after].map(|table| implications(&serde_json::from_str(table).unwrap()));
        before.difference(&after).cloned().collect()
    }

    #[test]
    fn a_feature_may_be_split_but_not_removed_or_weakened() {
        let before = r#"{"default": ["gpu"], "gpu": ["sim", "dep:driver"], "sim": []}"#;
        let split = r#"{"default": ["gpu"], "gpu": ["any"], "any": ["sim"], "sim": []}"#;
        assert_eq!(lost(before, split), [""; 0]);
        let weakened = r#"{"default": ["sim"], "gpu": ["sim"], "sim": []}"#;
        assert_eq!(lost(before, weakened), ["`default` turns on `gpu`"]);
        assert_eq!(lost(r#"{"a": [], "b": []}"#, r#"{"a": []}"#), ["`b` is a feature"]);
    }
}
