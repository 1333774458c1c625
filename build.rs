//! Makes UTF-8 the code page of `epbench.exe`. TensorRT's provider opens its cache through the
//! code page, so a path with a name such as José in it would otherwise be garbled.

use embed_manifest::manifest::{ActiveCodePage, ExecutionLevel};
use embed_manifest::{embed_manifest, empty_manifest};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var_os("CARGO_CFG_WINDOWS").is_none() {
        return Ok(());
    }
    let manifest = empty_manifest().active_code_page(ActiveCodePage::Utf8);
    Ok(embed_manifest(manifest.requested_execution_level(ExecutionLevel::AsInvoker))?)
}
