//! The functions of one library, and the one way from a caller's values to its results.

use std::sync::{Arc, LazyLock};

use ptx_table::Type;

use super::exposed::{Exposed, Tile};
use super::number::Number;
use super::parameter::{Arguments, Returned};
use super::place::{Location, Place};
use super::signature::{Bound, Declared, Signature, Value};
use super::source::{Loaded, Source};
use super::staging::Staged;
use super::{Error, PerStream, Result};
use crate::runtime::{Program, Stream};

/// What an exported function does with the `T` that its source gave.
pub(super) trait Body<T>: Send + Sync + 'static {
    fn signature(&self, loaded: &T) -> Result<Signature>;

    /// `arguments` were bound to the signature.
    fn run(&self, loaded: &T, arguments: &[Bound], stream: &Stream) -> Result<Vec<Number>>;
}

/// A Rust function.
struct Written<F> {
    declare: fn() -> (Vec<Declared>, Option<Type>),
    call: F,
}

impl<T, F, R: Returned, E: Into<Error>> Body<T> for Written<F>
where
    F: Fn(&T, &mut Arguments<'_>) -> Result<R, E> + Send + Sync + 'static,
{
    fn signature(&self, _: &T) -> Result<Signature> {
        let (parameters, result) = (self.declare)();
        Ok(Signature { parameters, results: Vec::from_iter(result) })
    }

    fn run(&self, loaded: &T, arguments: &[Bound], stream: &Stream) -> Result<Vec<Number>> {
        let result = (self.call)(loaded, &mut Arguments { rest: arguments.iter(), stream });
        Ok(Vec::from_iter(result.map_err(Into::into)?.number()))
    }
}

/// A body with its source, whatever that gives.
trait Callable: Send + Sync {
    /// Lends `user` the signature and a way to run the function at `place`.
    fn open(&self, place: &Place, user: &mut dyn FnMut(Signature, Run) -> Result<()>)
    -> Result<()>;
}

type Run<'a> = &'a dyn Fn(&[Bound]) -> Result<Vec<Number>>;

impl<T: PerStream, B: Body<T>> Callable for (Arc<Loaded<T>>, B) {
    fn open(
        &self,
        place: &Place,
        user: &mut dyn FnMut(Signature, Run) -> Result<()>,
    ) -> Result<()> {
        let (source, body) = self;
        source.with(place, |loaded| {
            user(body.signature(loaded)?, &|arguments| body.run(loaded, arguments, &place.stream))
        })
    }
}

/// An exported function.
pub struct Export {
    pub(super) name: &'static str,
    /// Its doc comment, in which each line starts with a space.
    doc: &'static str,
    callable: Box<dyn Callable>,
}

impl Export {
    pub(super) fn doc(&self) -> String {
        let lines = self.doc.lines().map(|line| line.strip_prefix(' ').unwrap_or(line));
        Vec::from_iter(lines).join("\n")
    }

    pub(super) fn signature(&self, place: &Place) -> Result<Signature> {
        let mut found = None;
        self.callable.open(place, &mut |signature, _| {
            found = Some(signature);
            Ok(())
        })?;
        Ok(found.expect("an export that opens gives its signature"))
    }

    /// # Safety
    ///
    /// Each tensor's memory is where it says, and can be written if a kernel writes it.
    #[expect(unsafe_code, reason = "the tensors are the caller's")]
    pub(super) unsafe fn call(&self, place: &Place, mut values: Vec<Value>) -> Result<Vec<Number>> {
        let mut results = Vec::new();
        self.callable.open(place, &mut |signature, run| {
            let values = std::mem::take(&mut values);
            let mut arguments = signature.bind(self.name, values, place.location)?;
            let on_host = arguments.iter_mut().filter_map(|argument| match argument {
                Bound::Tensor(tensor) => (place.location == Location::Host).then_some(tensor),
                Bound::None | Bound::Number(_) => None,
            });
            // SAFETY: binding refused any tensor that is elsewhere, and the caller vouches for these.
            let staged = unsafe { Staged::new(on_host.collect(), &place.stream) }?;
            results = run(&arguments)?;
            staged.finish()
        })?;
        Ok(results)
    }
}

/// The functions that share a source.
pub struct Group<T> {
    source: Arc<Loaded<T>>,
    exports: Vec<Export>,
}

impl<T: PerStream> Group<T> {
    /// A group with no function yet.
    pub fn new<Signature>(source: impl Source<Signature, Loaded = T>) -> Self {
        Self { source: Arc::new(Loaded::new(source)), exports: Vec::new() }
    }

    fn with(mut self, name: &'static str, doc: &'static str, body: impl Body<T>) -> Self {
        self.exports.push(Export { name, doc, callable: Box::new((self.source.clone(), body)) });
        self
    }

    /// Adds a Rust function.
    pub fn written<R: Returned, E: Into<Error>>(
        self,
        name: &'static str,
        doc: &'static str,
        declare: fn() -> (Vec<Declared>, Option<Type>),
        call: impl Fn(&T, &mut Arguments<'_>) -> Result<R, E> + Send + Sync + 'static,
    ) -> Self {
        self.with(name, doc, Written { declare, call })
    }

    /// Its functions.
    pub fn finish(self) -> Vec<Export> {
        self.exports
    }
}

impl Group<Program> {
    /// Adds one of the module's own functions.
    pub fn exposed(self, name: &'static str, doc: &'static str, tiles: Vec<Tile>) -> Self {
        self.with(name, doc, Exposed { name, tiles })
    }
}

/// All that one `export!` lists.
pub struct Library {
    pub(super) name: &'static str,
    groups: LazyLock<Vec<Vec<Export>>>,
}

impl Library {
    /// `groups` runs when the library is first used.
    pub const fn new(name: &'static str, groups: fn() -> Vec<Vec<Export>>) -> Self {
        Self { name, groups: LazyLock::new(groups) }
    }

    pub(super) fn exports(&self) -> impl Iterator<Item = &Export> {
        self.groups.iter().flatten()
    }

    pub(super) fn export(&self, name: &str) -> Result<&Export> {
        let found = self.exports().find(|export| export.name == name);
        found.ok_or_else(|| Error::of_runtime(format!("`{}` exports no `{name}`", self.name)))
    }
}
