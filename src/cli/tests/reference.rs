//! Writes the pages of the reference that come from the code, and keeps them in step with it.

use std::collections::BTreeMap;

use clap::{Arg, Command, CommandFactory};
use schemars::JsonSchema;

use crate::cli::Cli;
use crate::failure::Code;
use crate::record::FindingCode;
use crate::text::generated::assert_is_current;

const NOTICE: &str = "<!-- This page is generated from the code, by `INSTA_UPDATE=always cargo test snapshot`. -->";

const COMMANDS: &str = "# Commands and flags

`epbench COMMAND -h` lists the usual flags, and `--help` lists all of them. With no command, epbench
[chooses one for the path](inputs.md#what-you-can-give-it) that you give.
";

const CODES: &str = "# Codes

A report names each finding and each failure by a code, such as `[missing-library]`. `--json` has the same codes, and
more may be added. The message itself has the fix for your case. A setting such as `spin=0` is
[a key](keys.md) for `--ep` and `with`.
";

#[test]
fn snapshot_of_the_commands() {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    let link = |command: &Command| format!("| [`{0}`](#{0}) | {1} |\n", command.get_name(), about(command));
    let contents: String = cli.get_subcommands().map(link).collect();
    let sections: String = cli.get_subcommands().map(section).collect();
    let page = format!("{NOTICE}\n\n{COMMANDS}\n| Command | What it does |\n|---|---|\n{contents}{sections}");
    assert_is_current("docs/reference/commands.md", &page);
}

fn about(command: &Command) -> String {
    command.get_about().map(ToString::to_string).unwrap_or_default()
}

fn section(command: &Command) -> String {
    let usage = command.clone().render_usage().to_string().replace("Usage: ", "");
    let shown = command.get_arguments().filter(|arg| !arg.is_hide_set() && arg.get_id() != "help");
    let rows: String = shown.map(row).collect();
    let name = command.get_name();
    format!("\n## {name}\n\n{}.\n\n```text\n{usage}\n```\n\n| Argument | Meaning |\n|---|---|\n{rows}", about(command))
}

fn row(arg: &Arg) -> String {
    let mut help = arg.get_long_help().or(arg.get_help()).map(ToString::to_string).unwrap_or_default();
    if arg.get_action().takes_values() {
        for value in arg.get_possible_values().iter().filter(|value| !value.is_hide_set()) {
            let meaning = value.get_help().map(|meaning| format!(": {meaning}")).unwrap_or_default();
            help += &format!("\n\n`{}`{meaning}", value.get_name());
        }
        help.extend(arg.get_default_values().iter().map(|value| format!("\n\n[default: {}]", value.display())));
    }
    let help = help.trim().replace('<', "&lt;").replace("\n\n", "<br>").replace('\n', " ");
    format!("| `{}` | {} |\n", arg.to_string().replace('|', "\\|"), help.replace('|', "\\|"))
}

#[test]
fn snapshot_of_the_codes() {
    let findings = "## Findings\n\nA finding explains a result of `run`, `tune`, `capacity` or `watch`.";
    let failures = "## Failures\n\nThe doctor gives these codes. So does a candidate that could not be measured.";
    let page =
        format!("{NOTICE}\n\n{CODES}\n{findings}\n\n{}\n{failures}\n\n{}", table::<FindingCode>(), table::<Code>());
    assert_is_current("docs/reference/codes.md", &page);
}

/// Each code's comment is what it means, and then "Fix:" with what to do.
fn table<Codes: JsonSchema>() -> String {
    let schema = schemars::schema_for!(Codes).to_value();
    let mut rows = BTreeMap::new();
    for variant in schema["oneOf"].as_array().unwrap() {
        let comment = variant["description"].as_str().unwrap_or_default().replace('\n', " ");
        let (meaning, fix) = comment.split_once(" Fix: ").unwrap_or_else(|| panic!("{variant} needs its comment"));
        let code = variant["const"].as_str().unwrap();
        rows.insert(code, format!("| `{code}` | {meaning} | {fix} |\n"));
    }
    format!("| Code | What it means | What to do |\n|---|---|---|\n{}", rows.into_values().collect::<String>())
}
