//! Joins rustdoc's JSON for several crates into that of one.
//!
//! rustdoc describes a crate's own items only, and most of what `tir` exports is another crate's.
//!
//! - An item is the same in two files if it has the same kind and the same defining path.
//! - Every number in an item is another item's id, except under the keys in [`NOT_IDS`].
//! - Only what can be reached from the roots is parsed, since the builders' file has 80 MB.
//! - Hidden items and blanket impls are left out. An id that names no item is harmless.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::read;

const NOT_IDS: [&str; 4] = ["attrs", "crate_id", "links", "span"];

#[derive(Deserialize)]
struct File<'a> {
    root: u64,
    #[serde(borrow)]
    index: HashMap<u64, &'a RawValue>,
    paths: HashMap<u64, Definition>,
    target: Value,
    format_version: u32,
}

#[derive(Clone, Deserialize, PartialEq, Eq, Hash)]
struct Definition {
    path: Vec<String>,
    kind: String,
}

/// A file's position in the list, and an id in that file.
type Place = (usize, u64);

struct Linker<'a> {
    files: &'a [File<'a>],
    /// Where each item with a path is described or, if it is foreign, first mentioned.
    homes: HashMap<&'a Definition, Place>,
    ids: HashMap<Place, usize>,
    /// The inverse of `ids`.
    places: Vec<Place>,
}

/// The joined crate. Its root is a module named `root_name` that holds each file's own root.
pub fn link(files: &[PathBuf], root_name: &str) -> Result<Value> {
    let texts = files.iter().map(|file| read(file)).collect::<Result<Vec<_>>>()?;
    let files = texts.iter().map(|text| serde_json::from_str(text));
    let files: Vec<File> = files.collect::<Result<_, _>>()?;
    let first = files.first().context("there is no crate to link")?;
    let mut linker = Linker::new(&files);
    let roots: Vec<usize> =
        files.iter().enumerate().map(|(at, file)| linker.id((at, file.root))).collect();

    let mut index = json!({});
    let mut paths = json!({});
    let mut id = 0;
    while let Some(&place) = linker.places.get(id) {
        if let Some(item) = linker.item(place)? {
            index[id.to_string()] = item;
        }
        if let Some(definition) = files[place.0].paths.get(&place.1) {
            paths[id.to_string()] = summary(definition);
        }
        id += 1;
    }
    let mut root = index[roots[0].to_string()].clone();
    root["id"] = id.into();
    root["name"] = root_name.into();
    root["inner"]["module"]["items"] = roots.into();
    index[id.to_string()] = root;
    Ok(json!({
        "root": id, "index": index, "paths": paths, "external_crates": {},
        "includes_private": false, "target": first.target, "format_version": first.format_version,
    }))
}

/// How an item that is not exported is named: with no modules, since it may move between them.
fn summary(Definition { path, kind }: &Definition) -> Value {
    let library = match path[0].as_str() {
        "core" | "alloc" => "std",
        // Its items are the hidden `ptx_stubs::typing`, where the first release defined them.
        "ptx_typing" => "ptx_stubs",
        other => other,
    };
    json!({ "crate_id": 0, "path": [library, path.last()], "kind": kind })
}

impl<'a> Linker<'a> {
    fn new(files: &'a [File<'a>]) -> Self {
        let mut homes = HashMap::new();
        for (at, file) in files.iter().enumerate() {
            let described = file.paths.iter().filter(|(id, _)| file.index.contains_key(id));
            homes.extend(described.map(|(&id, definition)| (definition, (at, id))));
        }
        Self { files, homes, ids: HashMap::new(), places: Vec::new() }
    }

    /// The item's id in the joined crate.
    fn id(&mut self, place: Place) -> usize {
        let home = match self.files[place.0].paths.get(&place.1) {
            Some(definition) => *self.homes.entry(definition).or_insert(place),
            None => place,
        };
        *self.ids.entry(home).or_insert_with(|| {
            self.places.push(home);
            self.places.len() - 1
        })
    }

    fn item(&mut self, (file, id): Place) -> Result<Option<Value>> {
        let Some(text) = self.files[file].index.get(&id) else { return Ok(None) };
        let mut parser = serde_json::Deserializer::from_str(text.get());
        parser.disable_recursion_limit();
        let mut item = Value::deserialize(&mut parser)?;
        if is_marked(&item, "#[doc(hidden)]") || !item["inner"]["impl"]["blanket_impl"].is_null() {
            return Ok(None);
        }
        // The prelude would list everything in it a second time.
        if is_marked(&item, "#[doc(no_inline)]") {
            item["inner"]["use"]["id"] = Value::Null;
        }
        self.renumber(file, &mut item);
        Ok(Some(item))
    }

    fn renumber(&mut self, file: usize, value: &mut Value) {
        if let Some(id) = value.as_u64() {
            *value = self.id((file, id)).into();
        } else if let Some(elements) = value.as_array_mut() {
            elements.iter_mut().for_each(|element| self.renumber(file, element));
        } else if let Some(fields) = value.as_object_mut() {
            let fields = fields.iter_mut().filter(|(key, _)| !NOT_IDS.contains(&key.as_str()));
            fields.for_each(|(_, field)| self.renumber(file, field));
        }
    }
}

fn is_marked(item: &Value, attribute: &str) -> bool {
    item["attrs"].as_array().is_some_and(|all| all.iter().any(|it| it["other"] == attribute))
}
