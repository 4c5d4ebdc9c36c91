//! The write that follows, blocks, mutes and lists.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::outboxes::LATE_AFTER;
use super::sql::{insert, row, sql};
use super::transaction::Tx;
use super::value::{list, pairs};
use super::writer::Write;
use crate::model::RelationKind::{Block, Follow};
use crate::model::RelationState::{Active, Removed, Requested};
use crate::model::{
    Change, Code, Error, Relation, RelationKind, RelationState, Result, Stamp, Time, UserId,
    UserName,
};

/// Changes to relations, applied in order, all or none.
pub struct Relate {
    pub edges: Vec<Edge>,
    /// A follow of a protected user waits for their approval.
    pub needs_approval: bool,
    /// Skip, rather than refuse, a follow across a block.
    pub skip_blocked: bool,
    /// History that is moving in: it raises no notification.
    pub imported: bool,
}

#[derive(Clone, Debug)]
pub struct Edge {
    pub subject: UserName,
    pub object: UserName,
    pub kind: RelationKind,
    /// A list's name; otherwise empty.
    pub label: String,
    pub change: EdgeChange,
}

#[derive(Clone, Copy, Debug)]
pub enum EdgeChange {
    /// What is left out keeps its value; a new edge is dated now and has no closeness.
    Add {
        time: Option<Time>,
        closeness: Option<f64>,
    },
    /// Turns a follow request into a follow.
    Approve,
    Remove,
}

/// What came of one edge.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Related {
    Changed,
    Existing,
    Requested,
    /// The subject is the object, so nothing was done.
    Own,
    Blocked,
}

