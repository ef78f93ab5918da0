//! The condition of an `#if` or an `@if`, spelt as C does. minijinja works it out.

use crate::base::{Comments, Token, closing, tokens};

const MAX_TOKENS: usize = 200;

/// `text` has numbers, `true`, `false`, and names that count as 0.
pub(super) fn holds(text: &str) -> Result<bool, String> {
    let all = tokens(text, Comments::Nested);
    let environment = minijinja::Environment::empty();
    let spelt = (all.len() <= MAX_TOKENS).then(|| spelt(&all)).flatten();
    let value = spelt.and_then(|spelt| environment.compile_expression_owned(spelt).ok()?.eval(()).ok());
    let advice = "it may have integers, `! && || == != < <= > >= + - * / %` and parentheses";
    value.map(|value| value.is_true()).ok_or_else(|| format!("this condition cannot be worked out; {advice}"))
}

fn spelt(mut rest: &[Token]) -> Option<String> {
    let mut text = String::new();
    while let [first, after @ ..] = rest {
        let second = after.first().filter(|second| second.start == first.end()).map_or("", |second| second.text);
        let (word, length) = match (first.text, second) {
            ("&", "&") => ("and".to_owned(), 2),
            ("|", "|") => ("or".to_owned(), 2),
            (sign @ ("=" | "!" | "<" | ">"), "=") => (format!("{sign}="), 2),
            // `not` binds more loosely than `!` does.
            ("!", _) => {
                let operand = after.iter().position(|token| token.text != "!")?;
                let end = closing(after, operand)?;
                (format!("(0 if {} else 1)", spelt(&after[..=end])?), end + 2)
            }
            ("/", _) => ("//".to_owned(), 1),
            ("*", "*") => return None,
            (sign @ ("(" | ")" | "<" | ">" | "+" | "-" | "*" | "%"), _) => (sign.to_owned(), 1),
            (digits, _) if first.is_number() => (digits.trim_end_matches(['u', 'i']).to_owned(), 1),
            (name, _) if first.is_name() => (u8::from(name == "true").to_string(), 1),
            _ => return None,
        };
        text = format!("{text} {word}");
        rest = &rest[length..];
    }
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::holds;

    #[test]
    fn a_condition_is_read_as_c_reads_it() {
        for text in [
            "1",
            "true && !NAME",
            "!2 == 0",
            "!!3 == 1",
            "7 / 2 == 3u",
            "0 && 0 || 0x10 >= 16",
            "!(1 < 0)",
            "(1 < 2) + 1 != 1",
        ] {
            assert_eq!((holds(text), holds(&format!("!({text})"))), (Ok(true), Ok(false)), "{text}");
        }
        assert!(["", "1 &", "1 & 1", "!", "(1", "1 / 0", "\"a\"", "1 1"].iter().all(|text| holds(text).is_err()));
    }
}
