//! What an operand place wants, as a set of the classes that Rust operands fall into.
//!
//! Whether a place takes a class is decided here by the table's own `Leaf::takes`, so that rustc
//! and the run-time check cannot disagree.

use std::sync::LazyLock;

use ptx_table::{Allows, By, Leaf, Scalar, Space, SpecialRegister, Structure, Type, Value, table};

/// The longest vector that an array operand may be.
pub const MAX_LENGTH: usize = 255;

/// What a Rust operand's type says of it.
#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Plain(Value),
    /// A pointer with an offset.
    Address(Space),
    /// `!p`.
    Negated,
}

impl Class {
    pub fn of_special(register: SpecialRegister) -> Self {
        let alike = |other: &SpecialRegister| {
            (other.ty(), other.is_vector()) == (register.ty(), register.is_vector())
        };
        Self::Plain(Value::Special(SpecialRegister::all().find(alike).unwrap_or(register)))
    }

    /// The name of its alias in `ptx_stubs`.
    pub fn name(self) -> String {
        match self {
            Self::Plain(Value::Register(ty)) => format!("{ty:?}"),
            Self::Plain(Value::Pointer(space)) => format!("{space:?}Pointer"),
            Self::Plain(Value::Float(ty)) => format!("{ty:?}Constant"),
            Self::Plain(Value::Integer(_)) => "Integer".to_owned(),
            Self::Plain(Value::Special(special)) if special.is_vector() => {
                "SpecialVector".to_owned()
            }
            Self::Plain(Value::Special(special)) => format!("{:?}Special", special.ty()),
            Self::Plain(other) => format!("{other:?}"),
            Self::Address(space) => format!("{space:?}Address"),
            Self::Negated => "Negated".to_owned(),
        }
    }

    fn fits(self, leaf: &Leaf) -> bool {
        match self {
            Self::Plain(pointer @ Value::Pointer(_)) => leaf.takes(pointer),
            // Only a pointer knows its state space, so nothing else is an address.
            Self::Plain(value) => !leaf.is_address && leaf.takes(value),
            Self::Address(space) => leaf.is_address && leaf.takes(Value::Pointer(space)),
            Self::Negated => leaf.allows.contains(Allows::NOT),
        }
    }
}

pub static CLASSES: LazyLock<Vec<Class>> = LazyLock::new(|| {
    let registers = Type::ALL.iter().map(|&ty| Value::Register(ty));
    let pointers = Space::ALL.iter().map(|&space| Value::Pointer(space));
    let others = [Value::Integer(0), Value::Float(Type::F32), Value::Float(Type::F64), Value::Sink];
    let mut classes: Vec<Class> =
        registers.chain(pointers).chain(others).map(Class::Plain).collect();
    classes.extend(Space::ALL.iter().map(|&space| Class::Address(space)).chain([Class::Negated]));
    for class in SpecialRegister::all().map(Class::of_special) {
        if !classes.contains(&class) {
            classes.push(class);
        }
    }
    classes
});

/// A set of classes or of lengths, with the words for it.
#[derive(PartialEq)]
pub struct Want {
    pub members: Vec<bool>,
    pub description: String,
}

type Key = (Type, Allows, Option<Space>);

impl Want {
    fn of_scalar(scalar: &Scalar, (ty, allows, space): Key) -> Self {
        Self::of_leaf(&scalar.leaf(ty, allows, space))
    }

    fn of_leaf(leaf: &Leaf) -> Self {
        let description = match leaf.space {
            Some(space) if !leaf.is_address => format!("a {space} pointer or {}", leaf.describe()),
            _ => leaf.describe(),
        };
        Self { members: CLASSES.iter().map(|class| class.fits(leaf)).collect(), description }
    }

    /// What rustc writes under an operand that it refuses.
    pub fn label(&self) -> &'static str {
        let wants_register = self.description.contains(" register");
        match wants_register && !self.description.contains("constant") {
            true => "operand {N} does not fit, and a constant cannot go here",
            false => "operand {N} does not fit",
        }
    }

    /// Length 0 stands for a value with no braces.
    fn of_length(length: u16, bare_single: bool) -> Self {
        let bare = bare_single && length == 1;
        let members =
            (0..=MAX_LENGTH).map(|given| given == usize::from(length) || (bare && given == 0));
        let description =
            if bare { "a single value".to_owned() } else { format!("a vector of {length}") };
        Self { members: members.collect(), description }
    }
}

