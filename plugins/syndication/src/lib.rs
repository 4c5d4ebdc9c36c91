//! RSS 0.9x, 1.0 and 2.0, Atom and JSON Feed documents, posted with `?actor=ID`.

mod atom;
mod date;
mod document;
mod feed;
mod identity;
mod json_feed;
mod rss;

use feed::{Entry, Words};
use feedloom_sdk::topics::Keywords;
use feedloom_sdk::{Action, Publish, Result, Submission, input, json, reject};
use serde::Deserialize;

feedloom_sdk::plugin! {
    hooks: [normalize],
    templates: ["web.html", "desktop.html", "mobile.json", "text.txt"],
}

const TITLE_CHARS: usize = 500;
const NAME_CHARS: usize = 100;

#[derive(Deserialize)]
struct Settings {
    summary_chars: usize,
    keywords: Keywords,
}

fn normalize(submission: &Submission) -> Result<Vec<Action>> {
    submission.allow_query(&["actor", "base"])?;
    let Some(actor) = submission.query("actor").filter(|actor| input::is_id(actor)) else {
        reject!("say whose feed this is with `?actor=ID`, an id of 1 to 200 bytes");
    };
    let base = submission.query("base");
    if base.is_some_and(|base| input::Link::parse(base).is_none()) {
        reject!("`base` is the document's own address, starting with http:// or https://");
    }
    let settings: Settings = submission.settings()?;
    let mut feed = document::read(submission.body())?;
    feed.resolve_links(base);
    let source = feed.title.summary(NAME_CHARS);

    let publish = |(entry, id): (&Entry, String)| {
        let title = entry.title.summary(TITLE_CHARS);
        let text = entry.bodies.iter().find_map(|body| body.excerpt(settings.summary_chars));
        let words = [&title, &text].map(|part| part.as_deref().unwrap_or_default()).join("\n");
        Publish::new(actor, "syndication.entry")
            .data(json!({
                "title": title,
                "text": text,
                "url": entry.link,
                "image": entry.image,
                "author": entry.author.clone().and_then(|name| Words::Plain(name).summary(NAME_CHARS)),
                "source": source,
            }))
            .foreign_id(id)
            .time(entry.time)
            .topics(settings.keywords.topics(&entry.categories, &words))
            .into()
    };
    Ok(identity::distinct_entries(&feed).into_iter().map(publish).collect())
}
