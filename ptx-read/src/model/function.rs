//! Kernels and functions.

use ptx_table::Type;

use super::{FunctionId, Linkage, Operand, RegisterId, Span, Statement, VariableId};

/// Who can start a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionKind {
    /// `.entry`: the host launches it.
    Entry,
    /// `.func`: device code calls it.
    Func,
}

/// A kernel or function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Function {
    /// Its name.
    pub name: String,
    /// Where its name stands in its definition, or else in its first declaration.
    pub span: Span,
    /// Who can start it.
    pub kind: FunctionKind,
    /// Who else can see it.
    pub linkage: Linkage,
    /// Whether the module has its body. `vprintf`, for one, is only declared.
    pub is_defined: bool,
    /// The function that an `.alias` directive makes it another name for.
    pub alias_of: Option<FunctionId>,
    /// What it takes. A vector in `.reg` space counts as one parameter for each element.
    pub parameters: Vec<Parameter>,
    /// What it returns.
    pub results: Vec<Parameter>,
    /// Its performance and cluster directives.
    pub tuning: Tuning,
    /// The variables that its body declares, in all scopes. The arguments of calls are here.
    pub variables: Vec<VariableId>,
    /// The registers that it uses, in the order of first use. Each element of a vector is one.
    pub registers: Vec<Register>,
    /// Its body, with scopes flattened. To run off the end is to return.
    pub statements: Vec<Statement>,
    /// Its `.branchtargets` lists, of indices into [`statements`](Self::statements).
    pub branch_targets: Vec<Vec<u32>>,
    pub(crate) operands: Vec<Operand>,
}

impl Function {
    /// The operands of one of its statements.
    ///
    /// An instruction has one for each leaf of its signature. A call has its results, then its
    /// arguments.
    #[inline]
    pub fn operands(&self, statement: &Statement) -> &[Operand] {
        &self.operands[statement.operands.start as usize..statement.operands.end as usize]
    }
}

/// A parameter or result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// One in `.param` space, as all of a kernel's are.
    Variable(VariableId),
    /// One in `.reg` space.
    Register(RegisterId),
}

/// A scalar register.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Register {
    /// Its name, which a register of another scope may have too.
    pub name: String,
    /// Its type.
    pub ty: Type,
}

/// The directives between a function's parameters and its body. An omitted extent is 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tuning {
    /// `.maxnreg`.
    pub max_registers: Option<u32>,
    /// `.maxntid`.
    pub max_threads: Option<[u32; 3]>,
    /// `.reqntid`.
    pub required_threads: Option<[u32; 3]>,
    /// `.minnctapersm`.
    pub min_blocks_per_multiprocessor: Option<u32>,
    /// `.minperctamemory`.
    pub min_block_memory: Option<u32>,
    /// `.reqnctapercluster`.
    pub required_cluster: Option<[u32; 3]>,
    /// `.maxclusterrank`.
    pub max_cluster_rank: Option<u32>,
    /// `.explicitcluster`.
    pub explicit_cluster: bool,
    /// `.blocksareclusters`.
    pub blocks_are_clusters: bool,
    /// `.noreturn`.
    pub no_return: bool,
}
