//! The rules of docs/development.md, held against the source.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

use crate::support::in_repository;

/// Each may import only those before it.
const LAYERS: &str = "text files failure error interrupt progress cache os binary machine stats model inputs vision provider \
    record runtime convert analysis worker host doctor plan watch measure report tune comparison bench cli";
const ABOUT_NVIDIA: [&str; 4] = ["cli/setup_nvidia", "doctor/nvidia", "runtime/cuda_sets", "runtime/nvidia"];

/// Each module's path, and its code without comments, flags' names and tests.
fn modules() -> BTreeMap<String, String> {
    let root = in_repository("src");
    let files = walkdir::WalkDir::new(&root).into_iter().flatten().map(walkdir::DirEntry::into_path);
    let module = |file: std::path::PathBuf| {
        let name = file.strip_prefix(&root).unwrap().to_str()?.strip_suffix(".rs")?.replace('\\', "/");
        let source = std::fs::read_to_string(file).unwrap();
        let is_code = |line: &&str| !["//", "#[arg("].iter().any(|start| line.trim_start().starts_with(start));
        let code = source.split("\nmod tests {").next()?.lines().filter(is_code);
        let is_for_tests = name.contains("tests") || name.ends_with("scripted") || name.ends_with("made_up");
        (!is_for_tests && name != "lib" && name != "main").then(|| (name, code.collect::<Vec<_>>().join("\n")))
    };
    files.filter_map(module).collect()
}

/// The first name of each path that starts with `prefix`.
fn named_after(prefix: &str, code: &str) -> BTreeSet<String> {
    let paths = Regex::new(&format!(r"\b{prefix}::(\{{[^}}]*\}}|\w+)")).unwrap();
    let lists = paths.captures_iter(code).map(|found| found[1].replace(['{', '}', ' ', '\n'], ""));
    lists
        .flat_map(|list| list.split(',').map(|path| path.split(':').next().unwrap().to_owned()).collect::<Vec<_>>())
        .collect()
}

#[test]
fn no_folder_imports_one_above_it() {
    let height = |name: &str| LAYERS.split_whitespace().position(|layer| layer == name);
    for (module, code) in modules() {
        let own = height(module.split('/').next().unwrap()).unwrap_or_else(|| panic!("{module} has no layer"));
        for imported in named_after("crate", &code) {
            assert!(height(&imported).is_none_or(|other| other <= own), "{module} imports {imported}");
        }
    }
}

#[test]
fn the_files_of_a_folder_import_each_other_one_way() {
    let modules = modules();
    for folder in ["inputs", "analysis", "doctor", "worker", "host", "plan", "measure", "runtime", "tune", "watch"] {
        let mut imports: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
        for (module, code) in &modules {
            let Some(inside) = module.strip_prefix(&format!("{folder}/")).filter(|inside| *inside != "mod") else {
                continue;
            };
            let mut named = named_after(&format!("crate::{folder}"), code);
            if !inside.contains('/') || inside.ends_with("/mod") {
                named.extend(named_after("super", code));
            }
            imports.entry(inside.split('/').next().unwrap()).or_default().extend(named);
        }
        // What is left imports itself in a circle, or an item of the folder's `mod.rs`.
        while let Some(leaf) = imports.iter().find(|(_, named)| named.is_empty()).map(|(leaf, _)| *leaf) {
            imports.remove(leaf);
            imports.values_mut().for_each(|named| _ = named.remove(leaf));
        }
        assert!(imports.is_empty(), "in {folder}: {imports:?}");
    }
}

#[test]
fn only_the_providers_folder_names_one() {
    let names = "cpu|cuda|tensorrt(-rtx)?|openvino|webgpu|directml|coreml|migraphx|qnn|xnnpack";
    let named = Regex::new(&format!(r#""({names}|\w+ExecutionProvider)"|provider::nvidia"#)).unwrap();
    for (module, code) in modules() {
        // The last is a list of words that are nobody's name.
        if !module.starts_with("provider/") && !ABOUT_NVIDIA.contains(&&*module) && module != "text/privacy" {
            assert_eq!(named.find(&code).map(|found| found.as_str()), None, "in {module}");
        }
    }
}
