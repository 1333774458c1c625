//! For the `onnxruntime` package.

use super::{Session, level_name, literal};
use crate::provider::{CUDA, GraphLevel, Registration};
use crate::text::pattern;

pub fn of(session: &Session) -> String {
    let Session { provider, settings, .. } = session;
    let mut lines: Vec<String> = session.saved.iter().map(|_| "import os".to_owned()).collect();
    lines.extend(["import onnxruntime as ort", "", "options = ort.SessionOptions()"].map(str::to_owned));
    lines.extend(settings.threads.map(|threads| format!("options.intra_op_num_threads = {threads}")));
    let level = |level| format!("options.graph_optimization_level = ort.{}", level_name(level));
    lines.extend(settings.level.map(level));
    lines.extend(
        settings
            .config
            .iter()
            .map(|(key, value)| format!("options.add_session_config_entry({}, {})", literal(key), literal(value))),
    );
    lines.push(format!("model = {}", literal(&session.model)));
    if let Some(saved) = &session.saved {
        lines.push(format!(
            "saved = {}\nif os.path.exists(saved):\n    model = saved\n    {}\nelse:\n    options.optimized_model_filepath = saved",
            literal(saved),
            level(GraphLevel::None)
        ));
    }
    let dictionary = |is_plugin| {
        let pairs: Vec<_> = session
            .options(is_plugin)
            .map(|(key, value)| format!("{}: {}", literal(key), literal(spelt(key, value))))
            .collect();
        format!("{{{}}}", pairs.join(", "))
    };
    let (name, device) = (literal(provider.ort_name), settings.device_id());
    let own = format!("({name}, {})", dictionary(false));
    let providers = match provider.registration {
        Registration::BuiltIn => Some(name),
        Registration::TensorRt => Some(format!("{own}, ({}, {{\"device_id\": \"{device}\"}})", literal(CUDA.ort_name))),
        Registration::Plugin { package, .. } => {
            let module = package.replace('-', "_");
            lines.insert(0, format!("import {module}"));
            lines.push(format!(
                "ort.register_execution_provider_library(\"{}\", {module}.get_library_path())",
                provider.name
            ));
            lines.push(format!("devices = [device for device in ort.get_ep_devices() if device.ep_name == {name}]"));
            lines.push(format!("options.add_provider_for_devices([devices[{device}]], {})", dictionary(true)));
            None
        }
        _ => Some(own),
    };
    lines.extend(
        (provider.registration == Registration::DirectMl).then(|| "options.enable_mem_pattern = False".to_owned()),
    );
    let providers = providers.map(|providers| format!(", providers=[{providers}]")).unwrap_or_default();
    lines.push(format!("session = ort.InferenceSession(model, options{providers})"));
    if provider.registration != Registration::BuiltIn {
        lines.push(format!(
            "assert session.get_providers()[0] == {}, \"the provider did not load\"",
            literal(provider.ort_name)
        ));
    }
    session.listing("#", lines)
}

/// Python's binding refuses 0 and 1 for TensorRT's switches, and the session then falls back.
fn spelt<'a>(key: &str, value: &'a str) -> &'a str {
    let is_switch = key.starts_with("trt_") && !pattern!("_(level|size|iterations|streams|mode|core)$").is_match(key);
    match value {
        "0" if is_switch => "False",
        "1" if is_switch => "True",
        _ => value,
    }
}
