//! The fixes: which versions, where to get them, and what to type.

use std::path::Path;

use super::installed::Family;
use crate::binary::System;
use crate::files;
use crate::machine::DRIVER_PAGE;
use crate::runtime::nvidia::{Needs, oldest_driver};
use crate::text::privacy::scrub;
use crate::text::{list, shell};

pub const VISUAL_CPP: &str = "Install the newest Visual C++ Redistributable from \
    https://aka.ms/vs/17/release/vc_redist.x64.exe, and delete any older msvcp140.dll or vcruntime140.dll that lies \
    beside the program.";
pub const LINUX_RUNTIME: &str = "Use a newer distribution or container image, or an older ONNX Runtime. If the old \
    libstdc++ is conda's, run `conda install -c conda-forge libstdcxx`.";
pub const ONE_PACKAGE: &str = "Remove them all, then install only the one that you want:\n  pip uninstall -y \
    onnxruntime onnxruntime-gpu onnxruntime-directml onnxruntime-openvino\n  pip install onnxruntime-gpu";
pub const ONE_CUDNN: &str = "Keep one cuDNN: delete every other cudnn file from the folders on the search path, and \
    copy all the files of one release together.";
pub const REINSTALL: &str = "Install the package or the program that it came with again.";
pub const OTHER_GPU_BUILD: &str = "Use a build that knows your card. Before Turing (GTX 16, RTX 20) that is a CUDA \
    12 build, such as onnxruntime-gpu 1.26.0 or older; for a new card, the newest ONNX Runtime. A \
    data-centre card may be in only some releases, or need a build of your own.";
const ZLIB: &str = "Get the 64-bit zlibwapi.dll, zlib 1.2.3 (zlib123dllx64.zip from \
    https://www.winimage.com/zLibDll/), and put it beside cudnn64_8.dll, or move to cuDNN 8.9.7.";

/// TensorRT's file names give only its major; its minor follows the runtime's.
const TENSORRT_BY_RUNTIME: [(u32, &str); 9] = [
    (24, "10.14"),
    (22, "10.9"),
    (21, "10.8"),
    (20, "10.4"),
    (19, "10.2"),
    (18, "10.0"),
    (15, "8.6"),
    (14, "8.5"),
    (12, "8.4"),
];

/// What is known of the program that a fix is for.
#[derive(Debug, Clone)]
pub struct Advice {
    pub system: System,
    pub needs: Needs,
    /// The minor version of ONNX Runtime.
    pub minor: Option<u32>,
    /// The folder to name in a command.
    pub folder: Option<String>,
    /// The file that starts it, where that is all of its command.
    pub program: Option<String>,
}

impl Advice {
    /// How to get a library that is nowhere to be found.
    pub fn get(&self, name: &str) -> String {
        match Family::from_name(name) {
            Family::Cuda | Family::Cudnn => self.cuda(),
            Family::TensorRt => self.tensorrt(),
            Family::TensorRtRtx => self.with_the_plugin(),
            Family::Rocm => format!(
                "Install AMD's ROCm with MIGraphX, in the release that has this file, from https://rocm.docs.amd.com, \
                 and add its library folder to {}.",
                self.variable()
            ),
            Family::Zlib => ZLIB.to_owned(),
            Family::Driver => driver(self.needs.cuda),
            Family::VisualCpp => VISUAL_CPP.to_owned(),
            Family::LinuxRuntime => {
                "Install it with the system's package manager; on Alpine, use an image with glibc.".to_owned()
            }
            Family::Windows => "It is part of Windows or of the display driver: update both.".to_owned(),
            Family::Runtime => format!("Copy all of ONNX Runtime's files into one folder. {REINSTALL}"),
            Family::Python | Family::Other => format!("Put it in a folder on {}. {REINSTALL}", self.variable()),
        }
    }

    pub fn with_the_plugin(&self) -> String {
        let variable = self.variable();
        format!(
            "It comes with the plugin. Keep all the files of its package in one folder, and put that on {variable}."
        )
    }

    /// Tells how to make the link by which a Linux library is asked for. One that comes from a wheel lacks it.
    pub fn link(&self, file: &Path, name: &str) -> String {
        let folder = files::folder_of(file);
        let [file, link] = [files::name_of(file), scrub(&folder.join(name).to_string_lossy())]
            .map(|path| shell::quote_scrubbed(&path, false));
        format!("Make the link:\n  ln -s {file} {link}\n{}", self.add_to_path(&[folder]))
    }

    pub fn command(&self, words: &str) -> String {
        format!("epbench {words} {}", self.quoted(self.folder.as_deref(), "YOUR_PROGRAMS_FOLDER"))
    }

    /// A log's advice is typed on the machine that the log came from.
    fn quoted(&self, path: Option<&str>, unknown: &str) -> String {
        path.map_or(unknown.to_owned(), |path| shell::quote_scrubbed(path, self.system == System::Windows))
    }

