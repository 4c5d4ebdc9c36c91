//! What a feed shows of an object. Only the fields named here are kept, so
//! that no recipient, blind or not, can reach `data`.

use feedloom_sdk::input::Link;
use feedloom_sdk::{Publish, Result, Value, json, reject, text};

use crate::Settings;
use crate::node::Node;

const TITLE_CHARS: usize = 300;
const MAX_IMAGES: usize = 4;
const MAX_OPTIONS: usize = 20;

/// A note, an article, a video or the like.
pub fn post(actor: &str, object: Node, settings: &Settings) -> Result<Publish> {
    let title = object.words("name").map(|name| text::summary(name, TITLE_CHARS));
    let body = object.words("content").and_then(|content| {
        // Only HTML, which is the default, needs converting.
        let plain = object.media_type().is_some_and(|sort| !sort.contains("html"));
        let body = if plain {
            content.into()
        } else {
            text::from_html_start(content, settings.text_chars)
        };
        text::non_blank(text::truncate(&body, settings.text_chars))
    });
    // Servers put a content warning in the summary of a note, and mark it sensitive.
    let (warning, body) = match (object.0["sensitive"] == true, summary(object)) {
        (true, summary) => (summary.or(Some("Sensitive content".into())), body),
        (false, Some(summary)) if body.is_some() && title.is_none() && object.has("sensitive") => {
            (Some(summary), body)
        }
        (false, summary) => (None, body.or(summary)),
    };
    let images = images(object);
    if title.is_none()
        && body.is_none()
        && !object.has("url")
        && object.first("attachment").is_none()
    {
        reject!(
            "the object has nothing to show: no `name`, `content`, `summary`, `url` or `attachment`"
        );
    }
    let choices = object.all("oneOf").chain(object.all("anyOf")).filter_map(|c| c.words("name"));
    let options: Vec<_> =
        choices.take(MAX_OPTIONS).map(|c| text::summary(c, TITLE_CHARS)).collect();
    let hashtags = object.all("tag").filter(|tag| tag.is_any(&["Hashtag"]));
    let labels = hashtags.chain(object.all("category")).filter_map(|tag| tag.words("name"));
    let words = [&title, &body].map(|part| part.as_deref().unwrap_or_default()).join("\n");
    let attached =
        object.all("attachment").filter(|file| file.is_any(&["Link"])).find_map(Node::link);

    Ok(Publish::new(actor, "activitystreams.post")
        .data(json!({
            "type": object.types().next().map(|name| text::summary(name, TITLE_CHARS)),
            "title": title,
            "text": body,
            "url": object.link().or(attached),
            "warning": warning,
            "image": images.first().filter(|_| warning.is_none()).map(|image| &image["url"]),
            "images": (!images.is_empty()).then_some(&images),
            "options": (!options.is_empty()).then_some(options),
            "in_reply_to": object.first("inReplyTo").and_then(Node::link),
        }))
        .topics(settings.keywords.topics(labels, &words)))
}

/// An activity such as `Arrive` or `Listen`, which its own summary describes.
pub fn activity(actor: &str, activity: Node, sort: &str, settings: &Settings) -> Result<Publish> {
    let named = || activity.words("name").map(|name| text::summary(name, TITLE_CHARS));
    let Some(words) = summary(activity).or_else(named) else {
        reject!("this `{sort}` has no `summary` or `name` to show in a feed");
    };
    let url = activity.first("object").and_then(Node::link).or(activity.link());
    Ok(Publish::new(actor, "activitystreams.activity")
        .data(json!({"type": sort, "title": words, "url": url}))
        .topics(settings.keywords.topics::<&str>([], &words)))
}

fn summary(node: Node) -> Option<String> {
    let words = text::from_html_start(node.words("summary")?, TITLE_CHARS);
    text::non_blank(text::summary(&words, TITLE_CHARS))
}

fn images(object: Node) -> Vec<Value> {
    let is_image = |node: &Node| {
        node.is_any(&["Image"]) || node.media_type().is_some_and(|sort| sort.starts_with("image/"))
    };
    let poster = object.first("icon").filter(|_| object.is_any(&["Video"]));
    let own = std::iter::once(object).chain(object.all("attachment")).filter(is_image);
    let mut found: Vec<(Link, Node)> = Vec::new();
    for image in own.chain(object.all("image")).chain(poster) {
        let link = image.link().filter(|link| found.iter().all(|(seen, _)| seen != link));
        found.extend(link.map(|link| (link, image)));
        if found.len() == MAX_IMAGES {
            break;
        }
    }
    let alt = |image: Node| text::summary(image.words("name").unwrap_or_default(), TITLE_CHARS);
    found.into_iter().map(|(url, image)| json!({"url": url, "alt": alt(image)})).collect()
}