fn keys(scalar: &Scalar) -> By<Key> {
    let space = scalar.space.map_or(By::Fixed(None), |space| space.map(Some));
    let typed = scalar.ty.zip(scalar.allows, |ty, allows| (ty, allows));
    typed.zip(space, |(ty, allows), space| (ty, allows, space))
}

fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>, into: &mut Vec<T>) {
    for item in items {
        if !into.contains(&item) {
            into.push(item);
        }
    }
}

fn collect(structure: &Structure, wants: &mut Vec<Want>) {
    let mut add = |scalar: &Scalar| {
        let mut own = Vec::new();
        distinct(keys(scalar).values(), &mut own);
        distinct(own.into_iter().map(|key| Want::of_scalar(scalar, key)), wants);
    };
    match structure {
        Structure::Scalar(scalar) => add(scalar),
        Structure::Vector { first, element, length, bare_single } => {
            first.as_deref().into_iter().chain([element]).for_each(add);
            let mut lengths = Vec::new();
            distinct(length.values(), &mut lengths);
            distinct(
                lengths.into_iter().map(|length| Want::of_length(length, *bare_single)),
                wants,
            );
        }
        Structure::Bracket(parts) => parts.iter().for_each(|part| collect(&part.structure, wants)),
        Structure::Pair(parts) => parts.iter().for_each(|part| collect(&part.structure, wants)),
    }
}

/// Every want in the table, once. Builders refer to one by its index here.
pub static WANTS: LazyLock<Vec<Want>> = LazyLock::new(|| {
    let mut wants = Vec::new();
    let shapes = table().entries().flat_map(|entry| &entry.shapes);
    shapes
        .flat_map(|shape| &shape.operands)
        .for_each(|operand| collect(&operand.structure, &mut wants));
    wants
});

/// The name of the want at `index`, which rustc's notes show: `S32RegisterOrConstant`.
pub fn name(index: usize) -> String {
    static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
        let words = |want: &Want| -> String {
            let words = want.description.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            let words = words.filter(|word| !matches!(*word, "" | "a"));
            let words = words.map(|word| if word == "_" { "sink" } else { word });
            let parts = words.flat_map(|word| word.split('_'));
            parts.map(|part| part[..1].to_uppercase() + &part[1..]).collect()
        };
        let plain: Vec<String> = WANTS.iter().map(words).collect();
        let numbered = plain.iter().enumerate().map(|(at, name)| {
            match plain[..at].iter().filter(|earlier| *earlier == name).count() {
                0 => name.clone(),
                earlier => format!("{name}No{}", earlier + 1),
            }
        });
        numbered.collect()
    });
    NAMES[index].clone()
}

/// Maps each distinct value of `by` to the index of its want.
fn indices<T: Copy + PartialEq>(by: By<T>, want: impl Fn(T) -> Want) -> By<usize> {
    let mut values = Vec::new();
    distinct(by.values(), &mut values);
    let index =
        |want: Want| WANTS.iter().position(|known| *known == want).expect("all were collected");
    let indices: Vec<usize> = values.iter().map(|&value| index(want(value))).collect();
    by.map(|value| indices[values.iter().position(|known| *known == value).expect("it is a value")])
}

pub fn of_scalar(scalar: &Scalar) -> By<usize> {
    indices(keys(scalar), |key| Want::of_scalar(scalar, key))
}

pub fn of_length(length: By<u16>, bare_single: bool) -> By<usize> {
    indices(length, |length| Want::of_length(length, bare_single))
}

/// The index of the want that a builder would have in the place of `leaf`.
#[cfg(feature = "asm")]
pub fn of_leaf(leaf: &Leaf) -> usize {
    // A builder's wants know no range, and not the few types that only some forms refuse.
    let mut leaf = *leaf;
    leaf.range = ptx_table::Range::Any;
    let own = Want::of_leaf(&leaf);
    let covers = |known: &Want| {
        known.description == own.description
            && known.members.iter().zip(&own.members).all(|(known, own)| known >= own)
    };
    let exact = WANTS.iter().position(|known| *known == own);
    exact.or_else(|| WANTS.iter().position(covers)).expect("all were collected")
}

/// The index of the want of a vector that is this long. One element needs no array, if any
/// instruction takes it so.
#[cfg(feature = "asm")]
pub fn of_vector(length: usize) -> usize {
    let wants = [true, false].map(|bare_single| Want::of_length(length as u16, bare_single));
    let index = wants.iter().find_map(|own| WANTS.iter().position(|known| known == own));
    index.expect("all were collected")
}
