//! For the `ort` crate, at the version that epbench is built on.

use super::Session;
use crate::provider::{GraphLevel, Registration};

pub fn of(session: &Session) -> String {
    let Session { provider, settings, .. } = session;
    let level = |level| {
        let name = match level {
            GraphLevel::None => "Disable",
            GraphLevel::Basic => "Level1",
            GraphLevel::Extended => "Level2",
            GraphLevel::All => "All",
        };
        format!("with_optimization_level(ort::session::builder::GraphOptimizationLevel::{name})?")
    };
    let mut lines = vec!["let environment = ort::init().build()?;".to_owned()];
    let mut steps: Vec<String> =
        settings.threads.iter().map(|threads| format!("with_intra_threads({threads})?")).collect();
    steps.extend(settings.level.map(level));
    steps.extend(settings.config.iter().map(|(key, value)| format!("with_config_entry({key:?}, {value:?})?")));
    let (device, built) = (settings.device_id(), |name: &str, calls: &str| {
        format!("ort::ep::{name}::default(){calls}.build().error_on_failure()")
    });
    let configured: String = session
        .options(false)
        .map(|(key, value)| format!("\n            .with_arbitrary_config({key:?}, {value:?})"))
        .collect();
    let on_device = format!(".with_device_id({device})");
    let providers = match provider.registration {
        Registration::BuiltIn => Vec::new(),
        Registration::Cuda => vec![built("CUDA", &configured)],
        Registration::TensorRt => vec![built("TensorRT", &configured), built("CUDA", &on_device)],
        Registration::Named(name) => vec![built(name, &configured)],
        Registration::DirectMl => {
            steps.push("with_memory_pattern(false)?".to_owned());
            // With no id it takes the fastest adapter, which need not be number 0.
            vec![built("DirectML", if settings.provider.contains_key("device_id") { &on_device } else { "" })]
        }
        Registration::Plugin { .. } => {
            let (name, file) = (provider.ort_name, libloading::library_filename(provider.library.unwrap_or_default()));
            let pairs: Vec<_> = session
                .options(true)
                .map(|(key, value)| format!("({:?}.into(), {value:?}.into())", format!("{name}.{key}")))
                .collect();
            lines.push(format!("environment.register_ep_library({:?}, {file:?})?;", provider.name));
            lines.push(format!(
                "let device = environment.devices().filter(|device| device.ep().is_ok_and(|ep| ep == {name:?})).nth({device}).expect(\"no GPU\");"
            ));
            steps.push(format!("with_devices([device], Some(&[{}]))?", pairs.join(", ")));
            Vec::new()
        }
    };
    if providers.iter().any(|provider| provider.contains("with_arbitrary_config")) {
        lines.insert(0, "use ort::ep::ArbitrarilyConfigurableExecutionProvider;\n".to_owned());
    }
    if !providers.is_empty() {
        let listed: String = providers.iter().map(|provider| format!("\n        {provider},")).collect();
        steps.push(format!("with_execution_providers([{listed}\n    ])?"));
    }
    let steps: String = steps.iter().map(|step| format!("\n    .{step}")).collect();
    let (builder, model) = (format!("ort::session::Session::builder(&environment)?{steps}"), &session.model);
    lines.push(match &session.saved {
        None => format!("let mut session = {builder}\n    .commit_from_file({model:?})?;"),
        Some(saved) => format!(
            "let builder = {builder};\nlet saved = {saved:?};\nlet mut session = if std::path::Path::new(saved).exists() {{\n    \
             builder.{}.commit_from_file(saved)?\n}} else {{\n    builder.with_optimized_model_path(saved)?.commit_from_file({model:?})?\n}};",
            level(GraphLevel::None)
        ),
    });
    session.listing("//", lines)
}
