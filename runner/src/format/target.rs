//! The name of a resource or of a part of one: `dst`, `dst[2..4]`, `out.items[3].position`.

use super::form::form;
use crate::base::{At, Parsed};

#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    /// As it was written.
    pub text: At<String>,
    pub resource: At<String>,
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Member(String),
    /// What stands between one pair of brackets: an axis before each comma.
    Brackets(Vec<Axis>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    Index(u64),
    Range { start: u64, end: Option<u64> },
}

form!(Target, schema: String::schema(), read: |value| Self::parse(&value.text()?), write: |target| target.text.write());

impl Target {
    pub fn parse(text: &At<String>) -> Parsed<Self> {
        let name_length = |rest: &str| rest.find(['.', '[']).unwrap_or(rest.len());
        let (resource, mut rest) = text.value.split_at(name_length(&text.value));
        let malformed = || text.problem(format!("`{}` is not a target; write one like `dst[2..4]`", text.value));
        let mut parts = Vec::new();
        while !rest.is_empty() {
            if let Some(after_dot) = rest.strip_prefix('.') {
                let member;
                (member, rest) = after_dot.split_at(name_length(after_dot));
                parts.push(Part::Member(member.to_owned()));
            } else {
                let inside;
                (inside, rest) = rest.strip_prefix('[').and_then(|rest| rest.split_once(']')).ok_or_else(malformed)?;
                parts.push(Part::Brackets(inside.split(',').map(axis).collect::<Option<_>>().ok_or_else(malformed)?));
            }
        }
        let resource = At { value: resource.trim().to_owned(), span: text.span.clone() };
        Ok(Self { text: text.clone(), resource, parts })
    }
}

fn axis(text: &str) -> Option<Axis> {
    let number = |digits: &str| digits.trim().parse().ok();
    let optional = |digits: &str| if digits.trim().is_empty() { Some(None) } else { number(digits).map(Some) };
    match text.split_once("..") {
        Some((start, end)) => Some(Axis::Range { start: optional(start)?.unwrap_or(0), end: optional(end)? }),
        None => number(text).map(Axis::Index),
    }
}
