//! What a program hands over as a module: PTX, a cubin, or a fatbin of several of those.

mod cubin;
mod fatbin;

use std::ffi::CStr;
use std::slice;

use ptx_table::Target;

use crate::prelude::*;

const NO_PTX: &str = "the simulator runs PTX, and this cubin holds only machine code\n\
    help: load the PTX in its place, or build the cubin with `-lineinfo`, which puts the PTX in it";

/// One build of a module.
enum Code {
    Ptx(String),
    Cubin {
        /// Its architecture, such as 90.
        number: u32,
        ptx: Option<String>,
    },
}

/// The `.target` of PTX that has not been read yet, if it plainly has one.
fn declared_target(ptx: &str) -> Option<Target> {
    let code = ptx.lines().filter_map(|line| line.split("//").next());
    let words = code.flat_map(|line| line.split([' ', '\t', ','])).filter(|it| !it.is_empty());
    words.skip_while(|word| *word != ".target").nth(1)?.parse().ok()
}

impl Code {
    fn parse(bytes: &[u8]) -> Outcome<Self> {
        if bytes.starts_with(&cubin::MAGIC) {
            return cubin::parse(bytes);
        }
        let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
        let text = String::from_utf8_lossy(text);
        match text.contains(".version") {
            true => Ok(Self::Ptx(text.into_owned())),
            false => Err(CUDA_ERROR_INVALID_IMAGE.because("it is not PTX, a cubin or a fatbin")),
        }
    }

    /// Its PTX, if that may stand for it on `gpu`.
    fn ptx_for(&self, gpu: Target) -> Outcome<&str> {
        let own = gpu.number();
        match self {
            Self::Ptx(ptx) => match declared_target(ptx).filter(|it| !it.runs_on(own)) {
                Some(target) => Err(CUDA_ERROR_INVALID_PTX.because(other_gpu("PTX", target, gpu))),
                None => Ok(ptx),
            },
            Self::Cubin { number, ptx } => {
                let name = format!("sm_{number}");
                let is_in_family = name.parse().is_ok_and(|it: Target| it.has_in_family(own));
                let target = ptx.as_deref().and_then(declared_target);
                if !is_in_family || target.is_some_and(|it| !it.runs_on(own)) {
                    let name = target.filter(|_| is_in_family).map_or(name, |it| it.to_string());
                    return Err(
                        CUDA_ERROR_NO_BINARY_FOR_GPU.because(other_gpu("a cubin", name, gpu))
                    );
                }
                ptx.as_deref().ok_or_else(|| CUDA_ERROR_INVALID_IMAGE.because(NO_PTX))
            }
        }
    }
}

fn other_gpu(what: &str, target: impl std::fmt::Display, gpu: Target) -> String {
    format!("{what} for {target} does not run on {gpu}\nhelp: `tir exec --gpu` chooses the GPU")
}

/// Every build that an image has.
pub(crate) struct Image(Vec<Code>);

impl Image {
    /// From memory, where an image comes with no length but that which its own headers give.
    pub fn at(start: In<u8>) -> Outcome<Self> {
        // Text may end before a magic number would, so no byte is read until those before it match.
        let starts_with = |magic: [u8; 4]| (0..4).all(|at| start.at(at).ok() == Some(magic[at]));
        start.get()?;
        let start = start.as_ptr();
        // SAFETY: the caller passes a whole image of the kind that its first bytes name, or text
        // that ends in a NUL.
        unsafe {
            if starts_with(fatbin::WRAPPER_MAGIC) {
                return Self::at(fatbin::unwrap(start));
            }
            let length = if starts_with(cubin::MAGIC) {
                cubin::length(start)
            } else if starts_with(fatbin::MAGIC) {
                fatbin::length(start)
            } else {
                Some(CStr::from_ptr(start.cast()).count_bytes() as u64)
            };
            let is_whole = |length: &u64| crate::calls::memory::is_mapped(start as u64, *length);
            let length = length.filter(is_whole).ok_or_else(|| damaged("its header is wrong"))?;
            Self::parse(slice::from_raw_parts(start, length as usize))
        }
    }

    pub fn parse(bytes: &[u8]) -> Outcome<Self> {
        match bytes.starts_with(&fatbin::MAGIC) {
            true => fatbin::parse(bytes).map(Self),
            false => Code::parse(bytes).map(|code| Self(vec![code])),
        }
    }

    /// The PTX that is nearest to `gpu`. PTX as such comes first, since a cubin's has no `.loc`.
    pub fn ptx_for(&self, gpu: Target) -> Outcome<&str> {
        if let [only] = &self.0[..] {
            return only.ptx_for(gpu);
        }
        let usable = self.0.iter().filter_map(|code| Some((code, code.ptx_for(gpu).ok()?)));
        let best = usable.max_by_key(|(code, ptx)| {
            let target = declared_target(ptx).map(|it| (it.number(), it.is_specific()));
            (target, matches!(code, Code::Ptx(_)))
        });
        best.map(|(_, ptx)| ptx).ok_or_else(|| {
            CUDA_ERROR_NO_BINARY_FOR_GPU.because(format!(
                "the simulator runs PTX, and this fatbin holds none that runs on {gpu}\n\
                 help: build it with `-gencode arch=compute_{0},code=compute_{0}`",
                gpu.number()
            ))
        })
    }
}

fn damaged(why: impl std::fmt::Display) -> crate::failure::Failure {
    CUDA_ERROR_INVALID_IMAGE.because(format!("the image is damaged: {why}"))
}
