use feedloom_proto::Kept;

use super::{
    guest::{CRASH, LOOP, repeat},
    *,
};
use crate::sandbox::{Fault, Level, MIB};

/// A filter that runs `body` and keeps the first candidate.
fn doing(body: &str) -> Guest {
    Guest::new("probe").answers("filter", body, &Kept { indexes: vec![0] })
}

async fn filter(plugin: &Arc<Plugin>, candidates: usize) -> Result<Vec<u32>, Fault> {
    plugin.session().filter(&mut window(candidates)).await.map_err(|failure| failure.fault)
}

#[tokio::test]
async fn a_long_loop_finishes_and_an_endless_one_runs_out_of_fuel() {
    assert_eq!(filter(&plugin(doing(&repeat(1_000_000, ""))), 1).await, Ok(vec![0]));
    assert!(matches!(filter(&plugin(doing(LOOP)), 1).await, Err(Fault::Fuel(_))));
}

#[tokio::test]
async fn a_start_function_spends_the_calls_fuel() {
    let endless = doing("").item("(func $start (loop (br 0))) (start $start)");
    assert!(matches!(filter(&plugin(endless), 1).await, Err(Fault::Fuel(_))));
}

#[tokio::test]
async fn fuel_scales_with_the_input() {
    let costly = plugin(doing(&repeat(3_000_000, "")));
    assert!(matches!(filter(&costly, 1).await, Err(Fault::Fuel(_))));
    assert_eq!(filter(&costly, 1000).await, Ok(vec![0]));
}

#[tokio::test]
async fn memory_grows_to_the_manifests_limit_and_no_further() {
    let taking = |mib: usize| doing(&format!("(drop (memory.grow (i32.const {})))", mib * 16));
    assert_eq!(filter(&plugin(taking(31)), 1).await, Ok(vec![0]));
    assert!(matches!(filter(&plugin(taking(33)), 1).await, Err(Fault::Memory(_))));
    assert_eq!(filter(&plugin(taking(33).manifest("memory_mib = 64")), 1).await, Ok(vec![0]));
}

#[tokio::test]
async fn recursion_is_stopped_before_the_hosts_stack_ends() {
    let nesting = |depth: u32| {
        doing(&format!("(call $down (i32.const {depth}))")).item(
            "(func $down (param i32)
               (if (local.get 0) (then (call $down (i32.sub (local.get 0) (i32.const 1))))))",
        )
    };
    assert_eq!(filter(&plugin(nesting(2_000)), 1).await, Ok(vec![0]));
    assert_eq!(filter(&plugin(nesting(1_000_000)), 1).await, Err(Fault::Stack));
}

#[tokio::test]
async fn a_huge_answer_is_refused_unread() {
    let all = Kept { indexes: (0..1000).collect() };
    let keeps_all = plugin(Guest::new("probe").answers("filter", "", &all));
    assert_eq!(filter(&keeps_all, 1000).await, Ok(all.indexes));
    let huge = format!("(drop (memory.grow (i32.const 32))) (i64.const {})", 2 * MIB);
    let huge = plugin(Guest::new("probe").hook("filter", &huge));
    assert!(matches!(filter(&huge, 1000).await, Err(Fault::Output(_))));
}

