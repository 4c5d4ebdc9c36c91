//! What a payload would become, and at what cost, without storing anything.

use std::collections::BTreeMap;

use feedloom_proto::{self as proto, Submission, action::Action as Asked};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{Active, Hook, Plugin};
use crate::model::{
    Action, Activity, ActivityId, AppId, Content, DataEdit, Details, Draft, Error, Key, Patch,
    Record, Result, Term, Time, UserId, UserName, limits,
};
use crate::sandbox::{Fault, LogLine, Outcome};

/// Only this many of a payload's activities are rendered.
const RENDERED_ACTIVITIES: usize = 20;

/// A dry run of `normalize` and of every template.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Preview {
    pub actions: Vec<PreviewedAction>,
    /// Why the plugin, or else the host, would refuse the payload.
    pub rejection: Option<String>,
    #[serde(flatten)]
    pub trace: Trace,
}

/// One thing that the payload means.
#[derive(Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PreviewedAction {
    /// `publish`, `edit`, `retract`, `react` or `unreact`.
    pub action: String,
    /// The activity, the name of the one to retract, or the reaction.
    pub value: Value,
    /// By template, for the first 20 activities.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub rendered: BTreeMap<String, String>,
}

/// The calls that a dry run made.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Trace {
    /// One message per call that failed.
    pub failures: Vec<String>,
    pub calls: Vec<CallCost>,
    pub logs: Vec<LogLine>,
}

/// What one call used, beside what it was allowed.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct CallCost {
    /// A hook, or a template's name.
    pub call: String,
    pub fuel: u64,
    pub fuel_limit: u64,
    pub memory_bytes: usize,
    pub memory_limit_bytes: usize,
}

impl Trace {
    /// Notes a call, and returns its answer unless it failed.
    pub fn note<T>(&mut self, call: &str, outcome: Outcome<T>) -> Option<T> {
        let Outcome { result, budget, usage, logs } = outcome;
        self.logs.extend(logs);
        self.calls.push(CallCost {
            call: call.to_owned(),
            fuel: usage.fuel,
            fuel_limit: budget.fuel,
            memory_bytes: usage.memory_bytes,
            memory_limit_bytes: budget.memory_bytes,
        });
        let failed = |fault: Fault| self.failures.push(format!("`{call}` failed: {fault}"));
        result.map_err(failed).ok()
    }

    pub fn fuel(&self) -> u64 {
        self.calls.iter().map(|call| call.fuel).sum()
    }
}

impl Preview {
    /// Runs `plugin` on a payload. `active` supplies the templates that it lacks.
    pub async fn run(active: &Active, plugin: &Plugin, submission: Submission) -> Self {
        let mut preview = Self::default();
        let now = Time(submission.now);
        let cap = submission.query.get("to").cloned();
        let outcome = plugin.try_normalize(submission).await;
        let Some(normalized) = preview.trace.note(Hook::Normalize.as_str(), outcome) else {
            return preview;
        };
        preview.rejection = normalized.rejection;
        match describe_all(normalized.actions, cap.as_deref(), now) {
            Ok(actions) => preview.actions = actions,
            Err(error) => preview.rejection = Some(format!("the host refuses it: {error}")),
        }
        let published = preview.actions.iter_mut().filter(|action| action.action == "publish");
        for action in published.take(RENDERED_ACTIVITIES) {
            action.rendered = render_all(active, plugin, &action.value, &mut preview.trace).await;
        }
        preview
    }

    /// Everything but the cost and the logs: what two versions are compared by.
    pub fn result(&self) -> Value {
        match (&self.rejection, &self.trace.failures[..]) {
            (Some(reason), _) => json!({"rejection": reason}),
            (None, []) => json!({"actions": self.actions}),
            (None, failures) => json!({"actions": self.actions, "failures": failures}),
        }
    }
}

async fn render_all(
    active: &Active,
    plugin: &Plugin,
    activity: &Value,
    trace: &mut Trace,
) -> BTreeMap<String, String> {
    // As in a feed, templates are not shown the audience, nor a name in place of an id.
    let mut activity = activity.clone();
    if let Some(fields) = activity.as_object_mut() {
        fields.retain(|name, _| name != "audience" && name != "refers_to");
    }
    let context = json!({"activity": activity, "users": {}}).to_string();
    let mut rendered = BTreeMap::new();
    let own = plugin.package().templates.iter().map(|(name, format)| (name.as_str(), *format));
    let templates: BTreeMap<_, _> = active.templates().chain(own).collect();
    for (name, format) in templates {
        let outcome = plugin.try_render(name, format, &context).await;
        let text = match outcome.and_then(|outcome| trace.note(name, outcome)) {
            Some(text) => text,
            None => active.render(name, "", &context).await,
        };
        rendered.insert(name.to_owned(), text);
    }
    rendered
}

