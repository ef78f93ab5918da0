//! AmberScript as lines of words.

use std::collections::VecDeque;
use std::str::FromStr;

use shadecheck_runner::Number;
use shadecheck_runner::format::Form;

use crate::import::{Imported, refuse};

/// A number as a script writes it.
pub(super) fn parse_number(word: &str) -> Option<Number> {
    let integer = word.strip_prefix("0x").map_or_else(|| word.parse().ok(), |hex| i128::from_str_radix(hex, 16).ok());
    integer.map(Number::Integer).or_else(|| word.parse().ok().map(Number::Float))
}

#[derive(Clone)]
pub(super) struct Tokens<'a> {
    rest: &'a str,
    /// The line of the latest word.
    pub line: usize,
    /// What is left of the statement.
    words: VecDeque<&'a str>,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text, line: 0, words: VecDeque::new() }
    }

    pub fn refuse<T>(&self, reason: impl Into<String>) -> Imported<T> {
        refuse(self.line, reason)
    }

    fn next_line(&mut self) -> Option<&'a str> {
        let line = self.rest.split_inclusive('\n').next()?;
        self.rest = &self.rest[line.len()..];
        self.line += 1;
        Some(line)
    }

    /// The next word, on this line or a later one.
    pub fn next_anywhere(&mut self) -> Option<&'a str> {
        let mut goes_on = self.words.is_empty();
        while goes_on {
            let code = self.next_line()?.split('#').next().unwrap_or_default().trim();
            self.words.extend(code.trim_end_matches('\\').split([' ', '\t', ',']).filter(|word| !word.is_empty()));
            goes_on = self.words.is_empty() || code.ends_with('\\');
        }
        self.words.pop_front()
    }

    /// The next word of a block, or none at its `END`.
    pub fn in_block(&mut self) -> Imported<Option<&'a str>> {
        self.next_anywhere()
            .map_or_else(|| self.refuse("a block has no `END`"), |word| Ok((word != "END").then_some(word)))
    }

    pub fn peek(&self) -> Option<&'a str> {
        self.words.front().copied()
    }

    /// The next word of this statement, if it has one.
    pub fn option(&mut self) -> Option<&'a str> {
        self.words.pop_front()
    }

    pub fn word(&mut self) -> Imported<&'a str> {
        self.option().map_or_else(|| self.refuse("the line ends too soon"), Ok)
    }

    pub fn accept(&mut self, wanted: &str) -> bool {
        self.words.pop_front_if(|word| *word == wanted).is_some()
    }

    pub fn require(&mut self, wanted: &str) -> Imported<&mut Self> {
        if self.accept(wanted) { Ok(self) } else { self.refuse(format!("`{wanted}` is missing")) }
    }

    pub fn end_of_statement(&mut self) -> Imported<()> {
        self.option().map_or(Ok(()), |word| self.unknown(word))
    }

    pub fn unknown<T>(&self, word: &str) -> Imported<T> {
        self.refuse(format!("`{word}` has no counterpart in a case"))
    }

    pub fn parse<T: FromStr>(&mut self) -> Imported<T> {
        let word = self.word()?;
        let decimal = match parse_number(word) {
            Some(Number::Integer(value)) => value.to_string(),
            Some(Number::Float(value)) if value.is_finite() => word.to_owned(),
            _ => String::new(),
        };
        decimal.parse().or_else(|_| self.refuse(format!("`{word}` is not a number that fits here")))
    }

    pub fn several<T: FromStr + Copy + Default, const N: usize>(&mut self) -> Imported<[T; N]> {
        let mut values = [T::default(); N];
        values.iter_mut().try_for_each(|value| self.parse().map(|parsed| *value = parsed))?;
        Ok(values)
    }

    pub fn number(&mut self) -> Imported<Number> {
        let word = self.word()?;
        self.as_number(word)
    }

    pub fn as_number(&self, word: &str) -> Imported<Number> {
        parse_number(word).map_or_else(|| self.refuse(format!("`{word}` is not a number")), Ok)
    }

    /// As many numbers as follow.
    pub fn numbers(&mut self) -> Vec<Number> {
        std::iter::from_fn(|| self.words.pop_front_if(|word| parse_number(word).is_some()).and_then(parse_number))
            .collect()
    }

    pub fn switch(&mut self) -> Imported<bool> {
        match self.word()? {
            "on" => Ok(true),
            "off" => Ok(false),
            other => self.refuse(format!("`{other}` is neither `on` nor `off`")),
        }
    }

    /// A word for fixed-function state.
    pub fn state<T: Form>(&mut self) -> Imported<T> {
        let word = self.word()?;
        self.as_state(word)
    }

    pub fn as_state<T: Form>(&self, word: &str) -> Imported<T> {
        named(&spelt(word)).map_or_else(|| self.unknown(word), Ok)
    }

    /// A word that may be in quotes.
    pub fn text(&mut self) -> Imported<&'a str> {
        Ok(self.word()?.trim_matches('"'))
    }

    /// The bytes of the script that are still to be read.
    pub fn unread(&self) -> usize {
        self.rest.len()
    }

    /// The text of the lines up to an `END`, as it stands.
    pub fn raw_block(&mut self) -> Imported<String> {
        let mut text = String::new();
        while let Some(line) = self.next_line() {
            let is_last = |&(before, after): &(&str, &str)| {
                !before.ends_with(|letter: char| letter.is_alphanumeric() || letter == '_')
                    && after.trim_start().chars().next().is_none_or(|letter| letter == '#')
            };
            match line.split_once("END").filter(is_last) {
                Some((before, _)) => return Ok(text + before.trim_end()),
                None => text.push_str(line),
            }
        }
        self.refuse("a block has no `END`")
    }
}

/// What a case means by `name`.
pub(super) fn named<T: Form>(name: &str) -> Option<T> {
    T::read(&name.to_owned().write()).ok()
}

/// One of Amber's words for fixed-function state, as WebGPU spells it.
fn spelt(word: &str) -> String {
    let changes = [
        ("_or_", "_"),
        ("_and_", "_"),
        ("_color", ""),
        ("substract", "subtract"),
        ("saturate", "saturated"),
        ("mirrored", "mirror"),
        ("float_", ""),
        ("_", "-"),
    ];
    changes.iter().fold(word.to_lowercase(), |word, (from, to)| word.replace(from, to))
}
