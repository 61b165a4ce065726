//! Puts a server's questions to the person at the terminal.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;

use serde_json::Value;
use sidetone::model::{ElicitAction, ElicitRequest, ElicitResult, Object};
use tokio::sync::{Mutex, mpsc};

use crate::schema::Schema;
use crate::screen::Screen;
use crate::text;

pub struct Forms {
    screen: Arc<Screen>,
    /// Locked for the whole of a form, so that forms take turns.
    terminal: Mutex<Option<Terminal>>,
}

impl Forms {
    pub fn new(screen: Arc<Screen>) -> Self {
        Self { screen, terminal: Mutex::default() }
    }

    pub async fn ask(&self, request: ElicitRequest) -> ElicitResult {
        if !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
            let message = &request.message;
            self.screen
                .note(&format!("declined the server's question, since there is no terminal to ask at: {message}"));
            return ElicitResult::new(ElicitAction::Decline);
        }
        let mut terminal = self.terminal.lock().await;
        let _no_bar = self.screen.make_way();
        let answer = terminal.get_or_insert_with(Terminal::open).answer(&request).await;
        answer.unwrap_or_else(|| {
            say("\n");
            ElicitResult::new(ElicitAction::Cancel)
        })
    }
}

/// Lines from stdin. Its methods give `None` at the end of input, which dismisses the form.
struct Terminal(mpsc::Receiver<Option<String>>);

impl Terminal {
    /// A read cannot be interrupted, so it has a thread that nobody waits for.
    fn open() -> Self {
        let (sender, lines) = mpsc::channel(1);
        std::thread::spawn(
            move || while sender.blocking_send(io::stdin().lines().next().and_then(Result::ok)).is_ok() {},
        );
        Self(lines)
    }

    async fn answer(&mut self, request: &ElicitRequest) -> Option<ElicitResult> {
        say(&format!("The server asks: {}\n", text::block(request.message.trim_end()).replace('\n', "\n  ")));
        let mut accepted = ElicitResult::new(ElicitAction::Accept);
        let question = if let Some(url) = &request.url {
            say(&format!("  {}\n", text::line(url)));
            "Will you open this page?"
        } else {
            say("(Ctrl-D dismisses the form.)\n");
            accepted.content = Some(self.fill(request.requested_schema.as_ref().unwrap_or(&Value::Null)).await?);
            "\nSend the answer?"
        };
        loop {
            match self.line(&format!("{question} [Y/n] ")).await?.trim().to_lowercase().as_str() {
                "" | "y" | "yes" => return Some(accepted),
                "n" | "no" => return Some(ElicitResult::new(ElicitAction::Decline)),
                _ => {}
            }
        }
    }

    async fn fill(&mut self, form: &Value) -> Option<Object> {
        let (form, mut content) = (Schema::new(form), Object::new());
        for name in form.property_names() {
            let field = Field { name, schema: form.property(name), is_required: form.required().contains(&name) };
            say(&format!("\n{}", field.introduction()));
            let value = loop {
                match field.read(&self.line(&field.prompt()).await?) {
                    Ok(value) => break value,
                    Err(expected) => say(&format!("  Expected {}.\n", text::line(&expected))),
                }
            };
            content.extend(value.map(|value| (name.to_owned(), value)));
        }
        Some(content)
    }

    async fn line(&mut self, prompt: &str) -> Option<String> {
        say(prompt);
        self.0.recv().await?
    }
}

fn say(text: &str) {
    let _stderr_is_closed = io::stderr().write_all(text.as_bytes());
}

struct Field<'a> {
    name: &'a str,
    schema: Schema<'a>,
    is_required: bool,
}

impl<'a> Field<'a> {
    fn is_list(&self) -> bool {
        self.schema.types() == ["array"]
    }

    fn choices(&self) -> Vec<(&'a Value, Option<&'a str>)> {
        if self.is_list() { self.schema.items().choices() } else { self.schema.choices() }
    }

    fn introduction(&self) -> String {
        let description = self.schema.get("description").and_then(Value::as_str).map(String::from);
        let choices = self.choices().into_iter().zip(1..).map(|((value, title), number)| {
            format!("  {number}) {}", title.map_or_else(|| spelling(value), String::from))
        });
        description.into_iter().chain(choices).map(|line| format!("  {}\n", text::line(&line))).collect()
    }

