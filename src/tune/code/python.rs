//! For the `onnxruntime` package.

use super::script::{HAND_OVER, Saved, Script, WARM_UP, indented, literal};
use super::warm_up::{Dummy, WarmUp};
use crate::model::Element;
use crate::provider::{GraphLevel, NvidiaLibraries, Registration, Route, SessionSettings, Setup, mode_name};
use crate::record::Candidate;
use crate::recorder::orders::SHRINK;
use crate::runtime::pins::numbers;

pub const STOPS_PYTHON: &str =
    "Before ONNX Runtime 1.31, making a session stops all of Python's threads, so the CPU cannot answer meanwhile.";

/// Whether that holds for this candidate's runtime.
pub fn stops_python(candidate: &Candidate) -> bool {
    let minor = candidate.runtime.version.as_ref().and_then(|version| numbers(version).get(1).copied());
    minor.is_none_or(|minor| minor < 31)
}

pub fn listing(script: &Script) -> String {
    let Script { setup, saved, module, warm_up, source, .. } = script;
    let hands_over = script.hands_over && !script.stops_python;
    let needs_os = !matches!(saved, Saved::No) || !setup.variables.is_empty();
    let standard = [(needs_tensorrt(setup), "contextlib"), (needs_os, "os"), (hands_over, "threading")];
    let mut lines: Vec<_> = script.hands_over.then(|| format!("# {STOPS_PYTHON}")).into_iter().collect();
    lines.extend(standard.into_iter().filter(|(needed, _)| *needed).map(|(_, name)| format!("import {name}")));
    // Before anything loads the driver.
    lines.extend(
        setup.variables.iter().map(|(name, value)| format!("os.environ[{}] = {}", literal(name), literal(value))),
    );
    let others = warm_up.iter().map(|_| "numpy as np").chain(*module).chain(["onnxruntime as ort\n"]);
    lines.extend(others.map(|name| format!("import {name}")));
    if !hands_over {
        lines.extend(create(script, "session"));
        return script.listing("#", lines);
    }
    let base = setup.on_the_processor();
    lines.extend([options(&base.session), session(&base, &literal(source), "session")].concat());
    let body =
        [vec!["global session".to_owned()], create(script, "ready"), vec!["session = ready".to_owned()]].concat();
    let body = indented(body);
    lines.push(format!("# {HAND_OVER}\n\ndef take_over():\n{body}\n\nthreading.Thread(target=take_over).start()"));
    script.listing("#", lines)
}

/// Makes the session in the variable `name`, and warms it up.
fn create(Script { setup, model, saved, module, warm_up, .. }: &Script, name: &str) -> Vec<String> {
    let mut lines = nvidia_libraries(setup);
    if let Some(plugin) = &setup.own.plugin {
        let file =
            module.map_or(literal(&plugin.library.to_string_lossy()), |name| format!("{name}.get_library_path()"));
        lines.push(format!("ort.register_execution_provider_library({}, {file})", literal(&plugin.name)));
        let name = literal(&setup.own.name);
        lines.push(format!("devices = [device for device in ort.get_ep_devices() if device.ep_name == {name}]"));
    }
    if let Saved::Compiled(saving, source) = saved {
        let compile = [options(&saving.session), session(saving, &literal(source), name)].concat();
        lines.push(format!("if not os.path.exists({}):\n{}", literal(model), indented(compile)));
    }
    lines.extend(options(&setup.session));
    lines.push(format!("model = {}", literal(model)));
    if let Saved::Optimised(file) = saved {
        lines.extend([
            format!("saved = {}", literal(file)),
            format!("if os.path.exists(saved):\n    model = saved\n    {}", level(GraphLevel::None)),
            "else:\n    options.optimized_model_filepath = saved".to_owned(),
        ]);
    }
    lines.extend(session(setup, "model", name));
    if let Some(arenas) = setup.shrunk_arenas() {
        lines.push("run_options = ort.RunOptions()".to_owned());
        lines.push(format!("run_options.add_run_config_entry({}, {})", literal(SHRINK), literal(&arenas)));
    }
    if let Some(WarmUp { turns, sets }) = warm_up {
        let call = |set: &Vec<_>| format!("{name}.run(None, {{\n{}\n}})", indented(set.iter().map(dummy).collect()));
        let calls: Vec<_> = sets.iter().map(call).collect();
        lines.push(format!("# {WARM_UP}"));
        lines.extend(if *turns > 1 { vec![format!("for _ in range({turns}):\n{}", indented(calls))] } else { calls });
    }
    lines
}

