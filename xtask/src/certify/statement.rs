//! Statements to put before ptxas, and the module around them.

use std::fmt::Write;

use ptx_render::write_statement;
use ptx_table::{
    Allows, Argument, Availability, Decoration, Effect, Form, Leaf, Range, Role, Selector, Space,
    SpecialRegister, Spelling, Target, Type, Value, Version,
};

/// No module can declare a `.b128` register before this.
const B128_SINCE: (u8, u8) = (8, 3);

/// The name of a call's argument or result.
pub const CALL_SYMBOL: &str = "call_symbol";

/// One statement, with what the table claims of it.
pub struct Statement {
    pub spelling: Spelling,
    pub text: String,
    pub claim: Availability,
    /// The type and role of the register at each index of the operand list that holds one.
    pub registers: Vec<(u16, Type, Role)>,
    pub company: Company,
}

impl Statement {
    /// Renders `form` with `arguments` standing in `leaves`.
    pub fn new(form: &Form, leaves: &[Leaf], arguments: &[Argument], claim: Availability) -> Self {
        let mut text = String::new();
        let mut registers = Vec::new();
        let mut claim = claim;
        let element = |out: &mut String, at: usize| {
            let Argument { value, decoration, .. } = arguments[at];
            let mut register = |ty: Type| {
                registers.push((at as u16, ty, leaves[at].role));
                write!(out, "%{ty}_{at}")
            };
            _ = match value {
                Value::Register(ty) => register(ty),
                Value::Pointer(space) => register(space.address_type()),
                Value::Integer(value) => write!(out, "{value}"),
                Value::Float(Type::F32) => write!(out, "0f3F000000"),
                Value::Float(_) => write!(out, "0d3FE0000000000000"),
                Value::Sink => write!(out, "_"),
                Value::Special(special) => {
                    claim = claim.and(special.availability());
                    write!(out, "{special}")
                }
                // A call's parameters, unlike a kernel's, can be reached only by name.
                Value::Symbol(Space::Param) if !leaves[at].allows.contains(Allows::REGISTER) => {
                    write!(out, "{CALL_SYMBOL}")
                }
                Value::Symbol(space) => write!(out, "{space}_symbol"),
                // A jump with an index goes through a list of labels.
                Value::Label => write!(out, "{}", if at == 0 { "label" } else { "labels" }),
            };
            out.push_str(if decoration.offset { "+32" } else { "" });
        };
        write_statement(&mut text, form, leaves, |at| arguments[at].decoration, element);
        if registers.iter().any(|&(_, ty, _)| ty == Type::B128) {
            claim = claim.since(B128_SINCE.0, B128_SINCE.1);
        }
        Self {
            spelling: form.spelling(),
            text,
            claim,
            registers,
            company: Company::of(form, leaves.len()),
        }
    }

    /// Renders `form` with the [usual argument](usual_argument) in each of `leaves`.
    pub fn usual(form: &Form, leaves: &[Leaf], claim: Availability) -> Self {
        Self::new(form, leaves, &usual_arguments(leaves), claim)
    }
}

/// What decides whether two instructions can share a kernel.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Company {
    entry: u16,
    kernel_wide: Option<u16>,
    /// How many like it go in one kernel.
    room: u8,
}

impl Company {
    /// For an instruction of `form` with this many elements in its operand list.
    pub fn of(form: &Form, elements: usize) -> Self {
        // Code generation pays a fixed price for a kernel, and more than linearly for its size.
        // What followed a branch or an exit would be dead.
        let room = match (form.effect(), elements) {
            (Effect::Control, _) | (_, 25..) => 1,
            (_, 9..) => 4,
            _ => 12,
        };
        let kernel_wide = form.kernel_wide_modifier().map(|modifier| modifier as u16);
        Self { entry: form.spelling().entry_index(), kernel_wide, room }
    }

    /// Splits `items` into kernels.
    pub fn kernels<T>(items: &[T], of: fn(&T) -> Self) -> impl Iterator<Item = &[T]> {
        let runs = items.chunk_by(move |a, b| of(a) == of(b));
        runs.flat_map(move |run| run.chunks(of(&run[0]).room.into()))
    }
}

