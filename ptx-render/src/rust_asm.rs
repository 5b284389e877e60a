//! A [`Plan`] in Rust's `asm!`, and a helper as a Rust function.

use std::fmt::Write;

use ptx_table::Role;

use crate::{Binding, Crossing, CudaType, Direction, Freedom, Helper, Part, Plan, Predication};

impl CudaType {
    /// The Rust spelling.
    pub const fn rust_name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::U8 => "u8",
            Self::U16 => "u16",
            Self::U32 => "u32",
            Self::U64 => "u64",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::B128 => "u128",
        }
    }
}

impl Crossing {
    /// What stands before its expression in `asm!`, such as `inout(reg32)`. rustc does not hold a
    /// class against an instruction, so only ptxas would see a wrong one.
    pub fn rust_constraint(&self) -> String {
        let direction = match self.direction {
            Direction::In => "in",
            Direction::Out => "out",
            Direction::InOut => "inout",
        };
        let bits = match self.part.carrier() {
            None => return "const".to_owned(),
            Some(CudaType::U8 | CudaType::U16) => 16,
            Some(CudaType::Bool | CudaType::U32 | CudaType::F32) => 32,
            Some(CudaType::U64 | CudaType::F64 | CudaType::B128) => 64,
        };
        format!("{direction}(reg{bits})")
    }
}

impl Freedom {
    /// What goes in `options(...)`. `asm!` may not be `pure` unless it has an output.
    pub fn rust_options(self, has_output: bool) -> &'static str {
        match self {
            Self::Pure if has_output => "pure, nomem",
            Self::Pure | Self::Ordered => "nomem",
            Self::ReadsMemory => "readonly",
            Self::AnyMemory => "",
        }
    }
}

impl Plan {
    /// The template, where `crossing` spells the operand at an index.
    pub fn rust_template(&self, crossing: impl FnMut(usize) -> String) -> String {
        self.template(|text| text.replace('{', "{{").replace('}', "}}"), crossing)
    }
}

/// A name that is no keyword, in lower case.
fn variable(name: &str) -> String {
    crate::rust::identifier(name)
}

fn constant(name: &str) -> String {
    name.to_uppercase()
}

impl Helper<'_> {
    /// Appends the helper as a Rust function, which needs only `core`. Its constants and offsets
    /// are const parameters, in the order of C++'s template arguments.
    pub fn write_rust_definition(&self, out: &mut String) {
        let plan = self.plan();
        self.write_rust_header(out);
        let mut operands = String::new();
        let mut teardown = String::new();
        for crossing in &plan.crossings {
            let expression = self.rust_expression(crossing, out, &mut teardown);
            _ = writeln!(operands, "            {} {expression},", crossing.rust_constraint());
        }
        let has_output = plan.crossings.iter().any(|it| it.direction != Direction::In);
        let options = plan.freedom.rust_options(has_output);
        if !options.is_empty() {
            _ = writeln!(operands, "            options({options}),");
        }
        let template = plan.rust_template(|at| format!("{{{at}}}"));
        _ = writeln!(out, "    unsafe {{\n        core::arch::asm!(\n            \"{template}\",");
        _ = writeln!(out, "{operands}        );\n    }}\n{teardown}}}");
    }

    /// The expression that crosses. A carrier that is written is a variable of its own.
    fn rust_expression(
        &self,
        crossing: &Crossing,
        setup: &mut String,
        teardown: &mut String,
    ) -> String {
        let Crossing { leaf, name, part, direction } = crossing;
        let own = variable(name);
        let value = if *direction == Direction::In { own.clone() } else { format!("*{own}") };
        let (carrier, read) = match *part {
            Part::Constant => return constant(name),
            Part::Offset => return constant(&format!("{name}_offset")),
            Part::Whole(_) => return value,
            Part::Widened(ty) => {
                (format!("{own}_carrier"), format!("{}::from({value})", ty.rust_name()))
            }
            Part::Half(0) => (format!("{own}_low"), format!("{value} as u64")),
            Part::Half(_) => (format!("{own}_high"), format!("({value} >> 64) as u64")),
        };
        let ty = part.carrier().map_or("", CudaType::rust_name);
        _ = match direction {
            Direction::In => return read,
            Direction::Out => writeln!(setup, "    let {carrier}: {ty};"),
            Direction::InOut => writeln!(setup, "    let mut {carrier} = {read};"),
        };
        let is_predicate =
            leaf.is_some_and(|at| self.places[at].binding == Binding::Parameter(CudaType::Bool));
        _ = match part {
            Part::Half(0) => Ok(()),
            Part::Half(_) => writeln!(
                teardown,
                "    {value} = u128::from({own}_high) << 64 | u128::from({own}_low);"
            ),
            _ if is_predicate => writeln!(teardown, "    {value} = {carrier} != 0;"),
            _ => writeln!(teardown, "    {value} = {carrier} as u8;"),
        };
        carrier
    }

    fn write_rust_header(&self, out: &mut String) {
        let mut constants = Vec::new();
        let mut offsets = Vec::new();
        let mut parameters = Vec::new();
        for ((leaf, place), name) in
            self.leaves().iter().zip(&self.places).zip(self.operand_names())
        {
            match place.binding {
                Binding::Parameter(ty) => {
                    let reference = if leaf.role == Role::Source { "" } else { "&mut " };
                    parameters.push(format!("{}: {reference}{}", variable(&name), ty.rust_name()));
                }
                Binding::Template => constants.push(format!("const {}: i64", constant(&name))),
                Binding::Sink | Binding::Special(_) => {}
            }
            offsets.extend(
                leaf.takes_offset().then(|| format!("const {}_OFFSET: i32", constant(&name))),
            );
        }
        parameters
            .extend((self.predication != Predication::None).then(|| "guard: bool".to_owned()));
        constants.append(&mut offsets);
        let generics = match constants.is_empty() {
            true => String::new(),
            false => format!("<{}>", constants.join(", ")),
        };
        let name = self.name().to_lowercase();
        let parameters = parameters.join(", ");
        _ = writeln!(out, "#[inline(always)]\npub unsafe fn {name}{generics}({parameters}) {{");
    }
}
