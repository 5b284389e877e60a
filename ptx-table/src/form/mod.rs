//! Legal spellings, and the operands that they take.

mod argument;
mod clash;
mod error;
mod mismatch;
mod outline;
mod signature;
mod spelling;

use std::sync::{PoisonError, RwLock};
use std::{fmt, hash};

pub use argument::{Argument, Decoration, Punctuation, Selector, Value};
pub use error::{SpellingError, nearest_spelling};
pub use mismatch::OperandError;
pub use outline::Outline;
use rustc_hash::{FxBuildHasher, FxHashMap};
pub use signature::{Leaf, Signature};
pub use spelling::Spelling;

use crate::{Asynchrony, Availability, Effect, Entry, Modifier, ModifierClass, ScalarOp, Traits};

/// A legal opcode, with all that the table says of it worked out.
pub struct Form {
    spelling: Spelling,
    opcode: String,
    availability: Availability,
    effect: Effect,
    traits: Traits,
    operator: Option<ScalarOp>,
    asynchrony: Option<Asynchrony>,
    kernel_wide_modifier: Option<Modifier>,
    signatures: Vec<Signature>,
}

impl Spelling {
    /// Checks the entry's rules, and says where the spelling runs.
    pub fn check(&self) -> Result<Availability, SpellingError> {
        self.check_under(self.entry())
    }

    fn check_under(&self, entry: &'static Entry) -> Result<Availability, SpellingError> {
        for slot in &entry.slots {
            if let Some(stray) = self.get(slot.index).filter(|value| !slot.values.contains(value)) {
                return Err(SpellingError::WrongSlot(entry.name, slot.name, stray));
            }
        }
        if let Some(rule) = entry.broken_rule(self) {
            return Err(SpellingError::Rule(&rule.message));
        }
        let availability = entry.availability(self);
        match availability.lowest_version() {
            Some(_) => Ok(availability),
            None => Err(SpellingError::NoTarget(*self)),
        }
    }
}

/// The forms that have been asked for by one kind of key.
type Known<Key> = RwLock<FxHashMap<Key, &'static Form>>;

