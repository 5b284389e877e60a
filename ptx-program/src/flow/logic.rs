//! Boolean formulas, as reduced ordered binary decision diagrams.
//!
//! The newest variable is tested first, so that adding a condition to a path takes one node. An
//! operation gets a fixed number of steps, which is what keeps the checks linear; one that needs
//! more gives [`Formula::TOO_BIG`], about which nothing is ever reported.

use rustc_hash::FxHashMap;

const STEPS: u32 = 1024;

/// A condition, or the threads for which it holds. Equal conditions are equal formulas.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Formula(u32);

impl Formula {
    /// No thread.
    pub const FALSE: Self = Self(0);
    /// Every thread.
    pub const TRUE: Self = Self(1);
    /// A condition that took too long to work out.
    pub const TOO_BIG: Self = Self(2);
}

impl From<bool> for Formula {
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}

/// A variable, and the formulas for when it is true and when it is false.
type Node = (u32, Formula, Formula);

/// The formulas of one walk.
pub struct Logic {
    nodes: Vec<Node>,
    unique: FxHashMap<Node, Formula>,
    known: FxHashMap<[Formula; 3], Formula>,
    steps: u32,
}

impl Logic {
    pub(super) fn new() -> Self {
        let constants = [Formula::FALSE, Formula::TRUE, Formula::TOO_BIG]
            .map(|constant| (0, constant, constant));
        let nodes = constants.to_vec();
        Self { nodes, unique: FxHashMap::default(), known: FxHashMap::default(), steps: 0 }
    }

    /// A formula that says nothing of any other. Its variable is its own index.
    pub fn unknown(&mut self) -> Formula {
        let index = self.nodes.len() as u32;
        self.nodes.push((index, Formula::TRUE, Formula::FALSE));
        Formula(index)
    }

    /// `yes` where `test` holds, else `no`.
    #[inline]
    pub fn choose(&mut self, test: Formula, yes: Formula, no: Formula) -> Formula {
        simple(test, yes, no).unwrap_or_else(|| {
            self.steps = STEPS;
            self.expand([test, yes, no]).unwrap_or(Formula::TOO_BIG)
        })
    }

    fn expand(&mut self, parts: [Formula; 3]) -> Option<Formula> {
        if let Some(result) =
            simple(parts[0], parts[1], parts[2]).or_else(|| self.known.get(&parts).copied())
        {
            return Some(result);
        }
        self.steps = self.steps.checked_sub(1).filter(|_| !parts.contains(&Formula::TOO_BIG))?;
        let nodes = parts.map(|part| (part, self.nodes[part.0 as usize]));
        let variable = nodes.iter().map(|(_, node)| node.0).max()?;
        let high =
            self.expand(nodes.map(|(part, node)| if node.0 == variable { node.1 } else { part }))?;
        let low =
            self.expand(nodes.map(|(part, node)| if node.0 == variable { node.2 } else { part }))?;
        let result = match (high, low) {
            _ if high == low => high,
            (Formula::TRUE, Formula::FALSE) => Formula(variable),
            _ => self.node((variable, high, low)),
        };
        self.known.insert(parts, result);
        Some(result)
    }

    /// The one formula that is this node.
    fn node(&mut self, node: Node) -> Formula {
        *self.unique.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            Formula(self.nodes.len() as u32 - 1)
        })
    }

    /// Where both hold.
    #[inline]
    pub fn and(&mut self, a: Formula, b: Formula) -> Formula {
        self.choose(a, b, Formula::FALSE)
    }

    /// Where either holds.
    #[inline]
    pub fn or(&mut self, a: Formula, b: Formula) -> Formula {
        self.choose(a, Formula::TRUE, b)
    }

    /// Where `a` does not hold.
    pub fn not(&mut self, a: Formula) -> Formula {
        self.choose(a, Formula::FALSE, Formula::TRUE)
    }

    /// Where `a` holds and `b` does not.
    pub fn and_not(&mut self, a: Formula, b: Formula) -> Formula {
        self.choose(b, Formula::FALSE, a)
    }

    /// Whether `b` holds wherever `a` does, or that cannot be told.
    pub fn implies(&mut self, a: Formula, b: Formula) -> bool {
        matches!(self.choose(a, b, Formula::TRUE), Formula::TRUE | Formula::TOO_BIG)
    }
}

#[inline]
fn simple(test: Formula, yes: Formula, no: Formula) -> Option<Formula> {
    let yes = if yes == test { Formula::TRUE } else { yes };
    let no = if no == test { Formula::FALSE } else { no };
    match (test, yes, no) {
        (Formula::TRUE, ..) => Some(yes),
        (Formula::FALSE, ..) => Some(no),
        _ if yes == no => Some(yes),
        (_, Formula::TRUE, Formula::FALSE) => Some(test),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_are_equal_exactly_when_their_truth_tables_are() {
        let mut logic = Logic::new();
        let mut random = fastrand::Rng::with_seed(1);
        let columns = [0xaaaa_u16, 0xcccc, 0xf0f0, 0xff00].map(|table| (logic.unknown(), table));
        let mut all = [&[(Formula::FALSE, 0), (Formula::TRUE, 0xffff)][..], &columns].concat();
        for _ in 0..500 {
            let [test, yes, no] = [(); 3].map(|()| all[random.usize(..all.len())]);
            let new = (logic.choose(test.0, yes.0, no.0), test.1 & yes.1 | !test.1 & no.1);
            assert!(all.iter().all(|old| (old.0 == new.0) == (old.1 == new.1)));
            assert_eq!(logic.implies(test.0, yes.0), test.1 & !yes.1 == 0);
            all.push(new);
        }
    }

    #[test]
    fn an_operation_that_needs_too_many_steps_gives_up() {
        let mut logic = Logic::new();
        let oldest = logic.unknown();
        let chain = (0..2 * STEPS).fold(Formula::TRUE, |chain, _| {
            let newest = logic.unknown();
            logic.and(newest, chain)
        });
        assert_ne!(chain, Formula::TOO_BIG);
        assert_eq!(logic.and(chain, oldest), Formula::TOO_BIG);
    }
}
