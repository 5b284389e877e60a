//! What an author does to each sum before it is rounded and stored.

use std::fmt;
use std::sync::Arc;

use tir::prelude::*;

/// Where a sum is in the result.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Place {
    /// The row of its matrix. The rows of groups are counted through all of them.
    pub row: Reg<u32>,
    /// The column.
    pub column: Reg<u32>,
    /// The index of its matrix in a batch, or of its group.
    pub matrix: Reg<u32>,
}

/// Writes the statements for one sum.
pub(crate) type Apply = Box<dyn Fn(&Kernel, Reg<f32>, Place) -> Reg<f32>>;

/// A function of each sum and its [`Place`], which becomes part of the kernel. The default one
/// leaves the sums as they are.
///
/// A tile that overhangs the result repeats the places at its edge, and drops what the function
/// gives for them. So the function may load from any array as large as the result's rows or
/// columns, but it should store nothing.
///
/// ```
/// use ptx_kernels::gemm::Epilogue;
/// use tir::prelude::*;
///
/// let bias_and_relu = Epilogue::new(|k| {
///     let bias = k.param::<Ptr<f32>>("bias");
///     move |_, sum, at| (sum + (bias + at.column).load()).max(0.0)
/// })?;
/// # Ok::<(), tir::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Epilogue(Option<Arc<Traced>>);

struct Traced {
    declare: Box<dyn Fn(&Kernel) -> Apply + Send + Sync>,
    /// The IR for one sum. Closures cannot be compared, so built kernels are looked up by this.
    text: Arc<str>,
}

impl Epilogue {
    /// `declare` runs in the kernel's host part. It adds a parameter for each
    /// [operand](super::Gemm::operand), and returns the function. Both must write the same
    /// statements whenever they run. Their mistakes are reported here.
    pub fn new<F>(declare: impl Fn(&Kernel) -> F + Send + Sync + 'static) -> tir::Result<Self>
    where
        F: Fn(&Kernel, Reg<f32>, Place) -> Reg<f32> + 'static,
    {
        let declare = Box::new(move |k: &Kernel| Box::new(declare(k)) as Apply);
        let text = trace(&declare)?.to_string().into();
        Ok(Self(Some(Arc::new(Traced { declare, text }))))
    }

    pub(crate) fn declare(&self, k: &Kernel) -> Option<Apply> {
        self.0.as_ref().map(|traced| (traced.declare)(k))
    }

    /// Equal for epilogues that give the same kernel.
    pub(crate) fn key(&self) -> Option<Arc<str>> {
        self.0.as_ref().map(|traced| traced.text.clone())
    }
}

/// A kernel that applies the function to one sum.
fn trace(declare: &dyn Fn(&Kernel) -> Apply) -> tir::Result<Module> {
    Module::build("epilogue", |k| {
        let sum = k.param::<Ptr<f32>>("result");
        let [row, column, matrix] = ["m", "n", "matrices"].map(|name| k.param::<Reg<u32>>(name));
        let apply = declare(k);
        k.device_entry(Launch::new(1, 32), || {
            sum.store(apply(k, sum.load(), Place { row, column, matrix }));
        });
    })
}

impl fmt::Debug for Epilogue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Epilogue").field(&self.key()).finish()
    }
}
