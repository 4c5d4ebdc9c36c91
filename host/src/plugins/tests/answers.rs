use feedloom_proto::{
    Action, Activity, Kept, Members, Merged, Normalized, Scores, Submission, action,
};

use super::*;

fn assert_refused<T: std::fmt::Debug>(result: Result<T, Failure>, reason: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(reason), "{message}");
}

#[tokio::test]
async fn kept_indexes_must_be_in_range_and_distinct() {
    let keep = async |indexes: &[u32]| {
        let guest = Guest::new("probe").answers("filter", "", &Kept { indexes: indexes.into() });
        plugin(guest).session().filter(&mut window(3)).await
    };
    assert_eq!(keep(&[2, 0]).await, Ok(vec![0, 2]));
    assert_refused(keep(&[3]).await, "index 3 is beyond");
    assert_refused(keep(&[1, 1]).await, "used twice");
}

#[tokio::test]
async fn a_candidate_may_be_in_one_group() {
    let merge = async |groups: &[&[u32]]| {
        let groups = groups.iter().map(|group| Members { indexes: group.to_vec() }).collect();
        let guest = Guest::new("probe").answers("merge", "", &Merged { groups });
        plugin(guest).session().merge(&mut window(4)).await
    };
    assert_eq!(merge(&[&[3, 0], &[], &[1]]).await, Ok(vec![vec![0, 3]]));
    assert_refused(merge(&[&[0, 1], &[1, 2]]).await, "used twice");
    assert_refused(merge(&[&[0, 4]]).await, "beyond");
}

#[tokio::test]
async fn scores_must_be_finite_and_one_per_item() {
    let rank = async |scores: &[f32]| {
        let guest = Guest::new("probe").answers("rank", "", &Scores { scores: scores.into() });
        plugin(guest).session().rank(&mut window(2), 2).await
    };
    assert_eq!(rank(&[-1.0, f32::MAX]).await, Ok(vec![-1.0, f32::MAX]));
    assert_refused(rank(&[1.0]).await, "1 scores for 2");
    assert_refused(rank(&[1.0, f32::NAN]).await, "not a finite");
    assert_refused(rank(&[f32::INFINITY, 1.0]).await, "not a finite");
}

#[tokio::test]
async fn garbage_and_stray_pointers_are_refused() {
    let filter = async |guest| plugin(guest).session().filter(&mut window(1)).await;
    let pointing = |answer: u64| Guest::new("probe").hook("filter", &format!("i64.const {answer}"));
    assert_eq!(filter(pointing(0)).await, Ok(vec![]));
    assert_refused(filter(pointing(8)).await, "failed to decode");
    assert_refused(filter(pointing(0xffff_fff0 << 32 | 64)).await, "outside its memory");
}

#[tokio::test]
async fn a_plugin_publishes_only_the_kinds_that_it_declares() {
    let publish = async |kind: &str, id: &str| {
        let activity = Activity { kind: kind.into(), id: id.into(), ..Activity::default() };
        let actions = vec![Action { action: Some(action::Action::Publish(activity)) }];
        let answer = Normalized { actions, rejection: None };
        let guest = Guest::new("probe").answers("normalize", "", &answer);
        plugin(guest).normalize(Submission::default()).await
    };
    assert_eq!(publish("probe.post", "").await.unwrap().actions.len(), 1);
    for forged in ["blog.post", "post", "probe.other", "probe.post.x", "probes.post"] {
        assert_refused(publish(forged, "").await, forged);
    }
    assert_refused(publish("probe.post", "7").await, "only the host assigns");
}

#[test]
fn an_answer_of_countless_empty_actions_is_not_built() {
    let manifest = Manifest::parse("name = 'probe'\nversion = '1'").unwrap();
    let fault = super::super::answers::normalized(&[0x0a, 0].repeat(100_001), &manifest);
    assert!(fault.unwrap_err().to_string().contains("100001 actions"));
}
