//! Finding the definition of a GLSL, HLSL or Slang function in its source. No compiler lists those that nothing calls.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::base::{At, Comments, Parsed, Problem, Source, Token, closing, quoted_list, tokens};

/// Words before a type that are no part of it.
const QUALIFIERS: &str = "in out inout const static inline public private internal export precise highp mediump lowp uniform \
    nointerpolation linear centroid noperspective no_diff __ref __constref readonly writeonly coherent restrict";

#[derive(Clone, PartialEq)]
pub(super) struct Signature {
    pub parameters: Vec<Parameter>,
    /// None for `void`.
    pub returned: Option<Declared>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Parameter {
    pub name: String,
    pub ty: Declared,
    pub is_written: bool,
}

/// A type, as what stands before a name and what follows it: `float` and `[4]`.
#[derive(Clone, PartialEq)]
pub(super) struct Declared {
    pub base: String,
    pub sides: String,
}

/// The name in `NAME`, or in `NAME(TYPE, ...)`, which picks one of several.
pub(super) fn name_in(function: &At<String>) -> &str {
    function.value.split('(').next().unwrap_or_default().trim()
}

/// Looks in `main` and in all that it includes or imports, whatever `#if` that stands under.
pub(super) fn find(function: &At<String>, main: &Source, folders: &[PathBuf]) -> Parsed<Signature> {
    let name = name_in(function).rsplit([':', '.']).next().unwrap_or_default();
    let mut names = BTreeSet::new();
    let mut found: Vec<Signature> = Vec::new();
    let mut seen = BTreeSet::new();
    let mut pending = vec![main.clone()];
    while let Some(source) = pending.pop() {
        let (code, files) = code_and_files(&source.text);
        for (own_name, signature) in definitions(&code) {
            found.extend((own_name == name && !found.contains(&signature)).then_some(signature));
            names.insert(own_name.to_owned());
        }
        let folders =
            || [source.path.parent().unwrap_or(Path::new(""))].into_iter().chain(folders.iter().map(PathBuf::as_path));
        let paths = files.iter().filter_map(|file| folders().find_map(|folder| folder.join(file).canonicalize().ok()));
        pending.extend(paths.filter(|path| seen.insert(path.clone())).filter_map(|path| Source::read(&path).ok()));
    }
    let choice = |signature: &Signature| {
        let types: Vec<String> = signature
            .parameters
            .iter()
            .map(|parameter| format!("{}{}", parameter.ty.base, parameter.ty.sides))
            .collect();
        format!("{}({})", name_in(function), types.join(", "))
    };
    let is_meant = |signature: &&Signature| {
        !function.value.contains('(') || choice(signature).replace(' ', "") == function.value.replace(' ', "")
    };
    match found.iter().filter(is_meant).collect::<Vec<_>>()[..] {
        _ if found.is_empty() => Err(Problem::unknown(&function.span, "function", name, names)),
        [only] => Ok(only.clone()),
        _ => {
            Err(function.problem(format!("say which definition this calls: {}", quoted_list(found.iter().map(choice)))))
        }
    }
}

/// The tokens outside of directives, and the files that the text names.
fn code_and_files(text: &str) -> (Vec<Token<'_>>, Vec<String>) {
    let all = tokens(text, Comments::Flat);
    let mut code = Vec::new();
    let mut files = Vec::new();
    for line in all.chunk_by(|earlier, later| earlier.text == "\\" || !text[earlier.end()..later.start].contains('\n'))
    {
        let words: Vec<&str> = line.iter().map(|token| token.text).collect();
        let unquoted = |name: &[&str]| name.concat().trim_matches(['"', '<', '>']).to_owned();
        match &words[..] {
            ["#", "include", name @ ..] => files.push(unquoted(name)),
            ["#", ..] => {}
            ["import" | "__include", name @ .., ";"] | ["__exported", "import", name @ .., ";"] => {
                let stem = unquoted(name).trim_end_matches(".slang").replace('.', "/");
                files.extend([format!("{stem}.slang"), format!("{}.slang", stem.replace('_', "-"))]);
            }
            _ => code.extend(line),
        }
    }
    (code, files)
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
