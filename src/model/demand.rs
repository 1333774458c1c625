//! What a node has to do at the least, from the tensors that it read and wrote.
//!
//! The runtime's profile leaves out the weights that a node has packed, so a count leans on them only where it must.

use super::Element;
use super::tensor::{Form, count};

/// They only give a tensor another shape, or read its shape.
const VIEWS: &str = "Reshape Flatten Squeeze Unsqueeze Identity Dropout Shape Size";
/// They read only as much as they write.
const PICKS: &str = "Gather GatherElements GatherND Slice Expand Tile ConstantOfShape Range";
const MOVES: &str = "Transpose ReorderInput ReorderOutput Concat Split Pad Cast DepthToSpace SpaceToDepth Where \
    ScatterND ScatterElements Trilu QLinearConcat";
/// These have one operation for each value of their largest tensor.
const ELEMENTWISE: &str = "Add Sub Mul Div Pow Sum Mean Min Max Neg Abs Sqrt Reciprocal Exp Log Erf Sin Cos Tanh Floor \
    Ceil Round Sign Mod Equal Less Greater LessOrEqual GreaterOrEqual And Or Not Clip Relu LeakyRelu PRelu Elu Selu \
    Sigmoid HardSigmoid HardSwish Softplus Mish Gelu FastGelu BiasGelu QuickGelu Softmax LogSoftmax CumSum ArgMax ArgMin \
    Resize Upsample QuantizeLinear DequantizeLinear DynamicQuantizeLinear QLinearAdd QLinearMul QLinearSigmoid \
    QLinearLeakyRelu QLinearSoftmax RotaryEmbedding";

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Demand {
    /// A multiplication and an addition are two.
    pub flops: f64,
    /// Those that it reads and writes.
    pub bytes: f64,
    /// Its products are of whole numbers.
    pub is_int8: bool,
}

/// `None` if the operator is not known, or these tensors do not show its work.
pub fn of_node(op: &str, inputs: &[Form], outputs: &[Form]) -> Option<Demand> {
    let is_among = |names: &str| names.split_whitespace().any(|name| name == op);
    let bytes = |forms: &[Form]| forms.iter().map(|form| form.bytes() as f64).sum::<f64>();
    let is_int8 = ["QLinear", "Integer", "DynamicQuantize", "QGemm", "QAttention"].iter().any(|part| op.contains(part));
    let (flops, bytes) = match op {
        _ if is_among(VIEWS) => (0.0, 0.0),
        _ if is_among(PICKS) => (0.0, bytes(outputs) + bytes(outputs).min(bytes(inputs))),
        _ if is_among(MOVES) => (0.0, bytes(inputs) + bytes(outputs)),
        _ if is_among(ELEMENTWISE)
            || op.starts_with("Reduce")
            || op.ends_with("Pool")
            || op.ends_with("Normalization") =>
        {
            (inputs.iter().chain(outputs).map(Form::count).max()? as f64, bytes(inputs) + bytes(outputs))
        }
        _ => {
            let (first, result) = inputs.first().zip(outputs.first())?;
            let Products { all, weights } = products(op, first, &inputs[1..], result, outputs)?;
            let bits = if op.ends_with("NBits") {
                4
            } else if is_int8 {
                8
            } else {
                first.element.bits()
            };
            let has_its_weights = inputs[1..].iter().any(|form| form.count() as f64 >= weights);
            let packed = if has_its_weights { 0.0 } else { weights * bits as f64 / 8.0 };
            (2.0 * all, bytes(inputs) + bytes(outputs) + packed)
        }
    };
    Some(Demand { flops, bytes, is_int8 })
}

/// How many multiplications a node makes, and how many weights it has at the least.
struct Products {
    all: f64,
    weights: f64,
}

