//! Which CUDA, cuDNN and TensorRT go with a driver, and with a provider file.

use std::fmt;
use std::path::Path;
use std::sync::LazyLock;

use super::locate;
use super::pins::{self, Package};
use crate::binary::{Binary, GpuCode, System};
use crate::error::Result;
use crate::failure::{Code, Failure};
use crate::provider::nvidia::{CUDA, PACKAGE};
use crate::provider::{NvidiaLibraries, Packages};
use crate::text::{list, pattern};

/// CUDA 13 and TensorRT dropped the cards before Turing.
pub const TURING: (u32, u32) = (7, 5);
/// From this release the default GPU package is built for CUDA 13.
const FIRST_CUDA_13_RUNTIME: u32 = 27;

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum CudaMajor {
    #[value(name = "12")]
    Twelve = 12,
    #[value(name = "13")]
    Thirteen = 13,
}

pub fn no_driver() -> Failure {
    Code::NoDriver.because("no NVIDIA driver found")
}

/// What a package that holds only a build step adds to a download's size, and what it leaves unchecked.
pub const SOURCE_SIZE: &str = ", plus several GB for TensorRT";
pub const SOURCE_REMARK: &str = "is a small source package whose hash is checked. Its build tools, and the real wheel \
    that they download from NVIDIA, are not hash-checked by epbench.";

/// When such a package cannot be fetched.
pub fn by_hand(package: &Package) -> Failure {
    let major = package.version.split('.').next().unwrap_or_default();
    let cuda = package.name.trim_start_matches("tensorrt-cu").trim_end_matches("-libs");
    Code::FetchFailed.because(format!("cannot fetch {package}, whose build step downloads from NVIDIA.")).fix(format!(
        "To install it by hand: download TensorRT {major} for CUDA {cuda} from https://developer.nvidia.com/tensorrt, \
         unpack it, and add --lib-dir with the folder that holds its nvinfer library"
    ))
}

/// The oldest driver series that runs a CUDA major.
pub fn oldest_driver(cuda: u32) -> u32 {
    match cuda {
        ..=10 => 410,
        11 => 452,
        12 => 525,
        _ => 580,
    }
}

impl CudaMajor {
    pub const BEST_FIRST: [Self; 2] = [Self::Thirteen, Self::Twelve];

    pub fn of_runtime(runtime: &Package) -> Self {
        if runtime.minor() >= FIRST_CUDA_13_RUNTIME { Self::Thirteen } else { Self::Twelve }
    }

    pub fn runtime(self, host: &str) -> Result<Package> {
        let of_this_major = |pin: &Package| pin.name == PACKAGE && pin.host == host && Self::of_runtime(pin) == self;
        pins::all().filter(of_this_major).last().ok_or_else(|| {
            let failure = Code::NoPackage.because(format!("there is no CUDA {} runtime for {host}", self as u32));
            failure.fix("give one with --runtime").into()
        })
    }
}

/// The major versions that a provider was built for.
#[derive(Debug, Clone, Copy, Default, PartialEq, serde::Serialize)]
pub struct Needs {
    pub cuda: Option<u32>,
    pub cudnn: Option<u32>,
    pub tensorrt: Option<u32>,
}

impl fmt::Display for Needs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [("CUDA", self.cuda), ("cuDNN", self.cudnn), ("TensorRT", self.tensorrt)];
        f.write_str(&list(parts.iter().filter_map(|(name, major)| Some(format!("{name} {}", (*major)?)))))
    }
}

/// The libraries that a CUDA provider opens only when they are used, by the traces among its strings.
pub fn opened_later(path: &Path, provider: &Binary) -> Vec<String> {
    static TRACES: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
        regex::bytes::Regex::new(r"(?-u)(?:cudnn|cufft)64_\d+\.dll|lib(?:cudnn|cufft)\.so\.\d+|cudnnCreate")
            .expect("the pattern is a valid literal")
    });
    let (functions, mut names): (Vec<_>, Vec<_>) =
        provider.strings(path, &TRACES).into_iter().partition(|trace| !trace.contains('.'));
    // A compiler can fold so short a name into the code. Every release that opens cuDNN late opens 9.
    if !functions.is_empty() && !names.iter().any(|name| name.contains("cudnn")) {
        names.push(if provider.system == System::Windows { "cudnn64_9.dll" } else { "libcudnn.so.9" }.to_owned());
    }
    names
}

impl Needs {
    pub fn usual(cuda: CudaMajor, packages: &Packages) -> Self {
        let tensorrt = (packages.nvidia == Some(NvidiaLibraries::CudaAndTensorRt)).then_some(10);
        Self { cuda: Some(cuda as u32), cudnn: Some(9), tensorrt }
    }