fn needs_tensorrt(setup: &Setup) -> bool {
    setup.packages().nvidia == Some(NvidiaLibraries::CudaAndTensorRt)
}

fn nvidia_libraries(setup: &Setup) -> Vec<String> {
    let needs_cuda = needs_tensorrt(setup) || setup.packages().nvidia == Some(NvidiaLibraries::Cuda);
    let lines = [
        (needs_cuda, "# NVIDIA's libraries from pip are on no search path."),
        (needs_cuda, "if hasattr(ort, \"preload_dlls\"):\n    ort.preload_dlls()"),
        (needs_tensorrt(setup), "with contextlib.suppress(ImportError):\n    import tensorrt_libs"),
    ];
    lines.into_iter().filter(|(needed, _)| *needed).map(|(_, line)| line.to_owned()).collect()
}

fn dummy(input: &Dummy) -> String {
    let kind = if input.element == Element::Text { "object".to_owned() } else { literal(&input.element.name()) };
    let values = input.listed(str::to_owned, literal);
    format!("{}: np.resize(np.array([{values}], {kind}), [{}]),", literal(&input.name), input.sizes())
}

fn level(level: GraphLevel) -> String {
    format!("options.graph_optimization_level = ort.{}", level.full_name())
}

fn options(settings: &SessionSettings) -> Vec<String> {
    let word = |on| if on { "True" } else { "False" };
    let fields = [
        Some("options = ort.SessionOptions()".to_owned()),
        settings.threads.map(|threads| format!("options.intra_op_num_threads = {threads}")),
        settings.inter_threads.map(|threads| format!("options.inter_op_num_threads = {threads}")),
        settings.parallel.map(|on| format!("options.execution_mode = ort.{}", mode_name(on))),
        settings.arena.map(|on| format!("options.enable_cpu_mem_arena = {}", word(on))),
        settings.mem_pattern.map(|on| format!("options.enable_mem_pattern = {}", word(on))),
        settings.level.map(level),
    ];
    let entry = |(key, value): (&String, &String)| {
        format!("options.add_session_config_entry({}, {})", literal(key), literal(value))
    };
    let libraries =
        settings.custom_ops.iter().map(|library| format!("options.register_custom_ops_library({})", literal(library)));
    fields.into_iter().flatten().chain(settings.entries.iter().map(entry)).chain(libraries).collect()
}

fn session(setup: &Setup, model: &str, variable: &str) -> Vec<String> {
    let mut lines = Vec::new();
    let mut providers = Vec::new();
    for one in setup.registrations() {
        let name = literal(&one.name);
        let options = dictionary(one);
        let id = setup.device.id.unwrap_or(0);
        match one.route() {
            Route::Always => providers.push(name),
            Route::Plugin => lines.push(format!("options.add_provider_for_devices([devices[{id}]], {options})")),
            _ => providers.push(format!("({name}, {options})")),
        }
    }
    let providers =
        if providers.is_empty() { String::new() } else { format!(", providers=[{}]", providers.join(", ")) };
    lines.push(format!("{variable} = ort.InferenceSession({model}, options{providers})"));
    if !setup.is_base() {
        let name = literal(&setup.own.name);
        lines.push(format!(
            "assert {variable}.get_providers()[0] == {name}, \"it did not load; `epbench doctor` says why\""
        ));
        lines.push(format!("{variable}.disable_fallback()"));
    }
    lines
}

fn dictionary(one: &Registration) -> String {
    let pair = |(key, value): (&String, &String)| format!("{}: {}", literal(key), literal(one.in_python(key, value)));
    format!("{{{}}}", one.given_options().map(pair).collect::<Vec<_>>().join(", "))
}