fn products(op: &str, first: &Form, others: &[Form], result: &Form, outputs: &[Form]) -> Option<Products> {
    let (read, written) = (first.count() as f64, result.count() as f64);
    let from_the_end = |form: &Form, index: usize| form.dims.iter().nth_back(index).map(|&size| size as f64);
    let of_matrices =
        |depth: f64| Products { all: written * depth, weights: depth * from_the_end(result, 0).unwrap_or(1.0) };
    // A bias has one axis, and a scale none.
    let filters = || others.iter().find(|form| form.dims.len() == first.dims.len());
    let by_filter = |filters: &Form| count(&filters.dims[1..]) as f64;
    Some(match op {
        "Conv" | "FusedConv" | "NhwcConv" | "NhwcFusedConv" | "ConvInteger" | "QLinearConv" if first.dims.len() > 2 => {
            Products { all: written * by_filter(filters()?), weights: 0.0 }
        }
        "ConvTranspose" if first.dims.len() > 2 => Products { all: read * by_filter(filters()?), weights: 0.0 },
        "Gemm" | "FusedGemm" | "QGemm" => of_matrices(read / from_the_end(result, 1)?.max(1.0)),
        // It may read its first matrix transposed.
        "FusedMatMul" if from_the_end(first, 1) != from_the_end(result, 1) => of_matrices(from_the_end(first, 1)?),
        "MatMul"
        | "FusedMatMul"
        | "MatMulInteger"
        | "MatMulIntegerToFloat"
        | "DynamicQuantizeMatMul"
        | "QLinearMatMul"
        | "MatMulNBits" => of_matrices(from_the_end(first, 0)?),
        "LSTM" | "DynamicQuantizeLSTM" | "GRU" | "RNN" => {
            let gates = if op == "RNN" {
                1.0
            } else if op == "GRU" {
                3.0
            } else {
                4.0
            };
            let (width, hidden, directions) =
                (from_the_end(first, 0)?, from_the_end(result, 0)?, from_the_end(result, 2)?);
            let weights = directions * gates * hidden * (width + hidden);
            Products { all: read / width.max(1.0) * weights, weights }
        }
        // ONNX Runtime's own one also makes the queries, the keys and the values.
        "Attention" | "QAttention" | "MultiHeadAttention" => {
            let keys = others.first().filter(|keys| keys.dims.len() >= 3 && keys.element != Element::Int32);
            let length = from_the_end(outputs.get(1).or(keys).unwrap_or(first), 1)?;
            let has_weights = op != "MultiHeadAttention" && keys.is_none();
            let Products { all, weights } = of_matrices(if has_weights { 3.0 * from_the_end(first, 0)? } else { 0.0 });
            Products { all: all + 2.0 * written * length, weights }
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn demand(op: &str, inputs: &[&[usize]], outputs: &[&[usize]]) -> Option<[f64; 2]> {
        let form = |dims: &&[usize]| Form { name: String::new(), element: Element::Float32, dims: dims.to_vec() };
        let forms = |all: &[&[usize]]| all.iter().map(form).collect::<Vec<_>>();
        of_node(op, &forms(inputs), &forms(outputs)).map(|found| [found.flops, found.bytes / 4.0])
    }

    #[test]
    fn products_are_counted_whether_or_not_their_weights_are_shown() {
        let depthwise = demand("Conv", &[&[1, 8, 5, 5], &[8, 1, 3, 3], &[8]], &[&[1, 8, 5, 5]]);
        assert_eq!(depthwise, Some([2.0 * 200.0 * 9.0, 200.0 + 72.0 + 8.0 + 200.0]));
        let product = Some([2.0 * 6.0 * 7.0 * 5.0, 42.0 + 35.0 + 30.0]);
        assert_eq!(demand("MatMul", &[&[2, 3, 7], &[7, 5]], &[&[2, 3, 5]]), product);
        assert_eq!(demand("MatMul", &[&[2, 3, 7]], &[&[2, 3, 5]]), product);
        assert_eq!(demand("Gemm", &[&[7, 6]], &[&[6, 5]]), product);
        assert_eq!(demand("FusedMatMul", &[&[7, 6]], &[&[6, 5]]), product);
        assert_eq!(demand("LSTM", &[&[20, 1, 3]], &[&[20, 2, 1, 5]]).unwrap()[0], 2.0 * 20.0 * 2.0 * 4.0 * 5.0 * 8.0);
        let attention = 2.0 * (3.0 * 10.0 * 16.0 * 16.0 + 2.0 * 10.0 * 10.0 * 16.0);
        assert_eq!(demand("Attention", &[&[1, 10, 16], &[48]], &[&[1, 10, 16]]).unwrap()[0], attention);
    }

    #[test]
    fn what_cannot_be_known_is_not_guessed() {
        assert_eq!(demand("QLinearConv", &[&[1, 5, 5, 8], &[], &[8]], &[&[1, 5, 5, 8]]), None);
        assert_eq!(demand("NonMaxSuppression", &[&[1, 9, 4]], &[&[2, 3]]), None);
        assert_eq!(demand("Gather", &[&[30000, 8], &[2]], &[&[2, 8]]), Some([0.0, 32.0]));
    }
}
