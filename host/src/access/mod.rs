//! Who is calling, and what they may do.

mod caller;
mod limiter;
mod meter;
mod session;
mod signature;
mod token;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use foldhash::HashMap;
use metrics::{Counter, counter};
use sha2::{Digest, Sha256};

pub use caller::Caller;
pub use limiter::{Allowance, Limiter};
pub use session::SESSION_LIFETIME;
pub use signature::verify_delivery;
pub use token::MAX_TOKEN_LIFETIME;

use crate::graph::Graph;
use crate::model::{
    App, AppId, Change, Code, Commit, Error, Result, Scope, Standing, Time, UserName, Webhook,
};
use crate::store::{AppKey, Store};
use token::{Claims, Signer};

pub struct Access {
    store: Store,
    graph: Arc<Graph>,
    admin_key_hash: Vec<u8>,
    signer: Signer,
    directory: ArcSwap<Directory>,
    standing: ArcSwap<Standing>,
}

/// Every app, key and webhook. There are few, so each node holds them all.
#[derive(Default)]
pub struct Directory {
    pub apps: HashMap<AppId, Arc<App>>,
    pub keys: Vec<AppKey>,
    pub webhooks: BTreeMap<u64, Arc<Webhook>>,
    by_hash: HashMap<Vec<u8>, usize>,
    by_id: HashMap<u64, usize>,
    /// The requests of each key's app.
    requests: Vec<Counter>,
}

/// A new secret key. It is shown once; only [`hash_key`] of it is stored.
pub fn new_key() -> String {
    format!("flk_{}", BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>()))
}

/// A key that only those who know `secret` can make.
pub fn key_from(secret: &[u8]) -> String {
    format!(
        "flk_{}",
        BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest([b"admin key", secret].concat()))
    )
}

pub fn hash_key(key: &str) -> [u8; 32] {
    Sha256::digest(key).into()
}

impl Access {
    pub async fn load(store: &Store, graph: &Arc<Graph>, admin_key: &str) -> Result<Self> {
        let standing = Standing {
            protected: store.protected_users().await?,
            erasing: store.erasing().await?,
            ..Standing::default()
        };
        let access = Self {
            store: store.clone(),
            graph: graph.clone(),
            admin_key_hash: hash_key(admin_key).into(),
            signer: Signer::new(&store.identity().secret)?,
            directory: ArcSwap::default(),
            standing: ArcSwap::from_pointee(standing),
        };
        access.reload_apps().await?;
        Ok(access)
    }

    /// It may be called again with the same commit if it fails.
    pub async fn apply(&self, commit: &Commit) -> Result<()> {
        let mut standing = self.standing();
        for change in &commit.changes {
            match change {
                Change::Erasure { user, .. } => {
                    _ = Arc::make_mut(&mut standing).erasing.insert(*user)
                }
                Change::Erased { user } => _ = Arc::make_mut(&mut standing).erasing.remove(user),
                _ => {}
            }
            if let Change::Profile { user, protected } = change
                && standing.protected.contains(user) != *protected
            {
                let users = &mut Arc::make_mut(&mut standing).protected;
                if *protected {
                    users.insert(*user)
                } else {
                    users.remove(user)
                };
            }
        }
        if !Arc::ptr_eq(&standing, &self.standing.load()) {
            self.standing.store(standing);
        }
        if commit.changes.contains(&Change::Apps) {
            self.reload_apps().await?;
        }
        Ok(())
    }

    async fn reload_apps(&self) -> Result<()> {
        let (mut apps, mut keys) = (self.store.apps().await?, self.store.app_keys().await?);
        let webhooks = self.store.webhooks().await?;
        apps.push(App::admin());
        let hash = self.admin_key_hash.clone();
        // Its id follows from the key, so that changing the key ends the tokens that it minted.
        let id = xxhash_rust::xxh3::xxh3_64(&Sha256::digest(
            [&self.store.identity().secret[..], &hash].concat(),
        )) >> 40;
        keys.push(AppKey { id, app: AppId::ADMIN, hash, created: Time(0), expires: None });
        let suspended =
            apps.iter().filter(|app| app.settings.suspended).map(|app| app.id).collect();
        self.standing.store(Arc::new(Standing { suspended, ..Standing::clone(&self.standing()) }));
        self.directory.store(Arc::new(Directory {
            apps: apps.into_iter().map(|app| (app.id, Arc::new(app))).collect(),
            webhooks: webhooks.into_iter().map(|hook| (hook.id, Arc::new(hook))).collect(),
            by_hash: keys
                .iter()
                .enumerate()
                .map(|(index, key)| (key.hash.clone(), index))
                .collect(),
            by_id: keys.iter().enumerate().map(|(index, key)| (key.id, index)).collect(),
            requests: (keys.iter())
                .map(|key| counter!("feedloom_app_requests_total", "app" => key.app.to_string()))
                .collect(),
            keys,
        }));
        Ok(())
    }

