//! Erasure. The name may be used again, by someone who has nothing to do with its last holder.

use super::Run;

pub fn erase(run: &mut Run) {
    // Seldom, so that the others have time to build up a history.
    if !run.chance(40) {
        return;
    }
    let user = run.user();
    run.note(format!("erase {user}"));
    run.client.erase(user);
    let world = &mut run.world;
    for pairs in [&mut world.follows, &mut world.requests, &mut world.blocks, &mut world.mutes] {
        pairs.retain(|(one, other)| *one != user && *other != user);
    }
    world.lists.retain(|(owner, _, member)| *owner != user && *member != user);
    world.hidden.retain(|(reader, _)| *reader != user);
    world.reactions.retain(|(.., reactor)| *reactor != user);
    world.protected.remove(user);
    let is_other = |term: &String| term.split_once(':').is_none_or(|(_, name)| name != user);
    for activity in &mut world.activities {
        activity.erased |= activity.actor == user;
        activity.deleted |= activity.erased;
        activity.erased_exception |= !activity.except.iter().all(is_other);
        activity.to.retain(is_other);
        activity.except.retain(is_other);
    }
    for comment in world.comments.iter_mut().filter(|comment| comment.user == user) {
        (comment.deleted, comment.erased) = (true, true);
    }
    run.walks.retain(|walk| walk.reader != user);
}
