//! The hook, run natively.

use feedloom_example_keywords::PLUGIN;
use feedloom_sdk::{Activity, json, testing::record};

#[test]
fn the_operators_and_the_readers_words_are_muted() {
    let mut window = PLUGIN.read("quiet");
    for text in ["SPOILER: it sinks", "Golf today", "A golfer's tale"] {
        let data = Some(json!({"text": text}).to_string());
        window = window.content(Activity { data, ..Activity::default() }, record(1, 0));
    }
    assert_eq!(window.kept(), [1, 2]);
    let profile = json!({"data": {"muted_words": ["golf"]}});
    assert_eq!(window.reader("ann", &[]).profile(profile).kept(), [2]);
}