    pub fn cuda(&self) -> String {
        let cuda = match self.needs.cuda {
            Some(..=10) => "CUDA 10.2".to_owned(),
            Some(11) => "CUDA 11.8".to_owned(),
            Some(12) => "CUDA 12.9".to_owned(),
            Some(major) => format!("the newest CUDA {major}"),
            None => "the CUDA that it was built for".to_owned(),
        };
        let cudnn = match self.needs.cudnn {
            Some(..=7) => "cuDNN 7.6.5".to_owned(),
            Some(8) => "cuDNN 8.9.7".to_owned(),
            Some(9) if self.needs.cuda.is_some_and(|cuda| cuda < 13) => "cuDNN 9.10.2".to_owned(),
            Some(major) => format!("the newest cuDNN {major}"),
            None => "cuDNN".to_owned(),
        };
        let page = if self.needs.cudnn.is_some_and(|major| major < 9) { "rdp/cudnn-archive" } else { "cudnn-archive" };
        let zlib = self.needs.cudnn == Some(8) && self.system == System::Windows;
        format!(
            "To fetch the right libraries and run the program with them, with no administrator rights:\n  \
             epbench with cuda -- {}\n\
             To fetch them, and get the line that lets the program find them without epbench:\n  {}\n\
             Or install {cuda} (https://developer.nvidia.com/cuda-toolkit-archive) and {cudnn} for that CUDA \
             (https://developer.nvidia.com/{page}), \
             and add their library folders to {}. Another major version will not work.{} {}",
            self.quoted(self.program.as_deref(), "YOUR_COMMAND"),
            self.command("setup cuda --for"),
            self.variable(),
            if zlib {
                " cuDNN 8 before 8.9.4 also needs the 64-bit zlibwapi.dll (https://www.winimage.com/zLibDll/)."
            } else {
                ""
            },
            self.permanent()
        )
    }

    fn tensorrt(&self) -> String {
        let major = self.needs.tensorrt.map(|major| major.to_string()).unwrap_or_default();
        let listed = TENSORRT_BY_RUNTIME.iter().find(|(from, _)| {
            self.minor.is_none_or(|minor| minor >= *from) && (self.minor.is_some() || major == "10" || *from == 15)
        });
        let release =
            listed.map(|(_, release)| *release).filter(|release| release.starts_with(&major)).unwrap_or(&major);
        let cuda = self.needs.cuda.map(|cuda| format!(" for CUDA {cuda}")).unwrap_or_default();
        let setup = if major == "10" {
            format!("\nOr let epbench fetch it:\n  {}", self.command("setup tensorrt --for"))
        } else {
            String::new()
        };
        format!(
            "If you use TensorRT, unpack TensorRT {release} (or a later {major}.x){cuda} from \
             https://developer.nvidia.com/tensorrt, and add the folder that holds its libraries to {}. {}{setup}",
            self.variable(),
            self.permanent()
        )
    }

    /// The lines that put folders in front of the search path.
    pub fn add_to_path(&self, folders: &[&Path]) -> String {
        // Scrubbing leaves a stand-in for the home folder and for the user's name; a shell can fill both in.
        let spelt = |escape: &dyn Fn(&str) -> String, home: &str, user: &str, separator: &str| {
            let spell = |folder: &&Path| {
                let real = folder.to_string_lossy();
                let shown = scrub(&folder.to_string_lossy());
                let (start, rest) = match shown.strip_prefix("%USERPROFILE%").or(shown.strip_prefix('~')) {
                    Some(rest) => (home, escape(rest)),
                    None => ("", escape(&shown)),
                };
                start.to_owned() + &if real.contains("USER") { rest } else { rest.replace("USER", user) }
            };
            folders.iter().map(spell).collect::<Vec<_>>().join(separator)
        };
        let lines = match self.system {
            System::Windows => format!(
                "In PowerShell:\n  $env:PATH = \"{};\" + $env:PATH\nIn cmd:\n  set \"PATH={};%PATH%\"",
                spelt(&|text| text.replace('`', "``").replace('$', "`$"), "$env:USERPROFILE", "${env:USERNAME}", ";"),
                spelt(&str::to_owned, "%USERPROFILE%", "%USERNAME%", ";")
            ),
            System::Linux => {
                let escaped = |text: &str| crate::text::pattern!(r#"["$`\\]"#).replace_all(text, r"\$0").into_owned();
                let folders = spelt(&escaped, "$HOME", "${USER}", ":");
                format!("In sh:\n  export LD_LIBRARY_PATH=\"{folders}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}\"")
            }
        };
        format!("Type this, then start the program from the same window. {lines}\n{}", self.permanent())
    }

    pub fn variable(&self) -> &'static str {
        if self.system == System::Windows { "PATH" } else { "LD_LIBRARY_PATH" }
    }

    fn permanent(&self) -> &'static str {
        match self.system {
            System::Windows => {
                "To make it permanent, open Start, choose \"Edit environment variables for your account\", add each \
                 folder to Path, and sign out and in."
            }
            System::Linux => "To make it permanent, export LD_LIBRARY_PATH in ~/.profile.",
        }
    }
}

pub fn driver(cuda: Option<u32>) -> String {
    let oldest = |cuda| format!("{} or newer for CUDA {cuda}", oldest_driver(cuda));
    let series = cuda.map_or_else(|| list([11, 12, 13].map(oldest)), oldest);
    format!(
        "Install NVIDIA's driver ({series}) from {DRIVER_PAGE}, restart, and check it with `nvidia-smi`. In a \
         container, start it with `--gpus all`."
    )
}
