//! A seeded sample of the real table agrees with the tools, and planted mistakes do not.

use ptx_table::dsl::{address, destination, immediate, source};
use ptx_table::{Availability, Condition, Entry, Modifier, Range, Space, Type};

use super::search::fillings;
use super::*;

fn sample() -> Options {
    Options { sample: true, seed: 2026, ..Options::default() }
}

#[test]
fn a_sample_of_the_whole_table_agrees_with_the_tools() {
    let run = Run::new(&sample(), subjects(&sample()).unwrap()).unwrap();
    for Subject { entry, spellings, .. } in &run.subjects {
        for slot in &entry.slots {
            for &value in slot.values {
                let has = spellings.iter().any(|spelling| spelling.get(slot.index) == Some(value));
                assert!(has, "the sample of `{}` lacks `{value}`", entry.name);
            }
        }
        for (at, shape) in entry.shapes.iter().enumerate() {
            let has = spellings.iter().any(|spelling| shape.when.holds(spelling));
            assert!(has, "the sample of `{}` lacks shape {at}", entry.name);
        }
    }
    // A rule that the sample does not break is itself a finding.
    for stage in Stage::value_variants() {
        stage.run(&run).unwrap();
    }
    assert!(run.findings.is_empty(), "{}", run.findings.report(false));
}

#[test]
fn every_form_is_read_back_as_it_was_rendered() {
    let options = Options::default();
    let run = Run::new(&options, subjects(&options).unwrap()).unwrap();
    Stage::Reading.run(&run).unwrap();
    assert!(run.findings.is_empty(), "{}", run.findings.report(false));
}

#[test]
fn a_statement_that_reads_back_differently_is_caught() {
    let renamed = report(Stage::Reading, "popc", 1, |entry| {
        let ty = entry.slots[0];
        entry.shapes.clear();
        entry.operands([destination("d", Type::U32), source("other", ty)]);
    });
    assert!(renamed.contains("comes back as another statement"), "{renamed}");
    let longer = report(Stage::Reading, "popc", 1, |entry| {
        entry.operands([
            destination("d", Type::U32),
            source("a", Type::U32),
            source("b", Type::U32),
        ]);
    });
    assert!(longer.contains("3 operands were given"), "{longer}");
}

#[test]
fn backtracking_finds_what_trying_everything_does() {
    let size = |entry: &Entry| {
        entry.slots.iter().map(|slot| slot.values.len() as f64 + 1.0).product::<f64>()
    };
    let small = (0..).zip(table().entries()).filter(|(_, entry)| size(entry) < 5000.0);
    let mut compared = 0;
    for (index, entry) in small {
        let subject = Subject::new(index, entry, 0);
        let everything = entry.slots.iter().fold(vec![subject.blank], |so_far, &slot| {
            so_far.into_iter().flat_map(|spelling| fillings(spelling, slot)).collect()
        });
        let legal = everything.into_iter().filter(|spelling| entry.broken_rule(spelling).is_none());
        let legal = legal.collect::<Vec<_>>();
        let found = subject.spellings;
        assert_eq!(found.len(), legal.len(), "{}", entry.name);
        assert!(legal.iter().all(|spelling| found.contains(spelling)), "{}", entry.name);
        compared += legal.len();
    }
    assert!(compared > 1000);
}

#[test]
fn names_pick_families_and_entries() {
    let picked = |name: &str| {
        let subjects = subjects(&Options { names: vec![name.to_owned()], ..sample() })?;
        anyhow::Ok(subjects.iter().map(|subject| subject.entry.name).collect::<Vec<_>>())
    };
    assert_eq!(picked("popc").unwrap(), ["popc"]);
    assert!(picked("flow").unwrap().contains(&"exit"));
    assert!(picked("pop").unwrap_err().to_string().contains("the families are"));
}