    pub fn standing(&self) -> Arc<Standing> {
        self.standing.load_full()
    }

    pub fn directory(&self) -> Arc<Directory> {
        self.directory.load_full()
    }

    /// The caller that a key or a user token stands for.
    pub fn authenticate(&self, credential: &str) -> Result<Caller> {
        let directory = self.directory.load();
        match directory.by_hash.get(&hash_key(credential)[..]) {
            Some(index) => directory.caller(*index, None),
            None if credential.matches('.').count() == 2 => self.authenticate_token(credential),
            None => Err(unknown_key()),
        }
    }

    /// A token lasts only as long as the key that minted it.
    pub fn authenticate_token(&self, token: &str) -> Result<Caller> {
        let (claims, directory) = (self.signer.verify(token)?, self.directory.load());
        let key = claims.key.parse().ok().and_then(|id| directory.by_id.get(&id));
        directory.caller(*key.ok_or_else(unknown_key)?, Some(claims))
    }

    /// A token for `user` with `scopes`, or else with all that the caller may do for them.
    pub async fn mint_token(
        &self,
        caller: &Caller,
        user: UserName,
        scopes: Option<Vec<Scope>>,
        lifetime: Duration,
    ) -> Result<(String, Time)> {
        if caller.user().is_some() {
            return Err(Error::forbidden("a user token cannot mint another; use the app's key"));
        }
        let (mut allowed, mut refusal) = (Vec::new(), None);
        for scope in scopes.as_deref().unwrap_or(&Scope::OF_USERS) {
            if !Scope::OF_USERS.contains(scope) {
                return Err(Error::invalid(
                    "`scopes` of a token are among publish, read and graph",
                ));
            }
            match self.may_act(caller, *scope, &user).await {
                Ok(()) => allowed.push(*scope),
                Err(error) if scopes.is_none() && error.is_refusal() => refusal = Some(error),
                Err(error) => return Err(error),
            }
        }
        if allowed.is_empty() {
            return Err(refusal.unwrap_or_else(|| Error::invalid("`scopes` must not be empty")));
        }
        let claims = Claims::new(user, caller.key, allowed, lifetime);
        Ok((self.signer.sign(&claims)?, claims.expires()))
    }

    /// Whether the caller may do what `scope` covers in `user`'s name.
    pub async fn may_act(&self, caller: &Caller, scope: Scope, user: &str) -> Result<()> {
        caller.require(scope)?;
        let app = &caller.app;
        if caller.user().is_some_and(|own| &**own != user) {
            return Err(Error::forbidden(format!("this token is for another user than `{user}`")));
        }
        if app.settings.first_party
            || app.owns(user)
            || Box::pin(self.graph.reader_named(user)).await?.granted(app.id, scope)
        {
            return Ok(());
        }
        Err(Error::forbidden(format!(
            "`{user}` has not granted `{}` to this app, and is not one of its own sources",
            scope.name()
        )))
    }
}

impl Directory {
    fn caller(&self, key: usize, token: Option<Claims>) -> Result<Caller> {
        self.requests.get(key).inspect(|requests| requests.increment(1));
        let key = self
            .keys
            .get(key)
            .filter(|key| key.expires.is_none_or(|expires| Time::now() < expires));
        let key = key.ok_or_else(unknown_key)?;
        Ok(Caller { key: key.id, token: token.map(Box::new), ..self.caller_of(key.app)? })
    }

    /// The app itself, unless it is suspended.
    pub fn caller_of(&self, app: AppId) -> Result<Caller> {
        let app = self.apps.get(&app).ok_or_else(unknown_key)?;
        if app.settings.suspended {
            return Err(Error::forbidden("this app is suspended; ask the operator"));
        }
        Ok(Caller::of_app(app.clone()))
    }
}

fn unknown_key() -> Error {
    Error::new(Code::Unauthenticated, "the key is unknown, expired or revoked")
}
