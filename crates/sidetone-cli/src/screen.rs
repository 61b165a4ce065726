//! What goes to stderr while a command runs: progress, logs, frames and notes. All of it is redacted.

use std::io::Write;
use std::sync::{Mutex, MutexGuard, PoisonError};

use clap::builder::styling::{AnsiColor, Style};
use serde_json::Value;
use sidetone::client::{Call, ClientError, Direction};
use sidetone::model::{LogMessage, ProgressUpdate};
use sidetone::{Level, Redactor};

use crate::bar::Bar;
use crate::text;

pub struct Screen {
    redactor: Redactor,
    has_bar: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    bar: Option<Bar>,
    is_asking: bool,
}

impl Screen {
    pub fn new(redactor: Redactor) -> Self {
        Self { redactor, has_bar: Bar::is_possible(), state: Mutex::default() }
    }

    /// Awaits a call with its progress and logs on show. The bar is gone when this ends or is dropped.
    pub async fn follow<T: 'static>(&self, call: Call<'static, T>) -> Result<T, ClientError> {
        let _cleared = Restore(self);
        call.on_progress(|update| self.progress(&update)).on_log(|message| self.log(&message)).await
    }

    /// Keeps the bar away from a form, until the guard is dropped.
    pub fn make_way(&self) -> Restore<'_> {
        *self.state() = State { bar: None, is_asking: true };
        Restore(self)
    }

    /// Whether progress is drawn in place, and not written as lines.
    pub fn has_bar(&self) -> bool {
        self.has_bar
    }

    pub fn clear(&self) {
        *self.state() = State::default();
    }

    pub fn progress(&self, update: &ProgressUpdate) {
        let message = self.safe(update.message.as_deref().unwrap_or_default());
        if !self.has_bar {
            let separator = if message.is_empty() { "" } else { ": " };
            return self.print(&format!("progress {}{separator}{message}", amount(update)));
        }
        let mut state = self.state();
        if !state.is_asking {
            state.bar.get_or_insert_with(Bar::new).show(update.fraction(), amount(update), message);
        }
    }

    pub fn log(&self, message: &LogMessage) {
        let style = match message.level {
            Level::Debug => Style::new().dimmed(),
            Level::Info | Level::Notice => AnsiColor::Blue.on_default(),
            Level::Warning => AnsiColor::Yellow.on_default(),
            _ => AnsiColor::Red.on_default(),
        };
        let logger = message.logger.as_ref().map(|name| format!(" {}:", self.safe(name))).unwrap_or_default();
        let data = match &message.data {
            Value::String(text) => self.safe(text),
            other => self.safe_json(other.clone()),
        };
        self.print(&format!("{style}[{}]{style:#}{logger} {data}", message.level));
    }

    pub fn frame(&self, direction: Direction, frame: &[u8]) {
        let arrow = match direction {
            Direction::Sent => "-->",
            Direction::Received => "<--",
        };
        let frame = match serde_json::from_slice(frame) {
            Ok(message) => self.safe_json(message),
            Err(_) => self.safe(&String::from_utf8_lossy(frame)),
        };
        let style = Style::new().dimmed();
        self.print(&format!("{style}{arrow} {frame}{style:#}"));
    }

    pub fn note(&self, note: &str) {
        self.print(&self.safe(note));
    }

    fn safe(&self, text: &str) -> String {
        text::line(&self.redactor.text(text))
    }

    fn safe_json(&self, mut value: Value) -> String {
        self.redactor.json(&mut value);
        text::json(&value.to_string())
    }

    fn print(&self, line: &str) {
        let write = || {
            let _stderr_is_closed = anstream::stderr().write_all(format!("{line}\n").as_bytes());
        };
        match &self.state().bar {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Leaves the screen with no bar and no form when it is dropped.
pub struct Restore<'a>(&'a Screen);

impl Drop for Restore<'_> {
    fn drop(&mut self) {
        self.0.clear();
    }
}

/// A percentage is shown only where there is a total.
fn amount(update: &ProgressUpdate) -> String {
    let round = |number: f64| if number.abs() < 1e12 { (number * 1e3).round() / 1e3 } else { number };
    let done = round(update.progress);
    match update.total.zip(update.fraction()) {
        Some((total, fraction)) => format!("{done}/{} ({}%)", round(total), round(fraction * 100.0).floor()),
        None => done.to_string(),
    }
}
