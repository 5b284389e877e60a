//! From an empty builder to checked text, beside the Rust peers. Prints one JSON object.

#[path = "../../../tir/examples/gamma.rs"]
#[expect(dead_code, reason = "only the example's kernel is timed")]
mod gamma;
mod measure;
mod peers;
mod workloads;

use measure::race;
use serde_json::{Value, json};
use tir::Backend;
use workloads::{TARGET, branching, chain, spelt, typed};

fn chain_figures(groups: u32) -> Value {
    for text in
        [chain(groups, typed).ptx(), peers::kaio_chain(groups), peers::oxicuda_chain(groups)]
    {
        assert_eq!(
            text.matches("shfl.sync.bfly").count(),
            groups as usize,
            "every contender writes the whole chain"
        );
    }
    let [ptx, kaio, spelt, cuda, oxicuda] = race([
        &|| chain(groups, typed).ptx().len(),
        &|| peers::kaio_chain(groups).len(),
        &|| chain(groups, spelt).ptx().len(),
        &|| chain(groups, typed).cuda().len(),
        &|| peers::oxicuda_chain(groups).len(),
    ]);
    json!({
        "tir_ptx_ms": ptx, "tir_cuda_ms": cuda, "tir_spelt_ms": spelt, "kaio_ms": kaio, "oxicuda_ms": oxicuda,
        "kaio_over_tir": kaio / ptx, "spelt_over_typed": spelt / ptx,
    })
}

fn gamma_figures() -> Value {
    let [ptx, cuda, kaio] =
        race([&|| workloads::gamma().ptx().len(), &|| workloads::gamma().cuda().len(), &|| {
            peers::kaio_gamma().len()
        }]);
    let ptxas = ptx_toolkit::Ptxas::find().unwrap();
    let text = workloads::gamma().ptx();
    let [cubin, alone] =
        race([&|| workloads::gamma().assemble(Backend::Direct).unwrap().cubin.len(), &|| {
            ptxas.assemble(&text, TARGET).unwrap().cubin.len()
        }]);
    let nvrtc = ptx_toolkit::Nvrtc::find().unwrap().option("--no-cache");
    let [nvrtc] =
        race([&|| nvrtc.compile_to_ptx(&workloads::gamma().cuda(), TARGET).unwrap().len()]);
    json!({
        "tir_ptx_ms": ptx, "tir_cuda_ms": cuda, "kaio_ms": kaio, "tir_nvrtc_ms": nvrtc,
        "tir_cubin_ms": cubin, "ptxas_ms": alone, "cubin_over_ptxas": cubin / alone,
    })
}

/// How time grows from 10,000 statements to 100,000.
fn scaling(groups: u32, build: &dyn Fn(u32) -> usize) -> Value {
    let [small, large] = race([&|| build(groups), &|| build(10 * groups)]);
    json!({ "10k_ms": small, "100k_ms": large, "time_ratio": large / small })
}

/// What `tir check` does, beside ptxas' front end, on a file of 100,000 statements.
fn check_figures() -> Value {
    let ptxas = ptx_toolkit::Ptxas::find().unwrap();
    let text = chain(20_000, typed).ptx();
    let [tir, front_end] = race([
        &|| {
            let module = ptx_read::check(&text, None).unwrap();
            module.warnings().len() + module.availability().targets().iter().count()
        },
        &|| ptxas.check(&text, TARGET).unwrap().errors().count(),
    ]);
    json!({ "tir_ms": tir, "ptxas_ms": front_end, "ptxas_over_tir": front_end / tir })
}

fn main() {
    tests::tools();
    let figures = json!({
        "chain1k": chain_figures(200),
        "chain10k": chain_figures(2000),
        "gamma": gamma_figures(),
        "scaling_straight": scaling(2000, &|groups| chain(groups, typed).ptx().len()),
        "scaling_branching": scaling(1000, &|groups| chain(groups, branching).ptx().len()),
        "check_ptx": check_figures(),
    });
    println!("{figures}");
}
