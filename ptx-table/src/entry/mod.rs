//! One heading of the manual, and the calls that describe it.

mod condition;
pub mod dsl;
mod effect;
mod leniency;
mod operand;

pub use condition::{By, Condition, Slot};
pub use effect::{Asynchrony, Effect, Queue, Traits};
pub use leniency::Leniency;
pub use operand::{Allows, Operand, Range, Role, Scalar, Selectors, Structure};

use crate::vocabulary::gather;
use crate::{Availability, Modifier, ScalarOp, Spelling, prose_list};
use condition::leak;

/// A combination of modifiers that no form has.
#[derive(Clone, Debug)]
pub struct Rule {
    /// The combination.
    pub forbidden: Condition,
    /// The sentence that the author reads.
    pub message: String,
    /// Why we keep it, if ptxas lets some of what it forbids through.
    pub stricter_than_ptxas: Option<Leniency>,
}

/// One operand list, of the several that forms of an entry may take.
#[derive(Clone, Debug)]
pub struct Shape {
    /// The forms that take it.
    pub when: Condition,
    /// The operands, none of them optional.
    pub operands: Vec<Operand>,
}

/// All the forms that share a name, such as `ld` or `cp.async.bulk.tensor`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Entry {
    /// The words that start every opcode.
    pub name: &'static str,
    /// One sentence on what it does.
    pub summary: &'static str,
    /// The slots, in the order of printing.
    pub slots: Vec<Slot>,
    /// How many leading slots are part of the name, and so cannot be written later.
    pub pinned_slots: usize,
    /// The illegal combinations. The first that applies is the one reported.
    pub rules: Vec<Rule>,
    /// The operand lists. The first that fits is the one meant.
    pub shapes: Vec<Shape>,
    /// A form is available where all that apply to it agree.
    pub requirements: Vec<(Condition, Availability)>,
    /// How freely a compiler may treat a form.
    pub effect: By<Effect>,
    /// A form has the traits of all that apply to it.
    pub traits: Vec<(Condition, Traits)>,
    /// What its plainest forms compute; see [`Form::operator`](crate::Form::operator).
    pub operator: Option<ScalarOp>,
    /// The part that it plays in an asynchronous queue.
    pub asynchrony: Option<Asynchrony>,
    /// A slot that must hold the same modifier throughout a kernel, wherever it is filled.
    pub kernel_wide: Option<Slot>,
}

impl Entry {
    /// An entry with no slot and no shape yet, available everywhere.
    pub fn new(name: &'static str, effect: Effect, summary: &'static str) -> Self {
        Self {
            name,
            summary,
            slots: Vec::new(),
            pinned_slots: 0,
            rules: Vec::new(),
            shapes: Vec::new(),
            requirements: Vec::new(),
            effect: effect.into(),
            traits: Vec::new(),
            operator: None,
            asynchrony: None,
            kernel_wide: None,
        }
    }

    fn slot(&mut self, name: &'static str, values: &'static [Modifier], required: bool) -> Slot {
        let slot = Slot { index: self.slots.len(), name, values, required };
        assert!(slot.index < Spelling::MAX_SLOTS, "`{}` has too many slots", self.name);
        self.slots.push(slot);
        slot
    }

    /// Adds a slot that may stay empty.
    pub fn optional(
        &mut self,
        name: &'static str,
        values: impl IntoIterator<Item = Modifier>,
    ) -> Slot {
        self.slot(name, leak(values), false)
    }

    /// Adds a slot that every form fills.
    pub fn required(
        &mut self,
        name: &'static str,
        values: impl IntoIterator<Item = Modifier>,
    ) -> Slot {
        self.required_slot(name, leak(values))
    }

    fn required_slot(&mut self, name: &'static str, values: &'static [Modifier]) -> Slot {
        let slot = self.slot(name, values, true);
        let quoted = slot.values.iter().map(|value| format!("`{value}`"));
        let wanted = match slot.values {
            [only] => format!("`{only}`"),
            [first, .., last] if slot.values.len() > 24 => {
                format!("its {name}, from `{first}` to `{last}`")
            }
            _ => format!("its {name}: {}", prose_list(quoted, "or")),
        };
        self.forbid(!slot, format!("`{}` needs {wanted}", self.name));
        slot
    }

    /// Adds a modifier that may be there or not.
    pub fn flag(&mut self, modifier: Modifier) -> Slot {
        self.optional(modifier.text(), [modifier])
    }

    /// Adds modifiers that every form has.
    pub fn fixed(&mut self, modifiers: impl IntoIterator<Item = Modifier>) {
        for modifier in modifiers {
            self.required(modifier.text(), [modifier]);
        }
    }

    /// Makes the slots added so far part of the name, as `.lo` is in `mad.lo`.
    pub fn pin(&mut self) {
        self.pinned_slots = self.slots.len();
    }