impl Form {
    /// The form that `opcode` names, in any order of modifiers that PTX allows. Each legal opcode
    /// is parsed once and kept.
    pub fn parse(opcode: &str) -> Result<&'static Self, SpellingError> {
        static FORMS: Known<Box<str>> = RwLock::new(FxHashMap::with_hasher(FxBuildHasher));
        if let Some(form) = FORMS.read().unwrap_or_else(PoisonError::into_inner).get(opcode) {
            return Ok(form);
        }
        let form = Self::get(Spelling::parse(opcode)?)?;
        FORMS.write().unwrap_or_else(PoisonError::into_inner).insert(opcode.into(), form);
        Ok(form)
    }

    /// The form of `spelling`. Each is worked out once and kept.
    pub fn get(spelling: Spelling) -> Result<&'static Self, SpellingError> {
        static FORMS: Known<Spelling> = RwLock::new(FxHashMap::with_hasher(FxBuildHasher));
        if let Some(form) = FORMS.read().unwrap_or_else(PoisonError::into_inner).get(&spelling) {
            return Ok(form);
        }
        let form = Self::new(spelling)?;
        let mut forms = FORMS.write().unwrap_or_else(PoisonError::into_inner);
        Ok(forms.entry(spelling).or_insert_with(|| Box::leak(Box::new(form))))
    }

    /// Works out the form of `spelling` without keeping it, for callers that visit very many.
    pub fn new(spelling: Spelling) -> Result<Self, SpellingError> {
        Self::under(spelling.entry(), spelling)
    }

    /// The form that `spelling` would have if `entry`, an altered copy of its own, were in the
    /// table. This is how a certifier plants a wrong entry, or finds operands for an illegal one.
    pub fn under(entry: &'static Entry, spelling: Spelling) -> Result<Self, SpellingError> {
        let availability = spelling.check_under(entry)?;
        let effect = entry.effect.get(&spelling);
        let applying = entry.traits.iter().filter(|(when, _)| when.holds(&spelling));
        let mut traits: Traits = applying.map(|(_, traits)| *traits).collect();
        if spelling.modifiers().any(|modifier| modifier == Modifier::Aligned) {
            traits |= Traits::ALIGNED;
        }
        if effect == Effect::Collective {
            traits |= Traits::COLLECTIVE;
        }
        let mut signatures: Vec<Signature> = Vec::new();
        for shape in entry.shapes.iter().filter(|shape| shape.when.holds(&spelling)) {
            let signature = Signature::new(shape, &spelling, availability);
            // Shapes that differ only in an operand that this form lacks come out the same.
            let repeated = signatures.iter().any(|known| known.leaves == signature.leaves);
            if !repeated && signature.availability.lowest_version().is_some() {
                signatures.push(signature);
            }
        }
        let is_plain = |modifier: Modifier| {
            matches!(modifier, Modifier::Lo | Modifier::Wide | Modifier::Rn)
                || modifier.as_type().is_some()
        };
        Ok(Self {
            spelling,
            opcode: spelling.to_string(),
            availability,
            effect,
            traits,
            operator: entry.operator.filter(|_| spelling.modifiers().all(is_plain)),
            asynchrony: entry.asynchrony,
            kernel_wide_modifier: entry.kernel_wide.and_then(|slot| spelling.get(slot.index)),
            signatures,
        })
    }

    /// The entry that it belongs to.
    pub fn entry(&self) -> &'static Entry {
        self.spelling.entry()
    }

    /// Its slots and what fills them.
    #[inline]
    pub fn spelling(&self) -> Spelling {
        self.spelling
    }

    /// The opcode, with its modifiers in the manual's order.
    #[inline]
    pub fn opcode(&self) -> &str {
        &self.opcode
    }

    /// Whether `modifier` fills one of its slots.
    pub fn has(&self, modifier: Modifier) -> bool {
        self.spelling.modifiers().any(|own| own == modifier)
    }

    /// Its modifiers of one class, in order: the destination's type, then the source's.
    pub fn modifiers_of(&self, class: ModifierClass) -> impl Iterator<Item = Modifier> + use<> {
        self.spelling.modifiers().filter(move |modifier| modifier.class() == Some(class))
    }

    /// Where it runs. A [`Signature`] or a special register may narrow this.
    pub fn availability(&self) -> &Availability {
        &self.availability
    }

    /// How freely a compiler may treat it.
    #[inline]
    pub fn effect(&self) -> Effect {
        self.effect
    }

    /// What whole-kernel checks need to know of it.
    #[inline]
    pub fn traits(&self) -> Traits {
        self.traits
    }

    /// What it computes, if its only modifiers are register types and `.lo`, `.wide` or `.rn`. Float
    /// arithmetic with no `.rn` may round otherwise. The sources of a [`ScalarOp::Index`] are in the
    /// order of a multiply-add.
    #[inline]
    pub fn operator(&self) -> Option<ScalarOp> {
        self.operator
    }

    /// The part that it plays in an asynchronous queue.
    #[inline]
    pub fn asynchrony(&self) -> Option<Asynchrony> {
        self.asynchrony
    }

    /// The modifier on which all of a kernel's instructions must agree, such as `.cta_group::1`.
    #[inline]
    pub fn kernel_wide_modifier(&self) -> Option<Modifier> {
        self.kernel_wide_modifier
    }

    /// The operand lists that it takes.
    #[inline]
    pub fn signatures(&self) -> &[Signature] {
        &self.signatures
    }

    /// The index of the first signature that `arguments` fit.
    #[inline]
    pub fn match_operands(&self, arguments: &[Argument]) -> Result<usize, OperandError> {
        let fitting = self.signatures.iter().position(|signature| signature.fits(arguments));
        fitting.ok_or_else(|| mismatch::explain(self, arguments))
    }

    /// Like [`match_operands`](Self::match_operands), where each register's type is the one that
    /// PTX text declares.
    #[inline]
    pub fn match_declared(&self, arguments: &[Argument]) -> Result<usize, OperandError> {
        let index = self.match_operands(arguments)?;
        let leaves = &self.signatures[index].leaves;
        match leaves.iter().zip(arguments).position(|(leaf, a)| leaf.wants_untyped(a.value)) {
            Some(at) => Err(mismatch::typed(self, &leaves[at], arguments[at].value, at)),
            None => Ok(index),
        }
    }
}

impl PartialEq for Form {
    fn eq(&self, other: &Self) -> bool {
        self.spelling == other.spelling
    }
}

impl Eq for Form {}

impl hash::Hash for Form {
    fn hash<H: hash::Hasher>(&self, state: &mut H) {
        self.spelling.hash(state);
    }
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.opcode)
    }
}

impl fmt::Debug for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.opcode)
    }
}
