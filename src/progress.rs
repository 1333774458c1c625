//! Progress, warnings and questions. They are on stderr, or nowhere.

use std::io::{IsTerminal, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::text::printable_lines;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Progress {
    /// Nothing is printed, and no question is agreed to.
    #[default]
    Silent,
    Stderr,
}

impl Progress {
    pub fn say(self, message: impl AsRef<str>) {
        if self == Self::Stderr {
            // A closed stderr must not end a measurement.
            let _ = writeln!(std::io::stderr(), "{}", printable_lines(message.as_ref()));
        }
    }

    pub fn warn(self, message: impl AsRef<str>) {
        self.say(format!("warning: {}", message.as_ref()));
    }

    /// Asks a question whose default is no, as is the answer when there is no terminal to ask on.
    pub fn agrees(self, question: &str) -> bool {
        if self == Self::Silent || !std::io::stdin().is_terminal() || !std::io::stderr().is_terminal() {
            return false;
        }
        let _ = write!(std::io::stderr(), "{question} [y/N] ");
        let mut answer = String::new();
        std::io::stdin().read_line(&mut answer).is_ok() && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
    }

    /// A bar that is drawn only when it is moved, so that it costs nothing during a timing.
    pub fn bar(self, length: u64) -> ProgressBar {
        self.styled(ProgressBar::new(length), "{bar:30} {percent:>3}% {wide_msg}")
    }

    /// Shows the elapsed time of one long step, such as an engine build.
    pub fn elapsed(self, message: String) -> ProgressBar {
        let spinner = self.styled(ProgressBar::new_spinner(), "{elapsed:>4} {wide_msg}");
        spinner.set_message(printable_lines(&message));
        if !spinner.is_hidden() {
            spinner.enable_steady_tick(Duration::from_secs(1));
        }
        spinner
    }

    fn styled(self, bar: ProgressBar, template: &str) -> ProgressBar {
        if self == Self::Silent {
            return ProgressBar::hidden();
        }
        let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        bar.with_style(style).with_finish(indicatif::ProgressFinish::AndClear)
    }
}

/// What a record is to warn of. Each is said as it comes, once.
#[derive(Debug)]
pub struct Warnings {
    pub progress: Progress,
    pub said: Vec<String>,
}

impl Warnings {
    pub fn add(&mut self, warning: impl Into<String>) {
        let warning = warning.into();
        if !self.said.contains(&warning) {
            self.progress.warn(&warning);
            self.said.push(warning);
        }
    }
}
