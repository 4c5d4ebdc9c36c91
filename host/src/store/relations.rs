//! Reading relations.

use super::Store;
use super::grants::scopes_in;
use super::sql::{integers, sql};
use super::value::{Integer, list};
use crate::model::{Reader, RelationKind, RelationState, Result, Stamp, Time, UserId};

/// Which of a user's relations to list.
pub struct Listing {
    pub kind: RelationKind,
    pub state: RelationState,
    pub label: String,
    /// Those who relate to the user, rather than those whom the user relates to.
    pub inward: bool,
}

pub struct Listed {
    pub user: UserId,
    pub time: Time,
    pub stamp: Stamp,
    pub closeness: f64,
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Box<[T]> {
    let mut items: Vec<_> = items.into_iter().collect();
    items.sort_unstable();
    items.dedup();
    items.into()
}

impl Store {
    /// All of one user's relations, as of one moment.
    pub async fn reader(&self, id: UserId) -> Result<Reader> {
        // Each row is a part of the reader, with its numbers aggregated, and a list's name.
        // Followers lie together, so a few are quicker to read than to look up one by one.
        let rows: Vec<(String, Option<String>, String)> = sql(
            "WITH some_followers AS (
                 SELECT subject FROM relations WHERE object = $1 AND kind = 1 AND state = 1 LIMIT 2000
             )
             SELECT 'own' || kind, string_agg(CAST(object AS TEXT), ' '), '' FROM relations
             WHERE subject = $1 AND state = 1 AND kind <> 4 GROUP BY kind
             UNION ALL SELECT 'own2', string_agg(CAST(subject AS TEXT), ' '), '' FROM relations
             WHERE object = $1 AND kind = 2 AND state = 1
             UNION ALL SELECT 'followers', string_agg(CAST(subject AS TEXT), ' '), '' FROM some_followers
             UNION ALL SELECT 'followers', string_agg(CAST(object AS TEXT), ' '), '' FROM relations AS own
             WHERE (SELECT count(*) FROM some_followers) = 2000
             AND subject = $1 AND kind = 1 AND state = 1 AND (
                 SELECT state FROM relations
                 WHERE subject = own.object AND object = $1 AND kind = 1 AND label = ''
             ) = 1
             UNION ALL SELECT 'close', string_agg(object || ' ' || CAST(round(closeness * 1000000) AS BIGINT), ' '), ''
             FROM relations WHERE subject = $1 AND kind = 1 AND state = 1 AND closeness > 0
             UNION ALL SELECT 'list', string_agg(CAST(subject AS TEXT), ' '), label FROM relations
             WHERE object = $1 AND kind = 4 AND state = 1 GROUP BY label
             UNION ALL SELECT 'hidden', string_agg(CAST(activity AS TEXT), ' '), '' FROM feedback
             WHERE reader = $1 AND hidden = 1
             UNION ALL SELECT 'grants', string_agg(app || ' ' || scopes, ' '), '' FROM grants
             WHERE grantor = $1",
        )
        .bind(id)
        .all(self.pool.db())
        .await?;
        let part = |wanted: &'static str| rows.iter().filter(move |(part, ..)| part == wanted);
        let numbers =
            |wanted| part(wanted).flat_map(|(_, numbers, _)| integers(numbers.as_deref()));
        let users = |wanted| sorted(numbers(wanted).map(UserId::from_i64));
        let paired = |wanted| {
            let mut numbers = numbers(wanted);
            sorted(std::iter::from_fn(move || Some((numbers.next()?, numbers.next()?))))
        };
        let lists = part("list").flat_map(|(_, owners, name)| {
            integers(owners.as_deref()).map(|owner| (UserId::from_i64(owner), name.as_str().into()))
        });
        let grants = paired("grants").into_iter().flat_map(|(app, scopes)| {
            scopes_in(scopes).map(move |scope| (Integer::from_i64(app), scope))
        });
        let closeness = paired("close")
            .into_iter()
            .map(|(user, millionths)| (UserId::from_i64(user), millionths as f32 / 1e6));
        let following = users("own1");
        let friends =
            users("followers").into_iter().filter(|user| following.binary_search(user).is_ok());
        Ok(Reader {
            id,
            anonymous: false,
            friends: friends.collect(),
            following,
            closeness: closeness.collect(),
            blocked: users("own2"),
            muted: users("own3"),
            lists: sorted(lists),
            hidden: sorted(numbers("hidden").map(Integer::from_i64)),
            grants: sorted(grants),
        })
    }

    /// The followers of each source, sorted, but no more than `limit` of any.
    pub async fn followers(
        &self,
        sources: &[UserId],
        limit: usize,
    ) -> Result<Vec<(UserId, Vec<UserId>)>> {
        let rows: Vec<(UserId, Option<String>)> =
            sql("SELECT source.value, (SELECT string_agg(CAST(subject AS TEXT), ' ') FROM (
                 SELECT subject FROM relations
                 WHERE object = source.value AND kind = 1 AND state = 1 LIMIT $2
             ) AS followers) FROM LIST($1) AS source")
            .bind(list(sources.iter().copied()))
            .bind(limit)
            .all(self.pool.db())
            .await?;
        let followers =
            |numbers: Option<&str>| sorted(integers(numbers).map(UserId::from_i64)).into();
        Ok(rows
            .into_iter()
            .map(|(source, numbers)| (source, followers(numbers.as_deref())))
            .collect())
    }

    /// One page of a user's relations, newest first, from just after `before`.
    pub async fn relations(
        &self,
        user: UserId,
        listing: &Listing,
        before: Option<(Time, Stamp)>,
        limit: usize,
    ) -> Result<Vec<Listed>> {
        let (own, other) =
            if listing.inward { ("object", "subject") } else { ("subject", "object") };
        let (time, stamp) = before.unwrap_or((Time(i64::MAX), Stamp(0)));
        let rows: Vec<(UserId, Time, Stamp, f64)> = sql(format!(
            "SELECT {other}, time, stamp, closeness FROM relations
             WHERE {own} = $1 AND kind = $2 AND state = $3 AND label = $4 AND (time, stamp) < ($5, $6)
             ORDER BY time DESC, stamp DESC LIMIT $7"
        ))
        .bind(user)
        .bind(listing.kind)
        .bind(listing.state)
        .bind(listing.label.as_str())
        .bind(time)
        .bind(stamp)
        .bind(limit)
        .all(self.pool.db())
        .await?;
        let listed = |(user, time, stamp, closeness)| Listed { user, time, stamp, closeness };
        Ok(rows.into_iter().map(listed).collect())
    }

    /// The names of a user's lists, each with its number of members.
    pub async fn lists(&self, owner: UserId) -> Result<Vec<(String, u64)>> {
        let query = sql("SELECT label, count(*) FROM relations
                         WHERE subject = $1 AND kind = 4 AND state = 1 GROUP BY label");
        Ok(sorted(query.bind(owner).all(self.pool.db()).await?).into())
    }
}
