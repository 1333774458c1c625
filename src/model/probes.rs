//! The models that show how fast a candidate can multiply, and how fast it can move values.
//!
//! Each makes a large matrix of a column and a row, and gives back one row. So no copy to a device counts.

use super::graph::GraphBuilder;
use super::onnx::AttributeProto;
use super::{Dim, Element, Feed, Precision};

pub const COLUMNS: usize = 1024;
/// So many products, or sums, follow each other. Beside those, the first node and the last count for little.
const PRODUCTS: usize = 8;
const SUMS: usize = 32;

pub struct Probe {
    pub model: Vec<u8>,
    /// The operators of which some node must run on the provider.
    pub marks: &'static [&'static str],
}

pub fn feeds(rows: usize) -> Vec<Feed> {
    vec![Feed::noise("column", &[rows, 1]), Feed::noise("row", &[1, COLUMNS])]
}

/// The operations of one call of [`products`].
pub fn flops(rows: usize) -> f64 {
    (PRODUCTS * 2 * COLUMNS * COLUMNS) as f64 * rows as f64
}

/// What one node of [`sums`] reads and writes.
pub fn bytes_of_a_sum(rows: usize) -> f64 {
    (3 * Element::Float32.bytes(COLUMNS * rows)) as f64
}

/// What one call of [`sums`] does, with its first matrix and its last.
pub fn bytes(rows: usize) -> f64 {
    (SUMS as f64 + 2.0 / 3.0) * bytes_of_a_sum(rows)
}

/// Products with a matrix of weights. The number of rows is fixed, since some providers take no other model.
pub fn products(rows: usize, precision: Precision) -> Probe {
    let (mut graph, mut matrix) = begin(Dim::Fixed(rows));
    // Each column adds up to about one, so the values neither vanish nor overflow.
    let values = (0..COLUMNS * COLUMNS).map(|index| (index % 127 + 1) as f64);
    let unit = 1.0 / (64 * COLUMNS) as f64;
    if precision == Precision::Int8 {
        let mut number = |element, value| graph.constant(element, &[], [value].into_iter());
        let [step, weight_step] = [1.0 / 60.0, unit].map(|step| number(Element::Float32, step));
        let zero = number(Element::Int8, 0.0);
        let weights = graph.constant(Element::Int8, &[COLUMNS; 2], values);
        for node in 0..=PRODUCTS {
            let whole = graph.one("QuantizeLinear", &[&matrix, &step, &zero], Vec::new());
            matrix = graph.one("DequantizeLinear", &[&whole, &step, &zero], Vec::new());
            if node < PRODUCTS {
                let weights = graph.one("DequantizeLinear", &[&weights, &weight_step, &zero], Vec::new());
                matrix = graph.one("MatMul", &[&matrix, &weights], Vec::new());
            }
        }
    } else {
        let element = match precision {
            Precision::Fp16 => Element::Float16,
            Precision::Bf16 => Element::Bfloat16,
            _ => Element::Float32,
        };
        let weights = graph.constant(element, &[COLUMNS; 2], values.map(|value| value * unit));
        matrix = graph.one("Cast", &[&matrix], vec![AttributeProto::int("to", element as i64)]);
        matrix = (0..PRODUCTS).fold(matrix, |matrix, _| graph.one("MatMul", &[&matrix, &weights], Vec::new()));
        matrix = graph.one("Cast", &[&matrix], vec![AttributeProto::int("to", Element::Float32 as i64)]);
    }
    Probe { model: end(graph, &matrix), marks: &["MatMul", "Gemm"] }
}

/// Sums of two matrices, with any number of rows.
pub fn sums() -> Probe {
    let (mut graph, first) = begin(Dim::Free("rows".to_owned()));
    let last = (0..SUMS).fold(first.clone(), |matrix, _| graph.one("Add", &[&matrix, &first], Vec::new()));
    Probe { model: end(graph, &last), marks: &["Add"] }
}

fn begin(rows: Dim) -> (GraphBuilder, String) {
    let mut graph = GraphBuilder::default();
    graph.input("column", &[rows, Dim::Fixed(1)]);
    graph.input("row", &[Dim::Fixed(1), Dim::Fixed(COLUMNS)]);
    let matrix = graph.one("Add", &["column", "row"], Vec::new());
    (graph, matrix)
}

fn end(mut graph: GraphBuilder, matrix: &str) -> Vec<u8> {
    graph.one("ReduceMax", &[matrix], vec![AttributeProto::ints("axes", &[0])]);
    graph.output("largest", Element::Float32, Some(&[Dim::Fixed(1), Dim::Fixed(COLUMNS)]));
    graph.encode(&[])
}
