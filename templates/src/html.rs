//! The HTML that a template may produce.

use ammonia::Builder;

/// Keeps structure, classes, links and media; drops script, styles, forms and ids.
pub fn cleaner() -> Builder<'static> {
    let mut cleaner = Builder::default();
    cleaner
        .add_tags(["section", "address", "picture", "video", "audio", "source"])
        .add_generic_attributes(["class", "dir", "role", "aria-label", "aria-hidden"])
        .add_tag_attributes("time", ["datetime"])
        .add_tag_attributes("img", ["loading", "decoding"])
        .add_tag_attributes("details", ["open"])
        .add_tag_attributes("video", ["src", "poster", "controls", "width", "height"])
        .add_tag_attributes("audio", ["src", "controls"])
        .add_tag_attributes("source", ["src", "type"])
        .url_schemes(["http", "https", "mailto"].into())
        .link_rel(Some("nofollow noopener noreferrer"));
    cleaner
}
