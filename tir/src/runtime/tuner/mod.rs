//! Chooses among variants of a module by timing them, and remembers the choice.
//!
//! - A record is named by everything that could change the winner: the GPU's model, the shape, the
//!   assembler and the code of every variant. So a record is never stale, only unused.
//! - The code that is timed is the code that a later process loads, since both go through
//!   [`Device::load`]. Assembling on all cores only fills the cache that loading reads.
//! - However a variant is chosen, its guard has passed the work of this very call.
//! - A variant that cannot be used is dropped, with its reason. Only a failure of the device ends
//!   the tuning, because it spoils the context for the others.

mod assembly;
mod outcome;
mod record;
mod timing;

use std::fmt::Debug;
use std::path::PathBuf;

use outcome::Choice;
pub use outcome::{Basis, Trial, Tuned};
use record::Record;
use timing::Contender;

use super::{Device, Error, Program, Recorder, Result};
use crate::{Backend, Compiled, Finding, FindingKind};

/// Finds the fastest of several variants of a module on one device.
///
/// ```
/// use tir::prelude::*;
/// use tir::runtime::{Basis, Device, Tuner};
///
/// let fill = |&threads: &u32| {
///     let module = Module::build("fill", |k| {
///         let x = k.param::<Ptr<u32>>("x");
///         k.device_entry(Launch::new(1024 / threads, threads), || (x + k.global_index()).store(7));
///     });
///     module?.compile(Target::Sm80)
/// };
/// let device = Device::simulator();
/// let x = device.zeros::<u32>(1024)?;
/// let tuned = Tuner::new(&device).tune(x.len(), &[256, 128, 512], fill, |_, program, work| {
///     work.call(&program.function("fill")?, &x)
/// })?;
/// assert_eq!((tuned.variant, tuned.basis), (256, Basis::Default));
/// tuned.program.call("fill", &x)?;
/// # Ok::<(), tir::runtime::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Tuner {
    device: Device,
    backend: Backend,
    folder: Option<PathBuf>,
}

/// The caller's variants, each known by its index.
struct Variants<'a> {
    names: Vec<String>,
    build: &'a (dyn Fn(usize) -> crate::Result<Compiled> + Sync),
    work: &'a mut dyn FnMut(usize, &Program, &mut Recorder) -> Result<()>,
}

impl Tuner {
    /// A tuner that uses the direct back end, and keeps its records in `tuning` under `TIR_CACHE`,
    /// or else under `tir` in the user's cache folder.
    pub fn new(device: &Device) -> Self {
        let folder = ptx_toolkit::cache_folder().map(|folder| folder.join("tuning"));
        Self { device: device.clone(), backend: Backend::Direct, folder }
    }

    /// Uses another back end.
    #[must_use]
    pub fn with_backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// Keeps the records in this folder, which is made when it is first written.
    #[must_use]
    pub fn with_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    /// Gives the fastest variant for `shape`, loaded. With no GPU it gives the default, with a
    /// [warning](crate::take_warnings). That is the first variant that compiles and takes the work.
    ///
    /// `shape` is whatever, beyond the code, decides the speed; its `Debug` text tells it from other
    /// shapes. `build` compiles a variant, and is called from several threads. `work` records the
    /// calls to time. They run many times, so give them buffers that may be overwritten.
    pub fn tune<V: Clone + Debug + Sync, T>(
        &self,
        shape: impl Debug,
        variants: &[V],
        build: impl Fn(&V) -> crate::Result<Compiled> + Sync,
        mut work: impl FnMut(&V, &Program, &mut Recorder) -> Result<T>,
    ) -> Result<Tuned<V>> {
        let indexed = Variants {
            names: variants.iter().map(|variant| format!("{variant:?}")).collect(),
            build: &|index| build(&variants[index]),
            work: &mut |index, program, recorder| {
                work(&variants[index], program, recorder).map(drop)
            },
        };
        let Choice { index, program, basis, trials } =
            self.choose(&format!("{shape:?}"), indexed)?;
        Ok(Tuned { variant: variants[index].clone(), program, basis, trials })
    }