fn describe_all(
    actions: Vec<proto::Action>,
    cap: Option<&str>,
    now: Time,
) -> Result<Vec<PreviewedAction>> {
    if actions.len() > limits::INGEST_ACTIONS {
        return Err(Error::over_limit("actions", actions.len(), limits::INGEST_ACTIONS));
    }
    let cap = cap.map(Term::parse_cap).transpose()?;
    let describe = |(id, action)| describe(action, cap.as_deref(), ActivityId(id), now);
    (1..).zip(actions).map(describe).collect()
}

/// Checks an action as publishing would, as far as that needs no stored state.
fn describe(
    action: proto::Action,
    cap: Option<&[Term<UserName>]>,
    id: ActivityId,
    now: Time,
) -> Result<PreviewedAction> {
    let name =
        |name: &proto::ForeignName| json!({"actor": name.actor, "foreign_id": name.foreign_id});
    let reaction = |reaction: &proto::Reaction| {
        let activity = reaction.activity.as_ref().map(name);
        json!({"user": reaction.user, "kind": reaction.kind, "activity": activity})
    };
    let (action, value) = match (&action.action, Action::try_from(action.clone())?) {
        (Some(Asked::Publish(asked)), Action::Publish(mut draft)) => {
            draft.patch.cap_audience(cap);
            let spell = |terms: &Option<Vec<Term<UserName>>>, default: &[&str]| match terms {
                Some(terms) => terms.iter().map(Term::to_string).collect(),
                None => json!(default),
            };
            let Patch { to, except, .. } = &draft.patch;
            let audience = json!({"to": spell(to, &["public"]), "except": spell(except, &[])});
            let mut value = as_stored(*draft, id, now)?;
            value["audience"] = audience;
            let original = asked.refers_to.as_ref().map(|id| json!(id));
            if let Some(original) = original.or(asked.refers_to_foreign.as_ref().map(name)) {
                value["refers_to"] = original;
            }
            ("publish", value)
        }
        (Some(Asked::Edit(asked)), _) => {
            let mut value = as_stored(asked.clone().try_into()?, id, now)?;
            // Without an audience, an edit keeps the one it finds.
            value["audience"] =
                json!(asked.audience.as_ref().map(|it| json!({"to": it.to, "except": it.except})));
            ("edit", value)
        }
        (Some(Asked::Retract(retracted)), _) => ("retract", name(retracted)),
        (Some(Asked::React(given)), _) => ("react", reaction(given)),
        (Some(Asked::Unreact(given)), _) => ("unreact", reaction(given)),
        _ => return Err(Error::invalid("the action is empty")),
    };
    Ok(PreviewedAction { action: action.to_owned(), value, rendered: BTreeMap::new() })
}

/// The JSON object that the API would return for a new activity.
fn as_stored(draft: Draft, id: ActivityId, now: Time) -> Result<Value> {
    draft.check()?;
    let Draft { actor, kind, time, foreign_id, patch, .. } = draft;
    let details = Details {
        merge: patch.merge.flatten().map(|merge| merge.apply(None)).transpose()?,
        weight: patch.weight.unwrap_or(1.0),
        topics: patch.topics.unwrap_or_default(),
        expires: patch.expires.flatten(),
        ..Details::default()
    };
    let data = match patch.data {
        Some(DataEdit::Replace(data) | DataEdit::MergePatch(data)) => data,
        None => "{}".to_owned(),
    };
    let key = Key { time: time.map_or(now, |time| time.min(now)), id };
    let activity = Activity {
        record: Record::new(key, AppId::ADMIN, UserId::UNKNOWN, &kind, details),
        content: Content { actor: actor.to_string(), foreign_id, data },
    };
    let mut json = activity.open_json();
    json.push(b'}');
    serde_json::from_slice(&json).map_err(|cause| Error::invalid(format!("`data`: {cause}")))
}
