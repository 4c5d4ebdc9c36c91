//! The hooks, run natively.

use feedloom_example_game::PLUGIN;
use feedloom_sdk::testing::record;

#[test]
fn only_players_see_invitations() {
    let invite = PLUGIN.submit(include_str!("../fixtures/invite.json")).activity();
    let window = PLUGIN
        .read("latest")
        .as_business()
        .candidate(&invite.kind, record(1, 0))
        .candidate("game.win", record(1, 5));
    assert_eq!(window.clone().reader("bob", &["game"]).kept(), [0, 1]);
    assert_eq!(window.clone().reader("cleo", &["chess"]).kept(), [1]);
    assert_eq!(window.kept(), [1]);
}
