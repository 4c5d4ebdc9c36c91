//! The hooks, run natively.

use feedloom_example_catchup::PLUGIN;
use feedloom_sdk::{Record, testing::record};

#[test]
fn each_person_is_one_item_and_the_closest_comes_first() {
    let window = PLUGIN
        .read("catchup")
        .candidate("post", record(1, 5))
        .candidate("post", Record { closeness: 0.9, ..record(2, 60) })
        .candidate("post", record(1, 8 * 24 * 60));
    assert_eq!(window.kept(), [0, 1]);
    assert_eq!(window.merged(), [[0, 2]]);
    assert_eq!(window.groups(&[0, 1, 0]).ranked(), [1, 0]);
}
