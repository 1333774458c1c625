//! An int8 model that its provider computes in floats.

use crate::provider::Provider;
use crate::record::{Candidate, Operator};
use crate::text::units::counted;

pub const ADVICE: &str = "For speed, use fp16 on cuda, or int8 on tensorrt.";

/// The evidence, if the provider has no kernels for it.
pub fn without_gain(candidate: &Candidate) -> Option<String> {
    let provider = Provider::find(&candidate.provider).filter(|provider| provider.lacks_int8)?;
    let own = || candidate.operators.iter().filter(|operator| operator.provider == provider.ort_name);
    let computes_in_integers = |operator: &Operator| operator.op.contains("Integer") || operator.op == "MatMulNBits";
    let back = own().find(|operator| operator.op == "DequantizeLinear").filter(|_| !own().any(computes_in_integers))?;
    Some(format!(
        "{} gains nothing from int8. It has no int8 kernels for this model, so at each call it turns the values back \
         into floats, in {}.",
        provider.name,
        counted(back.nodes, "DequantizeLinear node")
    ))
}
