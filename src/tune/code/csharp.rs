//! For `Microsoft.ML.OnnxRuntime`.

use super::script::{HAND_OVER, Saved, Script, WARM_UP, indented, literal};
use super::warm_up::{Dummy, WarmUp};
use crate::model::Element;
use crate::provider::{GraphLevel, Registration, Route, Setup, mode_name};
use crate::recorder::orders::SHRINK;

pub fn listing(script: &Script) -> String {
    let Script { setup, warm_up, hands_over, source, .. } = script;
    let tensors = if warm_up.is_some() { "using Microsoft.ML.OnnxRuntime.Tensors;\n" } else { "" };
    let mut lines = vec![format!("using Microsoft.ML.OnnxRuntime;\n{tensors}")];
    lines.extend(setup.variables.iter().map(|(name, value)| {
        format!(
            "// Outside Windows, native code does not see this: set it before the program starts.\n\
             Environment.SetEnvironmentVariable({}, {});",
            literal(name),
            literal(value)
        )
    }));
    if *hands_over {
        let body = indented([create(script, "var"), vec!["return session;".to_owned()]].concat());
        lines.extend(options(&setup.on_the_processor()));
        lines.extend([
            format!("var session = new InferenceSession({}, options);\n// {HAND_OVER}", literal(source)),
            format!("static InferenceSession Create()\n{{\n{body}\n}}\nvar loading = Task.Run(Create);"),
            "// Before each later call:\nif (loading.IsCompleted) session = loading.Result;".to_owned(),
        ]);
    } else {
        lines.extend(create(script, "using var"));
    }
    script.listing("//", lines)
}

/// Makes the session with that kind of declaration, and warms it up.
fn create(Script { setup, model, saved, warm_up, .. }: &Script, declaration: &str) -> Vec<String> {
    let mut lines = Vec::new();
    if !setup.is_base() && setup.own.plugin.is_none() {
        lines.push(format!(
            "if (!OrtEnv.Instance().GetAvailableProviders().Contains({}))\n    \
             throw new InvalidOperationException(\"this package of ONNX Runtime lacks the provider\");\n\
             // Appending it throws if it does not load. Do not catch that and go on: the CPU would do the work.",
            literal(&setup.own.name)
        ));
    }
    if let Some(plugin) = &setup.own.plugin {
        let [name, file] = [&plugin.name[..], &plugin.library.to_string_lossy()].map(literal);
        let provider = literal(&setup.own.name);
        let id = setup.device.id.unwrap_or(0);
        lines.extend([
            format!(
                "var environment = OrtEnv.Instance();\nenvironment.RegisterExecutionProviderLibrary({name}, {file});"
            ),
            format!(
                "var device = environment.GetEpDevices().Where(device => device.EpName == {provider}).ElementAt({id});"
            ),
        ]);
    }
    if let Saved::Compiled(saving, source) = saved {
        let compile = [options(saving), vec![session("using var", &literal(source))]].concat();
        lines.push(format!("void Compile()\n{{\n{}\n}}", indented(compile)));
        lines.push(format!("if (!File.Exists({})) Compile();", literal(model)));
    }
    lines.extend(options(setup));
    lines.push(format!("var model = {};", literal(model)));
    if let Saved::Optimised(file) = saved {
        lines.extend([
            format!("var saved = {};", literal(file)),
            format!("if (File.Exists(saved))\n{{\n    model = saved;\n    {}\n}}", level(GraphLevel::None)),
            "else\n{\n    options.OptimizedModelFilePath = saved;\n}".to_owned(),
        ]);
    }
    lines.push(session(declaration, "model"));
    if let Some(arenas) = setup.shrunk_arenas() {
        lines.push("using var runOptions = new RunOptions();".to_owned());
        lines.push(format!("runOptions.AddRunConfigEntry({}, {});", literal(SHRINK), literal(&arenas)));
    }
    if let Some(WarmUp { turns, sets }) = warm_up {
        let call = |set: &Vec<Dummy>| {
            let inputs = indented(set.iter().map(dummy).collect());
            format!("session.Run(new NamedOnnxValue[]\n{{\n{inputs}\n}}).Dispose();")
        };
        let calls: Vec<_> = sets.iter().map(call).collect();
        let again = |calls| vec![format!("for (var turn = 0; turn < {turns}; turn++)\n{{\n{}\n}}", indented(calls))];
        lines.push(format!("// {WARM_UP}"));
        lines.extend(if *turns > 1 { again(calls) } else { calls });
    }
    lines
}