    /// What these library names stand for.
    pub fn of_names<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> Self {
        let mut needs = Self::default();
        for name in names {
            let name = name.as_ref().to_lowercase();
            let numbered = pattern!(
                r"(?x) ^ (?:lib)? (cudart|cublas|cublaslt|cudnn|nvinfer|nvonnxparser) (?:_[a-z_]+?)? (?:64)?
                  (?: (?:_|\.so\.) (\d+) | \.dll )"
            );
            let Some(found) = numbered.captures(&name) else { continue };
            // TensorRT's Windows files had no number before 10, and CUDA 11's runtime is "110".
            let major = found.get(2).and_then(|major| major.as_str().parse().ok());
            let major = major.map_or(8, |major: u32| if major >= 100 { major / 10 } else { major });
            let slot = match &found[1] {
                "cudnn" => &mut needs.cudnn,
                "nvinfer" | "nvonnxparser" => &mut needs.tensorrt,
                _ => &mut needs.cuda,
            };
            slot.get_or_insert(major);
        }
        needs
    }

    /// Read from provider files: their imports, and the names that they open later.
    pub fn of_files<'a>(files: impl IntoIterator<Item = &'a Path>) -> Self {
        let mut names = Vec::new();
        for (path, binary) in files.into_iter().filter_map(|path| Some((path, Binary::read(path).ok()?))) {
            names.extend(binary.needs.iter().map(|need| need.name.clone()));
            if Self::of_names(&names).cudnn.is_none() {
                names.extend(opened_later(path, &binary));
            }
        }
        Self::of_names(names)
    }

    pub fn of_folder(folder: &Path, packages: &Packages) -> Option<Self> {
        let files = [&CUDA.packages, packages].map(|packages| locate::library_in([folder], packages.library?));
        Some(Self::of_files(files.iter().flatten().map(AsRef::as_ref))).filter(|needs| needs.cuda.is_some())
    }

    pub fn packages_for(self, host: &str) -> Result<Vec<Package>> {
        let absent = || {
            let failure = Code::NoPackage.because(format!("NVIDIA has no packages of {self} for {host}"));
            failure.fix("install them from https://developer.nvidia.com and give their folders to --lib-dir")
        };
        let cuda = self.cuda.ok_or_else(absent)?;
        let suffix = if cuda >= 13 { String::new() } else { format!("-cu{cuda}") };
        let parts = ["cuda-runtime", "cuda-nvrtc", "cublas", "cufft", "curand"]
            .into_iter()
            .chain((cuda >= 12).then_some("nvjitlink"));
        let mut wanted: Vec<_> = parts.map(|part| (format!("nvidia-{part}{suffix}"), String::new())).collect();
        wanted.extend(self.cudnn.map(|major| (format!("nvidia-cudnn-cu{cuda}"), major.to_string())));
        wanted.extend(self.tensorrt.map(|major| (format!("tensorrt-cu{cuda}-libs"), major.to_string())));
        wanted
            .iter()
            .map(|(name, major)| Ok(Package::find(name, major, host).filter(|_| cuda <= 13).ok_or_else(absent)?))
            .collect()
    }
}

/// Reads the GPU code of the CUDA provider in that folder.
pub fn code_in(folder: &Path) -> Option<GpuCode> {
    let provider = locate::library_in([folder], CUDA.packages.library?)?;
    Binary::read(&provider).ok()?.gpu_code(&provider)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn library_names_give_the_majors() {
        let needs = |names: &str| Needs::of_names(names.split(' ')).to_string();
        assert_eq!(needs("cudart64_110.dll cudnn64_8.dll nvinfer_plugin.dll"), "CUDA 11, cuDNN 8 and TensorRT 8");
        assert_eq!(needs("cublasLt64_12.dll cudnn_ops64_9.dll nvinfer_10.dll"), "CUDA 12, cuDNN 9 and TensorRT 10");
        assert_eq!(needs("libcuda.so.1 libcurand.so.10 libcublasLt.so.13"), "CUDA 13");
    }

    #[test]
    fn every_set_is_pinned_for_linux_and_windows() {
        for host in ["linux-x86_64", "windows-x86_64"] {
            for (cuda, cudnn, tensorrt) in [(11, 8, None), (12, 8, None), (12, 9, Some(10)), (13, 9, Some(10))] {
                let packages = Needs { cuda: Some(cuda), cudnn: Some(cudnn), tensorrt }.packages_for(host).unwrap();
                assert!(
                    packages.iter().any(
                        |package| package.name.contains("cudnn") && package.version.starts_with(&cudnn.to_string())
                    )
                );
            }
        }
    }
}
