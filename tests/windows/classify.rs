//! A program that asks for CUDA as the `ort` crate's guide shows. If CUDA does not load, it goes on without a word.

use ort::ep::CUDA;
use ort::session::Session;
use ort::value::Tensor;

fn main() -> ort::Result<()> {
    let environment = ort::init().build()?;
    let mut builder = Session::builder(&environment)?.with_execution_providers([CUDA::default().build()])?;
    let mut session = builder.commit_from_file("model.onnx")?;
    let image = Tensor::from_array(([1, 3, 224, 224], vec![0f32; 3 * 224 * 224]))?;
    session.run(ort::inputs![image])?;
    println!("Classified.");
    Ok(())
}
