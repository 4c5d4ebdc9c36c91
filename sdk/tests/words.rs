//! Summaries, HTML and topics.

use feedloom_sdk::topics::{Keywords, hashtags};
use feedloom_sdk::{json, text};

#[test]
fn a_summary_never_passes_its_limit_or_splits_a_character() {
    for text in ["one two three four five", "日本語のテキストです", "a 😀😀😀😀😀😀 b", "x"]
    {
        for limit in 1..30 {
            let summary = text::summary(text, limit);
            assert!(summary.chars().count() <= limit, "{summary}");
            assert_eq!(summary == text, text.chars().count() <= limit, "{summary}");
            assert!(text.starts_with(summary.trim_end_matches('…')));
        }
    }
}

#[test]
fn html_gives_its_words_and_nothing_else() {
    for (html, words) in [
        ("<ul>\n <li>a</li>\n <li>b&nbsp;c</li></ul>", "a\nb c"),
        ("in<b>line</b> <a href='x>y'>link</a>", "inline link"),
        ("<script>if (a<b) x('</p>')</script><!-- note -->shown", "shown"),
        ("1 < 2 &lt;b&gt; &eacute;&#x21;&bogus;", "1 < 2 <b> é!&bogus;"),
        ("<p>cut <a hre", "cut"),
    ] {
        assert_eq!(text::from_html(html), words);
    }
}

#[test]
fn hashtags_come_in_any_script() {
    let text = "#हिन्दी #日本語。C# a#b &#39; ## #1 #web3,#end";
    assert_eq!(hashtags(text).collect::<Vec<_>>(), ["हिन्दी", "日本語", "web3", "end"]);
}

#[test]
fn topics_are_distinct_lower_case_and_bounded() {
    let keywords: Keywords = serde_json::from_value(json!({"Music": ["live set"]})).unwrap();
    let labels = ["Rust, Wasm", " #RUST ", "", &"x".repeat(65)];
    assert_eq!(keywords.topics(labels, "A Live Set! #wasm"), ["rust", "wasm", "music"]);
    assert_eq!(keywords.topics((0..99).map(|n| n.to_string()), "").len(), 16);
}
