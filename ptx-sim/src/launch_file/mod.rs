//! A launch described in JSON, with its module and its buffers in files beside it.
//!
//! [`LaunchFile`] is plain data that any device can run. `docs/simulator.md` has the format.

mod placement;
mod scalar;
mod schema;
mod snapshot;

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use ptx_table::Target;
pub use scalar::ElementType;
pub use snapshot::Snapshot;

use crate::{Device, Im2colMap, Kernel, LaunchConfig, Module, TensorMap};

/// The most bytes that a launch file or its module may have.
pub const MAX_TEXT_BYTES: u64 = 256 << 20;

/// Why a launch file was not read or run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read or written.
    #[error("cannot {action} {path}: {error}")]
    Io {
        /// "read" or "write".
        action: &'static str,
        /// The file.
        path: PathBuf,
        /// What the system said.
        #[source]
        error: io::Error,
    },
    /// The launch file is malformed, or does not fit its kernel.
    #[error("{path}: {message}")]
    Invalid {
        /// The file.
        path: PathBuf,
        /// What is wrong, and under which key.
        message: String,
    },
    /// The simulator refused the module or the launch, or the kernel faulted.
    #[error("{0}")]
    Simulator(#[from] crate::Error),
}

/// A launch file, checked in itself but not yet against its kernel.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LaunchFile {
    /// Where it was read from.
    pub path: PathBuf,
    /// The module's file.
    pub module: PathBuf,
    /// The module's text.
    pub ptx: String,
    /// The kernel's name; absent for a module's only kernel.
    pub entry: Option<String>,
    /// The GPU that it is for; absent for that of the module's target.
    pub gpu: Option<Target>,
    /// The launch's shape.
    pub config: LaunchConfig,
    /// One value for each of the kernel's parameters.
    pub parameters: Vec<Value>,
    /// The buffers that the values refer to, and then those under `memory`.
    pub buffers: Vec<BufferFile>,
}

/// The value of a parameter.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// A number, a struct or a null pointer.
    Scalar {
        /// Its type, if the file says.
        ty: Option<ElementType>,
        /// Its bytes, in memory order.
        bytes: Vec<u8>,
    },
    /// The address of this one of [`LaunchFile::buffers`].
    Buffer(usize),
    /// A tensor map over the start of this one of [`LaunchFile::buffers`].
    TensorMap(TensorMap, usize),
    /// The same, for the `im2col` modes of a copy.
    Im2colMap(Im2colMap, usize),
}

/// A buffer, and where its first contents are.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BufferFile {
    /// Its name, which is safe as a file's.
    pub name: String,
    /// Its size.
    pub bytes: usize,
    /// The file that fills it; without one it holds zeros.
    pub input: Option<PathBuf>,
    /// Where it must be, since other values hold pointers to it.
    pub address: Option<u64>,
    /// The variable of the module that it is.
    pub variable: Option<String>,
}

fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::Io { action, path: path.to_owned(), error }
}

fn read_text(path: &Path) -> Result<String, Error> {
    let invalid = |message| Error::Invalid { path: path.to_owned(), message };
    let mut bytes = Vec::new();
    let read = |file: File| file.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes);
    if File::open(path).and_then(read).map_err(failed("read", path))? as u64 > MAX_TEXT_BYTES {
        return Err(invalid(format!("it has more than {MAX_TEXT_BYTES} bytes")));
    }
    Ok(ptx_read::decode(&bytes).map_err(|error| invalid(error.to_string()))?.into_owned())
}

impl BufferFile {
    /// Fills `zeros`, which has the buffer's size, with its first contents.
    pub fn read_into(&self, zeros: &mut [u8]) -> Result<(), Error> {
        let Some(path) = &self.input else { return Ok(()) };
        File::open(path).and_then(|mut file| file.read_exact(zeros)).map_err(failed("read", path))
    }
}

