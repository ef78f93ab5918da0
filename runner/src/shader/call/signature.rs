//! Finding the definition of a GLSL, HLSL or Slang function in its source. No compiler lists those that nothing calls.

use itertools::Itertools;

use crate::base::{At, Comments, Parsed, Problem, Token, closing, quoted_list, tokens};

/// Words before a type that are no part of it.
const QUALIFIERS: &str = "in out inout const static inline public private internal export precise highp mediump lowp uniform \
    nointerpolation linear centroid noperspective no_diff __ref __constref readonly writeonly coherent restrict";

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Signature {
    pub parameters: Vec<Parameter>,
    /// None for `void`.
    pub returned: Option<Declared>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Parameter {
    pub name: String,
    pub ty: Declared,
    pub is_written: bool,
}

/// A type, as what stands before a name and what follows it: `float` and `[4]`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Declared {
    pub base: String,
    pub sides: String,
}

/// The name in `NAME`, or in `NAME(TYPE, ...)`, which picks one of several.
pub(super) fn name_in(function: &At<String>) -> &str {
    function.value.split('(').next().unwrap_or_default().trim()
}

pub(super) fn find(function: &At<String>, code: &str) -> Parsed<Signature> {
    let name = name_in(function).rsplit([':', '.']).next().unwrap_or_default();
    let all = definitions(&tokens(code, Comments::None));
    let found = all.iter().filter(|(own, _)| *own == name).map(|(_, it)| it.clone()).unique().collect_vec();
    let names = all.iter().map(|(own, _)| *own).collect::<std::collections::BTreeSet<_>>();
    let choice = |signature: &Signature| {
        let mut types = signature.parameters.iter().map(|it| format!("{}{}", it.ty.base, it.ty.sides));
        format!("{}({})", name_in(function), types.join(", "))
    };
    let is_meant = |signature: &&Signature| {
        !function.value.contains('(') || choice(signature).replace(' ', "") == function.value.replace(' ', "")
    };
    match found.iter().filter(is_meant).collect::<Vec<_>>()[..] {
        _ if found.is_empty() => Err(Problem::unknown(&function.span, "function", name, names)),
        [only] if only.parameters.iter().any(|parameter| parameter.ty.base.contains('(')) => {
            Err(function.problem("a macro writes one of this function's parameters, so it cannot be read"))
        }
        [only] => Ok(only.clone()),
        _ => {
            Err(function.problem(format!("say which definition this calls: {}", quoted_list(found.iter().map(choice)))))
        }
    }
}

/// Each `TYPE NAME(PARAMETERS) {`, outside of other functions.
fn definitions<'a>(code: &[Token<'a>]) -> Vec<(&'a str, Signature)> {
    let mut all = Vec::new();
    let mut start = 0;
    let mut at = 0;
    while let Some(token) = code.get(at) {
        match token.text {
            ";" | "{" | "}" => start = at + 1,
            // An attribute.
            "[" if at == start => {
                at = closing(code, at).unwrap_or(code.len());
                start = at + 1;
            }
            "(" => {
                let Some(close) = closing(code, at) else { break };
                let after = &code[close + 1..];
                let body = after
                    .iter()
                    .take(3)
                    .position(|token| token.text == "{")
                    .filter(|&at| at == 0 || after[0].text == ":");
                if let (Some(body), [returned @ .., name]) = (body, &code[start..at]) {
                    all.extend(signature(returned, &code[at + 1..close]).map(|signature| (name.text, signature)));
                    at = closing(code, close + 1 + body).unwrap_or(code.len());
                    start = at + 1;
                } else {
                    at = close;
                }
            }
            _ => {}
        }
        at += 1;
    }
    all
}

fn signature(returned: &[Token], parameters: &[Token]) -> Option<Signature> {
    let mut depth = 0;
    let ends_one = |token: &Token| {
        depth += i32::from(matches!(token.text, "(" | "[" | "{" | "<"))
            - i32::from(matches!(token.text, ")" | "]" | "}" | ">"));
        depth == 0 && token.text == ","
    };
    let parameters = parameters.split(ends_one).filter(|words| !matches!(words, [] | [Token { text: "void", .. }]));
    let returned = declared(returned, &[])?;
    Some(Signature {
        parameters: parameters.map(parameter).collect::<Option<_>>()?,
        returned: (returned.base != "void").then_some(returned),
    })
}

fn parameter(words: &[Token]) -> Option<Parameter> {
    let is_colon = |at: usize| words.get(at).is_some_and(|token| token.text == ":");
    // A default or a semantic may follow.
    let end =
        (1..words.len()).find(|&at| words[at].text == "=" || (is_colon(at) && !is_colon(at - 1) && !is_colon(at + 1)));
    let words = &words[..end.unwrap_or(words.len())];
    let mut name = words.len() - 1;
    while words[name].text == "]" {
        name = words[..name].iter().rposition(|token| token.text == "[")?.checked_sub(1)?;
    }
    let is_written = words[..name].iter().any(|token| matches!(token.text, "out" | "inout" | "__ref"));
    Some(Parameter { name: words[name].text.to_owned(), ty: declared(&words[..name], &words[name + 1..])?, is_written })
}

fn declared(before: &[Token], after: &[Token]) -> Option<Declared> {
    let before: Vec<&Token> =
        before.iter().filter(|token| !QUALIFIERS.split_whitespace().any(|word| word == token.text)).collect();
    let ends_in_sides = before.last()?.text == "]";
    let (base, own_sides) =
        before.split_at(before.iter().position(|token| ends_in_sides && token.text == "[").unwrap_or(before.len()));
    let joined = |words: &mut dyn Iterator<Item = &Token>| {
        words.fold(String::new(), |text, token| {
            let is_apart = token.is_name() && text.ends_with(|letter: char| letter.is_alphanumeric() || letter == '_');
            format!("{text}{}{}", if is_apart { " " } else { "" }, token.text)
        })
    };
    Some(Declared {
        base: joined(&mut base.iter().copied()),
        sides: joined(&mut after.iter().chain(own_sides.iter().copied())),
    })
}
