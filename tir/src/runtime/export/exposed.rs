//! A module's exposed function, exported with the signature that it has.

use ptx_table::Modifier;

use super::library::Body;
use super::number::Number;
use super::signature::{Absence, Bound, Declared, Kind, Signature};
use super::{Error, Result, TensorView};
use crate::ir::{Function, Parameter, ValueType};
use crate::library::TileShape;
use crate::runtime::argument::Given;
use crate::runtime::driver::Driver;
use crate::runtime::{Argument, Arguments, BufferElement, Program, SpanMap, Stream, guard};

type MapOf = Box<dyn for<'a> Fn(TensorView<'a>) -> Result<SpanMap<'a>> + Send + Sync>;

/// How a tensor becomes the argument for a `TensorMapPtr`.
pub struct Tile {
    parameter: &'static str,
    map_of: MapOf,
}

impl Tile {
    /// `parameter` is a name, or a name in quotes.
    pub fn new<T: BufferElement + Send + Sync>(
        parameter: &'static str,
        shape: TileShape<T>,
    ) -> Self {
        let map_of: MapOf = Box::new(move |tensor| tensor.tensor_map(shape));
        Self { parameter: parameter.trim_matches('"'), map_of }
    }
}

pub(super) struct Exposed {
    pub name: &'static str,
    pub tiles: Vec<Tile>,
}

impl Exposed {
    fn tile(&self, parameter: &str) -> Result<&Tile> {
        self.tiles.iter().find(|tile| tile.parameter == parameter).ok_or_else(|| {
            Error::of_runtime(format!(
                "`{parameter}` is a tensor map, so it needs a `TileShape`: \
                 export it as `exposed {}({parameter} = SHAPE)`",
                self.name
            ))
        })
    }

    fn declare(&self, function: &Function, parameter: &Parameter) -> Result<Declared> {
        let kind = match function.type_of(parameter.register) {
            ValueType::Scalar(ty) => Kind::Number(ty),
            ValueType::Pointer(_, ty) => {
                Kind::Pointer(parameter.format.unwrap_or(Modifier::of_type(ty)))
            }
            ValueType::TensorMap => self.tile(&parameter.name).map(|_| Kind::Tensor)?,
        };
        Ok(Declared { name: parameter.name.clone(), kind, absence: Absence::Refused })
    }

    fn give(
        &self,
        (parameter, ty): (&Parameter, ValueType),
        argument: &Bound,
        stream: &Stream,
        given: &mut Vec<Given>,
    ) -> Result<()> {
        match (ty, argument) {
            (ValueType::Scalar(ty), &Bound::Number(bits)) => {
                given.push(Given::Scalar { ty, format: Modifier::of_type(ty), bits });
            }
            (ValueType::Pointer(_, ty), Bound::Tensor(tensor)) => {
                let memory = tensor.memory(&*stream.0);
                if !guard::points_to(parameter, ty, &memory) {
                    let wanted = parameter.format.unwrap_or(Modifier::of_type(ty));
                    return Err(tensor.mistyped(&[wanted]));
                }
                tensor.require_dense()?;
                given.push(Given::Memory(memory));
            }
            (ValueType::TensorMap, Bound::Tensor(tensor)) => {
                let map = (self.tile(&parameter.name)?.map_of)(TensorView::new(tensor, stream))?;
                (&map).give(&*stream.0, given);
            }
            _ => unreachable!("the argument was bound to this parameter"),
        }
        Ok(())
    }
}

impl Body<Program> for Exposed {
    fn signature(&self, program: &Program) -> Result<Signature> {
        // The name is the author's mistake, and not the caller's.
        let unknown = |error: crate::runtime::Error| Error::of_runtime(error.to_string());
        let function = program.function(self.name).map_err(unknown)?;
        let function = function.ir();
        for Tile { parameter: name, .. } in &self.tiles {
            let mut named = function.parameters.iter().filter(|it| it.name == *name);
            if !named.any(|it| function.type_of(it.register) == ValueType::TensorMap) {
                return Err(Error::of_runtime(format!(
                    "`{}` has no tensor map `{name}`",
                    self.name
                )));
            }
        }
        let parameters = function.parameters.iter().map(|it| self.declare(function, it));
        let results = function.results.iter().map(|ty| ty.storage()).collect();
        Ok(Signature { parameters: parameters.collect::<Result<_>>()?, results })
    }

    fn run(&self, program: &Program, arguments: &[Bound], stream: &Stream) -> Result<Vec<Number>> {
        let function = program.function(self.name)?;
        let mut given = Vec::with_capacity(arguments.len());
        for (parameter, argument) in function.ir().parameters.iter().zip(arguments) {
            let ty = function.ir().type_of(parameter.register);
            self.give((parameter, ty), argument, stream, &mut given)?;
        }
        let results = function.call(AlreadyGiven(given))?;
        Ok(results.0.into_iter().map(|(ty, bits)| Number::from_bits(ty, bits)).collect())
    }
}

/// A call asks again only so that cudarc's slices note their use, and there are none here.
struct AlreadyGiven(Vec<Given>);

impl Arguments for AlreadyGiven {
    fn give_all(&mut self, _: &dyn Driver) -> Vec<Given> {
        std::mem::take(&mut self.0)
    }
}
