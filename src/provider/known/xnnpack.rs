//! Google's kernels for processors, in the mobile builds. Its pool takes the session's thread count.

use crate::provider::device::Class;
use crate::provider::entry::{Keys, Provider};

pub static XNNPACK: Provider = Provider {
    name: "xnnpack",
    ort_name: "XnnpackExecutionProvider",
    short_name: Some("XNNPACK"),
    rust_type: Some("XNNPACK"),
    class: Class::Cpu,
    keys: Keys::LowerCase,
    options: Some("intra_op_num_threads"),
    // The session's own threads spin against its pool.
    knobs: &["spin=0"],
    ..Provider::PLAIN
};
