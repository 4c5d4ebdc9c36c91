//! Deriving an activity's topics from its labels, hashtags and words.

use std::collections::BTreeMap;

use serde::Deserialize;

const MAX_TOPICS: usize = 16;
const MAX_TOPIC_BYTES: usize = 64;

/// A setting that maps each topic to the words or phrases that imply it.
///
/// ```toml
/// [settings.keywords]
/// music = ["guitar", "live set"]
/// ```
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Keywords(BTreeMap<String, Vec<String>>);

impl Keywords {
    /// The labels, then the hashtags of `text`, then the topics that its words
    /// imply: in lower case, each once, and at most 16 of at most 64 bytes.
    pub fn topics<L: AsRef<str>>(
        &self,
        labels: impl IntoIterator<Item = L>,
        text: &str,
    ) -> Vec<String> {
        let mut topics = Vec::new();
        for label in labels {
            // Feeds are filtered by comma lists, so a topic holds no comma.
            label.as_ref().split(',').for_each(|label| add(&mut topics, label));
        }
        hashtags(text).for_each(|tag| add(&mut topics, tag));
        if !self.0.is_empty() {
            let text = text.to_lowercase();
            for (topic, phrases) in &self.0 {
                if phrases.iter().any(|phrase| has_phrase(&text, &phrase.to_lowercase())) {
                    add(&mut topics, topic);
                }
            }
        }
        topics
    }
}

fn add(topics: &mut Vec<String>, label: &str) {
    if topics.len() == MAX_TOPICS {
        return;
    }
    let words: Vec<&str> = label.trim().trim_start_matches('#').split_whitespace().collect();
    let topic = words.join(" ").to_lowercase();
    let fits = (1..=MAX_TOPIC_BYTES).contains(&topic.len()) && !topic.contains(char::is_control);
    if fits && !topics.contains(&topic) {
        topics.push(topic);
    }
}

/// The hashtags of a text, without their `#`. A bare number, such as an
/// issue's, and the fragment of a URL are none.
///
/// ```
/// let text = "#Rust at (#café), see #12 and http://x.example/#top";
/// assert!(feedloom_sdk::topics::hashtags(text).eq(["Rust", "café"]));
/// ```
pub fn hashtags(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices('#').filter_map(|(at, _)| {
        let before = text[..at].chars().next_back().unwrap_or(' ');
        let starts_word = !joins_word(before) && !"/&=?#".contains(before);
        let tag = text[at + 1..].split(|c| !in_tag(c)).next()?;
        (starts_word && tag.contains(char::is_alphabetic)).then_some(tag)
    })
}

// The ranges hold combining accents and the Indic and Thai marks that are no letters.
fn in_tag(c: char) -> bool {
    c.is_alphanumeric()
        || matches!(c, '_' | '\u{300}'..='\u{36f}' | '\u{900}'..='\u{963}' | '\u{971}'..='\u{e4e}')
}

/// Whether `phrase` occurs in `text` as whole words, with the same letter case.
///
/// ```
/// use feedloom_sdk::topics::has_phrase;
/// assert!(has_phrase("modern art, mostly", "art") && !has_phrase("a party", "art"));
/// assert!(has_phrase("我喜欢音乐会", "音乐"));
/// ```
pub fn has_phrase(text: &str, phrase: &str) -> bool {
    let phrase = phrase.trim();
    let joined = |a: &str, b: &str| a.ends_with(joins_word) && b.starts_with(joins_word);
    !phrase.is_empty()
        && text.match_indices(phrase).any(|(at, _)| {
            !joined(&text[..at], phrase) && !joined(phrase, &text[at + phrase.len()..])
        })
}

// Thai, Lao, Chinese and Japanese put no spaces between words.
fn joins_word(c: char) -> bool {
    c.is_alphanumeric() && !matches!(c, '\u{e00}'..='\u{eff}' | '\u{2e80}'..='\u{9fff}')
}
