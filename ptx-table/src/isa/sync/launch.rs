//! Control over which grids and clusters start.

use crate::isa::prelude::*;

pub(super) const FAMILY: Family = Family {
    name: "launch",
    summary: "Control over which grids and clusters start.",
    names: &[
        "griddepcontrol",
        "clusterlaunchcontrol.try_cancel",
        "clusterlaunchcontrol.query_cancel",
    ],
    build: || vec![griddepcontrol(), try_cancel(), query_cancel()],
};

fn griddepcontrol() -> Entry {
    let summary = "Lets dependent grids start, or waits for the grids that this one depends on.";
    let mut e = Entry::new("griddepcontrol", Effect::Memory, summary);
    let action = e.required("action", [LaunchDependents, Wait]);
    e.has_when(action.is([Wait]), Traits::AWAITS_GRIDS);
    e.available(SM_90);
    e.operands([]);
    e
}

fn try_cancel() -> Entry {
    let summary = "Asks to cancel a cluster that has not started, in order to do its work.";
    let mut e = Entry::new("clusterlaunchcontrol.try_cancel", Effect::Memory, summary);
    e.fixed([Async]);
    e.pin();
    let space = e.optional("space", [SharedCta]);
    e.required("completion_mechanism", [MbarrierCompleteTxBytes]);
    let multicast = e.optional("multicast", [MulticastClusterAll]);
    e.fixed([B128]);
    e.available(SM_100);
    e.needs(multicast, BLACKWELL);
    e.operands([address("addr", space).accessing(16), address("mbar", space).accessing(8)]);
    e
}

fn query_cancel() -> Entry {
    let summary = "Decodes the response to `clusterlaunchcontrol.try_cancel`.";
    let mut e = Entry::new("clusterlaunchcontrol.query_cancel", Effect::Pure, summary);
    let query = e.required(
        "query",
        [IsCanceled, GetFirstCtaid, GetFirstCtaidX, GetFirstCtaidY, GetFirstCtaidZ],
    );
    let vec = e.optional("vec", [V4]);
    let dtype = e.required("dtype", [Pred, B32]);
    e.fixed([B128]);
    e.together(query.is([IsCanceled]), dtype.is([Pred]), "`.is_canceled` and `.pred` go together");
    e.together(query.is([GetFirstCtaid]), vec, "`.get_first_ctaid` and `.v4` go together");
    e.available(SM_100);
    e.operands([
        destination("d", dtype)
            .vector_or_scalar(vec.number())
            .only(Allows::REGISTER)
            .allow_when(vec, Allows::SINK),
        register("try_cancel_response", B128),
    ]);
    e
}
