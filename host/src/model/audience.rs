use std::fmt::{self, Display};
use std::str::FromStr;

use feedloom_proto as proto;
use serde::{Deserialize, Serialize};

use super::{Error, Result, UserId, check_text, limits};

/// One term of an audience. `U` is how users are named: by the caller's id or by ours.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Term<U = UserId> {
    Public,
    Followers,
    Friends,
    User(U),
    List(Box<str>),
    Feed(U),
}

/// Who may see an activity: anyone that a `to` term names and no `except` term does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Audience<U = UserId> {
    pub to: Vec<Term<U>>,
    pub except: Vec<Term<U>>,
}

impl<U> Term<U> {
    pub fn user(&self) -> Option<&U> {
        match self {
            Self::User(user) | Self::Feed(user) => Some(user),
            _ => None,
        }
    }

    /// The same term with its user named another way; `None` if `rename` knows no such user.
    pub fn rename<V>(&self, rename: impl FnOnce(&U) -> Option<V>) -> Option<Term<V>> {
        Some(match self {
            Self::Public => Term::Public,
            Self::Followers => Term::Followers,
            Self::Friends => Term::Friends,
            Self::List(name) => Term::List(name.clone()),
            Self::User(user) => Term::User(rename(user)?),
            Self::Feed(user) => Term::Feed(rename(user)?),
        })
    }
}

impl<U: FromStr<Err = Error> + Clone + Eq + std::hash::Hash> Term<U> {
    /// Parses a list of terms, dropping repeats.
    pub fn parse_all(terms: &[impl AsRef<str>]) -> Result<Vec<Self>> {
        if terms.len() > limits::AUDIENCE_TERMS {
            return Err(Error::over_limit("audience terms", terms.len(), limits::AUDIENCE_TERMS));
        }
        let distinct: Result<indexmap::IndexSet<Self>> =
            terms.iter().map(|term| term.as_ref().parse()).collect();
        Ok(distinct?.into_iter().collect())
    }

    /// The terms of an ingest's `?to=`.
    pub fn parse_cap(terms: &str) -> Result<Vec<Self>> {
        Self::parse_all(&terms.split(',').collect::<Vec<_>>()).map_err(|error| error.at("to"))
    }

    /// Terms that name nobody outside either `terms` or `cap`.
    pub fn within(terms: &[Self], cap: &[Self]) -> Vec<Self> {
        let covers = |wide: &[Self], term: &Self| {
            wide.contains(term)
                || wide.contains(&Self::Public)
                || (*term == Self::Friends && wide.contains(&Self::Followers))
        };
        let mut kept: Vec<_> = terms.iter().filter(|term| covers(cap, term)).cloned().collect();
        for term in cap {
            if covers(terms, term) && !covers(&kept, term) {
                kept.push(term.clone());
            }
        }
        kept
    }
}

impl<U: FromStr<Err = Error>> FromStr for Term<U> {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match (text, text.split_once(':')) {
            ("public", _) => Ok(Self::Public),
            ("followers", _) => Ok(Self::Followers),
            ("friends", _) => Ok(Self::Friends),
            (_, Some(("user", user))) => user.parse().map(Self::User),
            (_, Some(("feed", user))) => user.parse().map(Self::Feed),
            (_, Some(("list", name))) => check_text("a list name", name, limits::NAME_BYTES)
                .map(|()| Self::List(name.into())),
            _ => Err(Error::invalid(format!(
                "`{text:.60}` is not an audience term; \
                 use public, followers, friends, user:ID, list:NAME or feed:ID"
            ))),
        }
    }
}

impl<U: Display> Display for Term<U> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Public => formatter.write_str("public"),
            Self::Followers => formatter.write_str("followers"),
            Self::Friends => formatter.write_str("friends"),
            Self::User(user) => write!(formatter, "user:{user}"),
            Self::List(name) => write!(formatter, "list:{name}"),
            Self::Feed(user) => write!(formatter, "feed:{user}"),
        }
    }
}

impl<U> Default for Audience<U> {
    fn default() -> Self {
        Self { to: vec![Term::Public], except: Vec::new() }
    }
}

impl<U> Audience<U> {
    /// Public, without exceptions.
    pub fn is_open(&self) -> bool {
        matches!(self.to[..], [Term::Public]) && self.except.is_empty()
    }

    pub fn users(&self) -> impl Iterator<Item = &U> {
        self.to.iter().chain(&self.except).filter_map(Term::user)
    }

    /// The terms as text, with each user as `spell` has it. Unknown users are left out.
    pub fn spelt<V: Display>(&self, spell: impl Fn(&U) -> Option<V>) -> proto::Audience {
        let spelt = |terms: &[Term<U>]| {
            terms.iter().filter_map(|term| Some(term.rename(&spell)?.to_string())).collect()
        };
        proto::Audience { to: spelt(&self.to), except: spelt(&self.except) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::UserName;

    fn capped(terms: &[&str], cap: &[&str]) -> Vec<String> {
        let parse = |terms| Term::<UserName>::parse_all(terms).unwrap();
        Term::within(&parse(terms), &parse(cap)).iter().map(Term::to_string).collect()
    }

    #[test]
    fn a_cap_only_ever_narrows() {
        assert_eq!(capped(&["public", "feed:g"], &["public"]), ["public", "feed:g"]);
        assert_eq!(capped(&["public", "feed:g"], &["followers"]), ["followers"]);
        assert_eq!(capped(&["followers"], &["friends", "user:b"]), ["friends"]);
        assert_eq!(capped(&["friends"], &["followers"]), ["friends"]);
        assert_eq!(capped(&["user:a"], &["public"]), ["user:a"]);
        assert!(capped(&["user:a"], &["followers"]).is_empty());
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn any_term_that_parses_is_spelt_as_it_was_given(text in "(user:|feed:|list:|pub)?.{0,9}") {
            if let Ok(term) = text.parse::<Term<UserName>>() {
                assert_eq!(term.to_string(), text);
            }
        }
    }
}
