//! What the standard views keep, group and put first.

use feedloom_plugin_timeline::PLUGIN;
use feedloom_sdk::testing::{Reading, record};
use feedloom_sdk::{Record, json};

fn read(view: &str, records: impl IntoIterator<Item = Record>) -> Reading {
    records.into_iter().fold(PLUGIN.read(view), |reading, record| reading.candidate("post", record))
}

#[test]
fn equal_merge_keys_make_one_group() {
    let records = [7, 0, 3, 7, 0, 3, 7].map(|merge_key| Record { merge_key, ..record(1, 0) });
    assert_eq!(read("latest", records).merged(), [vec![2, 5], vec![0, 3, 6]]);
}

#[test]
fn mobile_leaves_out_the_minor_the_disliked_and_the_skipped() {
    let minor = Record { weight: 0.5, ..record(1, 0) };
    let disliked = Record { dislike: 1.0, ..record(1, 0) };
    let reading = read("mobile", [record(1, 0), minor, disliked])
        .candidate("github.push", record(1, 0))
        .candidate("blog.post", record(1, 0))
        .candidate("githubber", record(1, 0));
    assert_eq!(reading.kept(), [0, 3, 4, 5]);
    assert_eq!(reading.setting("mobile_skip", json!(["github", "blog.post"])).kept(), [0, 5]);
}

#[test]
fn the_partners_morning_beats_a_popular_acquaintances_last_minute() {
    let acquaintance = Record { closeness: 0.2, affinity: 0.1, engagement: 500.0, ..record(1, 1) };
    let partner = Record { closeness: 1.0, ..record(2, 14 * 60) };
    let reading = read("top", [acquaintance, partner]);
    assert_eq!(reading.ranked(), [1, 0]);
    assert_eq!(reading.setting("closeness", json!(0)).ranked(), [0, 1]);
}

#[test]
fn without_signals_top_goes_by_weight_and_recency() {
    let heavy = |actor, minutes| Record { weight: 5.0, ..record(actor, minutes) };
    let records = [record(1, 1), record(2, 2), heavy(3, 60), heavy(4, 7 * 24 * 60)];
    assert_eq!(read("top", records).ranked(), [2, 0, 1, 3]);
}

#[test]
fn every_signal_moves_a_score_its_own_way() {
    let plain = record(1, 10);
    let score = |record| read("top", [record]).scores()[0];
    for better in [
        Record { affinity: 0.5, ..plain },
        Record { closeness: 0.5, ..plain },
        Record { interest: 0.5, ..plain },
        Record { engagement: 1.0, ..plain },
        Record { boost: 2.0, ..plain },
    ] {
        assert!(score(better) > score(plain), "{better:?}");
    }
    for worse in [
        Record { dislike: 0.5, ..plain },
        Record { engagement: -1.0, ..plain },
        Record { flags: 0, ..plain },
        Record { flags: Record::FOLLOWED | Record::SHARE, ..plain },
    ] {
        assert!(score(worse) < score(plain), "{worse:?}");
    }
}

#[test]
fn no_actor_fills_a_page() {
    let flood = (0..170).map(|minutes| Record { closeness: 1.0, ..record(99, minutes) });
    let others = (0..30).map(|actor| record(actor, 180));
    let order = read("top", flood.chain(others)).ranked();
    assert_eq!(order[0], 0);
    assert!(order[..30].iter().filter(|index| **index < 170).count() <= 7);
}

#[test]
fn an_actors_best_is_not_discounted_for_their_newer_ones() {
    let best = Record { engagement: 50.0, ..record(1, 30) };
    let scores = read("top", [record(1, 1), record(1, 2), best]).scores();
    assert_eq!(scores[2], read("top", [best]).scores()[0]);
}

#[test]
fn a_group_scores_as_its_best_member() {
    let close = Record { closeness: 1.0, ..record(3, 30) };
    let reading = read("top", [record(1, 1), record(2, 2), close]).groups(&[0, 1, 1]);
    assert_eq!(reading.scores(), [record(1, 1), close].map(|r| read("top", [r]).scores()[0]));
}

#[test]
fn hot_puts_engagement_before_weight_and_recency() {
    let heavy = Record { weight: 10.0, ..record(1, 0) };
    let liked = |actor, engagement, minutes| Record { engagement, ..record(actor, minutes) };
    let records = [heavy, liked(2, -5.0, 1), liked(3, 2.0, 5), liked(4, 40.0, 20 * 60)];
    assert_eq!(read("hot", records).ranked(), [3, 2, 0, 1]);
}

#[test]
fn scores_are_finite_whatever_the_input() {
    let extreme =
        |actor| Record { boost: f32::MAX, weight: 10.0, time: i64::MAX, ..record(actor, 0) };
    let reading = read("top", (0..1000).map(extreme))
        .setting("half_life", json!(0))
        .setting("popular", json!(0))
        .setting("repeat", json!(50));
    assert_eq!(reading.scores().len(), 1000);
    assert!(read("top", []).scores().is_empty());
}
