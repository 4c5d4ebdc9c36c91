//! Turning what people wrote into what fits a feed.

use html5gum::{DefaultEmitter, Token, Tokenizer};

/// At most `max_chars` characters on one line: see [`truncate`].
///
/// ```
/// assert_eq!(feedloom_sdk::text::summary("One\n\ntwo three four", 12), "One two…");
/// ```
pub fn summary(text: &str, max_chars: usize) -> String {
    let words: Vec<&str> = text.split_whitespace().take(max_chars.saturating_add(1)).collect();
    truncate(&words.join(" "), max_chars)
}

/// At most `max_chars` characters, trimmed. A longer text is cut between words,
/// unless that would lose half of it, and ends with `…`.
pub fn truncate(text: &str, max_chars: usize) -> String {
    let text = text.trim();
    let mut starts = text.char_indices().map(|(start, _)| start).skip(max_chars.saturating_sub(1));
    let (Some(end), Some(_)) = (starts.next(), starts.next()) else {
        return text.to_owned();
    };
    let (head, rest) = text.split_at(end);
    let head = match head.rsplit_once(char::is_whitespace) {
        Some((words, _)) if !rest.starts_with(char::is_whitespace) && words.len() > end / 2 => {
            words
        }
        _ => head,
    };
    format!("{}…", head.trim_end().trim_end_matches([',', ';', ':']))
}

/// The text, unless it is empty or only white space.
pub fn non_blank<T: AsRef<str>>(text: T) -> Option<T> {
    (!text.as_ref().trim().is_empty()).then_some(text)
}

/// The words of an HTML fragment, with a line break between blocks. Entities
/// are decoded; scripts, styles and comments are dropped.
///
/// ```
/// let text = feedloom_sdk::text::from_html("<p>Fish &amp; <b>chips</b></p><p>£5</p>");
/// assert_eq!(text, "Fish & chips\n£5");
/// ```
pub fn from_html(html: &str) -> String {
    from_html_start(html, usize::MAX)
}

/// As [`from_html`], but it may stop reading once it has more than `enough_chars` characters.
pub fn from_html_start(html: &str, enough_chars: usize) -> String {
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    let (mut text, mut chars) = (String::new(), 0);
    let mut gap = None;
    let mut hidden = false;
    for Ok(token) in Tokenizer::new_with_emitter(html, emitter) {
        let (name, opens) = match token {
            Token::StartTag(tag) => (tag.name, true),
            Token::EndTag(tag) => (tag.name, false),
            Token::String(run) if !hidden => {
                for character in String::from_utf8_lossy(&run).chars() {
                    if character.is_whitespace() || character.is_control() {
                        gap = gap.or(Some(' '));
                        continue;
                    }
                    text.extend(gap.take().filter(|_| chars > 0));
                    text.push(character);
                    chars += 1;
                    if chars > enough_chars {
                        return text;
                    }
                }
                continue;
            }
            _ => continue,
        };
        match name.as_slice() {
            b"script" | b"style" | b"title" | b"iframe" | b"noscript" => hidden = opens,
            b"td" | b"th" => gap = gap.or(Some(' ')),
            b"p"
            | b"br"
            | b"div"
            | b"li"
            | b"tr"
            | b"pre"
            | b"blockquote"
            | b"dt"
            | b"dd"
            | b"hr"
            | b"section"
            | b"article"
            | b"header"
            | b"footer"
            | b"figure"
            | b"figcaption"
            | [b'h', b'1'..=b'6'] => gap = Some('\n'),
            _ => {}
        }
    }
    text
}
