//! What a function takes, and the check of a caller's values against it.

use std::fmt;

use ptx_table::{Modifier, Type};

use super::number::{Class, Number};
use super::place::Location;
use super::tensor::{Described, Tensor};
use super::{Error, Result};

/// An argument as the caller gave it.
pub(super) enum Value {
    None,
    Number(Number),
    Tensor(Described),
    /// What no parameter takes, such as "a string".
    Other(&'static str),
}

/// An argument that is of its parameter's kind.
pub enum Bound {
    None,
    Number(u64),
    Tensor(Tensor),
}

#[derive(Clone, Copy)]
pub enum Kind {
    Number(Type),
    /// A dense tensor whose shape does not matter, so C gives only an address and a length.
    Pointer(Modifier),
    Tensor,
}

/// What a parameter gets if its argument is `None` or is left out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Absence {
    Refused,
    Allowed,
    Default(u64),
}

pub struct Declared {
    pub(super) name: String,
    pub(super) kind: Kind,
    pub(super) absence: Absence,
}

pub(super) struct Signature {
    pub parameters: Vec<Declared>,
    pub results: Vec<Type>,
}

impl Signature {
    /// The arguments of a call of `function` that runs at `location`.
    pub fn bind(
        &self,
        function: &str,
        mut values: Vec<Value>,
        location: Location,
    ) -> Result<Vec<Bound>> {
        self.require_count(function, values.len())?;
        values.resize_with(self.parameters.len(), || Value::None);
        self.require_location(&values, location)?;
        self.parameters.iter().zip(values).map(|(parameter, value)| parameter.bind(value)).collect()
    }

    fn require_count(&self, function: &str, given: usize) -> Result<()> {
        let is_needed = |parameter: &Declared| parameter.absence == Absence::Refused;
        let least = self.parameters.iter().rposition(is_needed).map_or(0, |last| last + 1);
        let most = self.parameters.len();
        if (least..=most).contains(&given) {
            return Ok(());
        }
        let names = Vec::from_iter(self.parameters.iter().map(|it| it.name.as_str()));
        let count = if least == most { most.to_string() } else { format!("{least} to {most}") };
        let plural = if count == "1" { "" } else { "s" };
        let missing = names.get(given).map(|name| format!("; `{name}` is missing"));
        Err(Error::of_type(format!(
            "`{function}({})` takes {count} argument{plural}, not {given}{}",
            names.join(", "),
            missing.unwrap_or_default()
        )))
    }

    fn require_location(&self, values: &[Value], location: Location) -> Result<()> {
        let named = self.parameters.iter().zip(values);
        let mut tensors =
            named.filter_map(|(parameter, value)| Some((&parameter.name, value.location()?)));
        let Some((name, own)) = tensors.clone().find(|&(_, own)| own != location) else {
            return Ok(());
        };
        Err(Error::of_value(match tensors.find(|&(_, theirs)| theirs == location) {
            Some((other, _)) => format!("`{name}` is on {own}, but `{other}` is on {location}"),
            None => format!("`{name}` is on {own}, which is neither the CPU nor a CUDA GPU"),
        }))
    }
}

impl Declared {
    fn bind(&self, value: Value) -> Result<Bound> {
        let name = &self.name;
        match (value, self.kind, self.absence) {
            (Value::None, _, Absence::Allowed) => Ok(Bound::None),
            (Value::None, _, Absence::Default(bits)) => Ok(Bound::Number(bits)),
            (Value::Number(number), Kind::Number(ty), _) => {
                number.to_bits(ty, name).map(Bound::Number)
            }
            (Value::Tensor(tensor), Kind::Pointer(_) | Kind::Tensor, _) => {
                Tensor::new(name, tensor).map(Bound::Tensor)
            }
            (value, kind, _) => {
                let wanted = match kind {
                    Kind::Number(ty) => Class::of(ty).description(),
                    Kind::Pointer(_) | Kind::Tensor => "a tensor",
                };
                Err(Error::of_type(format!("`{name}` must be {wanted}, not {value}")))
            }
        }
    }
}

impl Value {
    /// Where it is, if it is a tensor.
    pub fn location(&self) -> Option<Location> {
        if let Self::Tensor(tensor) = self { Some(tensor.location) } else { None }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.write_str("None"),
            Self::Number(number) => number.fmt(f),
            Self::Tensor(_) => f.write_str("a tensor"),
            Self::Other(what) => f.write_str(what),
        }
    }
}
