//! The keys of a launch file, and what each may hold.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::{BufferFile, ElementType, LaunchFile, Value, scalar};
use crate::{Im2colMap, LaunchConfig, TensorMap, limits};

/// The newest version of the format.
pub(super) const VERSION: u64 = 1;
/// Every device aligns a buffer to at least this.
const BUFFER_ALIGNMENT: u64 = 256;
/// What file systems allow, less the extension.
const LONGEST_NAME: usize = 250;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
struct Launch {
    module: PathBuf,
    entry: Option<String>,
    grid: Option<Extent>,
    block: Extent,
    cluster: Option<Extent>,
    dynamic_shared_bytes: Option<u32>,
    params: Option<Vec<Json>>,
    gpu: Option<String>,
    memory: Option<Vec<Json>>,
}

/// A buffer at an address of its own.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Placed {
    name: String,
    address: String,
    bytes: Option<u64>,
    input: Option<PathBuf>,
    variable: Option<String>,
}

#[derive(Deserialize)]
#[serde(try_from = "Json")]
struct Extent([u32; 3]);

impl TryFrom<Json> for Extent {
    type Error = String;

    fn try_from(json: Json) -> Result<Self, String> {
        let given = json.as_array().map_or(std::slice::from_ref(&json), Vec::as_slice);
        let sizes = given.iter().map(|size| u32::try_from(size.as_u64()?).ok());
        match sizes.collect::<Option<Vec<_>>>() {
            Some(sizes) if (1..=3).contains(&sizes.len()) => {
                Ok(Self(std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(1))))
            }
            Some(_) | None => Err(format!("{json} is not one to three whole numbers below 2^32")),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Scalar {
    #[serde(rename = "name")]
    _name: Option<String>,
    #[serde(rename = "type")]
    ty: Option<ElementType>,
    value: Option<Json>,
    hex: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Null {
    #[serde(rename = "name")]
    _name: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
struct Buffer {
    name: String,
    #[serde(rename = "type")]
    ty: Option<ElementType>,
    bytes: Option<u64>,
    input: Option<PathBuf>,
}

/// Adds the keys that every kind of map has. serde's `flatten` would let unknown keys through.
macro_rules! map_keys {
    (struct $name:ident { $($key:ident: $ty:ty,)* }) => {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct $name {
            #[serde(rename = "name")]
            _name: Option<String>,
            data_type: String,
            global_dim: Vec<u64>,
            global_strides: Option<Vec<u64>>,
            $($key: $ty,)*
            element_strides: Option<Vec<u32>>,
            interleave: Option<String>,
            swizzle: Option<String>,
            l2_promotion: Option<String>,
            oob_fill: Option<String>,
            buffer: Json,
        }

        impl $name {
            /// What those keys say, as a map with no box.
            fn tensor(&self) -> Result<TensorMap, String> {
                let data_type = constant("data_type", &self.data_type)?;
                let dense = TensorMap::tiled(data_type, &self.global_dim, &[]);
                Ok(TensorMap {
                    global_strides: self.global_strides.clone().unwrap_or(dense.global_strides),
                    element_strides: self.element_strides.clone().unwrap_or(dense.element_strides),
                    interleave: constant_or_default("interleave", &self.interleave)?,
                    swizzle: constant_or_default("swizzle", &self.swizzle)?,
                    l2_promotion: constant_or_default("l2_promotion", &self.l2_promotion)?,
                    oob_fill: constant_or_default("oob_fill", &self.oob_fill)?,
                    ..dense
                })
            }
        }
    };
}

map_keys! {
    struct Tiled {
        box_dim: Vec<u32>,
    }
}

map_keys! {
    struct Im2col {
        lower_corner: Vec<i32>,
        upper_corner: Vec<i32>,
        channels_per_pixel: u32,
        pixels_per_column: Option<u32>,
        mode: Option<String>,
    }
}

fn object<T: DeserializeOwned>(json: Json) -> Result<T, String> {
    // serde would read an array as a struct's fields in order.
    if !json.is_object() {
        return Err("expected an object".to_owned());
    }
    serde_path_to_error::deserialize(json).map_err(|error| error.to_string())
}

fn take(json: &mut Json, key: &str) -> Option<Json> {
    json.as_object_mut()?.remove(key).filter(|value| !value.is_null())
}

/// Everything but the module's text.
pub(super) fn parse(text: &str, path: &Path) -> Result<LaunchFile, String> {
    let mut json: Json = serde_json::from_str(text).map_err(|error| error.to_string())?;
    // Before all else, as a later version may have other keys.
    if let Some(version) = take(&mut json, "version").filter(|version| *version != VERSION) {
        return Err(format!("`version` is {version}, but this program reads version {VERSION}"));
    }
    let Launch { module, entry, grid, block, cluster, dynamic_shared_bytes, params, gpu, memory } =
        object(json)?;
    let gpu = gpu.map(|name| name.parse()).transpose().map_err(|why| format!("`gpu`: {why}"))?;
    let mut config = LaunchConfig::new(grid.map_or([1; 3], |grid| grid.0), block.0);
    config.cluster = cluster.map(|cluster| cluster.0);
    config.dynamic_shared_bytes = dynamic_shared_bytes.unwrap_or(0);
    let (ptx, parameters, buffers) = Default::default();
    let (path, module) = (path.to_owned(), path.with_file_name("").join(module));
    let mut launch = LaunchFile { path, module, ptx, entry, gpu, config, parameters, buffers };
    for (at, parameter) in params.into_iter().flatten().enumerate() {
        let value = launch.value(parameter).map_err(|why| format!("params[{at}]: {why}"))?;
        launch.parameters.push(value);
    }
    for (at, buffer) in memory.into_iter().flatten().enumerate() {
        let placed = object(buffer).and_then(|keys| launch.placed(keys));
        placed.map_err(|why| format!("memory[{at}]: {why}"))?;
    }
    Ok(launch)
}

fn constant<T: FromStr>(key: &str, name: &str) -> Result<T, String> {
    name.parse().map_err(|_| format!("`{key}`: `{name}` is not CUDA's name without its prefix"))
}

fn constant_or_default<T: FromStr + Default>(
    key: &str,
    name: &Option<String>,
) -> Result<T, String> {
    name.as_ref().map_or(Ok(T::default()), |name| constant(key, name))
}

impl LaunchFile {
    fn value(&mut self, mut json: Json) -> Result<Value, String> {
        Ok(match take(&mut json, "kind").as_ref().and_then(Json::as_str) {
            Some("scalar") => {
                let Scalar { ty, value, hex, .. } = object(json)?;
                Value::Scalar { ty, bytes: scalar::bytes(ty, value.as_ref(), hex.as_deref())? }
            }
            Some("null") => {
                object::<Null>(json)?;
                Value::Scalar { ty: Some(ElementType::U64), bytes: vec![0; 8] }
            }
            Some("buffer") => Value::Buffer(self.buffer(object(json)?)?),
            Some("tensor_map") => self.tensor_map(object(json)?)?,
            Some("im2col_map") => self.im2col_map(object(json)?)?,
            _ => {
                let kinds = "`scalar`, `null`, `buffer`, `tensor_map` or `im2col_map`";
                return Err(format!("`kind` must be {kinds}"));
            }
        })
    }

    fn buffer(&mut self, Buffer { name, ty, bytes, input }: Buffer) -> Result<usize, String> {
        let is_safe = |c: char| c.is_alphanumeric() || "_-.$".contains(c);
        if !(1..=LONGEST_NAME).contains(&name.len()) || !name.chars().all(is_safe) {
            return Err(format!(
                "the name {name:?} must be 1 to {LONGEST_NAME} bytes of letters, digits and `_-.$`"
            ));
        }
        // Some file systems ignore case.
        if self.buffers.iter().any(|other| other.name.to_lowercase() == name.to_lowercase()) {
            return Err(format!("an earlier buffer is also called `{name}`"));
        }
        let input = input.map(|input| self.path.with_file_name("").join(input));
        let length = input.as_ref().map(|path| match path.metadata() {
            Ok(metadata) if metadata.is_file() => Ok(metadata.len()),
            Ok(_) => Err(format!("`input`: {} is not a file", path.display())),
            Err(error) => Err(format!("`input`: cannot read {}: {error}", path.display())),
        });
        let bytes = match (bytes, length.transpose()?) {
            (Some(bytes), Some(length)) if bytes != length => {
                return Err(format!("`bytes` is {bytes}, but the input of `{name}` has {length}"));
            }
            (bytes, length) => bytes.or(length).ok_or("a buffer needs `bytes` or `input`")?,
        };
        if let Some(ty) = ty.filter(|ty| bytes % ty.size() as u64 != 0) {
            return Err(format!("the {bytes} bytes of `{name}` are not whole elements of `{ty}`"));
        }
        let sizes = self.buffers.iter().map(|buffer| buffer.bytes as u64);
        limits::check(
            "bytes of buffers",
            sizes.fold(bytes, u64::saturating_add),
            limits::MEMORY_BYTES,
        )
        .map_err(|error| error.to_string())?;
        let bytes = bytes.try_into().map_err(|_| format!("`{name}` is too large for this host"))?;
        self.buffers.push(BufferFile { name, bytes, input, address: None, variable: None });
        Ok(self.buffers.len() - 1)
    }

    fn placed(&mut self, keys: Placed) -> Result<(), String> {
        let Placed { name, address, bytes, input, variable } = keys;
        let number = address.strip_prefix("0x").and_then(|it| u64::from_str_radix(it, 16).ok());
        let number = number.filter(|&it| super::placement::can_start_at(it));
        let number = number.ok_or_else(|| format!("no buffer can start at `{address}`"))?;
        if self.buffers.iter().any(|other| other.address == Some(number)) {
            return Err(format!("an earlier buffer is also at {address}"));
        }
        let at = self.buffer(Buffer { name, ty: None, bytes, input })?;
        self.buffers[at].address = Some(number);
        self.buffers[at].variable = variable;
        Ok(())
    }

    /// The buffer under a map's key `buffer`.
    fn tensor(&mut self, mut json: Json) -> Result<usize, String> {
        if take(&mut json, "kind").is_some_and(|kind| kind != "buffer") {
            return Err("buffer: `kind` must be `buffer`".to_owned());
        }
        let buffer = object(json).and_then(|buffer| self.buffer(buffer));
        buffer.map_err(|why| format!("buffer: {why}"))
    }

    fn require_extent(&self, buffer: usize, extent: u64) -> Result<(), String> {
        let BufferFile { name, bytes, .. } = &self.buffers[buffer];
        match extent <= *bytes as u64 {
            true => Ok(()),
            false => Err(format!("the tensor spans {extent} bytes, but `{name}` has {bytes}")),
        }
    }

    fn tensor_map(&mut self, keys: Tiled) -> Result<Value, String> {
        let tensor = keys.tensor()?;
        let buffer = self.tensor(keys.buffer)?;
        let map = TensorMap { box_dim: keys.box_dim, ..tensor };
        map.validate(BUFFER_ALIGNMENT).map_err(|error| error.to_string())?;
        self.require_extent(buffer, map.extent())?;
        Ok(Value::TensorMap(map, buffer))
    }

    fn im2col_map(&mut self, keys: Im2col) -> Result<Value, String> {
        let pixels = keys.pixels_per_column.unwrap_or(0);
        let mut map = Im2colMap::over(keys.tensor()?, keys.channels_per_pixel, pixels);
        let buffer = self.tensor(keys.buffer)?;
        map.lower_corner = keys.lower_corner;
        map.upper_corner = keys.upper_corner;
        map.mode = constant_or_default("mode", &keys.mode)
            .map_err(|_| "`mode` must be `SPATIAL`, `W` or `W128`")?;
        map.validate(BUFFER_ALIGNMENT).map_err(|error| error.to_string())?;
        self.require_extent(buffer, map.extent())?;
        Ok(Value::Im2colMap(map, buffer))
    }
}
