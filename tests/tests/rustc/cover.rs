//! Takes every operand shape of the table through rustc and ptxas: as a `ptx!`, again under a guard,
//! and as the function that `tir render --lang rust` prints.

use std::collections::BTreeMap;
use std::fmt::Write;

use ptx_render::{Binding, Helper};
use ptx_table::{
    Asynchrony, Form, Leaf, Range, Role, Signature, Space, Target, Traits, Type, Version,
};
use ptx_toolkit::Ptxas;

use crate::build::{Crate, body};
use crate::sample::{cover, operands};

/// A form is built for the first of these that has it.
const TARGETS: [Target; 5] =
    [Target::Sm90a, Target::Sm100a, Target::Sm120a, Target::Sm107a, Target::Sm80];

/// The variables that `operands` names, with their types.
fn variables() -> Vec<(String, String)> {
    let registers = Type::ALL.iter().map(|&ty| {
        let name = match ty {
            Type::Pred => "bool".to_owned(),
            Type::B128 => "u128".to_owned(),
            Type::F32 | Type::F64 => ty.to_string(),
            _ if ty.is_signed() => format!("i{}", ty.bits()),
            _ if ty.is_integer() => ty.to_string(),
            _ => format!("{ty:?}"),
        };
        (format!("r_{ty}"), name)
    });
    let pointers = Space::ALL.iter().map(|&space| match space {
        Space::Generic => (format!("p_{space}"), "*mut u8".to_owned()),
        _ => (format!("p_{space}"), format!("Ptr<u8, {space:?}>")),
    });
    registers.chain(pointers).collect()
}

/// Reads a variable from memory, so that no compiler knows its value.
fn opaque(name: &str, ty: &str) -> String {
    format!("let mut {name}: {ty} = data.cast::<{ty}>().read_volatile();\n")
}

fn kept(name: &str, ty: &str) -> String {
    format!("data.cast::<{ty}>().write_volatile({name});\n")
}

fn least(leaf: &Leaf) -> i64 {
    match leaf.range {
        Range::Stepped { low, high, .. } if !(low..=high).contains(&0) => low,
        Range::OneOf(values) => values[0],
        Range::Stepped { .. } | Range::Any => 0,
    }
}

/// The definition of the helper, and a call of it.
fn helper_call(helper: &Helper) -> String {
    let mut code = String::new();
    helper.write_rust_definition(&mut code);
    let mut constants = Vec::new();
    let mut arguments = Vec::new();
    let mut after = String::new();
    for (at, (leaf, place)) in helper.leaves().iter().zip(helper.places()).enumerate() {
        match place.binding {
            Binding::Parameter(ty) => {
                let name = format!("h{at}");
                code += &opaque(&name, ty.rust_name());
                let is_written = leaf.role != Role::Source;
                after.extend(is_written.then(|| kept(&name, ty.rust_name())));
                arguments.push(if is_written { format!("&mut {name}") } else { name });
            }
            Binding::Template => constants.push(least(leaf).to_string()),
            Binding::Sink | Binding::Special(_) => {}
        }
    }
    constants
        .extend(helper.leaves().iter().filter(|it| it.takes_offset()).map(|_| "16".to_owned()));
    arguments.push("guard".to_owned());
    let name = helper.name().to_lowercase();
    format!("{code}{name}::<{}>({});\n{after}", constants.join(", "), arguments.join(", "))
}

fn kernel(name: &str, form: &'static Form, signature: &Signature, index: usize) -> String {
    let [operands, _] = operands(signature, None);
    let words: Vec<&str> = operands.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    let mut variables = variables();
    variables.retain(|(name, _)| words.contains(&name.as_str()));
    let read: String = variables.iter().map(|(name, ty)| opaque(name, ty)).collect();
    let keep: String = variables.iter().map(|(name, ty)| kept(name, ty)).collect();

    let mut before = "";
    if form.traits().contains(Traits::READS_CARRY) {
        before = "add.cc.u32 carried, carried, carried;";
    } else if matches!(form.asynchrony(), Some(Asynchrony::Fences(_) | Asynchrony::Waits(_))) {
        before = "#[tie(carried)]";
    }
    let keeping = Helper::new(form, index, true, true);
    let flag = if keeping.is_ok() { "#[preserve_dst]" } else { "" };
    let helper = helper_call(&keeping.or_else(|_| Helper::new(form, index, true, false)).unwrap());
    // The one with no guard is last, since it may end the thread.
    format!(
        "#[allow(unused)] #[unsafe(no_mangle)]
        pub unsafe extern \"ptx-kernel\" fn {name}(data: *mut u8, mut carried: u32) {{ unsafe {{
        let guard = carried > special::tid_x();
        {helper}{read}ptx!({before} {flag} @!guard {form}{operands});
        {keep}ptx!({before} {form}{operands});
        {keep}}} }}\n"
    )
}

#[test]
fn every_shape_assembles() {
    tests::tools();
    let mut groups: BTreeMap<usize, Vec<(&Form, String)>> = BTreeMap::new();
    for (form, signature) in cover() {
        let index = form.signatures().iter().position(|it| std::ptr::eq(it, signature)).unwrap();
        if !Helper::exists(form, index) {
            continue;
        }
        let has = |&target: &Target| signature.availability.version_on(target).is_some();
        let at = TARGETS.iter().position(has).unwrap_or_else(|| panic!("no target has `{form}`"));
        let group = groups.entry(at).or_default();
        group.push((form, kernel(&format!("k{}", group.len()), form, signature, index)));
    }
    let mut shapes = 0;
    for (at, group) in groups {
        let target = TARGETS[at];
        // LLVM knows neither the newest target nor the newest version, but it copies any template.
        let known = if target == Target::Sm107a { Target::Sm103a } else { target };
        let mut source = String::new();
        group.iter().for_each(|(_, kernel)| _ = write!(source, "{kernel}"));
        let ptx = Crate::new(&format!("cover_{target}"), &source).build(known);
        let ptx = ptx.replacen(".version 9.0", &format!(".version {}", Version::LATEST), 1);
        let ptx = ptx.replacen(&format!(".target {known}"), &format!(".target {target}"), 1);
        for (at, (form, _)) in group.iter().enumerate() {
            let text = body(&ptx, &format!("k{at}"));
            let is_own = |word: &&str| word.trim_end_matches(';') == form.opcode();
            assert!(text.split_whitespace().filter(is_own).count() >= 3, "`{form}`\n{text}");
        }
        if let Err(error) = Ptxas::find().unwrap().assemble(&ptx, target) {
            panic!("{target}: {error}");
        }
        shapes += group.len();
    }
    println!("{shapes} shapes assemble");
    assert!(shapes > 500);
}