impl Related {
    /// How many there are of each, in the order of the variants.
    pub fn totals(outcomes: &[Self]) -> [i64; 5] {
        let mut totals = [0; 5];
        outcomes.iter().for_each(|outcome| totals[*outcome as usize] += 1);
        totals
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Row {
    state: RelationState,
    time: Time,
    closeness: f64,
}

type RowKey = (Relation, Box<str>);

impl Write for Relate {
    type Output = Vec<Related>;

    async fn apply_all(writes: &[&Self], tx: &mut Tx<'_>) -> Result<Vec<Result<Vec<Related>>>> {
        let mut graph = Neighbourhood::load(writes, tx).await?;
        let mut results = Vec::with_capacity(writes.len());
        for relate in writes {
            let bookmark = tx.bookmark();
            let result: Result<_> =
                relate.edges.iter().map(|edge| graph.apply(relate, edge, tx)).collect();
            let tentative = std::mem::take(&mut graph.tentative);
            match result {
                Ok(_) => graph.kept.extend(tentative),
                Err(_) => tx.rewind(bookmark),
            }
            results.push(result);
        }
        let rows = graph.kept.into_iter().map(|((relation, label), (row, stamp))| {
            let Relation { subject, object, kind } = relation;
            row![subject, object, kind, &*label, row.state, row.time, row.closeness, stamp]
        });
        let tail =
            "ON CONFLICT (subject, object, kind, label) DO UPDATE SET state = excluded.state,
                    time = excluded.time, closeness = excluded.closeness, stamp = excluded.stamp";
        insert(tx.connection, "relations", rows.collect(), tail).await?;
        Ok(results)
    }

    fn items(&self) -> usize {
        self.edges.len()
    }

    fn receipt(output: &Vec<Related>) -> Vec<i64> {
        Related::totals(output).to_vec()
    }
}

/// The relations between the pairs of users that a group of writes names.
#[derive(Default)]
struct Neighbourhood {
    loaded: HashMap<RowKey, Row>,
    /// Sorted, so that they are inserted in the table's order.
    kept: BTreeMap<RowKey, (Row, Stamp)>,
    tentative: HashMap<RowKey, (Row, Stamp)>,
    protected: HashSet<UserId>,
}

impl Neighbourhood {
    async fn load(writes: &[&Relate], tx: &mut Tx<'_>) -> Result<Self> {
        let edges: Vec<&Edge> = writes.iter().flat_map(|relate| &relate.edges).collect();
        tx.load_users(edges.iter().flat_map(|edge| [&*edge.subject, &*edge.object]).collect())
            .await?;
        let known =
            |edge: &&Edge| Some((tx.known_user(&edge.subject)?, tx.known_user(&edge.object)?));
        let mut both_ways: Vec<_> = edges
            .iter()
            .filter_map(known)
            .flat_map(|(one, two)| [(one, two), (two, one)])
            .collect();
        both_ways.sort_unstable();
        both_ways.dedup();

        let mut graph = Self::default();
        if writes.iter().any(|relate| relate.needs_approval) {
            let objects = list(edges.iter().filter_map(|edge| tx.known_user(&edge.object)));
            let query =
                sql("SELECT id FROM users WHERE id IN LIST($1) AND protected = 1").bind(objects);
            graph.protected = query.all(tx.db()).await?.into_iter().collect();
        }
        let rows: Vec<(_, _, _, String, _, _, _)> =
            sql("SELECT subject, object, kind, label, state, time, closeness
             FROM PAIRS($1) AS pair CROSS JOIN relations
             WHERE subject = pair.one AND object = pair.two AND state <> 0")
            .bind(pairs(both_ways))
            .all(tx.db())
            .await?;
        for (subject, object, kind, label, state, time, closeness) in rows {
            let key = (Relation { subject, object, kind }, label.into());
            graph.loaded.insert(key, Row { state, time, closeness });
        }
        Ok(graph)
    }

    fn get(&self, key: &RowKey) -> Option<Row> {
        let written = self.tentative.get(key).or_else(|| self.kept.get(key)).map(|(row, _)| row);
        written.or_else(|| self.loaded.get(key)).copied().filter(|row| row.state != Removed)
    }

    fn set(&mut self, key: RowKey, row: Row, is_news: bool, tx: &mut Tx<'_>) {
        let old = self.get(&key).map_or(Removed, |old| old.state);
        if key.0.kind == Follow {
            tx.notify_of_follow((key.0.subject, key.0.object), (old, row.state), is_news);
        }
        tx.log(Change::Relation { relation: key.0, old, new: row.state });
        self.tentative.insert(key, (row, tx.stamp()));
    }

    fn remove(&mut self, key: RowKey, tx: &mut Tx<'_>) -> Related {
        let Some(old) = self.get(&key) else { return Related::Existing };
        self.set(key, Row { state: Removed, closeness: 0.0, ..old }, false, tx);
        Related::Changed
    }

    fn apply(&mut self, relate: &Relate, edge: &Edge, tx: &mut Tx<'_>) -> Result<Related> {
        if edge.subject == edge.object && edge.kind != RelationKind::List {
            return Ok(Related::Own);
        }
        let mut number = |name| match edge.change {
            EdgeChange::Add { .. } => tx.user(name),
            EdgeChange::Approve | EdgeChange::Remove => tx.known_user(name).unwrap_or_default(),
        };
        let (subject, object) = (number(&edge.subject), number(&edge.object));
        let both_ways = |kind| {
            [(subject, object), (object, subject)]
                .map(|(subject, object)| (Relation { subject, object, kind }, Box::from("")))
        };
        let key = (Relation { subject, object, kind: edge.kind }, edge.label.as_str().into());
        let old = self.get(&key);
        let new = match (edge.change, old) {
            (EdgeChange::Remove, _) => return Ok(self.remove(key, tx)),
            (EdgeChange::Approve, None) => {
                let detail =
                    format!("`{}` has not asked to follow `{}`", edge.subject, edge.object);
                return Err(Error::not_found(detail));
            }
            (EdgeChange::Approve, Some(old)) if old.state == Active => old,
            (EdgeChange::Approve, Some(old)) => Row { state: Active, time: tx.now, ..old },
            (EdgeChange::Add { time, closeness }, _) => {
                if edge.kind == Follow
                    && both_ways(Block).iter().any(|block| self.get(block).is_some())
                {
                    let detail = format!(
                        "`{}` cannot follow `{}`: there is a block between them",
                        edge.subject, edge.object
                    );
                    return if relate.skip_blocked {
                        Ok(Related::Blocked)
                    } else {
                        Err(Error::new(Code::Blocked, detail))
                    };
                }
                let waits = edge.kind == Follow
                    && relate.needs_approval
                    && self.protected.contains(&object)
                    && old.is_none_or(|old| old.state == Requested);
                Row {
                    state: if waits { Requested } else { Active },
                    time: time.or(old.map(|old| old.time)).map_or(tx.now, |time| time.min(tx.now)),
                    closeness: closeness.or(old.map(|old| old.closeness)).unwrap_or(0.0),
                }
            }
        };
        if edge.kind == Block {
            both_ways(Follow).into_iter().for_each(|follow| _ = self.remove(follow, tx));
        }
        if old != Some(new) {
            let is_news = !relate.imported && new.time >= tx.now.minus(LATE_AFTER);
            self.set(key, new, is_news, tx);
        }
        Ok(match (old.map(|old| old.state), new.state) {
            (_, Requested) => Related::Requested,
            (Some(Active), _) => Related::Existing,
            _ => Related::Changed,
        })
    }
}
