//! For the `ort` crate, at the version that epbench is built on.

use super::script::{HAND_OVER, Saved, Script, WARM_UP, indented};
use super::warm_up::{Dummy, WarmUp};
use crate::model::Element;
use crate::provider::{GraphLevel, Registration, Route, Setup};
use crate::recorder::orders::SHRINK;
use crate::text::list;

const WITH_OPTION: &str = "with_arbitrary_config";

pub fn listing(script: &Script) -> String {
    let Script { setup, hands_over, source, .. } = script;
    let variable = |(name, value)| {
        format!(
            "// SAFETY: this comes first in `main`, before any thread starts.\nunsafe {{ std::env::set_var({name:?}, {value:?}) }};"
        )
    };
    let mut lines: Vec<_> = setup.variables.iter().map(variable).collect();
    lines.push("let environment = ort::init().build()?;".to_owned());
    if *hands_over {
        let body = indented([create(script), vec!["Ok(session)".to_owned()]].concat());
        lines.extend([
            format!("let mut session = {}\n    .commit_from_file({source:?})?;", builder(&setup.on_the_processor())),
            format!("// {HAND_OVER}"),
            format!("let mut loading = Some(std::thread::spawn(move || -> ort::Result<_> {{\n{body}\n}}));"),
            "// Before each later call:\nif let Some(ready) = loading.take_if(|thread| thread.is_finished()) {\n    \
             session = ready.join().expect(\"making the session panicked\")?;\n}"
                .to_owned(),
        ]);
    } else {
        lines.extend(create(script));
    }
    if lines.iter().any(|line| line.contains(WITH_OPTION)) {
        lines.insert(0, "use ort::ep::ArbitrarilyConfigurableExecutionProvider;\n".to_owned());
    }
    let features = setup.registrations().filter(|one| one.plugin.is_none()).filter_map(Registration::rust_type);
    let features = list(features.map(|name| format!("{:?}", name.to_lowercase())));
    lines.splice(..0, (!features.is_empty()).then(|| format!("// In Cargo.toml, turn on ort's {features}.")));
    script.listing("//", lines)
}

/// Makes the session, and warms it up. `error_on_failure` is the check that the provider is in use.
fn create(Script { setup, model, saved, warm_up, .. }: &Script) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(plugin) = &setup.own.plugin {
        let name = &setup.own.name;
        let id = setup.device.id.unwrap_or(0);
        lines.push(format!("environment.register_ep_library({:?}, {:?})?;", plugin.name, plugin.library));
        lines.push(format!(
            "let device = || environment.devices().filter(|device| device.ep().is_ok_and(|ep| ep == \
             {name:?})).nth({id});"
        ));
    }
    if let Saved::Compiled(saving, source) = saved {
        let compile = indented(vec![format!("{}\n    .commit_from_file({source:?})?;", builder(saving))]);
        lines.push(format!("if !std::path::Path::new({model:?}).exists() {{\n{compile}\n}}"));
    }
    let builder = builder(setup);
    lines.push(match saved {
        Saved::Optimised(file) => format!(
            "let builder = {builder};\nlet saved = {file:?};\n\
             let mut session = if std::path::Path::new(saved).exists() {{\n    \
             builder.{}.commit_from_file(saved)?\n}} else {{\n    \
             builder.with_optimized_model_path(saved)?.commit_from_file({model:?})?\n}};",
            level(GraphLevel::None)
        ),
        _ => format!("let mut session = {builder}\n    .commit_from_file({model:?})?;"),
    });
    if let Some(arenas) = setup.shrunk_arenas() {
        lines.push("let mut run_options = ort::session::RunOptions::new()?;".to_owned());
        lines.push(format!("run_options.set({SHRINK:?}, {arenas:?})?;"));
    }
    if let Some(WarmUp { turns, sets }) = warm_up {
        let call = |set: &Vec<Dummy>| {
            format!("session.run(ort::inputs![\n{}\n])?;", indented(set.iter().map(dummy).collect()))
        };
        let calls: Vec<_> = sets.iter().map(call).collect();
        lines.push(format!("// {WARM_UP}"));
        lines.extend(if *turns > 1 { vec![format!("for _ in 0..{turns} {{\n{}\n}}", indented(calls))] } else { calls });
    }
    lines
}

