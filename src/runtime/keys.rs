//! Which configuration entries one runtime knows. It accepts any key and ignores those that it does
//! not read, so the only evidence is whether its files hold the name.

use std::path::PathBuf;

use crate::binary;
use crate::text::pattern;

/// Real keys that some builds hold only in pieces, because the compiler has folded them into the code.
const FOLDED: [&str; 9] = [
    "ep.context_model_external_initializers_file_name",
    "ep.context_node_name_prefix",
    "ep.share_ep_contexts",
    "ep.stop_share_ep_contexts",
    "session.load_model_format",
    "session.model_external_initializers_file_folder_path",
    "session.save_external_prepacked_constant_initializers",
    "session.save_model_format",
    "session.use_ort_model_bytes_directly",
];

/// `files` are the runtime and its provider. One that cannot be read may hold anything.
pub fn is_known(key: &str, files: &[PathBuf]) -> bool {
    // A provider puts its own prefix before the names of its options.
    let name = pattern!(r"^ep\.\w+executionprovider\.").replace(key, "") + "\0";
    let holds = |file: &PathBuf| {
        binary::map(file).map_or(true, |bytes| memchr::memmem::find(&bytes, name.as_bytes()).is_some())
    };
    FOLDED.contains(&key) || files.iter().any(holds)
}
