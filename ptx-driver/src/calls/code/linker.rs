//! The linker, which programs also use to compile a single module. That is all that it does here,
//! and what it gives for a cubin is the module's PTX.

use crate::image::Image;
use crate::prelude::*;

#[derive(Default)]
pub(crate) struct Linker {
    /// It ends in a NUL.
    ptx: Option<String>,
}

impl Driver {
    fn add_input(&mut self, linker: Handle, input: &[u8]) -> Outcome {
        let gpu = self.context(Handle::NULL)?.gpu;
        let linker = self.linkers.get_mut(linker)?;
        if linker.ptx.is_some() {
            return Err(CUDA_ERROR_NOT_SUPPORTED.because("the simulator cannot link two modules"));
        }
        linker.ptx = Some(format!("{}\0", Image::parse(input)?.ptx_for(self.gpus[gpu].target)?));
        Ok(())
    }
}

// An input's kind is plain from its bytes, and the options that follow change nothing.
export! {
    fn cuLinkCreate + _v2(
        driver,
        _count: u32,
        _options: usize,
        _values: usize,
        linker: Out<Handle>,
    ) {
        linker.set(driver.linkers.add(Linker::default()))
    }

    fn cuLinkAddData + _v2(driver, linker: Handle, _kind: u32, input: In<u8>, bytes: usize) {
        driver.add_input(linker, &input.take(bytes)?)
    }

    fn cuLinkAddFile + _v2(driver, linker: Handle, _kind: u32, path: Text) {
        driver.add_input(linker, &path.read_file()?)
    }

    fn cuLinkComplete(driver, linker: Handle, image: Out<*const u8>, bytes: Out<usize>) {
        let ptx = driver.linkers.get(linker)?.ptx.as_ref().ok_or(CUDA_ERROR_INVALID_VALUE)?;
        bytes.offer(ptx.len());
        image.set(ptx.as_ptr())
    }

    fn cuLinkDestroy(driver, linker: Handle) {
        driver.linkers.remove(linker).map(drop)
    }
}