/// The [usual argument](usual_argument) for each of `leaves`.
pub fn usual_arguments(leaves: &[Leaf]) -> Vec<Argument> {
    leaves.iter().map(usual_argument).collect()
}

/// The plainest thing that can stand in `leaf`: a register, if one can.
fn usual_argument(leaf: &Leaf) -> Argument {
    let value = if leaf.allows.contains(Allows::REGISTER) {
        // Compilers declare all but `f32` and `f64` registers as bits.
        let bits = Type::ALL.iter().copied().find(|ty| ty.is_bits() && ty.bits() == leaf.ty.bits());
        let bits = bits.filter(|_| !matches!(leaf.ty, Type::F32 | Type::F64));
        let mut preferred = bits.into_iter().chain([leaf.ty]).chain(leaf.registers.iter());
        Value::Register(preferred.find(|&ty| leaf.registers.contains(ty)).unwrap_or(leaf.ty))
    } else {
        let plain = [Value::Integer(usual_constant(leaf)), Value::Float(leaf.ty), Value::Label];
        let symbols = SYMBOL_SPACES.into_iter().map(Value::Symbol);
        let mut others =
            plain.into_iter().chain(symbols).chain(SpecialRegister::all().map(Value::Special));
        others.find(|&value| leaf.takes(value)).unwrap_or(Value::Sink)
    };
    let selector = leaf.needs_selector.then(|| selectors(leaf).next()).flatten();
    let decoration = Decoration { selector, ..Decoration::NONE };
    Argument { value, punctuation: leaf.punctuation, decoration }
}

/// A constant that `leaf` takes and that makes sense there; not zero, which tends to fold away.
pub fn usual_constant(leaf: &Leaf) -> i64 {
    let mut candidates = [1].into_iter().chain(edges(leaf.sensible)).chain(edges(leaf.range));
    let fits = |&value: &i64| leaf.range.contains(value) && leaf.sensible.contains(value);
    candidates.find(fits).unwrap_or(0)
}

/// The members of `range` at its ends, or all of them if it is a list.
pub fn edges(range: Range) -> Vec<i64> {
    match range {
        Range::Any => Vec::new(),
        Range::Stepped { low, high, step: _ } => vec![low, high],
        Range::OneOf(values) => values.to_vec(),
    }
}

/// Some selectors of each kind that `leaf` takes.
pub fn selectors(leaf: &Leaf) -> impl Iterator<Item = Selector> + use<> {
    let texts = "b0 b3 h0 h1 h10 h32 h00 b20 b310 b3210 b7654 b0000";
    let kind = leaf.selectors;
    texts.split(' ').filter_map(Selector::from_text).filter(move |selector| selector.is_in(kind))
}

/// The spaces in which a module declares a symbol; the generic one is a function.
pub const SYMBOL_SPACES: [Space; 6] =
    [Space::Global, Space::Shared, Space::Local, Space::Const, Space::Param, Space::Generic];

/// The start of a module, up to its first kernel.
pub fn module_header(target: Target, version: Version) -> String {
    format!(
        ".version {version}\n.target {target}\n.address_size 64
.global .align 128 .b8 global_symbol[256];
.shared .align 128 .b8 shared_symbol[256];
.const .align 128 .b8 const_symbol[256];
.func generic_symbol() {{ ret; }}\n"
    )
}

/// Opens a kernel that declares all that a [`Statement`] can name.
pub fn open_kernel(out: &mut String, number: usize, version: Version) {
    _ = writeln!(
        out,
        ".visible .entry kernel{number}(.param .u64 data, .param .align 16 .b8 param_symbol[64]) {{
.local .align 16 .b8 local_symbol[64];
.param .align 16 .b8 {CALL_SYMBOL}[64];
labels: .branchtargets label;"
    );
    let declarable = |ty: &&Type| match ty {
        Type::Bf16 | Type::Bf16x2 => false,
        Type::B128 => version >= Version::new(B128_SINCE.0, B128_SINCE.1),
        _ => true,
    };
    Type::ALL
        .iter()
        .filter(declarable)
        .for_each(|ty| _ = writeln!(out, ".reg .{ty} %{ty}_<1024>;"));
}

/// Closes what [`open_kernel`] opened.
pub const CLOSE_KERNEL: &str = "label: ret;\n}\n";