    fn choose(&self, shape: &str, mut variants: Variants) -> Result<Choice> {
        if variants.names.is_empty() {
            return Err(Error::Argument("there is no variant to tune".to_owned()));
        }
        if !self.device.is_gpu() {
            return self.take_default(variants);
        }
        let built = assembly::build_all(variants.names.len(), variants.build, self.backend);
        let model = self.device.stream().0.model()?;
        let assembler = assembly::tool_versions(self.backend);
        let mut key = vec![model.as_str(), shape, &assembler];
        for (name, variant) in variants.names.iter().zip(&built) {
            key.extend([name, &variant.code].map(String::as_str));
        }
        let record = Record::new(self.folder.as_deref(), &key);
        // Sizes may share a shape, and the winner's guard may refuse some of them.
        if let Some(index) = record.read()
            && let Some(Ok(compiled)) = built.get(index).map(|variant| &variant.compiled)
            && let Ok(Contender { program, .. }) = self.enter(compiled, index, &mut variants)
        {
            return Ok(Choice { index, program, basis: Basis::Remembered, trials: Vec::new() });
        }
        let choice = self.measure(&built, variants)?;
        // A folder that cannot be written only costs time.
        record.write(choice.index).ok();
        Ok(choice)
    }

    /// Loads a variant and records its work, which its guard may refuse. Nothing runs.
    fn enter(
        &self,
        compiled: &Compiled,
        index: usize,
        variants: &mut Variants,
    ) -> Result<Contender, String> {
        let program = self.device.load(compiled, self.backend).map_err(reason)?;
        let mut work = |program: &Program, it: &mut Recorder| (variants.work)(index, program, it);
        Contender::new(&self.device, program, &mut work).map_err(reason)
    }

    /// The first variant that is not dropped.
    fn take_default(&self, mut variants: Variants) -> Result<Choice> {
        let mut dropped = Vec::new();
        for (index, name) in variants.names.clone().into_iter().enumerate() {
            let compiled = (variants.build)(index).map_err(reason);
            match compiled.and_then(|compiled| self.enter(&compiled, index, &mut variants)) {
                Ok(Contender { program, .. }) => {
                    let message = format!(
                        "there is no GPU to time the variants on, so the tuner takes the default, `{name}`"
                    );
                    let finding = Finding::new(FindingKind::Tuning, None, message);
                    crate::warning::warn(Finding { help: dropped, ..finding });
                    return Ok(Choice {
                        index,
                        program,
                        basis: Basis::Default,
                        trials: Vec::new(),
                    });
                }
                Err(reason) => dropped.push(Trial { variant: name, time: Err(reason) }.to_string()),
            }
        }
        Err(Error::Refused(dropped))
    }

    fn measure(&self, built: &[assembly::Built], mut variants: Variants) -> Result<Choice> {
        let usable = assembly::assemble_all(built, self.device.stream().0.facts(), self.backend);
        let mut contenders = Vec::new();
        for (index, compiled) in usable.into_iter().enumerate() {
            contenders.push(compiled.and_then(|it| self.enter(it, index, &mut variants)));
        }
        let Variants { names, work, .. } = variants;
        timing::race(&self.device, &mut contenders, &names, work)?;

        let trial = |(variant, contender): (String, &Result<Contender, String>)| Trial {
            variant,
            time: contender.as_ref().map(Contender::median).map_err(String::clone),
        };
        let trials: Vec<Trial> = names.into_iter().zip(&contenders).map(trial).collect();
        let finishers = contenders.into_iter().enumerate();
        let finishers = finishers.filter_map(|(index, contender)| Some((index, contender.ok()?)));
        // Of equals, this gives the first.
        match finishers.min_by_key(|(_, contender)| contender.median()) {
            Some((index, Contender { program, .. })) => {
                Ok(Choice { index, program, basis: Basis::Measured, trials })
            }
            None => Err(Error::Refused(trials.iter().map(Trial::to_string).collect())),
        }
    }
}

/// Why a variant is dropped.
fn reason(error: impl ToString) -> String {
    error.to_string().trim().to_owned()
}
