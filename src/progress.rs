//! Progress, warnings and questions, all on stderr.

use std::io::{IsTerminal, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::text::printable_lines;

pub fn say(message: impl AsRef<str>) {
    // A closed stderr must not end a measurement.
    let _ = writeln!(std::io::stderr(), "{}", printable_lines(message.as_ref()));
}

pub fn warn(message: impl AsRef<str>) {
    say(format!("warning: {}", message.as_ref()));
}

/// Asks a question whose default is no. `None` when there is no terminal to ask on.
pub fn confirm(question: &str) -> Option<bool> {
    if !std::io::stdin().is_terminal() || !std::io::stderr().is_terminal() {
        return None;
    }
    let _ = write!(std::io::stderr(), "{question} [y/N] ");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer).ok()?;
    Some(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// A bar that is drawn only when it is moved, so that it costs nothing during a timing.
pub fn bar(length: u64) -> ProgressBar {
    styled(ProgressBar::new(length), "{bar:30} {percent:>3}% {wide_msg}")
}

/// Shows the elapsed time of one long step, such as an engine build.
pub fn elapsed(message: String) -> ProgressBar {
    let spinner = styled(ProgressBar::new_spinner(), "{elapsed:>4} {wide_msg}");
    spinner.set_message(printable_lines(&message));
    if !spinner.is_hidden() {
        spinner.enable_steady_tick(Duration::from_secs(1));
    }
    spinner
}

fn styled(bar: ProgressBar, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    bar.with_style(style).with_finish(indicatif::ProgressFinish::AndClear)
}
