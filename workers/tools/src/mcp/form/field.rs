//! One field of a server's form: how it is put to the user, and what their words mean for it.

use rmcp::model::ElicitationSchema;
use serde::Deserialize;
use serde_json::Value;

/// The answer that keeps a field's default, or leaves out one that is optional.
const SKIP: &str = "-";

pub(super) struct Field {
    pub(super) name: String,
    is_required: bool,
    schema: Schema,
}

/// The library has a type for each way of writing a field. This is all of them in one.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Schema {
    #[serde(rename = "type")]
    kind: Kind,
    title: Option<String>,
    description: Option<String>,
    default: Option<Value>,
    minimum: Option<f64>,
    maximum: Option<f64>,
    #[serde(rename = "enum")]
    values: Vec<String>,
    enum_names: Vec<String>,
    #[serde(alias = "anyOf")]
    one_of: Vec<Choice>,
    items: Option<Box<Schema>>,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Kind {
    #[default]
    String,
    Number,
    Integer,
    Boolean,
    Array,
}

#[derive(Clone, Deserialize)]
struct Choice {
    #[serde(rename = "const")]
    value: String,
    title: String,
}

/// The value, if the field is not left out. An error follows "it needs".
type Read = Result<Option<Value>, String>;

impl Field {
    pub(super) fn all_of(form: &ElicitationSchema) -> Vec<Self> {
        let mut fields = Vec::new();
        for (name, definition) in &form.properties {
            let schema = serde_json::to_value(definition).and_then(serde_json::from_value).unwrap_or_default();
            let is_required = form.required.iter().flatten().any(|required| required == name);
            fields.push(Self { name: name.clone(), is_required, schema });
        }
        fields.sort_by_key(|field| form.property_order.iter().flatten().position(|name| *name == field.name));
        fields
    }

    pub(super) fn yes_or_no(question: &str) -> Self {
        Self { name: question.into(), is_required: true, schema: Schema { kind: Kind::Boolean, ..Schema::default() } }
    }

    fn choices(&self) -> Vec<Choice> {
        let schema = self.schema.items.as_deref().unwrap_or(&self.schema);
        let mut choices = schema.one_of.clone();
        for (index, value) in schema.values.iter().enumerate() {
            choices.push(Choice { value: value.clone(), title: schema.enum_names.get(index).unwrap_or(value).clone() });
        }
        choices
    }

    /// What an answer must be.
    fn wanted(&self) -> String {
        let mut wanted = String::from(match self.schema.kind {
            Kind::String if self.choices().is_empty() => "some text",
            Kind::String => "one of the choices",
            Kind::Array => "any of the choices, with commas between them",
            Kind::Number => "a number",
            Kind::Integer => "a whole number",
            Kind::Boolean => "yes or no",
        });
        if let Some(minimum) = self.schema.minimum {
            wanted += &format!(", at least {minimum}");
        }
        if let Some(maximum) = self.schema.maximum {
            wanted += &format!(", at most {maximum}");
        }
        wanted
    }

    pub(super) fn question(&self) -> String {
        let mut text = format!("{} ({})", self.schema.title.as_ref().unwrap_or(&self.name), self.wanted());
        if let Some(description) = &self.schema.description {
            text += &format!(": {description}");
        }
        for (number, choice) in (1..).zip(self.choices()) {
            text += &format!("\n{number}. {}", choice.title);
        }
        match &self.schema.default {
            Some(default) => text += &format!("\nAnswer `{SKIP}` for {default}."),
            None if !self.is_required => text += &format!("\nAnswer `{SKIP}` to leave it out."),
            None => {}
        }
        text
    }

    /// What it means if the user only agrees, as with `skein approve` or an editor's "Yes".
    pub(super) fn on_approval(&self) -> Read {
        if self.schema.kind == Kind::Boolean { Ok(Some(true.into())) } else { self.read(SKIP) }
    }

    pub(super) fn read(&self, words: &str) -> Read {
        if words == SKIP {
            let may_skip = self.schema.default.is_some() || !self.is_required;
            return if may_skip { Ok(self.schema.default.clone()) } else { Err(self.wanted()) };
        }
        let is_in_range = |number: f64| {
            number.is_finite()
                && self.schema.minimum.is_none_or(|minimum| number >= minimum)
                && self.schema.maximum.is_none_or(|maximum| number <= maximum)
        };
        let value = match self.schema.kind {
            Kind::String if self.choices().is_empty() => Some(words.into()),
            Kind::String => self.chosen(words),
            Kind::Array => words.split(',').map(|word| self.chosen(word.trim())).collect(),
            Kind::Number => words.parse::<f64>().ok().filter(|number| is_in_range(*number)).map(Value::from),
            Kind::Integer => words.parse::<i64>().ok().filter(|number| is_in_range(*number as f64)).map(Value::from),
            Kind::Boolean => match &*words.to_lowercase() {
                "y" | "yes" | "true" => Some(true.into()),
                "n" | "no" | "false" => Some(false.into()),
                _ => None,
            },
        };
        value.map(Some).ok_or_else(|| self.wanted())
    }

    /// A choice is named by its title or its value, or else by its number.
    fn chosen(&self, word: &str) -> Option<Value> {
        let choices = self.choices();
        let is_named = |choice: &&Choice| choice.title.eq_ignore_ascii_case(word) || choice.value == word;
        let numbered = || choices.get(word.parse::<usize>().ok()?.checked_sub(1)?);
        choices.iter().find(is_named).or_else(numbered).map(|choice| choice.value.as_str().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[track_caller]
    fn check(field: Value, words: &str, want: Option<Value>) {
        let form = json!({ "type": "object", "properties": { "f": field }, "required": ["f"] });
        let fields = Field::all_of(&serde_json::from_value(form).unwrap());
        assert_eq!(fields[0].read(words).ok().flatten(), want);
    }

    #[test]
    fn words_become_a_value_of_the_fields_type() {
        check(json!({ "type": "string" }), "7", Some(json!("7")));
        check(json!({ "type": "string" }), "-", None);
        check(json!({ "type": "integer", "default": 3 }), "-", Some(json!(3)));
        check(json!({ "type": "integer", "maximum": 9 }), "10", None);
        check(json!({ "type": "number" }), "NaN", None);
        check(json!({ "type": "boolean" }), "No", Some(json!(false)));
        check(json!({ "type": "string", "enum": ["2", "1"] }), "1", Some(json!("1")));
        check(json!({ "type": "string", "oneOf": [{ "const": "r", "title": "Red" }] }), "red", Some(json!("r")));
        let several = json!({ "type": "array", "items": { "type": "string", "enum": ["a", "b"] } });
        check(several.clone(), "2, a", Some(json!(["b", "a"])));
        check(several, "a, c", None);
    }
}