    /// No form has this combination.
    pub fn forbid(&mut self, combination: impl Into<Condition>, message: impl Into<String>) {
        let forbidden = combination.into();
        let message = message.into();
        self.rules.push(Rule { forbidden, message, stricter_than_ptxas: None });
    }

    /// Marks the last rule added as [stricter than ptxas](Rule::stricter_than_ptxas).
    pub fn stricter_than_ptxas(&mut self, reason: Leniency) {
        self.rules.last_mut().expect("a rule comes before its mark").stricter_than_ptxas =
            Some(reason);
    }

    /// Wherever `given` holds, `needed` must too.
    pub fn require(
        &mut self,
        given: impl Into<Condition>,
        needed: impl Into<Condition>,
        message: impl Into<String>,
    ) {
        self.forbid(given.into() & !needed.into(), message);
    }

    /// The two hold together or not at all.
    pub fn together(
        &mut self,
        one: impl Into<Condition>,
        other: impl Into<Condition>,
        message: impl Into<String>,
    ) {
        let one = one.into();
        let other = other.into();
        self.forbid((one & !other) | (other & !one), message);
    }

    /// Every form runs only where `availability` says.
    pub fn available(&mut self, availability: Availability) {
        self.needs(Condition::ALWAYS, availability);
    }

    /// The forms for which `condition` holds run only where `availability` says.
    pub fn needs(&mut self, condition: impl Into<Condition>, availability: Availability) {
        self.requirements.push((condition.into(), availability));
    }

    /// Every form has `traits`.
    pub fn has(&mut self, traits: Traits) {
        self.has_when(Condition::ALWAYS, traits);
    }

    /// The forms for which `condition` holds have `traits`.
    pub fn has_when(&mut self, condition: impl Into<Condition>, traits: Traits) {
        self.traits.push((condition.into(), traits));
    }

    /// The same entry, whose plainest forms compute `operator`.
    pub fn computing(self, operator: ScalarOp) -> Self {
        Self { operator: Some(operator), ..self }
    }

    /// Every form takes these operands.
    pub fn operands(&mut self, operands: impl IntoIterator<Item = Operand>) {
        self.operands_when(Condition::ALWAYS, operands);
    }

    /// The forms for which `condition` holds take these operands.
    pub fn operands_when(
        &mut self,
        condition: impl Into<Condition>,
        operands: impl IntoIterator<Item = Operand>,
    ) {
        self.add_shapes(condition.into(), &gather(operands));
    }

    fn add_shapes(&mut self, when: Condition, operands: &[Operand]) {
        for operands in without_options(operands) {
            self.shapes.push(Shape { when, operands });
        }
    }

    /// The first rule that `spelling` breaks.
    pub fn broken_rule(&self, spelling: &Spelling) -> Option<&Rule> {
        self.rules.iter().find(|rule| rule.forbidden.holds(spelling))
    }

    /// Where `spelling` runs, whatever its operands.
    pub fn availability(&self, spelling: &Spelling) -> Availability {
        let applying = self.requirements.iter().filter(|(when, _)| when.holds(spelling));
        applying.fold(Availability::EVERYWHERE, |all, (_, one)| all.and(*one))
    }

    /// The opcode as the manual's syntax lines give it: `shfl.sync.mode.b32`, `add{.sat}.type`.
    pub fn syntax(&self) -> String {
        let slots = self.slots.iter().map(|slot| match slot.required {
            true => format!(".{}", slot.name),
            false => format!("{{.{}}}", slot.name),
        });
        [self.name.to_owned()].into_iter().chain(slots).collect()
    }
}

/// Every list that results from keeping or dropping each optional operand, shortest first.
fn without_options(operands: &[Operand]) -> Vec<Vec<Operand>> {
    let Some((last, earlier)) = operands.split_last() else { return vec![Vec::new()] };
    let with = |structure| Operand { structure, optional: false, ..last.clone() };
    let variants: Vec<Operand> = match &last.structure {
        Structure::Bracket(parts) => {
            without_options(parts).into_iter().map(Structure::Bracket).map(with).collect()
        }
        Structure::Pair(parts) => (without_options(&parts[..]).into_iter())
            .map(|parts| match <Box<[Operand; 2]>>::try_from(parts) {
                Ok(both) => with(Structure::Pair(both)),
                Err(mut one) => with(one.remove(0).structure),
            })
            .collect(),
        other => vec![with(other.clone())],
    };
    let earlier = without_options(earlier);
    let mut lists = if last.optional { earlier.clone() } else { Vec::new() };
    for variant in variants {
        lists.extend(earlier.iter().map(|list| [list, std::slice::from_ref(&variant)].concat()));
    }
    lists
}
