//! Times a provider's engine by the lines that it logs, since the profiler sees only the whole initialisation.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use ort::logging::{LogLevel, LoggerFunction};

use crate::provider::EngineLog;
use crate::text::{Millis, millis};

#[derive(Clone, Default)]
pub struct EngineWatch(Arc<Mutex<EngineLines>>);

#[derive(Default)]
struct EngineLines {
    last_line: Option<Instant>,
    /// When the provider first turned to an engine.
    opened: Option<Instant>,
    marked: Duration,
}

impl EngineWatch {
    pub fn logger(&self, log: &'static EngineLog) -> LoggerFunction {
        let watch = self.clone();
        Arc::new(move |level, _, id, location, message| {
            let is_own = message.contains(log.signature);
            let now = Instant::now();
            if is_own {
                let mut seen = watch.0.lock().unwrap_or_else(PoisonError::into_inner);
                let last_line = seen.last_line.replace(now);
                let since = if log.marks.iter().any(|mark| message.contains(mark)) { last_line } else { None };
                seen.marked += since.map_or(Duration::ZERO, |since| now - since);
                seen.opened = seen.opened.or(log.is_opening(message).then_some(now));
            }
            if level >= LogLevel::Warning && !(is_own && log.is_opening(message)) {
                pass_on(level, id, location, message);
            }
        })
    }

    /// Gives the engine's time in the session that has just been created. A build that is not kept ends with no line,
    /// and with the session.
    pub fn take(&self, rebuilds: bool) -> Option<Millis> {
        let EngineLines { opened, marked, .. } =
            std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        let since_opened = if rebuilds { opened.map(|opened| opened.elapsed()) } else { None };
        if marked.is_zero() { since_opened.map(millis) } else { Some(millis(marked)) }
    }
}

/// Prints a warning or an error as the runtime's own logger does.
pub fn pass_on(level: LogLevel, id: &str, location: &str, message: &str) {
    let level = if level == LogLevel::Warning { 'W' } else { 'E' };
    eprintln!("[{level}:onnxruntime:{id}, {location}] {message}");
}