    fn prompt(&self) -> String {
        let hint = match self.schema.types()[..] {
            ["array"] => " (with commas between)",
            ["boolean"] => " (y/n)",
            ["integer" | "number"] => " (number)",
            _ => "",
        };
        let if_empty = match self.schema.get("default") {
            Some(default) => format!(" [{}]", spelling(default)),
            None if self.is_required => String::new(),
            None => " [optional]".to_owned(),
        };
        let title = self.schema.get("title").and_then(Value::as_str).filter(|_| !self.has_titled_choice());
        text::line(&format!("  {}{hint}{if_empty}: ", title.unwrap_or(self.name)))
    }

    /// Whether the first title in the schema is a choice's, and not the field's own.
    fn has_titled_choice(&self) -> bool {
        let title = self.schema.get("title").and_then(Value::as_str);
        self.schema.choices().iter().any(|(_, of_choice)| *of_choice == title)
    }

    /// The answer, `None` for a field that is left out, or what was expected.
    fn read(&self, typed: &str) -> Result<Option<Value>, String> {
        if typed.trim().is_empty() {
            let default = self.schema.get("default").cloned();
            return if default.is_none() && self.is_required { Err("an answer".into()) } else { Ok(default) };
        }
        let value = match (self.choices().is_empty(), self.is_list()) {
            (true, _) => self.schema.read(typed)?,
            (false, true) => typed.split(',').map(|choice| self.choose(choice)).collect::<Result<_, _>>()?,
            (false, false) => self.choose(typed)?,
        };
        self.check_bounds(&value).map(|()| Some(value))
    }

    /// A choice goes by its value, its title or its number.
    fn choose(&self, typed: &str) -> Result<Value, String> {
        let (choices, typed) = (self.choices(), typed.trim());
        let is_named = |name: &str| name.eq_ignore_ascii_case(typed);
        let named = choices.iter().find(|(value, title)| is_named(&spelling(value)) || title.is_some_and(is_named));
        let chosen = named.or_else(|| choices.get(typed.parse::<usize>().ok()?.checked_sub(1)?));
        chosen.map(|(value, _)| (*value).clone()).ok_or_else(|| format!("a choice from 1 to {}", choices.len()))
    }

    fn check_bounds(&self, value: &Value) -> Result<(), String> {
        let (size, least, most, unit) = match value {
            Value::Number(number) => (number.as_f64().unwrap_or_default(), "minimum", "maximum", ""),
            Value::String(text) => (text.chars().count() as f64, "minLength", "maxLength", " characters"),
            Value::Array(items) => (items.len() as f64, "minItems", "maxItems", " choices"),
            _ => return Ok(()),
        };
        let bound = |keyword| self.schema.get(keyword).and_then(Value::as_f64);
        match (bound(least), bound(most)) {
            (Some(least), _) if size < least => Err(format!("at least {least}{unit}")),
            (_, Some(most)) if size > most => Err(format!("at most {most}{unit}")),
            _ => Ok(()),
        }
    }
}

fn spelling(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(spelling).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(schema: Value, is_required: bool, typed: &str) -> Result<Option<Value>, String> {
        Field { name: "field", schema: Schema::new(&schema), is_required }.read(typed)
    }

    #[test]
    fn an_empty_answer_takes_the_default_or_leaves_an_optional_field_out() {
        assert_eq!(read(json!({ "type": "integer", "default": 3 }), true, ""), Ok(Some(json!(3))));
        assert_eq!(read(json!({ "type": "integer" }), false, " "), Ok(None));
        assert_eq!(read(json!({ "type": "integer" }), true, ""), Err("an answer".into()));
    }

    #[test]
    fn a_choice_goes_by_its_value_its_title_or_its_number() {
        let colours = json!({ "oneOf": [{ "const": "r", "title": "Red" }, { "const": "g", "title": "Green" }] });
        for typed in ["g", "green", "2"] {
            assert_eq!(read(colours.clone(), true, typed), Ok(Some(json!("g"))));
        }
        assert_eq!(read(colours.clone(), true, "0"), Err("a choice from 1 to 2".into()));
        assert_eq!(read(json!({ "type": "array", "items": colours }), true, "2, red"), Ok(Some(json!(["g", "r"]))));
    }

    #[test]
    fn an_answer_outside_its_bounds_is_asked_again() {
        assert_eq!(read(json!({ "type": "number", "maximum": 10 }), true, "11"), Err("at most 10".into()));
        assert_eq!(read(json!({ "type": "string", "minLength": 3 }), true, "éé"), Err("at least 3 characters".into()));
    }
}
