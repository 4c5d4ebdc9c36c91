use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{AppId, Error, Result, check_text, limits};

/// A kind of thing that an app may do. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// Submit, edit and delete activities, reactions and comments.
    Publish = 1,
    /// Read feeds, profiles and relations.
    Read = 2,
    /// Change relations and profiles.
    Graph = 3,
    /// Deploy and manage the app's own plugins.
    Plugins = 4,
    /// Operate the server.
    Admin = 5,
}

impl Scope {
    pub const ALL: [Self; 5] = [Self::Publish, Self::Read, Self::Graph, Self::Plugins, Self::Admin];
    /// What can be done in a user's name, and so be granted by them.
    pub const OF_USERS: [Self; 3] = [Self::Publish, Self::Read, Self::Graph];

    pub fn name(self) -> &'static str {
        match self {
            Self::Publish => "publish",
            Self::Read => "read",
            Self::Graph => "graph",
            Self::Plugins => "plugins",
            Self::Admin => "admin",
        }
    }
}

/// What the operator decides about an app.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"name": "chess", "scopes": ["publish"], "prefix": "chess:"}))]
pub struct AppSettings {
    /// Unique. Plugins know the app by this name.
    #[schema(example = "chess")]
    pub name: String,
    pub scopes: Vec<Scope>,
    /// A first-party app may act for any user. Others need that user's grant.
    #[serde(default)]
    pub first_party: bool,
    /// The app may act for the users whose ids start with this: its own sources.
    #[serde(default)]
    #[schema(example = "chess:")]
    pub prefix: Option<String>,
    /// The plugins that a third-party app may submit through.
    #[serde(default)]
    pub plugins: Vec<String>,
    /// The cap on its activities' weights. By default 1, or 10 for a first-party app.
    #[serde(default)]
    pub max_weight: Option<f64>,
    /// Its requests a minute, those of its user tokens and webhooks included. 0 is no limit.
    /// By default `--app-rate-limit`, or no limit for a first-party app.
    #[serde(default)]
    pub rate_limit: Option<u32>,
    /// Requests a minute with one user's tokens. 0 is no limit. By default `--token-rate-limit`.
    #[serde(default)]
    pub token_rate_limit: Option<u32>,
    /// New activities a day for each actor. 0 is no limit. By default `--daily-quota`, or no limit
    /// for a first-party app's own key.
    #[serde(default)]
    pub daily_quota: Option<u32>,
    /// While true, its keys are refused and its activities are hidden.
    #[serde(default)]
    pub suspended: bool,
}

impl AppSettings {
    pub fn check(&self) -> Result<()> {
        check_text("`name`", &self.name, limits::NAME_BYTES)?;
        if let Some(prefix) = &self.prefix {
            check_text("`prefix`", prefix, limits::NAME_BYTES)?;
        }
        if self.max_weight.is_some_and(|weight| !(0.0..=limits::MAX_WEIGHT).contains(&weight)) {
            return Err(Error::invalid("`max_weight` must be from 0 to 10"));
        }
        Ok(())
    }

    pub fn weight_cap(&self) -> f64 {
        self.max_weight.unwrap_or(if self.first_party { limits::MAX_WEIGHT } else { 1.0 })
    }
}

#[derive(Clone, Debug)]
pub struct App {
    pub id: AppId,
    pub settings: AppSettings,
}

impl App {
    pub fn not_found() -> Error {
        Error::not_found("there is no app with this id; GET /v1/apps lists them")
    }

    /// Whether `user` is one of the app's own sources.
    pub fn owns(&self, user: &str) -> bool {
        self.settings.prefix.as_ref().is_some_and(|prefix| user.starts_with(prefix))
    }

    /// The app that the admin key stands for.
    pub fn admin() -> Self {
        let settings = AppSettings {
            name: "admin".to_owned(),
            scopes: Scope::ALL.to_vec(),
            first_party: true,
            prefix: None,
            plugins: Vec::new(),
            max_weight: None,
            rate_limit: None,
            token_rate_limit: None,
            daily_quota: None,
            suspended: false,
        };
        Self { id: AppId::ADMIN, settings }
    }
}