/// Runs `stage` on `copies` of the entry `name` as `alter` leaves it, and gives the report.
fn report(stage: Stage, name: &str, copies: usize, alter: impl FnOnce(&mut Entry)) -> String {
    let index = table().index_of(name).unwrap();
    let mut entry = table().entry(index).clone();
    alter(&mut entry);
    let entry = &*Box::leak(Box::new(entry));
    let options = Options { targets: vec![Target::Sm80, Target::Sm90], ..sample() };
    let subjects = (0..copies).map(|_| Subject::new(index, entry, 0)).collect();
    let run = Run::new(&options, subjects).unwrap();
    stage.run(&run).unwrap();
    run.findings.report(true)
}

#[track_caller]
fn assert_caught(stage: Stage, name: &str, complaint: &str, alter: impl FnOnce(&mut Entry)) {
    let report = report(stage, name, 1, alter);
    assert!(report.contains(complaint), "no \"{complaint}\" in:{report}");
}

fn from(number: u32) -> Availability {
    Availability::on(TargetSet::from_number(number))
}

#[test]
fn a_wrong_target_is_caught() {
    assert_caught(Stage::Forms, "elect", "requires .target sm_90", |entry| {
        entry.requirements = vec![(Condition::ALWAYS, from(80).since(8, 0))];
    });
    assert_caught(Stage::Forms, "popc", "ptxas takes what we claim for sm_90 and later", |entry| {
        entry.available(from(90));
    });
}

#[test]
fn a_wrong_version_is_caught() {
    assert_caught(Stage::Forms, "elect", "requires PTX ISA .version 8.0", |entry| {
        entry.requirements = vec![(Condition::ALWAYS, from(90))];
    });
    assert_caught(Stage::Forms, "popc", "ptxas takes it before PTX 8.0", |entry| {
        entry.available(Availability::EVERYWHERE.since(8, 0));
    });
}

#[test]
fn a_missing_rule_is_caught() {
    assert_caught(Stage::Forms, "popc", "ptxas refuses what we claim", |entry| entry.rules.clear());
}

#[test]
fn a_needless_rule_is_caught() {
    assert_caught(Stage::Rules, "popc", "ptxas takes what breaks \"too wide\"", |entry| {
        entry.forbid(entry.slots[0].is([Modifier::B64]), "too wide");
    });
    assert_caught(Stage::Rules, "popc", "no opcode breaks this rule first", |entry| {
        entry.forbid(!entry.slots[0], "said twice");
    });
}

#[test]
fn a_wrong_operand_is_caught() {
    assert_caught(Stage::Forms, "popc", "Arguments mismatch", |entry| {
        entry.operands([destination("d", Type::U64), source("a", Type::B16)]);
    });
    let events = |range| {
        move |entry: &mut Entry| {
            entry.shapes.clear();
            entry.operands([immediate("a", Type::U32).within(range)]);
        }
    };
    assert_caught(
        Stage::Operands,
        "pmevent",
        "ptxas takes an operand",
        events(Range::between(1, 7)),
    );
    assert_caught(Stage::Operands, "pmevent", "ptxas refuses", events(Range::between(1, 1 << 20)));
}

#[test]
fn what_only_code_generation_refuses_is_caught() {
    let narrow_address = |entry: &mut Entry| {
        entry.shapes.clear();
        let wide = [Type::B64, Type::U64, Type::S64];
        let a = address("a", Space::Global).or_type(Type::U32).except(wide);
        entry.operands([a, immediate("size", Type::U32).within(Range::OneOf(&[128]))]);
        entry.available(from(90));
    };
    assert!(!report(Stage::Forms, "discard", 1, narrow_address).contains("ptxas refuses"));
    assert_caught(Stage::Cubin, "discard", "cubin: ", narrow_address);
}

#[test]
fn a_helper_that_does_not_compile_is_caught() {
    assert_caught(Stage::Helpers, "popc", "helpers: Arguments mismatch", |entry| {
        entry.operands([destination("d", Type::U64), source("a", Type::B16)]);
    });
    assert_caught(Stage::Helpers, "popc", "helpers: ", |entry| {
        entry.operands([destination("int", Type::U32), source("a", entry.slots[0])]);
    });
}

#[test]
fn colliding_names_are_caught() {
    assert!(report(Stage::Names, "popc", 2, |_| {}).contains("two helpers have one name"));
}
