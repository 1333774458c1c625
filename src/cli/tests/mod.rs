mod manual;
mod reference;

use super::*;

#[test]
fn the_flags_are_consistent() {
    Cli::command().debug_assert();
}

#[test]
fn what_is_dropped_gets_the_command_that_it_gets_when_typed() {
    let folder = tempfile::tempdir().unwrap();
    for file in ["seen/private/capture.json", "app/App.exe", "both/onnxruntime.dll", "both/m.onnx", "error.txt"] {
        let file = folder.path().join(file);
        std::fs::create_dir_all(file.parent().unwrap()).and_then(|()| std::fs::write(file, "")).unwrap();
    }
    let is_examined = |names: &[&str], clicked| {
        let paths = names.iter().map(|name| folder.path().join(name).into());
        let arguments: Vec<_> = std::iter::once("epbench".into()).chain(paths).collect();
        assert!(is_a_click(&arguments));
        matches!(parse(arguments, clicked).unwrap(), Subcommands::Doctor(_))
    };
    let typed_and_dropped = |names| [false, true].map(|clicked| is_examined(names, clicked));
    assert_eq!([&["seen"], &["both/m.onnx"]].map(|names| typed_and_dropped(names)), [[false; 2]; 2]);
    assert_eq!([&["app"], &["error.txt"]].map(|names| typed_and_dropped(names)), [[true; 2]; 2]);
    // Those who drop a program's folder, or only click, want the doctor.
    assert_eq!([&["both"][..], &[]].map(typed_and_dropped), [[false, true]; 2]);
    assert!(!is_a_click(&["epbench".into(), "run".into()]));
}