fn dummy(input: &Dummy) -> String {
    let element = input.element;
    let shape = format!("[{}]", input.sizes());
    let shape = if input.dims.is_empty() { "()".to_owned() } else { shape.replacen(']', "usize]", 1) };
    let number = |number: &str| match element {
        Element::Bool => (number != "0").to_string(),
        _ => format!("{number}{}{}", &element.name()[..1], element.bits()),
    };
    let values = input.listed(number, |text| format!("{text:?}"));
    let count = input.count();
    let data = format!("[{values}].repeat({})", count.checked_div(input.values.len()).unwrap_or(0));
    let tensor = match element {
        // Zeros, since its own type needs a feature of the crate.
        _ if element == Element::Float16 || count == 0 => format!(
            "DynTensor::new(&ort::memory::Allocator::default(), ort::value::TensorElementType::{element:?}, {shape})"
        ),
        Element::Text => format!("Tensor::from_string_array(({shape}, &{data}[..]))"),
        _ => format!("Tensor::from_array(({shape}, {data}))"),
    };
    format!("{:?} => ort::value::{tensor}?,", input.name)
}

fn level(level: GraphLevel) -> String {
    let name = match level {
        GraphLevel::None => "Disable",
        GraphLevel::Basic => "Level1",
        GraphLevel::Extended => "Level2",
        GraphLevel::All => "All",
    };
    format!("with_optimization_level(ort::session::builder::GraphOptimizationLevel::{name})?")
}

/// An expression for the session's builder.
fn builder(setup: &Setup) -> String {
    let settings = &setup.session;
    let fields = [
        settings.threads.map(|threads| format!("with_intra_threads({threads})?")),
        settings.inter_threads.map(|threads| format!("with_inter_threads({threads})?")),
        settings.parallel.map(|on| format!("with_parallel_execution({on})?")),
        settings.mem_pattern.map(|on| format!("with_memory_pattern({on})?")),
        settings.level.map(level),
    ];
    let mut steps: Vec<_> = fields.into_iter().flatten().collect();
    steps.extend(settings.entries.iter().map(|(key, value)| format!("with_config_entry({key:?}, {value:?})?")));
    steps.extend(settings.custom_ops.iter().map(|library| format!("with_operator_library({library:?})?")));
    let mut providers = Vec::new();
    let mut untyped = None;
    for one in setup.registrations() {
        match (one.route(), one.rust_type()) {
            (Route::Always, _) => {}
            (Route::Plugin, _) => steps.push(with_device(one)),
            (route, Some(name)) => providers.push(format!("{name}::default(){}", calls(one, route, setup.device.id))),
            (_, None) => untyped = Some(one),
        }
    }
    providers.extend(settings.arena.map(|on| format!("CPU::default().with_arena_allocator({on})")));
    if !providers.is_empty() {
        let listed = |provider| format!("\n        ort::ep::{provider}.build().error_on_failure(),");
        steps.push(format!("with_execution_providers([{}\n    ])?", providers.iter().map(listed).collect::<String>()));
    }
    let steps: String = steps.iter().map(|step| format!("\n    .{step}")).collect();
    let builder = format!("ort::session::Session::builder(&environment)?{steps}");
    untyped.map_or(builder.clone(), |one| by_name(one, &builder))
}

fn calls(one: &Registration, route: Route, device_id: Option<u32>) -> String {
    match route {
        // With no id an adapter is the fastest, which need not be number 0.
        Route::Adapter { .. } | Route::Exported(_) => {
            device_id.map(|id| format!(".with_device_id({id})")).unwrap_or_default()
        }
        _ => one
            .given_options()
            .map(|(key, value)| format!("\n            .{WITH_OPTION}({key:?}, {value:?})"))
            .collect(),
    }
}

fn with_device(one: &Registration) -> String {
    let pair = |(key, value)| format!("({key:?}.into(), {value:?}.into())");
    let options = one.prefixed_options().into_iter().map(pair).collect::<Vec<_>>().join(", ");
    format!("with_devices([device().expect(\"the plugin found no device\")], Some(&[{options}]))?")
}

/// Through the C API, for a provider that `ort` has no type for, or none that takes its options.
fn by_name(one: &Registration, builder: &str) -> String {
    let array =
        |texts: Vec<&String>| texts.iter().map(|text| format!("c{text:?}.as_ptr()")).collect::<Vec<_>>().join(", ");
    let (keys, values): (Vec<_>, Vec<_>) = one.given_options().unzip();
    let lines = vec![
        format!("let mut builder = {builder};"),
        format!("let (keys, values) = ([{}], [{}]);", array(keys), array(values)),
        "let (append, options) = (ort::api().SessionOptionsAppendExecutionProvider, ort::AsPointer::ptr_mut(&mut \
         builder));"
            .to_owned(),
        "// SAFETY: the two arrays hold as many static strings as is said.".to_owned(),
        format!(
            "unsafe {{ ort::Error::result_from_status(append(options, c{:?}.as_ptr(), keys.as_ptr(), \
             values.as_ptr(), keys.len()))? }};",
            one.short_name()
        ),
        "builder".to_owned(),
    ];
    format!("({{\n{}\n}})", indented(lines))
}
