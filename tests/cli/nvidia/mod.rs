//! ONNX Runtime's real CUDA and TensorRT providers, on the null device of `tests/null-cuda`.
//!
//! No test has a time limit. They count what the device did, or check that a known cost was paid.

mod cuda;
mod cures;
mod doctor;
mod failures;
mod rtx;
mod setup;
mod start;
mod tensorrt;
mod watch;
mod with;

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::support::tools::needed;
use crate::support::{Desk, Done, Output, finding, items, null_device, number};

/// A desk with a null device that no other test shares.
struct Rig {
    desk: Desk,
    folder: PathBuf,
    variables: Vec<(String, String)>,
}

impl Rig {
    /// `settings` are the device's variables, without their `NULL_`.
    fn new(settings: &str) -> Option<Self> {
        let folder = std::env::var_os("EPBENCH_TEST_NULL_CUDA");
        let folder = needed("the null device of tests/null-cuda, named by EPBENCH_TEST_NULL_CUDA", folder)?;
        let variables = null_device::variables(&format!("CUDA_STATE=state CUDA_LOG=log {settings}"));
        let folder = std::path::absolute(folder).unwrap();
        Some(Self { desk: Desk::new(), folder, variables })
    }

    /// With the device in place of the driver, and no runtime given.
    fn bare(&self, arguments: &str) -> Command {
        let mut command = self.desk.command(arguments);
        command.envs(self.variables.iter().cloned());
        command.env("LD_LIBRARY_PATH", self.folder.join("lib"));
        command
    }

    fn command(&self, arguments: &str) -> Command {
        self.desk.write("log", "");
        let mut command = self.bare(arguments);
        command.arg("--runtime").arg(self.folder.join("runtime"));
        command
    }

    fn run(&self, arguments: &str) -> Output {
        self.command(arguments).done()
    }

    #[track_caller]
    fn json(&self, arguments: &str) -> Value {
        self.run(&format!("{arguments} --json")).exits(0).json()
    }

    /// How often the device logged this during the last command.
    fn count(&self, event: &str) -> usize {
        null_device::count(&self.desk.path("log"), event)
    }
}

#[track_caller]
fn least(samples: &Value) -> f64 {
    items(samples).iter().map(number).reduce(f64::min).unwrap()
}
