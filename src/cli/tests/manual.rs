//! Holds every command of the manual against the parser. `tests/cli/manual` runs those that it can.

use clap::CommandFactory;
use clap::error::ErrorKind;

use crate::cli::Cli;
use crate::machine::Nvidia;
use crate::model::Precision;
use crate::provider;
use crate::text::pattern;

fn pages() -> Vec<(String, String)> {
    let root = env!("CARGO_MANIFEST_DIR");
    let docs = walkdir::WalkDir::new(format!("{root}/docs")).into_iter().flatten().map(|entry| entry.into_path());
    let files = docs.chain(["README.md", "CHANGELOG.md"].map(|name| format!("{root}/{name}").into()));
    let written = files.filter(|file| file.extension() == Some("md".as_ref()) && !file.ends_with("commands.md"));
    written.map(|file| (file.display().to_string(), std::fs::read_to_string(file).unwrap())).collect()
}

/// Gives what is wrong with a command. One that stands in a sentence may leave arguments out.
fn fault(command: &str, is_whole: bool) -> Option<String> {
    let typed = pattern!(r"\s+(#|\||>|2>).*").replace(command, "").replace('\\', "/");
    let Some(words) = shlex::split(&typed) else { return Some("its quotes do not match".to_owned()) };
    let matches = match Cli::command().try_get_matches_from(&words) {
        Ok(matches) => matches,
        Err(error) if error.kind() == ErrorKind::DisplayHelp => return None,
        Err(error) if error.kind() == ErrorKind::MissingRequiredArgument && !is_whole => return None,
        Err(error) => return Some(error.to_string()),
    };
    // A misspelt command would pass as a path.
    if matches.subcommand().is_none() && words.get(1).is_some_and(|word| is_like_a_command(word)) {
        return Some(format!("{} is no command", words[1]));
    }
    let matches = matches.subcommand().map_or(&matches, |(_, matches)| matches);
    let specs = ["ep", "spec"].iter().filter_map(|id| matches.try_get_many::<String>(id).ok()?).flatten();
    let real: Vec<_> = specs.filter(|spec| **spec != spec.to_uppercase()).cloned().collect();
    let specs = match provider::typed_specs(&real) {
        Ok(specs) => specs,
        Err(error) => return Some(error.to_string()),
    };
    let refusal =
        |spec| provider::resolve(spec, Precision::Fp32, &Nvidia::default()).err().map(|error| error.to_string());
    specs.iter().flat_map(provider::doubts_about_keys).chain(specs.iter().filter_map(refusal)).next()
}

fn is_like_a_command(word: &str) -> bool {
    Cli::command().get_subcommands().any(|command| strsim::damerau_levenshtein(command.get_name(), word) == 1)
}

#[test]
fn every_command_of_the_manual_is_accepted() {
    let mut commands = 0;
    for (page, text) in pages() {
        let on_a_line =
            pattern!(r"(?m)^(?:\$ | {4,})(epbench(?: .*)?)$").captures_iter(&text).map(|found| (found, true));
        let in_a_sentence = pattern!(r"`(epbench [^`]*)`").captures_iter(&text).map(|found| (found, false));
        for (found, is_whole) in on_a_line.chain(in_a_sentence) {
            assert_eq!(fault(&found[1], is_whole), None, "{page}: {}", &found[1]);
            commands += 1;
        }
    }
    assert!(commands > 50, "{commands}");
}

#[test]
fn a_wrong_command_is_found() {
    for wrong in ["epbench --epp cpu", "epbench tnue", "epbench with cpu:treads=1 -- app", "epbench capacity m.onnx"] {
        assert!(fault(wrong, true).is_some(), "{wrong}");
    }
}

#[test]
fn every_flag_of_the_manual_is_one_of_epbenchs() {
    const OF_OTHER_TOOLS: [&str; 2] = ["gpus", "save-baseline"];
    let cli = Cli::command();
    let flags: Vec<_> =
        cli.get_subcommands().flat_map(|command| command.get_arguments()).flat_map(|arg| arg.get_long()).collect();
    for (page, text) in pages() {
        for found in pattern!(r"`--([a-z-]+)").captures_iter(&text) {
            let flag = &found[1];
            assert!(flags.contains(&flag) || flag == "help" || OF_OTHER_TOOLS.contains(&flag), "{page}: --{flag}");
        }
    }
}
