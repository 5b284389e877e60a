//! Disagreements, grouped so that one mistake in an entry makes one paragraph.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::{Mutex, MutexGuard};

use ptx_table::{Modifier, Spelling, Target, TargetSet};

const EXAMPLES: usize = 3;
const GROUPS_PER_ENTRY: usize = 6;

/// By entry, then by complaint.
type Groups = BTreeMap<&'static str, BTreeMap<String, Group>>;

/// Every disagreement of a run.
#[derive(Default)]
pub struct Findings(Mutex<Groups>);

struct Group {
    count: usize,
    targets: Vec<Target>,
    /// The modifiers that every case has, which tend to be the cause.
    shared: Vec<Modifier>,
    examples: Vec<(Spelling, String)>,
}

impl Findings {
    fn groups(&self) -> MutexGuard<'_, Groups> {
        self.0.lock().expect("nothing panics with the lock held")
    }

    /// Notes one disagreement about `spelling`.
    pub fn add(&self, spelling: Spelling, complaint: &str, target: Option<Target>, example: &str) {
        let mut groups = self.groups();
        let of_entry = groups.entry(spelling.entry().name).or_default();
        let group = of_entry.entry(without_particulars(complaint)).or_insert_with(|| Group {
            count: 0,
            targets: Vec::new(),
            shared: spelling.modifiers().collect(),
            examples: Vec::new(),
        });
        group.count += 1;
        group.targets.extend(target.filter(|target| !group.targets.contains(target)));
        group.shared.retain(|&shared| spelling.modifiers().any(|own| own == shared));
        if group.examples.len() < EXAMPLES && group.examples.iter().all(|(of, _)| *of != spelling) {
            group.examples.push((spelling, abridged(example)));
        }
    }

    /// How many disagreements there are about the entry of `spelling`.
    pub fn count(&self, spelling: Spelling) -> usize {
        let groups = self.groups();
        let of_entry = groups.get(spelling.entry().name).into_iter().flatten();
        of_entry.map(|(_, group)| group.count).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.groups().is_empty()
    }

    /// The groups of each entry, the largest first.
    pub fn report(&self, verbose: bool) -> String {
        let mut out = String::new();
        for (entry, groups) in self.groups().iter() {
            _ = writeln!(out, "\n{entry}");
            let mut groups: Vec<_> = groups.iter().collect();
            groups.sort_by_key(|(_, group)| usize::MAX - group.count);
            let shown = if verbose { groups.len() } else { groups.len().min(GROUPS_PER_ENTRY) };
            for (complaint, Group { count, targets, shared, examples }) in &groups[..shown] {
                _ = write!(out, "  {complaint}\n    {count} times");
                if !targets.is_empty() {
                    _ = write!(out, ", on {}", targets.iter().copied().collect::<TargetSet>());
                }
                if examples.len() > 1 && !shared.is_empty() {
                    out.push_str("; always with ");
                    shared.iter().for_each(|modifier| _ = write!(out, "{modifier}"));
                }
                examples.iter().for_each(|(_, example)| _ = write!(out, "\n      {example}"));
                out.push('\n');
            }
            if shown < groups.len() {
                _ = writeln!(out, "  and {} more kinds; see --verbose", groups.len() - shown);
            }
        }
        out
    }
}

/// A complaint without the quoted target, which would split a group in twenty-six.
fn without_particulars(complaint: &str) -> String {
    let is_target = |part: &str| part.starts_with("sm_") || part.starts_with("compute_");
    let parts = complaint.split('\'').map(|part| if is_target(part) { "..." } else { part });
    parts.collect::<Vec<_>>().join("'")
}

/// `example` with each long vector cut down to its first element and its length.
fn abridged(example: &str) -> String {
    let pieces = example.split_inclusive(['{', '}']).map(|piece| {
        let length = piece.split(',').count();
        match piece.split_once(',') {
            Some((first, _)) if length > 4 && piece.ends_with('}') => {
                format!("{first} x {length}}}")
            }
            Some(_) | None => piece.to_owned(),
        }
    });
    pieces.collect()
}
