//! Words, selectors, special registers and targets.

use ptx_table::{Modifier, Range, Selector, Selectors, SpecialRegister, Target, Version, table};

#[test]
fn words_are_read_as_they_are_printed() {
    for &modifier in Modifier::ALL {
        assert_eq!(Modifier::from_text(modifier.text()), Some(modifier));
    }
}

#[test]
fn every_word_fills_some_slot() {
    let slots = || table().entries().flat_map(|entry| &entry.slots);
    let dead = Modifier::ALL.iter().filter(|word| slots().all(|slot| !slot.values.contains(word)));
    let dead: Vec<_> = dead.collect();
    assert!(dead.is_empty(), "no slot holds {dead:?}");
}

/// Every text of a letter and up to four digits that is a selector.
fn selectors() -> Vec<(String, Selector)> {
    let digits =
        (1..=4).flat_map(|n| (0..10_u32.pow(n)).map(move |v| format!("{v:0w$}", w = n as usize)));
    let texts = digits.flat_map(|digits| [format!("b{digits}"), format!("h{digits}")]);
    texts.filter_map(|text| Selector::from_text(&text).map(|selector| (text, selector))).collect()
}

#[test]
fn selectors_are_read_as_they_are_printed() {
    let selectors = selectors();
    assert_eq!(selectors.len(), 2 * (8 + 64 + 512 + 4096));
    for (text, selector) in selectors {
        assert_eq!(selector.to_string(), format!(".{text}"));
    }
    for text in ["", "b", "x0", "b8", "b00000", "h-1", "é"] {
        assert_eq!(Selector::from_text(text), None, "{text}");
    }
}

#[test]
fn each_kind_of_selector_has_its_own_members() {
    let selectors = selectors();
    let members = |kind| -> Vec<&str> {
        let chosen = selectors.iter().filter(|(_, selector)| selector.is_in(kind));
        chosen.map(|(text, _)| text.as_str()).collect()
    };
    assert!(members(Selectors::None).is_empty());
    assert_eq!(members(Selectors::Part), ["b0", "h0", "b1", "h1", "b2", "b3"]);
    assert_eq!(members(Selectors::HalfMask), ["h0", "h1", "h10"]);
    assert_eq!(
        members(Selectors::ByteMask).join(" "),
        "b0 b1 b2 b3 b10 b20 b21 b30 b31 b32 b210 b310 b320 b321 b3210"
    );
    assert_eq!(members(Selectors::HalfSources).len(), 4 * 4);
    assert_eq!(members(Selectors::ByteSources).len(), 8 * 8 * 8 * 8);
}

#[test]
fn special_registers_are_read_as_they_are_printed() {
    for register in SpecialRegister::all() {
        assert_eq!(SpecialRegister::from_text(&register.to_string()), Some(register));
    }
    assert_eq!(SpecialRegister::from_text("%ctaid.g").unwrap().to_string(), "%ctaid.y");
    for text in ["tid.x", "%", "%tid.", "%tid.q", "%laneid.x", "%pm", "%pm8", "%pm01", "%envreg+1"]
    {
        assert_eq!(SpecialRegister::from_text(text), None, "{text}");
    }
}

#[test]
fn targets_and_versions_are_read_as_they_are_printed() {
    for &target in Target::ALL {
        assert_eq!(target.to_string().parse(), Ok(target));
        assert_eq!(target.since().to_string().parse(), Ok(target.since()));
    }
    let unknown = "sm_70".parse::<Target>().unwrap_err().to_string();
    assert!(unknown.starts_with("unknown target `sm_70`; the targets are sm_75, sm_80"));
    assert!("9".parse::<Version>().is_err());
}

#[test]
fn only_architecture_specific_targets_declare_all_their_shared_memory() {
    let kib = |target: Target| target.max_static_shared_bytes() / 1024;
    assert_eq!(
        [Target::Sm90, Target::Sm100f, Target::Sm90a, Target::Sm121a].map(kib),
        [48, 48, 227, 99]
    );
}

#[test]
fn a_range_leaves_its_open_ends_unsaid() {
    for (low, high, step, text) in [
        (i64::MIN, i64::MAX, 32, "a multiple of 32"),
        (32, i64::MAX, 32, "a multiple of 32 from 32 up"),
        (1, i64::MAX, 1, "from 1 up"),
        (i64::MIN, 7, 1, "up to 7"),
    ] {
        assert_eq!(Range::Stepped { low, high, step }.to_string(), text);
    }
}
