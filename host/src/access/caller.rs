use std::sync::Arc;

use super::token::Claims;
use crate::model::{App, Error, Result, Scope, Time, UserName};

/// An app with one of its keys, or a user with a token that an app minted.
#[derive(Clone)]
pub struct Caller {
    pub app: Arc<App>,
    pub(super) key: u64,
    pub(super) token: Option<Box<Claims>>,
}

impl Caller {
    /// The app itself, for work that the host does in its name.
    pub fn of_app(app: Arc<App>) -> Self {
        Self { app, key: 0, token: None }
    }

    /// The one user that a token is good for.
    pub fn user(&self) -> Option<&UserName> {
        self.token.as_ref().map(|token| &token.sub)
    }

    pub fn token_expires(&self) -> Option<Time> {
        self.token.as_ref().map(|token| token.expires())
    }

    /// A first-party app's own backend. A user's token is never that, whoever minted it.
    pub fn is_first_party(&self) -> bool {
        self.app.settings.first_party && self.token.is_none()
    }

    pub fn has(&self, scope: Scope) -> bool {
        self.app.settings.scopes.contains(&scope)
            && self.token.as_ref().is_none_or(|token| token.scopes.contains(&scope))
    }

    pub fn require(&self, scope: Scope) -> Result<()> {
        if self.has(scope) {
            return Ok(());
        }
        let credential = if self.token.is_some() { "token" } else { "key" };
        Err(Error::forbidden(format!("this {credential} lacks the `{}` scope", scope.name())))
    }

    pub fn weight_cap(&self) -> f64 {
        let cap = self.app.settings.weight_cap();
        if self.token.is_some() { cap.min(1.0) } else { cap }
    }

    pub fn may_use_plugin(&self, name: &str) -> Result<()> {
        let settings = &self.app.settings;
        if settings.first_party || settings.plugins.iter().any(|given| given == name) {
            return Ok(());
        }
        Err(Error::forbidden(format!(
            "this app was not given the plugin `{name}`; ask the operator"
        )))
    }
}
