//! A launch file on any device, for `tir run`.

use std::sync::Arc;

use ptx_sim::launch_file::{LaunchFile, Value};
use ptx_table::Target;

use super::buffer::host_zeros;
use super::driver::{Code, Command, Entry, KernelLaunch};
use super::{Device, Error, Result, guard};
use crate::ir::Attributes;

impl Device {
    /// Runs a launch file whose parameters have been checked against `kernel`, and returns what each
    /// of its buffers then holds.
    #[doc(hidden)]
    pub fn run_launch_file(
        &self,
        file: &LaunchFile,
        target: Target,
        kernel: &ptx_sim::Kernel,
    ) -> Result<Vec<Vec<u8>>> {
        if file.buffers.iter().any(|buffer| buffer.address.is_some()) {
            let reason = "only the simulator can put buffers at the addresses under `memory`";
            return Err(Error::Argument(reason.to_owned()));
        }
        let driver = &self.stream().0;
        let config = file.config;
        driver.facts().require_runs(target).map_err(Error::refused)?;
        let buffers = file.buffers.iter().map(|source| {
            // The device goes first, and refuses a size that the host should not try either.
            let buffer = self.zeros::<u8>(source.bytes)?;
            let mut bytes = host_zeros(source.bytes)?;
            source.read_into(&mut bytes).map_err(|error| Error::Argument(error.to_string()))?;
            buffer.write(&bytes).map(|()| buffer)
        });
        let buffers = buffers.collect::<Result<Vec<_>>>()?;
        let values = file.parameters.iter().map(|value| match value {
            Value::Scalar { bytes, .. } => Ok(bytes.clone()),
            Value::Buffer(at) => Ok(buffers[*at].address().to_le_bytes().to_vec()),
            Value::TensorMap(map, at) => Ok(buffers[*at].tensor_map(map)?.bytes.0.to_vec()),
            Value::Im2colMap(map, at) => Ok(buffers[*at].im2col_map(map)?.bytes.0.to_vec()),
            other => Err(Error::Argument(format!("cannot pass {other:?} to {self}"))),
        });
        let values = values.collect::<Result<Vec<_>>>()?;
        let layout = kernel.parameters().iter().map(|it| (it.offset as u32, it.size as u32));
        let entry = Entry {
            symbol: kernel.name(),
            attributes: Attributes { cluster: config.cluster, ..Attributes::default() },
            layout: layout.collect(),
        };
        let code = Code { target, ptx: &file.ptx, needs: None, cubin: None, entries: vec![entry] };
        let launch = KernelLaunch {
            kernel: Arc::new(driver.load(&code)?.remove(0)?),
            grid: config.grid,
            block: config.block,
            dynamic_shared_bytes: config.dynamic_shared_bytes,
            parameters: kernel.pack(values.iter().map(Vec::as_slice))?,
            slices: Vec::new(),
        };
        if let Some(reason) = guard::shape(&launch, driver.facts().shared_limit(target), false) {
            return Err(Error::refused(reason));
        }
        let command = Command::Launch(launch);
        driver.submit(&command)?;
        driver.synchronize()?;
        buffers.iter().map(|buffer| buffer.read()).collect()
    }
}
