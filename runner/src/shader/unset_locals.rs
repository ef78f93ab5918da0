//! The local variables that a source in GLSL, HLSL or Slang declares with no value.

use std::ops::RangeInclusive;

use shadecheck_instrument::LoopLocal;

use crate::base::{Comments, Token, closing, tokens};

/// Those in any function.
pub(super) fn unset_locals(text: &str) -> Vec<&str> {
    const HOLDING_NO_CODE: [&str; 8] =
        ["struct", "class", "interface", "extension", "namespace", "enum", "cbuffer", "tbuffer"];
    let mut tokens = tokens(text, Comments::Flat);
    let mut directive_end = 0;
    tokens.retain(|token| {
        if token.text == "#" && token.start >= directive_end {
            directive_end = text[token.start..].find('\n').map_or(text.len(), |length| token.start + length);
        }
        token.start >= directive_end
    });
    let mut names = Vec::new();
    // For each open block, whether it holds statements.
    let mut blocks: Vec<bool> = Vec::new();
    for piece in tokens.split_inclusive(|token| matches!(token.text, ";" | "{" | "}")) {
        let is_in_code = blocks.last() == Some(&true);
        match piece[piece.len() - 1].text {
            "{" => blocks.push(piece.iter().all(|token| !HOLDING_NO_CODE.contains(&token.text))),
            "}" => _ = blocks.pop(),
            _ if is_in_code => names.extend(declared_in(piece)),
            _ => {}
        }
    }
    names
}

/// Those in the bodies of loops. `file` is the name that the module has for `text`.
pub(super) fn loop_locals(file: &str, text: &str) -> Vec<LoopLocal> {
    let tokens = tokens(text, Comments::Flat);
    let line_ends: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
    let line_of = |token: usize| line_ends.partition_point(|&end| end < tokens[token].start) as u32 + 1;
    let mut all = Vec::new();
    // The open blocks in loops: where each ends, and the tokens of the innermost loop around it.
    let mut blocks: Vec<(usize, RangeInclusive<usize>)> = Vec::new();
    let mut statement = 0;
    let mut at = 0;
    while at < tokens.len() {
        let text = tokens[at].text;
        let after_head = match text {
            "for" | "while" => closing(&tokens, at + 1).map(|end| end + 1),
            _ => (text == "do").then_some(at + 1),
        };
        if let Some(body) = after_head.filter(|&body| tokens.get(body).is_some_and(|token| token.text == "{")) {
            blocks.extend(closing(&tokens, body).map(|end| (end, at..=end)));
            at = body;
        } else if let (";", Some((end, own_loop))) = (text, blocks.last()) {
            // A directive may have left the declaration out.
            let is_certain = || tokens[*own_loop.start()..at].iter().all(|token| token.text != "#");
            all.extend(declared_in(&tokens[statement..=at]).into_iter().filter(|_| is_certain()).map(|name| {
                LoopLocal {
                    name: name.to_owned(),
                    file: file.to_owned(),
                    scope: line_of(statement)..=line_of(*end),
                    loop_lines: line_of(*own_loop.start())..=line_of(*own_loop.end()),
                }
            }));
        } else if let ("{", Some((_, own_loop))) = (text, blocks.last()) {
            blocks.extend(closing(&tokens, at).map(|end| (end, own_loop.clone())));
        }
        blocks.pop_if(|(end, _)| *end == at);
        statement = if matches!(tokens[at].text, ";" | "{" | "}") { at + 1 } else { statement };
        at += 1;
    }
    all
}

/// The names that a statement declares with no value, as `float a, b[2], c = 1;` does `a` and `b`.
fn declared_in<'a>(statement: &[Token<'a>]) -> Vec<&'a str> {
    // A type's arguments may hold commas too.
    let mut depth = 0;
    let is_of_a_type = |token: &&Token| {
        depth += i32::from(token.text == "<") - i32::from(token.text == ">");
        (token.is_name() && !["return", "else", "do", "case"].contains(&token.text)) || token.text == ">" || depth > 0
    };
    let type_and_name = statement.iter().take_while(is_of_a_type).count();
    let mut names = Vec::new();
    let mut at = type_and_name.saturating_sub(1);
    let mut starts_a_declarator = true;
    while type_and_name > 1 && at + 1 < statement.len() {
        let token = &statement[at];
        // Slang's `var a : float` has its type after the name.
        let is_declared =
            starts_a_declarator && token.is_name() && matches!(statement[at + 1].text, "," | ";" | "[" | ":");
        let mut rest = statement[at..].iter().map(|token| token.text);
        names.extend(
            (is_declared && rest.find(|text| matches!(*text, "=" | "," | ";")) != Some("=")).then_some(token.text),
        );
        starts_a_declarator = token.text == ",";
        at = 1 + if matches!(token.text, "(" | "[") { closing(statement, at).unwrap_or(statement.len()) } else { at };
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_declaration_may_have_arguments_a_later_type_or_a_directive_before_it() {
        let text = "void main() { vector<uint, 2> a = 1, b; var c : uint; var d : uint = 1; float e[2] = f;
            #if A
            #endif
            float g; }";
        assert_eq!(unset_locals(text), ["b", "c", "g"]);
    }

    #[test]
    fn members_and_globals_are_not_locals() {
        let text = "cbuffer C : register(b0) { float a; }; float b; struct S { float c; void f() { int d; } };
            [numthreads(1, 1, 1)] void main() { float e = 1, g; if (e) { S h; } struct T { int i; }; return g; }";
        assert_eq!(unset_locals(text), ["d", "g", "h"]);
    }

    #[test]
    fn only_declarations_in_the_body_of_a_loop_count() {
        let text = "float before;
            for (int i, j; i < 3; i++) {
                vec2 a, b[2], c = f(x, y), d;
                if (i) { const S e; return before; }
                else i, j;
                do {
                    int f;
                } while (g);
                h = k, l;
            }
            float after;";
        let found: Vec<_> = loop_locals("", text).into_iter().map(|it| (it.name, it.scope, it.loop_lines)).collect();
        let wanted = [
            ("a", 3..=10, 2..=10),
            ("b", 3..=10, 2..=10),
            ("d", 3..=10, 2..=10),
            ("e", 4..=4, 2..=10),
            ("f", 7..=8, 6..=8),
        ];
        assert_eq!(found, wanted.map(|(name, scope, lines)| (name.to_owned(), scope, lines)));
    }
}
