//! The public API as facts. `public-api` words each item; this file leaves out what is not promised,
//! and adds the facts that an addition can break.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::{Context, Result};
use public_api::tokens::Token;
use public_api::{Builder, PublicItem};
use serde_json::Value;

use super::link::link;
use super::promises::Facts;
use super::user::{CRATES, FEATURES, User, WHOLE};

/// What the manual shows of the other crates, and what those items hand out.
const SHOWN: [(&str, &[&str]); 2] = [
    (
        "ptx_read",
        &["check", "read", "verdict", "Diagnostic", "Errors", "Module", "Span", "Verdict"],
    ),
    (
        "ptx_sim",
        &[
            "limits",
            "Argument",
            "Buffer",
            "Device",
            "Error",
            "Extent",
            "Fault",
            "FaultKind",
            "Kernel",
            "LaunchConfig",
            "Module",
            "Options",
            "Parameter",
            "Progress",
            "Statistics",
            "Swizzle",
            "TensorDataType",
            "TensorMap",
        ],
    ),
];

/// Traits that the compiler implements and that no stable program can name.
const UNSTABLE_TRAITS: [&str; 4] = ["Freeze", "StructuralPartialEq", "TrivialClone", "UnsafeUnpin"];

/// The joined crate's name, which no fact shows.
const ROOT: &str = "all_crates";

/// Everything promised, with signatures.
pub fn whole(user: &User) -> Result<Facts> {
    Ok(Listing::new(&user.document(&CRATES, FEATURES)?)?.facts())
}

/// The paths that `tir` itself has with just these features.
pub fn names(user: &User, features: &[&str]) -> Result<Facts> {
    let listing = Listing::new(&user.document(&CRATES[..1], features)?)?;
    Ok(listing.items.iter().filter_map(|item| listing.name(item)).collect())
}

struct Listing {
    /// The items of the joined crate, and the names of those that it only mentions.
    joined: Value,
    items: Vec<PublicItem>,
}

impl Listing {
    fn new(files: &[PathBuf]) -> Result<Self> {
        let mut joined = link(files, ROOT)?;
        keep_only_shown(&mut joined);
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, joined.to_string())?;
        let listed =
            Builder::from_rustdoc_json(file.path()).sorted(false).build().with_context(|| {
                let version = &joined["format_version"];
                format!(
                    "this rustdoc writes JSON of format {version}; use a `public-api` that reads it"
                )
            })?;
        let mut listing = Self { joined, items: listed.into_items().collect() };
        let exported = listing.items.iter().map(|item| u64::from(item.id().0)).collect();
        let items = std::mem::take(&mut listing.items).into_iter();
        listing.items = items.filter(|item| listing.is_promised(item, &exported)).collect();
        Ok(listing)
    }

    fn item(&self, id: impl ToString) -> &Value {
        &self.joined["index"][id.to_string()]
    }

    fn is_promised(&self, item: &PublicItem, exported: &HashSet<u64>) -> bool {
        let Some(parent) = item.parent_id() else { return false };
        let own = &self.item(item.id().0)["inner"];
        let parent = &self.item(parent.0)["inner"];
        if parent["impl"]["trait"].is_object() {
            // The trait fixes an impl's methods, but not its types.
            return own["assoc_type"].is_object()
                && self.is_usable(&parent["impl"], exported)
                && !self.hides(&parent["impl"]["trait"]["id"], &self.item(item.id().0)["name"]);
        }
        if own["impl"]["trait"].is_object() {
            return self.is_usable(&own["impl"], exported);
        }
        own["module"]["is_crate"] != true
    }

    /// Whether the trait is one of ours, and shows no member of this name.
    fn hides(&self, id: &Value, name: &Value) -> bool {
        let members = self.item(id)["inner"]["trait"]["items"].as_array();
        members.is_some_and(|members| members.iter().all(|id| self.item(id)["name"] != *name))
    }

    /// Whether the impl is of a trait that a user can name, and rely on.
    fn is_usable(&self, implementation: &Value, exported: &HashSet<u64>) -> bool {
        let Some(id) = implementation["trait"]["id"].as_u64() else { return false };
        let path = &self.joined["paths"][id.to_string()]["path"];
        let is_ours = CRATES.iter().any(|(_, library)| path[0] == *library);
        implementation["is_negative"] == false
            && !UNSTABLE_TRAITS.iter().any(|name| path[1] == *name)
            && (!is_ours || exported.contains(&id))
    }

    /// The item's path, unless it is an impl or a part of a trait's.
    fn name(&self, item: &PublicItem) -> Option<String> {
        let own = self.item(item.id().0);
        let name = own["name"].as_str().or(own["inner"]["use"]["name"].as_str())?;
        let line = wording(item);
        let start = line.find("tir::").filter(|_| own["inner"]["assoc_type"].is_null())?;
        let length = line[start..].find(&format!("::{name}"))?;
        Some(format!("`{}::{name}`", &line[start..][..length]))
    }

    fn facts(&self) -> Facts {
        // Methods may move between a type's impls, so an impl counts only as its methods' bounds.
        let (impls, items): (Vec<_>, Vec<_>) = self.items.iter().partition(|item| {
            let implementation = &self.item(item.id().0)["inner"]["impl"];
            implementation.is_object() && implementation["trait"].is_null()
        });
        let impls: HashMap<_, _> = impls.iter().map(|it| (Some(it.id()), wording(it))).collect();
        let mut facts = Facts::new();
        for item in items {
            let line = match impls.get(&item.parent_id()).filter(|it| it.starts_with("impl<")) {
                Some(bounds) => format!("{} in {bounds}", wording(item)),
                None => wording(item),
            };
            if let Some(members) = self.closed_members(self.item(item.id().0)) {
                facts.insert(format!("{line} has only {{{}}}", members.join(", ")));
            }
            // So that a function may become `const`, but not cease to be.
            facts.insert(line.replacen("pub const fn ", "pub fn ", 1));
            facts.insert(line);
        }
        facts
    }

    /// The variants or fields of a type that a user may match in full or build, and so cannot gain any.
    fn closed_members(&self, item: &Value) -> Option<Vec<&str>> {
        if item["attrs"].as_array()?.contains(&"non_exhaustive".into()) {
            return None;
        }
        let inner = &item["inner"];
        let kind = &inner["struct"]["kind"];
        if *kind == "unit" {
            return Some(Vec::new());
        }
        if kind["plain"]["has_stripped_fields"] == true {
            return None;
        }
        let lists = [
            &kind["tuple"],
            &kind["plain"]["fields"],
            &inner["enum"]["variants"],
            &inner["variant"]["kind"]["struct"]["fields"],
        ];
        let members = lists.into_iter().find_map(Value::as_array)?;
        // A private or hidden member has no item, and leaves the type open.
        let names = members.iter().map(|id| self.item(id)["name"].as_str());
        let mut names: Vec<&str> = names.collect::<Option<_>>()?;
        names.sort_unstable();
        Some(names)
    }
}

