//! A hook sees what the host sent.

use feedloom_sdk::testing::{NOW, record};
use feedloom_sdk::{Activity, Plugin, Role, Value, json};

const PLUGIN: Plugin = Plugin {
    filter: Some(|window| {
        assert_eq!((window.view(), window.role(), window.now()), ("mine", Role::Business, NOW));
        assert_eq!(window.reader().map(|reader| &reader.apps[..]), Some(&["chess".into()][..]));
        assert_eq!(window.settings::<Value>()?, json!({"a": 1, "b": 3}));
        Ok(window.keep(|c| c.kind() == "b" && c.data::<Value>() == Some(json!({"n": 1}))))
    }),
    rank: Some(|window| Ok(window.score(|candidate| candidate.age_hours()))),
    ..Plugin::new("[settings]\na = 1\nb = 2")
};

#[test]
fn group_numbers_of_several_bytes_arrive() {
    let reading =
        (0..300).fold(PLUGIN.read("mine"), |reading, n| reading.candidate("a", record(1, n)));
    let groups: Vec<u32> = (0..300).map(|n| n.min(200)).collect();
    assert!(reading.groups(&groups).ranked().into_iter().eq((0..=200).rev()));
}

#[test]
fn every_field_of_a_window_arrives() {
    let mut reading =
        PLUGIN.read("mine").as_business().reader("ann", &["chess"]).setting("b", json!(3));
    for (kind, n, minutes) in [("a", 1, 60), ("b", 1, 120), ("b", 2, 180)] {
        let data = Some(json!({"n": n}).to_string());
        let activity = Activity { kind: kind.into(), data, ..Activity::default() };
        reading = reading.content(activity, record(1, minutes));
    }
    assert_eq!(reading.kept(), [1]);
    assert_eq!(reading.ranked(), [2, 1, 0]);
    assert_eq!(reading.groups(&[0, 1, 0]).ranked(), [0, 1]);
}
