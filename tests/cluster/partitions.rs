//! Content is partitioned by month.

use super::engines::psql;
use super::*;

const DAY_SECONDS: i64 = 86_400;

fn partition_of(url: &str, id: &str) -> String {
    psql(url, &format!("SELECT tableoid::regclass FROM contents WHERE id = {id}"))
}

fn named_for(time: &str) -> String {
    format!("contents_{}", time[..7].replace('-', "_"))
}

fn exists(url: &str, table: &str) -> bool {
    psql(url, &format!("SELECT to_regclass('{table}')")) == table
}

#[test]
fn retention_drops_the_months_that_it_has_passed() {
    needs_engines!();
    let mut server = Server::builder().cluster(1).start();
    let url = server.database.as_ref().unwrap().url.clone();
    let times = [1, 200, 2_000].map(|days| ago(days * DAY_SECONDS));
    let ids = times.each_ref().map(|time| server.say_with("b", "text", json!({"time": time})));
    assert_eq!(
        ids.each_ref().map(|id| partition_of(&url, id)),
        [named_for(&times[0]), named_for(&times[1]), "contents_earlier".into()]
    );

    server.reconfigure(|settings| settings.set("retention", "90d"));
    server.restart();
    wait_until("the month is dropped", || !exists(&url, &named_for(&times[1])));
    assert_eq!(server.activities_of("b").ids(), ids[..1]);
    server.say_with("b", "a month that is gone still takes writes", json!({"time": times[1]}));
}

#[test]
fn months_that_began_while_no_node_ran_get_their_partitions() {
    needs_engines!();
    let mut server = Server::builder().cluster(1).start();
    let url = server.database.as_ref().unwrap().url.clone();
    let time = ago(40 * DAY_SECONDS);
    let (month, start) = (named_for(&time), format!("{}-01T00:00:00Z", &time[..7]));
    let months = format!(
        "SELECT string_agg(relname, ', ') FROM pg_class
         WHERE relispartition AND relkind = 'r' AND relname >= '{month}' AND relname <> 'contents_earlier'"
    );
    psql(
        &url,
        &format!(
            "DROP TABLE {}; CREATE TABLE contents_later PARTITION OF contents
             FOR VALUES FROM ({}) TO (MAXVALUE)",
            psql(&url, &months),
            parse_time(&start.into())
        ),
    );
    let id = server.say_with("b", "stray", json!({"time": time}));

    server.restart();
    wait_until("the content is in its month", || partition_of(&url, &id) == month);
    assert!(exists(&url, &named_for(&from_now(27 * DAY_SECONDS))));
    assert_eq!(server.activities_of("b").texts(), ["stray"]);
}
