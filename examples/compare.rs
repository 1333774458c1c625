//! Compares one thread with two on the default model.

use epbench::{Comparison, Error};

fn main() -> Result<(), Error> {
    // Each round runs in a new copy of this program, which stops here.
    epbench::serve_if_worker();

    let comparison = Comparison::new().provider("cpu:threads=1").provider("cpu:threads=2");
    let report = comparison.rounds(5).interactive(true).run()?;
    println!("{report}");
    if let Some(ms) = report.steady_ms("cpu:threads=2") {
        println!("Two threads: {ms:.2} ms per call");
    }
    Ok(())
}
