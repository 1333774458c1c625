//! Which NVIDIA cards and drivers a download can work with, known before it is made.

use std::path::Path;

use super::nvidia::{CudaMajor, Needs, TURING, code_in, no_driver, oldest_driver};
use super::pins::Package;
use crate::binary::GpuCode;
use crate::error::Result;
use crate::failure::{self, Failure};
use crate::files;
use crate::machine::{DRIVER_PAGE, Gpu, Nvidia};
use crate::text::list;

/// The GPU code in an `onnxruntime-gpu` wheel. It has to be known before that is fetched, so each default runtime
/// needs its rows. `doctor --json` reads them from a wheel.
pub fn code_of(runtime: &Package) -> Option<GpuCode> {
    let (machine, exact, ptx): (&[u32], &[u32], _) = match (runtime.minor(), runtime.host) {
        (32, "linux-x86_64") => (&[75, 80, 86, 89, 90, 120], &[90, 120], None),
        (32, "windows-x86_64") => (&[75, 80, 86, 89, 120], &[120], None),
        (32, "linux-aarch64") => (&[87, 89, 90, 100, 110, 120], &[90, 110], None),
        (26, "linux-x86_64") => (&[60, 70, 75, 80, 86, 90], &[90], Some(90)),
        (26, "windows-x86_64") => (&[52, 61, 75, 86, 89], &[], Some(90)),
        _ => return None,
    };
    Some(GpuCode { machine: machine.to_vec(), exact: exact.to_vec(), ptx })
}

/// The card that a candidate is to run on, and its driver. Whatever is unknown refuses nothing.
#[derive(Clone, Copy)]
pub struct Card<'a> {
    driver_cuda: Option<u32>,
    gpu: Option<&'a Gpu>,
}

impl<'a> Card<'a> {
    pub fn of(nvidia: &'a Nvidia, device_id: u32) -> Self {
        let driver_cuda = nvidia.driver.as_ref().map(|driver| driver.cuda.0);
        Self { driver_cuda, gpu: nvidia.gpus.get(device_id as usize) }
    }

    /// The CUDA majors whose runtime for `host` can work, best first.
    pub fn suited(self, host: &str) -> Result<Vec<CudaMajor>> {
        let driver = self.driver_cuda.ok_or_else(no_driver)?;
        CudaMajor::Thirteen.runtime(host)?;
        let has_code = |major: &CudaMajor| major.runtime(host).is_ok_and(|runtime| self.has_code_in(&runtime));
        let fitting: Vec<_> = CudaMajor::BEST_FIRST.into_iter().filter(has_code).collect();
        match fitting.last() {
            None => unfit(
                format!("no ONNX Runtime package for this system has code for {}", self.described()),
                "try --ep webgpu, or give a build that has with --runtime",
            ),
            Some(&oldest) => self.check_driver(oldest as u32),
        }?;
        Ok(fitting.into_iter().filter(|&major| major as u32 <= driver).collect())
    }

    /// Fails if these libraries, or the runtime that they are for, cannot work.
    pub fn check(self, needs: Needs, runtime: Option<&Package>) -> Result<(), Failure> {
        let card = self.described();
        let is_old = self.capability().is_some_and(|capability| capability < TURING);
        match (runtime, needs.tensorrt, needs.cuda) {
            // 10.0 dropped Pascal, and 10.5 Volta.
            (_, Some(major @ 10..), _) if is_old => {
                unfit(format!("TensorRT {major} does not support {card}"), "use cuda instead")
            }
            (Some(runtime), ..) if !self.has_code_in(runtime) => unfit(
                format!("{runtime} has no code for {card}"),
                "without --runtime and --cuda, one that has is chosen",
            ),
            (.., Some(cuda @ 13..)) if is_old => {
                unfit(format!("CUDA {cuda} does not support {card}"), "use a build for CUDA 12")
            }
            (.., cuda) => self.check_driver(cuda.unwrap_or(0)),
        }
    }

    /// Fails if the CUDA provider beside that runtime has no code for it.
    pub fn check_code_beside(self, runtime: &Path) -> Result<(), Failure> {
        let lacks = |card| code_in(files::folder_of(runtime)).is_some_and(|code| !code.runs_on(card));
        if self.capability().is_some_and(lacks) {
            unfit(
                format!("that ONNX Runtime has no code for {}", self.described()),
                "without --runtime and --cuda, one that has is chosen",
            )
        } else {
            Ok(())
        }
    }

