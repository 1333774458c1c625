//! For `Microsoft.ML.OnnxRuntime`.

use super::{Session, level_name, literal};
use crate::provider::{GraphLevel, Registration};

pub fn of(session: &Session) -> String {
    let Session { provider, settings, .. } = session;
    let mut lines = ["using Microsoft.ML.OnnxRuntime;", "", "using var options = new SessionOptions();"]
        .map(str::to_owned)
        .to_vec();
    lines.extend(settings.threads.map(|threads| format!("options.IntraOpNumThreads = {threads};")));
    let level = |level| format!("options.GraphOptimizationLevel = {};", level_name(level));
    lines.extend(settings.level.map(level));
    lines.extend(
        settings
            .config
            .iter()
            .map(|(key, value)| format!("options.AddSessionConfigEntry({}, {});", literal(key), literal(value))),
    );
    let dictionary = |is_plugin| {
        let pairs: String = session
            .options(is_plugin)
            .map(|(key, value)| format!(" [{}] = {},", literal(key), literal(value)))
            .collect();
        format!("new Dictionary<string, string> {{{pairs} }}")
    };
    let nvidia = |class: &str, method: &str| {
        format!(
            "using var provider = new Ort{class}ProviderOptions();\nprovider.UpdateOptions({});\noptions.AppendExecutionProvider_{method}(provider);",
            dictionary(false)
        )
    };
    let device = settings.device_id();
    lines.extend(match provider.registration {
        Registration::BuiltIn => None,
        Registration::Cuda => Some(nvidia("CUDA", "CUDA")),
        Registration::TensorRt => {
            Some(format!("{}\noptions.AppendExecutionProvider_CUDA({device});", nvidia("TensorRT", "Tensorrt")))
        }
        Registration::DirectMl => {
            // By name, since `AppendExecutionProvider_DML()` takes adapter 0 and not the fastest.
            Some(format!(
                "options.EnableMemoryPattern = false;\noptions.AppendExecutionProvider(\"DML\", {});",
                dictionary(false)
            ))
        }
        Registration::Named(name) => {
            Some(format!("options.AppendExecutionProvider(\"{name}\", {});", dictionary(false)))
        }
        Registration::Plugin { .. } => Some(format!(
            "var environment = OrtEnv.Instance();\nenvironment.RegisterExecutionProviderLibrary(\"{}\", \"{}.dll\");\n\
             var device = environment.GetEpDevices().Where(device => device.EpName == \"{}\").ElementAt({device});\n\
             options.AppendExecutionProvider(environment, new[] {{ device }}, {});",
            provider.name,
            provider.library.unwrap_or_default(),
            provider.ort_name,
            dictionary(true)
        )),
    });
    lines.push(format!("var model = {};", literal(&session.model)));
    if let Some(saved) = &session.saved {
        lines.push(format!(
            "var saved = {};\nif (File.Exists(saved))\n{{\n    model = saved;\n    {}\n}}\nelse\n{{\n    options.OptimizedModelFilePath = saved;\n}}",
            literal(saved),
            level(GraphLevel::None)
        ));
    }
    lines.push("using var session = new InferenceSession(model, options);".to_owned());
    session.listing("//", lines)
}