fn dummy(input: &Dummy) -> String {
    use Element::*;
    let kind = match input.element {
        Text => "string",
        Bool => "bool",
        Float16 => "Float16",
        Float64 => "double",
        Uint8 => "byte",
        Int8 => "sbyte",
        Uint16 => "ushort",
        Int16 => "short",
        Uint32 => "uint",
        Int32 => "int",
        Uint64 => "ulong",
        Int64 => "long",
        _ => "float",
    };
    let number = |number: &str| match input.element {
        Bool => (number != "0").to_string(),
        Float16 => format!("(Float16)({number}f)"),
        Float32 => format!("{number}f"),
        _ => number.to_owned(),
    };
    let values = input.listed(number, literal);
    let times = input.count().checked_div(input.values.len()).unwrap_or(0);
    format!(
        "NamedOnnxValue.CreateFromTensor({}, new DenseTensor<{kind}>(\n    \
         Enumerable.Repeat(new {kind}[] {{ {values} }}, {times}).SelectMany(row => row).ToArray(), new int[] {{ {} }})),",
        literal(&input.name),
        input.sizes()
    )
}

fn session(declaration: &str, model: &str) -> String {
    format!("{declaration} session = new InferenceSession({model}, options);")
}

fn level(level: GraphLevel) -> String {
    format!("options.GraphOptimizationLevel = {};", level.full_name())
}

fn options(setup: &Setup) -> Vec<String> {
    let settings = &setup.session;
    let fields = [
        Some("using var options = new SessionOptions();".to_owned()),
        settings.threads.map(|threads| format!("options.IntraOpNumThreads = {threads};")),
        settings.inter_threads.map(|threads| format!("options.InterOpNumThreads = {threads};")),
        settings.parallel.map(|on| format!("options.ExecutionMode = {};", mode_name(on))),
        settings.arena.map(|on| format!("options.EnableCpuMemArena = {on};")),
        settings.mem_pattern.map(|on| format!("options.EnableMemoryPattern = {on};")),
        settings.level.map(level),
    ];
    let entry = |(key, value): (&String, &String)| {
        format!("options.AddSessionConfigEntry({}, {});", literal(key), literal(value))
    };
    let registrations = setup.registrations().zip(["provider", "fallback"]);
    let registrations = registrations.filter_map(|(one, variable)| register(one, variable, setup.device.id));
    let libraries =
        settings.custom_ops.iter().map(|library| format!("options.RegisterCustomOpLibrary({});", literal(library)));
    let entries = settings.entries.iter().map(entry);
    fields.into_iter().flatten().chain(entries).chain(libraries).chain(registrations).collect()
}

fn register(one: &Registration, variable: &str, device_id: Option<u32>) -> Option<String> {
    let pair = |(key, value): (&String, &String)| format!(" [{}] = {},", literal(key), literal(value));
    let options = format!("new Dictionary<string, string> {{{} }}", one.given_options().map(pair).collect::<String>());
    Some(match one.route() {
        Route::Always => return None,
        Route::Function { csharp: Some((class, method)), .. } => format!(
            "using var {variable} = new Ort{class}ProviderOptions();\n{variable}.UpdateOptions({options});\n\
             options.AppendExecutionProvider_{method}({variable});"
        ),
        Route::Function { csharp: None, .. } => format!("#error The C# binding cannot register {}.", one.name),
        // An adapter's too, since its own method takes number 0 and not the fastest.
        Route::Named { .. } | Route::Adapter { .. } => {
            format!("options.AppendExecutionProvider({}, {options});", literal(one.short_name()))
        }
        Route::Exported(argument) => {
            let function = one.export();
            let number = argument.value(device_id);
            let (parameter, number) =
                number.map_or(("", String::new()), |number| (", int number", format!(", {number}")));
            format!(
                "[System.Runtime.InteropServices.DllImport(\"onnxruntime\")]\n\
                 static extern IntPtr {function}(IntPtr options{parameter});\n\
                 if ({function}(options.DangerousGetHandle(){number}) != IntPtr.Zero)\n    \
                 throw new InvalidOperationException(\"the provider did not load\");"
            )
        }
        Route::Plugin => format!("options.AppendExecutionProvider(environment, new[] {{ device }}, {options});"),
    })
}
