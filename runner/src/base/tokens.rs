//! The words and signs of a text in one of the languages that look like C.

use super::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Comments {
    /// In a formula `//` divides.
    None,
    /// A block comment ends at the first `*/`.
    Flat,
    /// WGSL's may hold others.
    Nested,
}

/// A name, a number, a quoted text or a single sign.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub fn span(&self) -> Span {
        self.start..self.end()
    }

    pub fn is_name(&self) -> bool {
        self.text.starts_with(|letter: char| unicode_ident::is_xid_start(letter) || letter == '_')
    }

    pub fn is_number(&self) -> bool {
        starts_with_number(self.text)
    }
}

pub(crate) fn tokens(text: &str, comments: Comments) -> Vec<Token<'_>> {
    let mut all = Vec::new();
    let mut start = 0;
    while let Some(first) = text[start..].chars().next() {
        let rest = &text[start..];
        let skipped = match first {
            '/' if comments != Comments::None && rest.starts_with("//") => rest.find('\n').unwrap_or(rest.len()),
            '/' if comments != Comments::None && rest.starts_with("/*") => block_comment_length(rest, comments),
            _ if first.is_whitespace() => first.len_utf8(),
            _ => 0,
        };
        let length = if skipped > 0 { skipped } else { token_length(rest, first) };
        all.extend((skipped == 0).then(|| Token { text: &rest[..length], start }));
        start += length;
    }
    all
}

/// The position of the bracket that closes the one at `open`.
pub(crate) fn closing(tokens: &[Token], open: usize) -> Option<usize> {
    let mut depth = 0;
    (open..tokens.len()).find(|&at| {
        depth += i32::from(matches!(tokens[at].text, "(" | "[" | "{"))
            - i32::from(matches!(tokens[at].text, ")" | "]" | "}"));
        depth == 0
    })
}

fn starts_with_number(text: &str) -> bool {
    text.strip_prefix('.').unwrap_or(text).starts_with(|letter: char| letter.is_ascii_digit())
}

fn token_length(text: &str, first: char) -> usize {
    let is_letter = unicode_ident::is_xid_continue;
    let end = if starts_with_number(text) {
        let exponents = if matches!(text.get(..2), Some("0x" | "0X")) { ['p', 'P'] } else { ['e', 'E'] };
        let goes_on = |at: usize, letter: char| {
            is_letter(letter) || letter == '.' || ("+-".contains(letter) && text[..at].ends_with(exponents))
        };
        text.char_indices().find(|&(at, letter)| !goes_on(at, letter)).map(|(at, _)| at)
    } else if is_letter(first) {
        text.find(|letter| !is_letter(letter))
    } else if first == '"' {
        text[1..].find(['"', '\n']).map(|end| end + 1 + usize::from(text[end + 1..].starts_with('"')))
    } else {
        Some(first.len_utf8())
    };
    end.unwrap_or(text.len())
}

fn block_comment_length(text: &str, comments: Comments) -> usize {
    let bytes = text.as_bytes();
    let mut depth = 1;
    let mut at = 2;
    while depth > 0 && at < bytes.len() {
        let change = match &bytes[at..] {
            [b'*', b'/', ..] => -1,
            [b'/', b'*', ..] if comments == Comments::Nested => 1,
            _ => 0,
        };
        depth += change;
        at += if change == 0 { 1 } else { 2 };
    }
    at
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(text: &str, comments: Comments) -> String {
        tokens(text, comments).iter().map(|token| token.text).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn numbers_and_comments_end_where_each_language_has_it() {
        assert_eq!(split("é.x-1.5e-3f+0xe-1//2", Comments::None), "é . x - 1.5e-3f + 0xe - 1 / / 2");
        assert_eq!(split("a /* /* */ b */ c // d\n\"//\"", Comments::Nested), "a c \"//\"");
        assert_eq!(split("a /* /* */ b /* é", Comments::Flat), "a b");
    }
}
