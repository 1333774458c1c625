//! Progress, warnings and questions. They are on stderr, or nowhere.

use std::io::{IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::text::{printable, units};

const BEAT: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Progress {
    /// Nothing is printed, and no question is agreed to.
    #[default]
    Silent,
    Stderr,
}

impl Progress {
    /// One line, whatever a file's name holds.
    pub fn say(self, message: impl AsRef<str>) {
        if self == Self::Stderr {
            // A closed stderr must not end a measurement.
            let _ = writeln!(std::io::stderr(), "{}", printable(message.as_ref()));
        }
    }

    /// Says it after an empty line.
    pub fn say_apart(self, message: impl AsRef<str>) {
        self.say("");
        self.say(message);
    }

    pub fn warn(self, message: impl AsRef<str>) {
        self.say(format!("warning: {}", message.as_ref()));
    }

    pub fn can_ask(self) -> bool {
        self == Self::Stderr && std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
    }

    /// Asks a question whose default is no, as is the answer when there is no terminal to ask on.
    pub fn agrees(self, question: &str) -> bool {
        if !self.can_ask() {
            return false;
        }
        let _ = write!(std::io::stderr(), "{} [y/N] ", printable(question));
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
        spinner.set_message(printable(&message));
        if !spinner.is_hidden() {
            spinner.enable_steady_tick(Duration::from_secs(1));
        }
        spinner
    }

    /// In a log or a pipe, where no bar is drawn, says now and then what is going on.
    pub fn pulse(self) -> Pulse {
        if self == Self::Silent || std::io::stderr().is_terminal() {
            return Pulse::default();
        }
        let (sender, news) = mpsc::channel();
        std::thread::spawn(move || {
            let begun = Instant::now();
            let mut due = BEAT;
            let mut doing = String::new();
            loop {
                match news.recv_timeout(due.saturating_sub(begun.elapsed())) {
                    Ok(now) => doing = now,
                    Err(RecvTimeoutError::Disconnected) => return,
                    Err(RecvTimeoutError::Timeout) => {
                        self.say(format!("After {}: {doing}", units::roughly(units::millis(begun.elapsed()))));
                        due = begun.elapsed() + BEAT.max(begun.elapsed() / 10);
                    }
                }
            }
        });
        Pulse(Some(sender))
    }

    fn styled(self, bar: ProgressBar, template: &str) -> ProgressBar {
        if self == Self::Silent {
            return ProgressBar::hidden();
        }
        let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        bar.with_style(style).with_finish(indicatif::ProgressFinish::AndClear)
    }
}

/// It stops when it is dropped. The default says nothing.
#[derive(Debug, Default)]
pub struct Pulse(Option<Sender<String>>);

impl Pulse {
    pub fn set(&self, doing: String) {
        if let Some(sender) = &self.0 {
            drop(sender.send(doing.clone()));
        }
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
