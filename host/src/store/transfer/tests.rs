//! Keeps export and erasure whole as the schema grows.

use std::collections::{BTreeMap, BTreeSet};

use super::all_tables;
use crate::store::dialect::{self, Location};
use crate::store::sql::sql;

/// Tables with code of their own in this module and in `erasure`, with the columns that it knows.
const BY_HAND: &[(&str, &str)] = &[
    ("users", "id name profile protected stamp"),
    ("apps", "id name settings stamp"),
    ("plugins", "name history stamp"),
    (
        "activities",
        "id app actor time kind foreign_id foreign_key original chain details stamp \
         audience_stamp deleted",
    ),
    ("contents", "id time stamp body"),
];

/// Tables that no export has, each with why that loses nothing and what erasure does.
const EXEMPT: &[(&str, &str)] = &[
    ("_sqlx_migrations", "about the schema"),
    ("head", "counters, which an export's header advances"),
    ("changes", "numbers only, and a new database starts a new log"),
    ("receipts", "hashes and ids, kept for a day"),
    ("outboxes", "rebuilt with activities; erasure deletes the user's"),
    ("counts", "rebuilt with what is counted; erasure corrects them"),
    ("expiries", "numbers only, rebuilt with activities"),
    ("erasures", "numbers only; an export leaves out the users who are being erased"),
    ("id_ranges", "numbers only, about restores into this database"),
];

#[tokio::test]
async fn every_table_and_column_is_exported_and_erased_or_exempt() {
    let folder = tempfile::tempdir().unwrap();
    let (pool, _) = dialect::open(&Location::Sqlite(folder.path().join("db")), 0).await.unwrap();
    let query = sql("SELECT tables.name, columns.name
         FROM sqlite_schema AS tables, pragma_table_info(tables.name) AS columns
         WHERE tables.type = 'table'");
    let mut schema = BTreeMap::<String, BTreeSet<String>>::new();
    for (table, column) in query.all(pool.db()).await.unwrap() {
        schema.entry(table).or_default().insert(column);
    }

    let described = all_tables().into_iter();
    let described = described.map(|table| (table.name, table.column_list().replace(',', "")));
    let by_hand = BY_HAND.iter().map(|(table, columns)| (*table, columns.to_string()));
    let mut covered: BTreeSet<_> = EXEMPT.iter().map(|(table, _)| table.to_string()).collect();
    for (table, columns) in described.chain(by_hand) {
        let columns: BTreeSet<_> = columns.split_whitespace().map(str::to_owned).collect();
        assert_eq!(schema.get(table), Some(&columns), "export must know each column of {table}");
        covered.insert(table.to_owned());
    }
    assert_eq!(
        schema.into_keys().collect::<BTreeSet<_>>(),
        covered,
        "describe a new table in store/transfer/tables.rs, or say here why it is exempt"
    );
}

#[tokio::test]
async fn erasure_finds_a_users_rows_by_an_index() {
    let folder = tempfile::tempdir().unwrap();
    let (pool, _) = dialect::open(&Location::Sqlite(folder.path().join("db")), 0).await.unwrap();
    for table in all_tables() {
        for column in table.user_columns().chain(table.hangs_on) {
            let plan =
                format!("EXPLAIN QUERY PLAN SELECT * FROM {} WHERE {column} = 1", table.name);
            let (.., plan): (i64, i64, i64, String) = sql(plan).one(pool.db()).await.unwrap();
            assert!(plan.starts_with("SEARCH"), "{}.{column} needs an index", table.name);
        }
    }
}
