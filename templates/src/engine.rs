//! One plugin's templates, each escaped and checked as its format requires.

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};
use tera::{Context, Tera, Value};

use crate::{filters, html};

#[derive(Deserialize)]
struct Sources {
    templates: BTreeMap<String, String>,
    settings: serde_json::Value,
}

/// A Tera per format, so that no template includes text escaped for another.
#[derive(Default)]
pub struct Engine {
    formats: BTreeMap<&'static str, Tera>,
    cleaner: ammonia::Builder<'static>,
}

impl Engine {
    pub fn load(sources: &str) -> Result<Self, String> {
        let Sources { templates, settings } = serde_json::from_str(sources).map_err(text)?;
        let mut formats = BTreeMap::new();
        for format in ["html", "json", "txt"] {
            let mut tera = Tera::new();
            tera.autoescape_on([".html", ".json"]);
            tera.register_filter("date", filters::date);
            if format == "json" {
                tera.set_escape_fn(filters::escape_json);
                tera.register_filter("json", filters::json_value);
            } else {
                tera.register_filter("json", filters::json_text);
            }
            tera.global_context().insert("settings", &settings);
            let own = templates.iter().filter(|(file, _)| format_of(file) == format);
            tera.add_raw_templates(own).map_err(text)?;
            formats.insert(format, tera);
        }
        Ok(Self { formats, cleaner: html::cleaner() })
    }

    pub fn render(&self, file: &str, context: &str) -> Result<String, String> {
        let format = format_of(file);
        let tera = self.formats.get(format).ok_or("the templates are not loaded")?;
        let output = tera.render(file, &parse_context(context)?).map_err(text)?;
        let output = output.trim();
        match format {
            "html" => Ok(self.cleaner.clean(output).to_string()),
            "json" => match serde_json::from_str::<IgnoredAny>(output) {
                Ok(_) => Ok(output.to_owned()),
                Err(error) => Err(format!("the output of {file} is not JSON: {error}")),
            },
            _ => Ok(output.to_owned()),
        }
    }
}

fn parse_context(json: &str) -> Result<Context, String> {
    let fields: BTreeMap<String, serde_json::Value> = serde_json::from_str(json).map_err(text)?;
    let mut context = Context::new();
    for (name, value) in fields {
        match value.as_str() {
            // It is this engine's own output, in the same format.
            Some(output) if name == "original_rendered" => {
                context.insert_value(name, Value::safe_string(output));
            }
            _ => context.insert(name, &value),
        }
    }
    Ok(context)
}

fn format_of(file: &str) -> &str {
    file.rsplit_once('.').map_or("", |(_, format)| format)
}

fn text(error: impl ToString) -> String {
    error.to_string()
}
