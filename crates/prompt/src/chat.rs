use std::collections::BTreeMap;

use anyhow::Result;
use minijinja::{Environment, Error, ErrorKind, Value};
use spillway_study::{Message, input_error};

/// What templates see as today. A moving date would change every prompt overnight.
const PINNED_DATE: jiff::civil::DateTime = jiff::civil::datetime(2024, 7, 26, 0, 0, 0, 0);

/// A chat template, rendered as Transformers renders it.
pub struct ChatTemplate {
    environment: Environment<'static>,
}

impl ChatTemplate {
    pub fn new(source: String, variables: BTreeMap<String, Value>) -> Result<Self> {
        let invalid = |message: String| Error::new(ErrorKind::InvalidOperation, message);
        let mut environment = Environment::new();
        environment.set_trim_blocks(true);
        environment.set_lstrip_blocks(true);
        environment
            .set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment
            .add_function("raise_exception", move |message: String| Err::<(), _>(invalid(message)));
        environment.add_function("strftime_now", move |format: &str| {
            jiff::fmt::strtime::format(format, PINNED_DATE)
                .map_err(|error| invalid(error.to_string()))
        });
        // The built-in filter escapes HTML.
        environment.add_filter("tojson", move |value: Value| {
            serde_json::to_string(&value).map_err(|error| invalid(error.to_string()))
        });
        for (name, value) in variables {
            environment.add_global(name, value);
        }
        (environment.add_template_owned("chat", source))
            .map_err(|error| input_error!("the model's chat template does not parse: {error}"))?;
        Ok(Self { environment })
    }

    /// The chat's text, with the assistant's turn opened.
    pub fn render(&self, messages: &[Message]) -> Result<String> {
        let chat = minijinja::context! { messages, add_generation_prompt => true };
        let rendered = self.environment.get_template("chat")?.render(chat);
        Ok(rendered.map_err(|error| input_error!("the model's chat template refused: {error}"))?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(source: &str) -> Result<String> {
        let variables = BTreeMap::from([("bos_token".to_owned(), Value::from("<s>"))]);
        let message = Message { role: "user", content: " a < b {{ 1 }} ".to_owned() };
        ChatTemplate::new(source.to_owned(), variables)?.render(&[message])
    }

    #[test]
    fn templates_get_what_transformers_gives_them() {
        let source = "{{ bos_token }}{{ strftime_now('%d %b %Y') }}\n  {% for m in messages %}\n\
            {{ m.content.strip() | tojson }}{% break %}{% endfor %}\n\
            {% if add_generation_prompt and tools is not defined %}>{% endif %}";
        assert_eq!(render(source).unwrap(), "<s>26 Jul 2024\n\"a < b {{ 1 }}\">");
    }

    #[test]
    fn a_template_can_refuse_a_chat_in_its_own_words() {
        let error = render("{{ raise_exception('No system role') }}").unwrap_err();
        assert!(error.to_string().contains("No system role"));
    }
}
