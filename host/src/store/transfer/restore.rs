//! Restoring lines of an export. What this database already has, even as a tombstone, stands.

use foldhash::HashSet;
use serde::Deserialize;

use super::activities::{self, ActivityLine};
use super::apps::{AppLine, AppNames, PluginLine};
use super::ids::{self, Ids};
use super::line::ExportHeader;
use super::profiles::{self, UserLine};
use super::table::{Cell, Entry, Table, read};
use super::tables::all_tables;
use crate::model::{ActivityId, AppId, Error, Result, RowOutcome, Sieve};
use crate::store::sql::{insert_returning, sql};
use crate::store::transaction::Tx;
use crate::store::value::{Value, list};
use crate::store::writer::SingleWrite;
use crate::store::{Act, Store};

pub struct Restore {
    by: AppId,
    header: ExportHeader,
    own_origin: u64,
    renumber: bool,
    lines: Vec<Line>,
}

enum Line {
    User(UserLine),
    App(AppLine),
    Plugin(PluginLine),
    Activity(Box<ActivityLine>),
    Row(&'static Table, Vec<Cell>),
    Rejected(Error),
}

impl Line {
    fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Tagged {
            r#type: String,
        }
        Ok(match &*read::<Tagged>(text)?.r#type {
            "user" => Self::User(read::<UserLine>(text)?.checked()?),
            "app" => Self::App(read(text)?),
            "plugin" => Self::Plugin(read(text)?),
            "activity" => Self::Activity(read(text)?),
            other => {
                let table = all_tables().into_iter().find(|table| table.line == other);
                let unknown = || Error::invalid(format!("an export has no `type` {other:.60}"));
                let table = table.ok_or_else(unknown)?;
                Self::Row(table, table.parse(text)?)
            }
        })
    }

    /// Whether two lines are restored by the same statements.
    fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Row(one, _), Self::Row(other, _)) => one.line == other.line,
            (Self::User(_), Self::User(_)) | (Self::Activity(_), Self::Activity(_)) => true,
            _ => false,
        }
    }
}

impl Restore {
    pub fn new<'a>(
        store: &Store,
        by: AppId,
        (header, renumber): (ExportHeader, bool),
        lines: impl Iterator<Item = &'a str>,
    ) -> Self {
        let lines = lines.map(|line| Line::parse(line).unwrap_or_else(Line::Rejected)).collect();
        Self { by, header, own_origin: ids::origin(store.identity()), renumber, lines }
    }
}

/// What an export's ids and names of apps stand for here.
pub struct Context {
    pub ids: Ids,
    pub apps: AppNames,
}

impl SingleWrite for Restore {
    type Output = Vec<RowOutcome>;

    async fn apply(&self, tx: &mut Tx<'_>) -> Result<Vec<RowOutcome>> {
        let ids = Ids::reserve(tx, &self.header, self.own_origin, self.renumber).await?;
        let context = &mut Context { ids, apps: AppNames::load(tx).await? };
        let mut outcomes = Vec::with_capacity(self.lines.len());
        let runs: Vec<&[Line]> = self.lines.chunk_by(Line::is_like).collect();
        for run in runs {
            macro_rules! all {
                ($pattern:pat => $part:expr) => {
                    Vec::from_iter(run.iter().filter_map(|line| match line {
                        $pattern => Some($part),
                        _ => None,
                    }))
                };
            }
            outcomes.extend(match &run[0] {
                Line::User(_) => profiles::restore(tx, all!(Line::User(it) => it), context).await?,
                Line::App(app) => alone(app.restore(tx, context).await)?,
                Line::Plugin(plugin) => alone(plugin.restore(tx, context).await)?,
                Line::Activity(_) => {
                    activities::restore(tx, all!(Line::Activity(it) => &**it), context).await?
                }
                Line::Row(table, _) => {
                    restore_rows(tx, table, all!(Line::Row(_, it) => &it[..]), context).await?
                }
                Line::Rejected(error) => vec![error.clone().into()],
            });
        }
        let added = outcomes.iter().filter(|outcome| matches!(outcome, RowOutcome::Added)).count();
        let subject = format!("{added} records of an export from {}", self.header.time);
        Act { by: self.by, action: "import", subject }.apply(tx).await?;
        Ok(outcomes)
    }
}

fn alone(added: Result<bool>) -> Result<Vec<RowOutcome>> {
    let mut sieve = Sieve::default();
    let added = sieve.sift(added)?;
    Ok(sieve.join(added.map(outcome)))
}

pub fn outcome(added: bool) -> RowOutcome {
    if added { RowOutcome::Added } else { RowOutcome::Existing }
}

async fn restore_rows(
    tx: &mut Tx<'_>,
    table: &'static Table,
    rows: Vec<&[Cell]>,
    context: &mut Context,
) -> Result<Vec<RowOutcome>> {
    let (mut users, mut wanted) = (Vec::new(), Vec::new());
    for cell in rows.iter().copied().flatten() {
        match cell {
            Cell::User(name) => users.push(&**name),
            Cell::Activity(id) => wanted.extend(context.ids.activity(*id)),
            _ => {}
        }
    }
    tx.load_users(users).await?;
    let found = sql("SELECT id FROM activities WHERE id IN LIST($1)").bind(list(wanted));
    let mut here: HashSet<ActivityId> = found.all(tx.db()).await?.into_iter().collect();
    here.insert(ActivityId(0));

    let (mut sieve, mut entries) = (Sieve::default(), Vec::new());
    for cells in rows {
        let values = sieve.sift(values_of(cells, &here, tx, context).await)?;
        entries.extend(values.map(|values| Some(Entry { table, values: values? })));
    }
    let into = format!("{} ({})", table.name, table.column_list());
    let tail = format!("ON CONFLICT DO NOTHING RETURNING {}", table.key_text());
    let values = entries.iter().flatten().map(|entry| entry.values.clone()).collect();
    let new = insert_returning(tx.connection, &into, values, &tail).await?;
    let mut new: HashSet<String> = new.into_iter().collect();

    let (mut outcomes, mut added) = (Vec::new(), Vec::new());
    for entry in entries {
        let is_added = entry.as_ref().map(|entry| new.remove(&entry.key()));
        outcomes.push(is_added.map_or(RowOutcome::Unattached, outcome));
        added.extend(entry.filter(|_| is_added == Some(true)));
    }
    if !added.is_empty() {
        (table.effects)(tx, added, true).await?;
    }
    Ok(sieve.join(outcomes))
}

/// `None` if the row is about an activity that is not `here`.
async fn values_of(
    cells: &[Cell],
    here: &HashSet<ActivityId>,
    tx: &mut Tx<'_>,
    context: &mut Context,
) -> Result<Option<Vec<Value>>> {
    let mut values = Vec::with_capacity(cells.len());
    for cell in cells {
        values.push(match cell {
            Cell::User(name) => tx.user(name).into(),
            Cell::App(name) => context.apps.id(tx, name).await?.into(),
            Cell::Activity(id) => match context.ids.activity(*id)? {
                id if here.contains(&id) => id.into(),
                _ => return Ok(None),
            },
            Cell::Stamp(stamp) => context.ids.stamp(*stamp)?.into(),
            Cell::Ready(value) => value.clone(),
        });
    }
    Ok(Some(values))
}
