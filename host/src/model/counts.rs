use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Deref;
use std::str::FromStr;
use std::sync::Arc;

use super::{Error, Result, check_text, limits};

/// A kind of reaction. It never needs escaping in JSON, and holds no separator of [`Counts`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ReactionKind(Box<str>);

impl ReactionKind {
    /// The kind that this one replaces.
    pub fn opposite(&self) -> Option<Self> {
        match &*self.0 {
            "up" => Some(Self("down".into())),
            "down" => Some(Self("up".into())),
            _ => None,
        }
    }

    /// These are accepted however many other kinds an activity has.
    pub fn is_standard(&self) -> bool {
        matches!(&*self.0, "like" | "up" | "down")
    }
}

impl FromStr for ReactionKind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        check_text("a reaction kind", text, limits::REACTION_KIND_BYTES)?;
        if text.contains(|c: char| c.is_whitespace() || "\"\\,".contains(c)) {
            Err(Error::invalid("a reaction kind must hold no space, comma, quote or backslash"))
        } else if [Counts::COMMENT, Counts::SHARE].contains(&text) {
            Err(Error::invalid(format!("`{text}` is counted by itself, and is no reaction kind")))
        } else {
            Ok(Self(text.into()))
        }
    }
}

impl Deref for ReactionKind {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// An activity's totals by kind, held as the members of a JSON object, ready for a page.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counts(Option<Arc<str>>);

impl Counts {
    pub const COMMENT: &str = "comment";
    pub const SHARE: &str = "share";

    /// The last total given for a kind counts. Zeros are left out.
    pub fn new<'a>(totals: impl IntoIterator<Item = (&'a str, u64)>) -> Self {
        let sorted: BTreeMap<_, _> = totals.into_iter().collect();
        let mut members = String::new();
        for (kind, total) in sorted.into_iter().filter(|(_, total)| *total > 0) {
            let _ = write!(members, ",\"{kind}\":{total}");
        }
        Self(members.get(1..).map(Arc::from))
    }

    pub fn with(&self, kind: &str, total: u64) -> Self {
        Self::new(self.iter().chain([(kind, total)]))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, u64)> {
        self.json_members().split(',').filter_map(|member| {
            let (kind, total) = member.rsplit_once(':')?;
            Some((kind.trim_matches('"'), total.parse().ok()?))
        })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Such as `"like":2,"share":1`.
    pub fn json_members(&self) -> &str {
        self.0.as_deref().unwrap_or_default()
    }

    /// Everything counted, less the `down` votes.
    pub fn engagement(&self) -> f32 {
        self.iter()
            .map(|(kind, total)| total as f32 * if kind == "down" { -1.0 } else { 1.0 })
            .sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn totals_are_sorted_and_vanish_at_zero() {
        let counts = Counts::new([("up", 3), (":+1:", 1)]).with("down", 1);
        assert_eq!(counts.json_members(), r#"":+1:":1,"down":1,"up":3"#);
        assert_eq!(counts.engagement(), 3.0);
        assert!(counts.with("up", 0).with("down", 0).with(":+1:", 0).is_empty());
    }
}
