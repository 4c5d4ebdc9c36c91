//! What a browser gets: the demo, public pages and the console.

mod caching;
mod console;
mod demo;
mod hot;
mod pages;

use crate::harness::*;

/// It breaks out of a title, an attribute and a text area, if anything lets it.
const MARKUP: &str = r#""'></title></textarea><b class=injected>x</b><script>fail()</script>"#;

fn public_server() -> Server {
    Server::builder().switch("public-pages").start()
}

/// A page as an anonymous visitor gets it.
#[track_caller]
fn visit(client: &Client, path: &str) -> Reply {
    client.without_key().get(path)
}

#[track_caller]
fn assert_nothing_was_injected(browser: &Browser) {
    let injected = "document.querySelectorAll('.injected, body script, [href^=javascript], [src^=javascript]')";
    assert_eq!(browser.evaluate(&format!("{injected}.length")), 0);
    browser.assert_no_errors();
}