impl LaunchFile {
    /// Reads a launch file and its module. Of the buffers' files, only the sizes are read.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let invalid = |message| Error::Invalid { path: path.to_owned(), message };
        let mut launch = schema::parse(&read_text(path)?, path).map_err(invalid)?;
        launch.ptx = read_text(&launch.module)?;
        Ok(launch)
    }

    fn invalid(&self, message: String) -> Error {
        Error::Invalid { path: self.path.clone(), message }
    }

    /// Finds the kernel in `module`, and checks the launch's shape and parameters against it.
    pub fn kernel(&self, module: &Module) -> Result<Kernel, Error> {
        let names: Vec<_> = module.kernel_names().collect();
        let kernel = module.kernel(match (&self.entry, &names[..]) {
            (Some(name), _) => name,
            (None, [only]) => only,
            (None, _) => {
                return Err(self.invalid(format!("`entry` must name one of the kernels {names:?}")));
            }
        })?;
        let name = kernel.name();
        let wanted = kernel.parameters();
        let given = self.parameters.len();
        if wanted.len() != given {
            let count = wanted.len();
            return Err(
                self.invalid(format!("`{name}` has {count} parameters, and `params` {given}"))
            );
        }
        for (at, (parameter, value)) in wanted.iter().zip(&self.parameters).enumerate() {
            let (what, size, is_float) = match value {
                Value::Scalar { ty: Some(ty), bytes } => {
                    (format!("`{ty}`"), bytes.len(), ty.is_float())
                }
                Value::Scalar { ty: None, bytes } => ("a value".to_owned(), bytes.len(), None),
                Value::Buffer(_) => ("an address".to_owned(), 8, Some(false)),
                Value::TensorMap(..) | Value::Im2colMap(..) => {
                    ("a tensor map".to_owned(), TensorMap::BYTES, None)
                }
            };
            let crate::Parameter { name, ty, size: room, .. } = parameter;
            // Compilers pass floats narrower than 32 bits as integers.
            let is_typed = !ty.is_bits() && size >= 4;
            if size != *room || (is_typed && is_float == Some(!ty.is_float())) {
                return Err(self.invalid(format!(
                    "params[{at}]: {what} of {size} bytes does not fit `{name}`, {room} bytes of `.{ty}`"
                )));
            }
        }
        kernel.check(self.config)?;
        Ok(kernel)
    }

    /// Runs it on the simulator, and returns what each buffer then holds.
    pub fn run<'a>(&self, device: &'a mut Device) -> Result<Vec<&'a [u8]>, Error> {
        let module = self.place_and_load(device)?;
        let kernel = self.kernel(&module)?;
        let target = self.gpu.unwrap_or(module.target());
        if !module.target().runs_on(target.number()) {
            let own = module.target();
            return Err(self.invalid(format!("`gpu`: code for {own} does not run on {target}")));
        }
        device.options.architecture = device.options.architecture.or(self.gpu);
        crate::limits::check(
            format_args!("bytes of static and dynamic shared memory on {target}"),
            kernel.static_shared_bytes().saturating_add(self.config.dynamic_shared_bytes.into()),
            target.max_shared_bytes().into(),
        )?;
        let mut addresses = Vec::new();
        for buffer in &self.buffers {
            let address = match buffer.address {
                Some(address) => address,
                None => device.insert(buffer.bytes as u64, Some(&buffer.name), false)?,
            };
            buffer.read_into(device.bytes_mut(address, buffer.bytes)?)?;
            addresses.push(address);
        }
        let values = self.parameters.iter().map(|value| match value {
            Value::Scalar { bytes, .. } => Ok(bytes.clone()),
            Value::Buffer(at) => Ok(addresses[*at].to_le_bytes().to_vec()),
            Value::TensorMap(map, at) => map.encode(addresses[*at]).map(Vec::from),
            Value::Im2colMap(map, at) => map.encode(addresses[*at]).map(Vec::from),
        });
        let values = values.collect::<Result<Vec<_>, _>>();
        let values = values.map_err(|error| self.invalid(error.to_string()))?;
        // A launch file cannot ask for this, and it changes nothing for a kernel that has no need.
        let config = LaunchConfig { cooperative: true, ..self.config };
        device.launch_packed(&kernel, config, &kernel.pack(values.iter().map(Vec::as_slice))?)?;
        let contents = self.buffers.iter().zip(addresses);
        contents.map(|(buffer, address)| Ok(device.bytes(address, buffer.bytes)?)).collect()
    }

    /// Writes each buffer's `contents` to `NAME.bin` in `directory`, which is made if need be.
    ///
    /// No file is replaced until all are written, and none is ever left half-written.
    pub fn write_outputs(&self, directory: &Path, contents: &[&[u8]]) -> Result<(), Error> {
        fs::create_dir_all(directory).map_err(failed("write", directory))?;
        let staging = tempfile::tempdir_in(directory).map_err(failed("write", directory))?;
        let names: Vec<_> =
            self.buffers.iter().map(|buffer| format!("{}.bin", buffer.name)).collect();
        for (name, bytes) in names.iter().zip(contents) {
            let written =
                File::create(staging.path().join(name)).and_then(|mut file| file.write_all(bytes));
            written.map_err(failed("write", &directory.join(name)))?;
        }
        names.iter().take(contents.len()).try_for_each(|name| {
            let path = directory.join(name);
            fs::rename(staging.path().join(name), &path).map_err(failed("write", &path))
        })
    }
}
