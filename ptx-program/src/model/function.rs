//! Kernels and functions.

use ptx_table::Type;

use super::{
    FunctionId, Linkage, Location, Operand, Place, RegisterId, Span, Statement, VariableId,
};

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
pub struct Function {
    /// Its name.
    pub name: String,
    /// Where its name stands in its definition, or else in its first declaration.
    pub span: Span,
    /// Where it is in the source, if that is known.
    pub location: Option<Location>,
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
    /// What is known of its launches, beyond what those directives say.
    pub launch: KnownLaunch,
    /// The variables that its body declares, in all scopes. The arguments of calls are here.
    pub variables: Vec<VariableId>,
    /// The registers that it uses, in the order of first use. Each element of a vector is one.
    pub registers: Vec<Register>,
    /// Its body, with scopes flattened. To run off the end is to return.
    pub statements: Vec<Statement>,
    /// Its `.branchtargets` lists, of indices into [`statements`](Self::statements).
    pub branch_targets: Vec<Vec<u32>>,
    /// The statements that `.pragma "nounroll"` comes before, in rising order.
    pub never_unrolled: Vec<u32>,
    /// The operands of all of its statements.
    pub operands: Vec<Operand>,
}

impl Function {
    /// A declaration that takes and returns nothing.
    pub fn new(name: String, kind: FunctionKind, linkage: Linkage) -> Self {
        Self {
            name,
            span: Span::default(),
            location: None,
            kind,
            linkage,
            is_defined: false,
            alias_of: None,
            parameters: Vec::new(),
            results: Vec::new(),
            tuning: Tuning::default(),
            launch: KnownLaunch::default(),
            variables: Vec::new(),
            registers: Vec::new(),
            statements: Vec::new(),
            branch_targets: Vec::new(),
            never_unrolled: Vec::new(),
            operands: Vec::new(),
        }
    }

    /// Where it stands.
    pub fn place(&self) -> Place {
        Place { span: self.span, location: self.location }
    }

    /// The operands of one of its statements.
    ///
    /// An instruction has one for each leaf of its signature. A call has its results, then its
    /// arguments.
    #[inline]
    pub fn operands(&self, statement: &Statement) -> &[Operand] {
        &self.operands[statement.operands.start as usize..statement.operands.end as usize]
    }
}

/// What every launch of a kernel has. PTX text cannot say this, so only the checks look at it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KnownLaunch {
    /// The extents of a block.
    pub block: Option<[u32; 3]>,
    /// The size of the dynamic shared memory.
    pub dynamic_shared_bytes: Option<u32>,
}

/// A parameter or result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// One in `.param` space, as all of a kernel's are.
    Variable(VariableId),
    /// One in `.reg` space.
    Register(RegisterId),
}

impl Parameter {
    /// The register, if it is in `.reg` space.
    pub fn register(self) -> Option<RegisterId> {
        match self {
            Self::Register(id) => Some(id),
            Self::Variable(_) => None,
        }
    }
}

/// A scalar register.
#[derive(Clone, Debug)]
pub struct Register {
    /// Its name in the text, if it was read. A register of another scope may have the same.
    pub name: String,
    /// Its type.
    pub ty: Type,
}

/// The directives between a function's parameters and its body. An omitted extent is 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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

impl Tuning {
    /// Says why the kernel `name` cannot be launched with this block and cluster, if it cannot.
    pub fn check_launch(
        &self,
        name: &str,
        block: [u32; 3],
        cluster: Option<[u32; 3]>,
    ) -> Result<(), String> {
        let volume = |extent: [u32; 3]| extent.map(u128::from).into_iter().product::<u128>();
        let explicit = cluster.or(self.required_cluster);
        let cluster = explicit.unwrap_or([1; 3]);
        if let Some(required) = self.required_threads.filter(|&required| required != block) {
            return Err(format!("`{name}` requires the block {required:?}, not {block:?}"));
        }
        if let Some(most) = self.max_threads.map(volume).filter(|&most| most < volume(block)) {
            return Err(format!("`{name}` allows {most} threads in a block, not {block:?}"));
        }
        if let Some(required) = self.required_cluster.filter(|&required| required != cluster) {
            return Err(format!("`{name}` requires the cluster {required:?}, not {cluster:?}"));
        }
        if let Some(most) = self.max_cluster_rank.filter(|&most| volume(cluster) > most.into()) {
            return Err(format!("`{name}` allows {most} blocks in a cluster, not {cluster:?}"));
        }
        if self.explicit_cluster && explicit.is_none() {
            return Err(format!("`{name}` must be launched with a cluster"));
        }
        Ok(())
    }
}