#[tokio::test]
async fn a_flood_of_logs_is_cut_short_but_keeps_the_error_that_ends_it() {
    let logging = |lines| {
        let flood = repeat(lines, "(call $log (i32.const 1) (i32.const 0) (i32.const 100000))");
        doing(&format!("{flood} (call $log (i32.const 3) (i32.const 0) (i32.const 4))"))
            .item(r#"(data (i32.const 0) "boom")"#)
    };
    let modest = plugin(logging(10));
    filter(&modest, 1).await.unwrap();
    assert_eq!(modest.journal.logs(true).len(), 11);
    assert!(modest.journal.logs(false).is_empty(), "a read hook's logs are not the owner's");

    let flooding = plugin(logging(100_000));
    filter(&flooding, 1).await.unwrap();
    let logs = flooding.journal.logs(true);
    assert_eq!(logs.len(), 34, "the attempt that was started again logs nothing");
    assert!(logs.iter().all(|entry| entry.message.len() <= 2048));
    assert_eq!((logs[32].level, logs[32].message.as_str()), (Level::Error, "boom"));
    assert!(logs[33].message.starts_with("99968 more lines"));
    for _ in 0..20 {
        filter(&flooding, 1).await.unwrap();
    }
    assert_eq!(flooding.journal.logs(true).len(), 500);
}

#[tokio::test]
async fn nothing_is_remembered_between_requests() {
    let crashes_if_it_remembers = plugin(
        doing(
            "(if (i32.or (global.get $seen) (i32.load (i32.const 8))) (then unreachable))
             (global.set $seen (i32.const 1)) (i32.store (i32.const 8) (i32.const 1))",
        )
        .item("(global $seen (mut i32) (i32.const 0))"),
    );
    for _ in 0..100 {
        assert_eq!(filter(&crashes_if_it_remembers, 1).await, Ok(vec![0]));
    }
}

#[tokio::test]
async fn the_call_after_a_crash_gets_a_clean_instance() {
    let dirty = format!("(i32.store (i32.const 8) (i32.const 1)) {CRASH}");
    let guest = doing("(if (i32.load (i32.const 8)) (then unreachable))").hook("rank", &dirty);
    let mut session = plugin(guest).session();
    let failure = session.rank(&mut window(1), 1).await.unwrap_err();
    assert!(matches!(failure.fault, Fault::Trap(_)));
    assert_eq!(session.filter(&mut window(1)).await, Ok(vec![0]));
}

#[tokio::test]
async fn more_open_sessions_than_the_pool_holds_are_all_served() {
    let plugin = plugin(doing(""));
    let mut sessions: Vec<_> = (0..3000).map(|_| plugin.session()).collect();
    for session in &mut sessions {
        assert_eq!(session.filter(&mut window(1)).await, Ok(vec![0]));
    }
}

/// This runtime has one thread, so the others are served only if the burner has left it.
#[tokio::test]
async fn other_plugins_are_served_while_one_burns_its_budget() {
    let (burner, healthy) = (plugin(doing(LOOP)), plugin(doing("")));
    filter(&healthy, 1).await.unwrap();
    filter(&burner, 1).await.unwrap_err();
    let burning = tokio::spawn(async move { filter(&burner, 10_000).await });
    tokio::task::yield_now().await;
    assert_eq!(filter(&healthy, 1).await, Ok(vec![0]));
    assert!(!burning.is_finished());
    assert!(matches!(burning.await.unwrap(), Err(Fault::Fuel(_))));
}

#[tokio::test]
async fn one_costly_input_does_not_queue_a_plugins_other_calls() {
    let loops_on_large_windows =
        plugin(doing("(if (i32.gt_u (local.get $len) (i32.const 1000)) (then (loop (br 0))))"));
    filter(&loops_on_large_windows, 1).await.unwrap();
    let costly = loops_on_large_windows.clone();
    let burning = tokio::spawn(async move { filter(&costly, 4000).await });
    tokio::task::yield_now().await;
    assert_eq!(filter(&loops_on_large_windows, 1).await, Ok(vec![0]));
    assert!(!burning.is_finished());
}

#[tokio::test]
async fn calls_do_not_pile_up_behind_a_hook_that_always_fails() {
    let burner = plugin(doing(LOOP));
    let calls = (0..300).map(|_| filter(&burner, 1));
    for _ in 0..8 {
        assert!(matches!(filter(&burner, 1).await, Err(Fault::Fuel(_))));
    }
    let faults = futures_util::future::join_all(calls).await;
    assert!(faults.iter().filter(|fault| **fault == Err(Fault::Busy)).count() > 200);
}

/// Resident memory is the whole process's, so the calls are made in one of their own.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn memory_is_flat_over_many_instances() {
    if std::env::var_os("MEASURING_ALONE").is_none() {
        let alone = std::process::Command::new(std::env::current_exe().unwrap())
            .arg("memory_is_flat_over_many_instances")
            .env("MEASURING_ALONE", "1")
            .output();
        let report = String::from_utf8(alone.unwrap().stdout).unwrap();
        return assert!(report.contains("ok. 1 passed"), "{report}");
    }
    let resident_pages = || -> usize {
        let sizes = std::fs::read_to_string("/proc/self/statm").unwrap();
        sizes.split(' ').nth(1).unwrap().parse().unwrap()
    };
    let (healthy, crashing) = (plugin(doing("")), plugin(doing(CRASH)));
    let call = async |times| {
        for call in 0..times {
            let plugin = if call % 10 == 0 { &crashing } else { &healthy };
            assert_eq!(filter(plugin, 30).await.is_err(), call % 10 == 0);
        }
    };
    call(6_000).await;
    let before = resident_pages();
    call(if cfg!(debug_assertions) { 30_000 } else { 1_000_000 }).await;
    assert!(resident_pages() < before + 200, "from {before} to {} pages", resident_pages());
}