    fn check_driver(self, cuda: u32) -> Result<(), Failure> {
        let Some(newest) = self.driver_cuda.filter(|&newest| newest < cuda) else { return Ok(()) };
        let cause =
            format!("the NVIDIA driver runs only CUDA {newest}, and the runtime for {} needs {cuda}", self.described());
        let fix = format!("update the driver to {} or newer from {DRIVER_PAGE}", oldest_driver(cuda));
        Err(failure::Code::Driver.because(cause).fix(fix))
    }

    fn has_code_in(self, runtime: &Package) -> bool {
        code_of(runtime).zip(self.capability()).is_none_or(|(code, capability)| code.runs_on(capability))
    }

    fn capability(self) -> Option<(u32, u32)> {
        self.gpu?.compute_capability
    }

    fn described(self) -> String {
        let known = self.gpu.zip(self.capability());
        known.map_or("this machine".to_owned(), |(gpu, (major, minor))| {
            format!("the {} (compute capability {major}.{minor})", gpu.name)
        })
    }
}

/// Fails if TensorRT-RTX, built for that CUDA, takes none of the cards. Its header lists those that it does.
pub fn check_rtx(nvidia: &Nvidia, cuda: u32) -> Result<(), Failure> {
    let cards: Vec<_> = (0..nvidia.gpus.len().max(1) as u32).map(|id| Card::of(nvidia, id)).collect();
    let is_taken = |card: &&Card| card.capability().is_none_or(|known| matches!(known, (8, 6 | 9) | (12.., _)));
    match cards.iter().find(is_taken) {
        Some(card) => card.check_driver(cuda),
        None => unfit(
            format!("TensorRT-RTX does not support {}", list(cards.iter().map(|card| card.described()))),
            "it needs a GeForce RTX 30 or later, so use cuda instead",
        ),
    }
}

fn unfit(cause: String, fix: &str) -> Result<(), Failure> {
    Err(failure::Code::GpuArchitecture.because(cause).fix(fix))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::Driver;

    const HOSTS: [&str; 3] = ["linux-x86_64", "windows-x86_64", "linux-aarch64"];

    fn machine(cuda: u32, card: u32) -> Nvidia {
        let gpus = vec![Gpu { compute_capability: Some((card / 10, card % 10)), ..Gpu::default() }];
        Nvidia { card_present: true, driver: Some(Driver { version: None, cuda: (cuda, 0) }), gpus }
    }

    /// Gives for each host the best CUDA, the driver to update to, or "none".
    fn chosen(cuda: u32, card: u32) -> [String; 3] {
        HOSTS.map(|host| match Card::of(&machine(cuda, card), 0).suited(host) {
            Ok(majors) => (majors[0] as u32).to_string(),
            Err(error) if error.to_string().contains("has code for") => "none".to_owned(),
            Err(error) => error.to_string().split_once("driver to ").unwrap().1[..3].to_owned(),
        })
    }

    #[test]
    fn the_driver_and_the_code_in_the_wheels_choose_the_cuda_major() {
        for (card, driver, expected) in [
            (89, 13, ["13", "13", "13"]),
            (89, 12, ["12", "12", "580"]),
            (89, 11, ["525", "525", "580"]),
            (50, 12, ["none", "none", "none"]),
            (52, 13, ["none", "12", "none"]),
            (60, 13, ["12", "none", "none"]),
            (61, 13, ["12", "12", "none"]),
            (70, 13, ["12", "none", "none"]),
            (80, 12, ["12", "580", "none"]),
            (90, 13, ["13", "12", "13"]),
            (103, 13, ["12", "12", "13"]),
            (120, 13, ["13", "13", "13"]),
            (121, 13, ["12", "12", "13"]),
        ] {
            assert_eq!(chosen(driver, card), expected, "card {card}, driver {driver}");
        }
    }

    #[test]
    fn every_default_runtime_has_its_code_listed() {
        for runtime in HOSTS.iter().flat_map(|host| CudaMajor::BEST_FIRST.map(|major| major.runtime(host))).flatten() {
            assert!(code_of(&runtime).is_some(), "{runtime} for {}", runtime.host);
        }
    }
}
