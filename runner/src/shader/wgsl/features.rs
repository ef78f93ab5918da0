//! WESL's `@if`, `@elif` and `@else`.
//!
//! The `wesl` crate that builds on our Rust reads no block of declarations under one, and keeps a block of
//! statements as a scope, which the language has since dropped. So they are settled here, before it sees them.

use crate::base::{Comments, Parsed, Problem, Span, Token, closing, tokens};
use crate::shader::conditions::holds;

/// `text` with all that does not apply turned to spaces, so that the rest keeps its place.
pub(super) fn settled(text: &str, is_on: &dyn Fn(&str) -> bool) -> Parsed<String> {
    let all = tokens(text, Comments::Nested);
    let mut blanks: Vec<Span> = Vec::new();
    // For each open bracket, whether an arm of the latest `@if` within it was taken.
    let mut chains: Vec<Option<bool>> = vec![None];
    let mut at = 0;
    while let Some(token) = all.get(at) {
        match token.text {
            "(" | "[" | "{" => chains.push(None),
            ")" | "]" | "}" if chains.len() > 1 => _ = chains.pop(),
            "@" => {
                let depth = chains.len() - 1;
                at = settle_item(&all, at, &mut chains[depth], is_on, &mut blanks)?;
                continue;
            }
            _ => {}
        }
        at += 1;
    }
    let mut bytes = text.as_bytes().to_vec();
    for span in blanks {
        bytes[span].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Deals with the attributes that start at `first`, and gives the position from which to go on.
fn settle_item(
    all: &[Token],
    first: usize,
    chain: &mut Option<bool>,
    is_on: &dyn Fn(&str) -> bool,
    blanks: &mut Vec<Span>,
) -> Parsed<usize> {
    let text_at = |at: usize| all.get(at).map_or("", |token| token.text);
    let unclosed = |at: usize| Problem::new(&all[at].span(), "this is never closed");
    let mut condition = None;
    let mut item = first;
    while text_at(item) == "@" && item + 1 < all.len() {
        let has_arguments = text_at(item + 2) == "(" && text_at(item + 1) != "else";
        let last = if has_arguments { closing(all, item + 2).ok_or_else(|| unclosed(item + 2))? } else { item + 1 };
        if matches!(text_at(item + 1), "if" | "elif" | "else") && condition.replace(&all[item..=last]).is_some() {
            return Err(Problem::new(&all[item + 1].span(), "this has a condition already"));
        }
        item = last + 1;
    }
    let Some(attribute @ [at_sign, keyword, arguments @ ..]) = condition else { return Ok(item.max(first + 1)) };
    let span = at_sign.start..attribute[attribute.len() - 1].end();
    let was_taken = match keyword.text {
        "if" => false,
        _ => chain.ok_or_else(|| Problem::new(&span, "this follows no `@if`"))?,
    };
    let is_on = |token: &Token| token.text == "true" || is_on(token.text);
    let in_numbers = arguments.iter().map(|token| {
        if !token.is_name() {
            token.text
        } else if is_on(token) {
            " 1 "
        } else {
            " 0 "
        }
    });
    let is_taken = (keyword.text == "else"
        || holds(&in_numbers.collect::<String>()).map_err(|why| Problem::new(&span, why))?)
        && !was_taken;
    *chain = (keyword.text != "else").then_some(was_taken || is_taken);
    let last = last_of_item(all, item).ok_or_else(|| Problem::new(&span, "what this applies to has no end"))?;
    if !is_taken {
        blanks.push(all[first].start..all[last].end());
        return Ok(last + 1);
    }
    blanks.push(span);
    if text_at(item) == "{" {
        blanks.extend([all[item].span(), all[last].span()]);
    }
    Ok(item)
}

/// The last token of the declaration, statement, member or parameter that starts at `first`.
fn last_of_item(all: &[Token], first: usize) -> Option<usize> {
    let text_at = |at: usize| all.get(at).map(|token| token.text);
    let is_in_a_list =
        text_at(first + 1) == Some(":") && text_at(first + 2) != Some(":") && text_at(first) != Some("default");
    let mut open_templates = 0;
    let mut at = first;
    loop {
        match text_at(at)? {
            "(" | "[" => at = closing(all, at)?,
            "{" => {
                at = closing(all, at)?;
                if text_at(first) != Some("import") && text_at(at + 1) != Some("else") {
                    return Some(at);
                }
            }
            ")" | "]" | "}" => return (at > first).then(|| at - 1),
            "<" => open_templates += 1,
            ">" => open_templates -= 1,
            "," if is_in_a_list && open_templates == 0 => return Some(at),
            ";" => return Some(at),
            _ => {}
        }
        at += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::settled;

    #[test]
    fn only_what_applies_is_left() {
        let rows = [
            (
                "@if(A) { const a = 1; @if(B) fn f() {} @else fn g() {} } @else { const b = 1; }",
                "const a = 1; fn g() {}",
            ),
            ("@if(B) import a::{b, c}; @elif(A && !B) import d; @elif(A) import e; @else import f;", "import d;"),
            ("struct S { @if(B) @size(8) a: array<f32, 2>, b: u32, @align(4) @if(B) c: u32 }", "struct S { b: u32, }"),
            ("@if(B) if x < 1 { a(); } else { b(); } @else c(); /* é */ @if(B) /* é */ d();", "c(); /* é */"),
            ("switch x { @if(B) case 1, 2: { } @if(B) default: { } @else default { } }", "switch x { default { } }"),
        ];
        for (text, left) in rows {
            let settled = settled(text, &|name| name == "A").unwrap();
            assert_eq!((settled.len(), &*settled.split_whitespace().collect::<Vec<_>>().join(" ")), (text.len(), left));
        }
        assert!(
            ["@else a;", "@if(A) a", "@if(A", "@if a;", "@if(A) @if(A) a;"]
                .iter()
                .all(|text| settled(text, &|_| true).is_err())
        );
    }
}
