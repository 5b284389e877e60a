//! What a program hands over as a module: PTX, a cubin, or a fatbin of several of those.
//!
//! It needs nothing else of the driver, so that a fuzz target can include it.

mod cubin;
mod fatbin;

use ptx_table::Target;

/// Why an image cannot be loaded.
#[derive(Debug)]
pub(crate) enum Error {
    Invalid(String),
    PtxForOtherGpu(String),
    NothingForGpu(String),
}

type Result<T> = std::result::Result<T, Error>;

/// How to find the end of an image that comes with no length.
pub(crate) struct Format {
    pub magic: [u8; 4],
    pub header_bytes: usize,
    /// Gives the image's length from its header.
    pub length: fn(&[u8]) -> Result<usize>,
}

/// All but PTX, which ends in a NUL.
pub(crate) const FORMATS: [Format; 2] = [cubin::FORMAT, fatbin::FORMAT];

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
    fn parse(bytes: &[u8]) -> Result<Self> {
        if bytes.starts_with(&cubin::FORMAT.magic) {
            return cubin::parse(bytes);
        }
        let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
        let text = String::from_utf8_lossy(text);
        match text.contains(".version") {
            true => Ok(Self::Ptx(text.into_owned())),
            false => Err(Error::Invalid("it is not PTX, a cubin or a fatbin".to_owned())),
        }
    }

    /// Its PTX, if that may stand for it on `gpu`.
    fn ptx_for(&self, gpu: Target) -> Result<&str> {
        let own = gpu.number();
        match self {
            Self::Ptx(ptx) => match declared_target(ptx).filter(|it| !it.runs_on(own)) {
                Some(target) => Err(Error::PtxForOtherGpu(other_gpu("PTX", target, gpu))),
                None => Ok(ptx),
            },
            Self::Cubin { number, ptx } => {
                let name = format!("sm_{number}");
                let is_in_family = name.parse().is_ok_and(|it: Target| it.has_in_family(own));
                let target = ptx.as_deref().and_then(declared_target);
                if !is_in_family || target.is_some_and(|it| !it.runs_on(own)) {
                    let name = target.filter(|_| is_in_family).map_or(name, |it| it.to_string());
                    return Err(Error::NothingForGpu(other_gpu("a cubin", name, gpu)));
                }
                ptx.as_deref().ok_or_else(|| Error::Invalid(NO_PTX.to_owned()))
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
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        match bytes.starts_with(&fatbin::FORMAT.magic) {
            true => fatbin::parse(bytes).map(Self),
            false => Code::parse(bytes).map(|code| Self(vec![code])),
        }
    }

    /// The PTX that is nearest to `gpu`. PTX as such comes first, since a cubin's has no `.loc`.
    pub fn ptx_for(&self, gpu: Target) -> Result<&str> {
        if let [only] = &self.0[..] {
            return only.ptx_for(gpu);
        }
        let usable = self.0.iter().filter_map(|code| Some((code, code.ptx_for(gpu).ok()?)));
        let best = usable.max_by_key(|(code, ptx)| {
            let target = declared_target(ptx).map(|it| (it.number(), it.is_specific()));
            (target, matches!(code, Code::Ptx(_)))
        });
        best.map(|(_, ptx)| ptx).ok_or_else(|| {
            Error::NothingForGpu(format!(
                "the simulator runs PTX, and this fatbin holds none that runs on {gpu}\n\
                 help: build it with `-gencode arch=compute_{0},code=compute_{0}`",
                gpu.number()
            ))
        })
    }
}

pub(crate) fn damaged(why: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("the image is damaged: {why}"))
}
