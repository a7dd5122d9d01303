//! Undoes the wrappings that servers and models put around a tool call, guided by the tool's schema.
//!
//! A wrapping is undone only if it has one meaning. Broken JSON is never repaired and no value is guessed. Whatever is
//! not recognised is passed on as it came, for the strict reader that follows to refuse.

mod envelope;
mod json;
mod tags;
mod text;
mod values;

use serde_json::Value;

pub use text::{WrittenCall, calls_in};

/// A tool as its caller was shown it.
#[derive(Debug, Clone)]
pub struct ToolSpec {
    pub name: String,
    pub description: &'static str,
    /// The JSON Schema of its arguments.
    pub parameters: Value,
}

impl ToolSpec {
    /// The arguments that `sent` means, in the shape of the schema, or why it has no single meaning.
    pub fn unwrap_arguments(&self, sent: Value) -> Result<Value, String> {
        values::conformed(envelope::opened(sent, self)?, &self.parameters)
    }

    /// The same, for arguments that came as text. No text at all means no arguments.
    pub fn read_arguments(&self, text: &str) -> Result<Value, String> {
        if text.trim().is_empty() {
            return self.unwrap_arguments(Value::Object(Default::default()));
        }
        let text = json::unquoted(crate::wrapper::answer_text(text)?);
        let found = json::objects_in(&text)?;
        only_meaning(found.into_iter().map(|found| self.unwrap_arguments(found.object)))
    }

    /// Whether `name` is this tool's, perhaps with a namespace before it or a template's marker after it.
    fn is_called(&self, name: &str) -> bool {
        let name = name.trim();
        !name.contains(char::is_whitespace) && words(name).any(|word| word.eq_ignore_ascii_case(&self.name))
    }

    fn takes(&self, argument: &str) -> bool {
        self.parameters["properties"].get(argument).is_some()
    }
}

/// The one tool that `name` can mean, as `functions.submit_plan:0` means `submit_plan`.
pub fn tool_named<'a>(tools: &'a [ToolSpec], name: &str) -> Option<&'a ToolSpec> {
    only(tools.iter().filter(|tool| tool.is_called(name)))
}

/// The answer, if every one given is the same. Some servers send one call twice.
pub fn only_meaning(answers: impl IntoIterator<Item = Result<Value, String>>) -> Result<Value, String> {
    let mut answers = answers.into_iter();
    let first = answers.next().ok_or("the reply holds no JSON object")??;
    for other in answers {
        if other? != first {
            return Err("the reply holds more than one answer, and they differ".into());
        }
    }
    Ok(first)
}

/// The runs of characters that could be a tool's name. MCP hosts join a namespace to one with two underscores.
fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    let runs = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    runs.filter_map(|run| run.rsplit("__").next())
}

/// The item, if there is exactly one.
fn only<T>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    let first = items.next()?;
    items.next().is_none().then_some(first)
}
