//! Providers of which epbench knows only how to register them.

use crate::provider::entry::{Argument, Keys, Provider, Route, Saves, append};

/// Whatever a library turns out to hold.
pub static PLUGIN: Provider =
    Provider { name: "plugin", route: Route::Plugin, saves: Some(Saves::Compiled), ..Provider::PLAIN };

/// Whatever a runtime has built in under a name that is not listed here.
pub static UNLISTED: Provider = Provider { saves: Some(Saves::Compiled), ..Provider::PLAIN };

pub static BUILT_IN: [Provider; 11] = [
    named("azure", "AzureExecutionProvider", "AZURE"),
    named("snpe", "SNPEExecutionProvider", "SNPE"),
    named("vitisai", "VitisAIExecutionProvider", "VitisAI"),
    // The two with a 1 use an arena, as by default in Python.
    exported("acl", "ACLExecutionProvider", "ACL", "ACL", Argument::Number(0)),
    exported("armnn", "ArmNNExecutionProvider", "ArmNN", "ArmNN", Argument::Number(1)),
    exported("dnnl", "DnnlExecutionProvider", "Dnnl", "OneDNN", Argument::Number(1)),
    exported("nnapi", "NnapiExecutionProvider", "Nnapi", "NNAPI", Argument::Number(0)),
    exported("rknpu", "RknpuExecutionProvider", "Rknpu", "RKNPU", Argument::Nothing),
    exported("rocm", "ROCMExecutionProvider", "ROCM", "ROCm", Argument::DeviceId),
    exported("vsinpu", "VSINPUExecutionProvider", "VSINPU", "VSINPU", Argument::Nothing),
    Provider {
        name: "cann",
        ort_name: "CANNExecutionProvider",
        route: Route::Function { append: append::<ort::ep::CANN>, csharp: None },
        rust_type: Some("CANN"),
        ..Provider::PLAIN
    },
];

type OtherName = &'static str;

const fn named(name: OtherName, ort_name: OtherName, short: OtherName) -> Provider {
    Provider { name, ort_name, short_name: Some(short), saves: Some(Saves::Compiled), ..Provider::PLAIN }
}

const fn exported(
    name: OtherName,
    ort_name: OtherName,
    short: OtherName,
    rust_type: OtherName,
    argument: Argument,
) -> Provider {
    let keys = if matches!(argument, Argument::DeviceId) { Keys::OnlyDevice } else { Keys::None };
    let route = Route::Exported(argument);
    Provider { route, keys, rust_type: Some(rust_type), saves: None, ..named(name, ort_name, short) }
}
