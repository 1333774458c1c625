//! A program on the `ort` crate that calls `conv.onnx` in every way. It asks for CUDA if it is given `cuda`.

use std::pin::pin;
use std::task::{Context, Waker};

use ort::ep::CUDA;
use ort::memory::MemoryInfo;
use ort::session::{RunOptions, Session};
use ort::value::Tensor;

fn image(side: usize) -> ort::Result<Tensor<f32>> {
    Tensor::from_array(([1, 3, side, side], vec![0.25; 3 * side * side]))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let environment = ort::init().build()?;
    let cuda = std::env::args().any(|word| word == "cuda").then(|| CUDA::default().with_tf32(false).build());
    let mut session = Session::builder(&environment)?
        .with_intra_threads(1)?
        .with_config_entry("session.private_key", "swordfish")?
        .with_execution_providers(cuda.as_slice())?
        .commit_from_memory(&std::fs::read("conv.onnx")?)?;
    for _ in 0..3 {
        session.run(ort::inputs![image(8)?])?;
    }
    let mut binding = session.create_binding()?;
    binding.bind_input("x", &image(16)?)?;
    binding.bind_output_to_device("y", &MemoryInfo::default())?;
    session.run_binding(&binding)?;
    println!("{}", session.run(ort::inputs![Tensor::from_array(([1], vec![1i64]))?]).is_err());

    let mut other = Session::builder(&environment)?.with_intra_threads(2)?.commit_from_file("text.onnx")?;
    let (texts, options) = (Tensor::from_string_array(([2], &["one", "another"][..]))?, RunOptions::new()?);
    let mut call = pin!(other.run_async(ort::inputs![texts], &options)?);
    while call.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
        std::thread::yield_now();
    }
    Ok(())
}
