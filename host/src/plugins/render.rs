//! Runs one plugin's templates in the sandboxed template engine.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use serde_json::json;

use super::{Format, Hook, Plugin, manifest::DEFAULT_MEMORY_MIB};
use crate::sandbox::{Code, Export, Fault, Instance, Lane, Outcome, Program, Share};

/// The templates that every kind has. The first of each format stands in for
/// a plugin's own template of that format.
pub(super) const STANDARD_TEMPLATES: [(&str, Format); 4] = [
    ("web", Format::Html),
    ("desktop", Format::Html),
    ("mobile", Format::Json),
    ("text", Format::Text),
];
const IDLE_INSTANCES: usize = 16;
const MAX_ERROR_CHARS: usize = 2000;

/// What is shown when even the fallback template fails.
pub(super) fn placeholder(format: Format) -> &'static str {
    match format {
        Format::Html => r#"<article class="unavailable">This item cannot be shown.</article>"#,
        Format::Json => r#"{"text":"This item cannot be shown."}"#,
        Format::Text => "This item cannot be shown.",
    }
}

/// One item's output.
#[derive(Clone, Debug)]
pub struct Rendered {
    pub text: String,
    /// The same input would give this again. False when a template was passed
    /// over only because it could not run just now: do not cache that.
    pub settled: bool,
}

/// Instances of the template engine that hold one plugin's parsed templates.
/// They outlive a call, because a template has no way to keep anything.
pub(super) struct Renderer {
    program: Program,
    idle: Mutex<Vec<Instance>>,
}

impl Renderer {
    pub fn new(
        engine: &Arc<Code>,
        files: &BTreeMap<String, String>,
        settings: &serde_json::Value,
    ) -> Self {
        let sources = json!({"templates": files, "settings": settings}).to_string();
        let budget = Hook::Render.budget(sources.len(), DEFAULT_MEMORY_MIB);
        let program = Program { code: engine.clone(), prelude: Some((sources.into(), budget)) };
        Self { program, idle: Mutex::default() }
    }

    /// Parses the templates, and says what is wrong with them.
    pub async fn check(&self) -> Result<(), String> {
        let Program { code, prelude } = self.program.clone();
        let (sources, budget) = prelude.unwrap_or_default();
        let (program, lane) = (
            Program { code, prelude: None },
            Lane::new(&Share::default(), Hook::Render.patience()),
        );
        let outcome = program.call(&mut None, &lane, Export::Load, sources.into(), budget).await;
        outcome.and_then(read_output).result.map(drop).map_err(|fault| match fault {
            Fault::Answer(reason) => reason,
            other => format!("parsing failed, as it does when blocks nest too deeply: {other}"),
        })
    }
}

impl Plugin {
    /// Runs one of this plugin's own templates, leaving no trace in its journal.
    /// `None` if it has none of that name and format.
    pub async fn try_render(
        &self,
        template: &str,
        format: Format,
        context: &str,
    ) -> Option<Outcome<String>> {
        self.package().templates.get(template).filter(|own| **own == format)?;
        let input = [template, ".", format.extension(), "\n", context].concat().into_bytes();
        let budget = Hook::Render.budget(input.len(), DEFAULT_MEMORY_MIB);
        let Renderer { program, idle } = &self.renderer;
        let mut instance = idle.lock().pop();
        let lane = self.lane(Hook::Render);
        let outcome = program.call(&mut instance, lane, Export::Render, input, budget).await;
        let mut idle = idle.lock();
        if idle.len() < IDLE_INSTANCES {
            idle.extend(instance);
        }
        Some(outcome.and_then(read_output))
    }
}

/// The engine answers a status byte, then its output or its error.
fn read_output(answer: Vec<u8>) -> Result<String, Fault> {
    let text = String::from_utf8_lossy(answer.get(1..).unwrap_or_default());
    match answer.first() {
        // Users' text must not become a terminal's or a mailer's commands.
        Some(0) => Ok(text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "")),
        _ => Err(Fault::Answer(text.chars().take(MAX_ERROR_CHARS).collect())),
    }
}