/// Empties the root of each crate that is not promised [`WHOLE`], except for what is [`SHOWN`].
fn keep_only_shown(joined: &mut Value) {
    let root = joined["root"].to_string();
    let index = &mut joined["index"];
    for id in exports(index, &index[root]) {
        let library = &index[id.to_string()];
        if WHOLE.iter().any(|(_, name)| library["name"] == *name) {
            continue;
        }
        let shown = SHOWN.iter().filter(|(name, _)| library["name"] == *name);
        let shown: Vec<&str> = shown.flat_map(|(_, names)| *names).copied().collect();
        let kept = exports(index, library).into_iter().filter(|id| {
            let item = &index[id.to_string()];
            shown.iter().any(|name| item["name"] == *name || item["inner"]["use"]["name"] == *name)
        });
        index[id.to_string()]["inner"]["module"]["items"] = kept.collect();
    }
}

/// The ids of a module's items, with those of a glob in its place.
fn exports(index: &Value, module: &Value) -> Vec<Value> {
    let ids = module["inner"]["module"]["items"].as_array().into_iter().flatten();
    let expanded = ids.flat_map(|id| {
        let import = &index[id.to_string()]["inner"]["use"];
        match import["is_glob"] == true {
            true => exports(index, &index[import["id"].to_string()]),
            false => vec![id.clone()],
        }
    });
    expanded.collect()
}

/// The item as one line. An instruction builder's type parameters are not promised, so they and
/// their bounds are left out.
fn wording(item: &PublicItem) -> String {
    let is_of_builder = item.to_string().contains("tir::ptx::");
    let mut line = String::new();
    let mut depth = 0;
    for token in item.tokens() {
        let opens = is_of_builder && (line == "impl" || line.ends_with("Builder"));
        match token.text() {
            "<" if opens || depth > 0 => depth += 1,
            ">" if depth > 0 => depth -= 1,
            "where" if is_of_builder => break,
            _ if depth > 0 || *token == Token::Annotation("#[non_exhaustive]".into()) => {}
            text => line += text,
        }
    }
    line.trim().replace(&format!("{ROOT}::"), "")
}

#[cfg(test)]
mod tests;
