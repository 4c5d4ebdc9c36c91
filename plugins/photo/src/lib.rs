//! Photos. Each is an activity, and those of one album fold into one item.

use feedloom_sdk::input::{Audience, Id, Link, Time};
use feedloom_sdk::topics::Keywords;
use feedloom_sdk::{Action, Publish, Result, Submission, json, reject, text};
use serde::Deserialize;

feedloom_sdk::plugin! {
    hooks: [normalize],
    templates: ["web.html", "desktop.html", "mobile.json", "text.txt"],
}

const MAX_PHOTOS: usize = 100;
const CAPTION_CHARS: usize = 1000;

/// One photo's fields may stand beside `actor`, in place of `photos`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `actor` and `url` or `photos`")]
struct Upload {
    actor: Id,
    album: Option<Id>,
    photos: Option<Vec<Photo>>,
    url: Option<Link>,
    thumbnail: Option<Link>,
    caption: Option<String>,
    id: Option<Id>,
    time: Option<Time>,
    audience: Option<Audience>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `url`")]
struct Photo {
    url: Link,
    thumbnail: Option<Link>,
    caption: Option<String>,
    id: Option<Id>,
}

#[derive(Deserialize)]
struct Settings {
    weight: f64,
    keywords: Keywords,
}

fn normalize(submission: &Submission) -> Result<Vec<Action>> {
    submission.allow_query(&[])?;
    let settings: Settings = submission.settings()?;
    let mut upload: Upload = submission.json()?;
    let photos = take_photos(&mut upload)?;
    let album = upload.album.as_ref().map(|album| album.0.as_str());
    // Keys are not scoped to the actor, and two people's "Holiday" are two albums.
    let key = match album {
        Some(album) => json!([upload.actor, album]),
        None => json!([upload.actor, null, submission.now()]),
    };

    let publish = |photo: &Photo| {
        let caption = text::truncate(photo.caption.as_deref().unwrap_or_default(), CAPTION_CHARS);
        let words = format!("{}\n{caption}", album.unwrap_or_default());
        Publish::new(upload.actor.clone(), "photo.upload")
            .data(json!({
                "title": album,
                "text": text::non_blank(&caption),
                "url": photo.url,
                "image": photo.thumbnail.as_ref().unwrap_or(&photo.url),
            }))
            .foreign_id(photo.id.as_ref().map(|Id(id)| format!("photo:{id}")))
            .time(upload.time.map(i64::from))
            .audience(upload.audience.clone().map(Into::into))
            .topics(settings.keywords.topics::<&str>([], &words))
            .weight(settings.weight)
            .group(key.to_string())
            .into()
    };
    Ok(photos.iter().map(publish).collect())
}

fn take_photos(upload: &mut Upload) -> Result<Vec<Photo>> {
    let (thumbnail, caption, id) =
        (upload.thumbnail.take(), upload.caption.take(), upload.id.take());
    let photos = match (upload.photos.take(), upload.url.take()) {
        (None, Some(url)) => return Ok(vec![Photo { url, thumbnail, caption, id }]),
        (None, None) => reject!("give one photo as `url`, or several as `photos`"),
        (Some(photos), None) if thumbnail.is_none() && caption.is_none() && id.is_none() => photos,
        _ => reject!("with `photos`, put `url`, `thumbnail`, `caption` and `id` in each photo"),
    };
    if !(1..=MAX_PHOTOS).contains(&photos.len()) {
        reject!("`photos` has {} photos: send 1 to {MAX_PHOTOS}", photos.len());
    }
    for (index, photo) in photos.iter().enumerate() {
        if photo.id.is_some() && photos[..index].iter().any(|other| other.id == photo.id) {
            reject!("`photos[{index}].id` repeats an earlier photo's: give each its own");
        }
    }
    Ok(photos)
}
