//! A helper's [`Plan`](crate::Plan) as a C++ function.

use std::fmt::Write;

use ptx_table::Role;

use crate::{Binding, Crossing, Direction, Freedom, Helper, Part, Predication};

/// Its constraint and expression. A carrier that is written is a variable of its own.
fn operand(crossing: &Crossing, setup: &mut String, teardown: &mut String) -> String {
    let Crossing { leaf: _, name, part, direction } = crossing;
    let expression = match *part {
        Part::Whole(_) | Part::Constant => name.clone(),
        Part::Offset => format!("{name}_offset"),
        Part::Half(at) => format!("{name}.{}", if at == 0 { "lo" } else { "hi" }),
        Part::Widened(ty) if *direction == Direction::In => format!("({}){name}", ty.name()),
        Part::Widened(ty) => {
            let seed = if *direction == Direction::InOut { &format!(" = {name}") } else { "" };
            _ = writeln!(setup, "  {} {name}_carrier{seed};", ty.name());
            _ = writeln!(teardown, "  {name} = {name}_carrier;");
            format!("{name}_carrier")
        }
    };
    let mode = match direction {
        Direction::In => "",
        Direction::Out => "=",
        Direction::InOut => "+",
    };
    let letter = part.carrier().map_or('n', |ty| ty.constraint());
    format!("\"{mode}{letter}\"({expression})")
}

impl Helper<'_> {
    /// Appends the function's definition.
    pub fn write_definition(&self, out: &mut String) {
        let plan = self.plan();
        self.write_header(out);
        let mut teardown = String::new();
        let operands = plan.crossings.iter().map(|crossing| operand(crossing, out, &mut teardown));
        let operands: Vec<String> = operands.collect();
        let written = plan.crossings.iter().filter(|it| it.direction != Direction::In).count();
        let (outputs, inputs) = operands.split_at(written);

        let volatile = if plan.freedom == Freedom::Pure { "" } else { " volatile" };
        let template = plan.template(|text| text.replace('%', "%%"), |at| format!("%{at}"));
        _ = write!(out, "  asm{volatile}(\"{template}\"");
        // C++ cannot say that a statement only reads memory.
        let clobbers = (plan.freedom >= Freedom::ReadsMemory).then(|| "\"memory\"".to_owned());
        for list in [outputs.join(", "), inputs.join(", ")].into_iter().chain(clobbers) {
            _ = write!(out, "\n      :{}{list}", if list.is_empty() { "" } else { " " });
        }
        _ = writeln!(out, ");\n{teardown}}}");
    }

    fn write_header(&self, out: &mut String) {
        let mut constants = Vec::new();
        let mut offsets = Vec::new();
        let mut parameters = Vec::new();
        for ((leaf, place), name) in
            self.leaves().iter().zip(&self.places).zip(self.operand_names())
        {
            match place.binding {
                Binding::Parameter(ty) => {
                    let reference = if leaf.role == Role::Source { "" } else { "&" };
                    parameters.push(format!("{}{reference} {name}", ty.name()));
                }
                Binding::Template => constants.push(format!("long long {name}")),
                Binding::Sink | Binding::Special(_) => {}
            }
            offsets.extend(leaf.takes_offset().then(|| format!("int {name}_offset = 0")));
        }
        parameters.extend((self.predication != Predication::None).then(|| "bool guard".to_owned()));
        constants.append(&mut offsets);
        if !constants.is_empty() {
            _ = writeln!(out, "template <{}>", constants.join(", "));
        }
        let name = self.name();
        let parameters = parameters.join(", ");
        _ = writeln!(out, "static __device__ __forceinline__ void {name}({parameters}) {{");
    }
}
