use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{ActivityChange, Audience, Counts, Details, Reader, Record, Term};

/// What an activity was before a change, so that only those who could see it hear that it is gone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Former {
    /// Lists are named by a hash, as the log holds nothing that a user wrote.
    audience: Audience,
    pub was_shared: bool,
}

impl Former {
    pub fn of(record: &Record) -> Self {
        Self {
            audience: with_lists_renamed(&record.details().audience, disguise),
            was_shared: record.counts().iter().any(|(kind, _)| kind == Counts::SHARE),
        }
    }
}

impl ActivityChange {
    /// Enough of the activity as it was to judge whether `reader` could see it, apart from its
    /// original and its expiry.
    pub fn former_record(&self, reader: &Reader) -> Option<Record> {
        let audience = with_lists_renamed(&self.former.as_ref()?.audience, |disguised| {
            let own = reader.lists.iter().filter(|(owner, _)| *owner == self.actor);
            let mut names = own.map(|(_, name)| name);
            names.find(|name| *disguise(name) == *disguised).cloned().unwrap_or_default()
        });
        let details = Details { audience, ..Details::default() };
        Some(Record::new(self.key, self.app, self.actor, "", details))
    }
}

fn disguise(list: &str) -> Box<str> {
    format!("{:x}", xxh3_64(list.as_bytes())).into()
}

fn with_lists_renamed(audience: &Audience, rename: impl Fn(&str) -> Box<str>) -> Audience {
    let term = |term: &Term| match term {
        Term::List(name) => Term::List(rename(name)),
        other => other.clone(),
    };
    Audience {
        to: audience.to.iter().map(term).collect(),
        except: audience.except.iter().map(term).collect(),
    }
}
