//! What a value is made of, and what arithmetic makes of that.

/// An index among a launch's [`Origins`](super::Origins).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct OriginId(pub(super) u32);

/// The origins in a value. Keeping a subtracted one makes `a + (b - a)` come from `b`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Provenance {
    /// Some integer, plus one origin and minus another, either of which may be absent.
    Sum {
        plus: Option<OriginId>,
        minus: Option<OriginId>,
    },
    Unknown,
}

impl Provenance {
    pub(super) const INTEGER: Self = Self::Sum { plus: None, minus: None };

    pub(super) fn pointer(origin: OriginId) -> Self {
        Self::Sum { plus: Some(origin), minus: None }
    }

    /// What it points into, if it is a pointer.
    pub(super) fn origin(self) -> Option<OriginId> {
        if let Self::Sum { plus, minus: None } = self { plus } else { None }
    }

    fn negated(self) -> Self {
        match self {
            Self::Sum { plus, minus } => Self::Sum { plus: minus, minus: plus },
            Self::Unknown => Self::Unknown,
        }
    }

    fn add(self, other: Self) -> Self {
        let (Self::Sum { plus: a, minus: b }, Self::Sum { plus: c, minus: d }) = (self, other)
        else {
            return Self::Unknown;
        };
        let (a, d) = if a == d { (None, None) } else { (a, d) };
        let (c, b) = if c == b { (None, None) } else { (c, b) };
        match a.and(c).or(b.and(d)) {
            None => Self::Sum { plus: a.or(c), minus: b.or(d) },
            Some(_) => Self::Unknown,
        }
    }
}

/// How the provenance of a result follows from those of its sources.
#[derive(Clone, Copy, Debug)]
pub(super) enum Rule {
    /// The sum of them all, which is an integer if there are none.
    Add,
    /// The first minus the second.
    Subtract,
    /// The last, plus the product of the first two.
    MultiplyAdd,
    /// An integer changes some bits of the other source, as a swizzle does.
    Bitwise,
    /// It is one of two sources, and which is not known.
    Either,
    /// An integer, if all of them are.
    Opaque,
}

impl Rule {
    /// The most sources that a rule takes.
    pub(super) const SOURCES: usize = 4;

    /// Absent sources are given as integers.
    pub(super) fn apply(self, sources: [Provenance; Self::SOURCES]) -> Provenance {
        let [a, b, c, _] = sources;
        let is_integer = |source| source == Provenance::INTEGER;
        let result = match self {
            Self::Add => Some(a.add(b)),
            Self::Subtract => Some(a.add(b.negated())),
            Self::MultiplyAdd => (is_integer(a) && is_integer(b)).then_some(c),
            Self::Bitwise => (is_integer(a) || is_integer(b)).then(|| a.add(b)),
            Self::Either => (a == b).then_some(a),
            Self::Opaque => sources.into_iter().all(is_integer).then_some(Provenance::INTEGER),
        };
        result.unwrap_or(Provenance::Unknown)
    }
}
