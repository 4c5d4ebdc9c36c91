//! Reading comments, under their activity's visibility and the reader's blocks.

use super::{Feeds, Viewer, open_cursor, seal_cursor};
use crate::model::{ActivityId, Comment, Result, limits};

const LIST: &str = "comments";
const STEP_COMMENTS: usize = 256;

pub struct Comments {
    pub items: Vec<Comment>,
    pub next: Option<String>,
}

impl Feeds {
    /// One page, oldest first. It is full unless the comments or the scan budget end.
    pub async fn comments(
        &self,
        viewer: &Viewer,
        activity: ActivityId,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<Comments> {
        self.visible_one(viewer, activity).await?;
        let epoch = self.store.identity().epoch;
        let mut after = cursor.map(|cursor| open_cursor(cursor, LIST, epoch)).transpose()?;
        let (mut items, mut step, mut examined) = (Vec::new(), limit + 1, 0);
        'scan: while examined < limits::SCAN_COMMENTS {
            let stretch = self.store.comments_on(activity, after, step).await?;
            let is_last = stretch.len() < step;
            for comment in stretch {
                let is_shown = !viewer.reader.is_blocked_with(comment.author)
                    && !viewer.standing.suspended.contains(&comment.app);
                if is_shown && items.len() == limit {
                    break 'scan;
                }
                after = Some((comment.time, comment.id));
                items.extend(is_shown.then_some(comment));
            }
            if is_last {
                return Ok(Comments { items, next: None });
            }
            (examined, step) = (examined + step, STEP_COMMENTS);
        }
        Ok(Comments { items, next: after.map(|after| seal_cursor(&after, LIST, epoch)) })
    }
}
