//! Programs that bind an input once, and refill its memory before each call. A GPU copies an input as it is bound.

use super::on;
use crate::support::tools::lavapipe;
use crate::support::{Desk, Done, Output};

/// It prints three sums for each way to bind.
pub const REFILLS: &str = "session = ort.InferenceSession(MODEL, providers=sys.argv[1:] + ['CPUExecutionProvider'])
for way in ('array', 'value', 'address'):
    pixels, binding = 0 * image(8), session.io_binding()
    if way == 'array': binding.bind_cpu_input('x', pixels)
    if way == 'value': binding.bind_ortvalue_input('x', ort.OrtValue.ortvalue_from_numpy(pixels))
    if way == 'address': binding.bind_input('x', 'cpu', 0, numpy.float32, pixels.shape, pixels.ctypes.data)
    binding.bind_output('y')
    for level in (1, 2, 3):
        pixels[:] = level; session.run_with_iobinding(binding); print(binding.copy_outputs_to_cpu()[0].sum())";

#[track_caller]
fn have_the_same_sums(own: Output, other: Output) {
    let sums = |output: Output| output.exits(0).stdout.lines().map(|sum| sum.parse().unwrap()).collect::<Vec<f64>>();
    let (own, other) = (sums(own), sums(other.says("ran conv.onnx with webgpu")));
    assert!(own.len() == other.len() && own[0] != own[1] && own[1] != own[2], "{own:?} {other:?}");
    assert!(own.iter().zip(&other).all(|(own, other)| (other / own - 1.0).abs() < 1e-3), "{own:?} {other:?}");
}

#[test]
fn python_gets_the_answers_that_the_processor_gives() {
    let desk = Desk::new();
    let run = |spec: &str| Some(on(&desk, &format!("with {spec}"), REFILLS)?.done());
    let Some(other) = lavapipe().and_then(|()| run("webgpu")) else { return };
    have_the_same_sums(run("as-is").unwrap(), other);
}

#[cfg(target_os = "linux")]
#[test]
fn a_native_program_gets_them_though_it_has_released_the_value() {
    let Some(desk) = lavapipe().map(|()| Desk::new()) else { return };
    crate::watch::native::link_source(&desk, "bound.exe", include_str!("../../programs/bound.c"));
    have_the_same_sums(desk.run("with as-is -- ./bound.exe"), desk.run("with webgpu -- ./bound.exe"));
}
