//! Where a provider's files come from, and what they are called.

/// The package of the runtime with no other provider, on which plugins run.
pub const PLAIN_RUNTIME: &str = "onnxruntime";

#[derive(Debug)]
pub struct Packages {
    /// The package of a runtime that has it built in.
    pub runtime: Option<&'static str>,
    pub plugin: Option<PluginPackage>,
    /// The stem of its own library, if it has one.
    pub library: Option<&'static str>,
    /// A provider with no library of its own is known by one that only a runtime with it imports.
    pub import: Option<&'static str>,
    pub nvidia: Option<NvidiaLibraries>,
    pub companion: Option<Companion>,
    /// Where other Python packages keep the libraries that it needs.
    pub folder: Option<&'static str>,
    /// The only system that has it, as Rust names that, and what to say on the others.
    pub only_on: Option<(&'static str, &'static str)>,
}

#[derive(Debug)]
pub struct PluginPackage {
    /// The package's name. With NVIDIA's libraries, `-cu` and a major version follow.
    pub name: &'static str,
    /// The Python module, in whose folder its libraries lie.
    pub module: &'static str,
    /// The oldest minor version of ONNX Runtime that can load it.
    pub oldest_runtime: u32,
    /// How the names begin of the libraries that the module loads for it, on Linux.
    pub preloads: Option<&'static str>,
    /// What its devices need.
    pub needs: &'static str,
}

/// What it needs of NVIDIA's, besides the driver.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum NvidiaLibraries {
    Cuda,
    CudaAndTensorRt,
    /// Its own package holds them.
    Bundled,
}

/// A package that the runtime's cannot load without.
#[derive(Debug)]
pub struct Companion {
    pub name: &'static str,
    /// The release for a runtime's minor version on a host, if that needs one.
    pub release: fn(u32, &str) -> Option<&'static str>,
}

impl Packages {
    pub(super) const NONE: Self = Self {
        runtime: None,
        plugin: None,
        library: None,
        import: None,
        nvidia: None,
        companion: None,
        folder: None,
        only_on: None,
    };

    pub fn can_be_fetched(&self) -> bool {
        self.runtime.is_some() || self.plugin.is_some()
    }
}
