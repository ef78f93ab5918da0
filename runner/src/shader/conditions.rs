//! The condition of an `#if` or an `@if`, as C works it out.

use crate::base::{Comments, Token, tokens};

const MAX_TOKENS: usize = 500;
/// The binary operators, from those that bind most loosely.
const LEVELS: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", "<=", ">", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

/// Replaces `defined`, and each other name by what `expanded` gives for it. `is_defined` says None if it cannot tell.
pub(super) fn with_macros_replaced(
    mut rest: &[Token],
    is_defined: impl Fn(&str) -> Option<bool>,
    mut expanded: impl FnMut(&str) -> Result<String, String>,
) -> Result<String, String> {
    let mut text = String::new();
    while let [first, after @ ..] = rest {
        rest = after;
        match (first.text, after) {
            ("defined", [Token { text: "(", .. }, name, Token { text: ")", .. }, after @ ..] | [name, after @ ..]) => {
                text +=
                    if is_defined(name.text).ok_or("it is not known whether this is defined")? { " 1 " } else { " 0 " };
                rest = after;
            }
            (name, _) if first.is_name() => {
                let value = expanded(name)?;
                // C counts it as 0, so that `T == f16` holds whatever T is.
                let is_a_word = |token: &Token| token.is_name() && !["true", "false"].contains(&token.text);
                if value != name && tokens(&value, Comments::Nested).iter().any(is_a_word) {
                    return Err(format!("`{name}` is `{value}`, and a condition compares only numbers"));
                }
                text += &format!(" {value} ");
            }
            (digits, _) if first.is_number() => text += &format!(" {digits} "),
            ("\\", _) => {}
            (sign, _) => text += sign,
        }
    }
    Ok(text)
}

/// `text` has numbers, `true`, `false`, and names that count as 0.
pub(super) fn holds(text: &str) -> Result<bool, String> {
    let all = tokens(text, Comments::Nested);
    let mut rest = &all[..];
    let value =
        (all.len() <= MAX_TOKENS).then(|| expression(&mut rest, 0)).flatten().flatten().filter(|_| rest.is_empty());
    let advice = "it may have integers, parentheses and C's operators but `?:`, and may not divide by zero";
    value.map(|value| value != 0).ok_or_else(|| format!("this condition cannot be worked out; {advice}"))
}

/// None for bad syntax, and Some(None) for a value that is undefined, which `&&` and `||` may leave unused.
type Outcome = Option<Option<i64>>;

fn expression(rest: &mut &[Token], level: usize) -> Outcome {
    let Some(operators) = LEVELS.get(level) else { return operand(rest) };
    let mut value = expression(rest, level + 1)?;
    while let Some(operator) = next_operator(rest).filter(|operator| operators.contains(operator)) {
        *rest = &rest[operator.len()..];
        let other = expression(rest, level + 1)?;
        value = match (operator, value) {
            ("&&", Some(0)) => Some(0),
            ("||", Some(first)) if first != 0 => Some(1),
            _ => value.zip(other).and_then(|(a, b)| apply(operator, a, b)),
        };
    }
    Some(value)
}

/// The longest that the next signs make.
fn next_operator(rest: &[Token]) -> Option<&'static str> {
    let signs: String = rest.iter().take(2).map(|token| token.text).collect();
    LEVELS
        .iter()
        .flat_map(|level| level.iter().copied())
        .filter(|operator| signs.starts_with(operator))
        .max_by_key(|operator| operator.len())
}

fn apply(operator: &str, a: i64, b: i64) -> Option<i64> {
    match operator {
        "||" | "&&" => Some((b != 0).into()),
        "|" => Some(a | b),
        "^" => Some(a ^ b),
        "&" => Some(a & b),
        "==" => Some((a == b).into()),
        "!=" => Some((a != b).into()),
        "<" => Some((a < b).into()),
        "<=" => Some((a <= b).into()),
        ">" => Some((a > b).into()),
        ">=" => Some((a >= b).into()),
        "<<" => a.checked_shl(b.try_into().ok()?),
        ">>" => a.checked_shr(b.try_into().ok()?),
        "+" => a.checked_add(b),
        "-" => a.checked_sub(b),
        "*" => a.checked_mul(b),
        "/" => a.checked_div(b),
        _ => a.checked_rem(b),
    }
}

fn operand(rest: &mut &[Token]) -> Outcome {
    let first = rest.split_off_first()?;
    Some(match first.text {
        "(" => expression(rest, 0).filter(|_| rest.split_off_first().is_some_and(|next| next.text == ")"))?,
        "!" => operand(rest)?.map(|value| (value == 0).into()),
        "~" => operand(rest)?.map(|value| !value),
        "-" => operand(rest)?.and_then(i64::checked_neg),
        "+" => operand(rest)?,
        name if first.is_name() => Some((name == "true").into()),
        digits => {
            let digits = digits.trim_end_matches(['u', 'U', 'i']).to_ascii_lowercase();
            let radix = if digits.starts_with("0x") {
                16
            } else if digits.starts_with('0') {
                8
            } else {
                10
            };
            Some(i64::from_str_radix(digits.trim_start_matches("0x"), radix).ok()?)
        }
    })
}

#[cfg(test)]
mod tests {
    use super::holds;

    #[test]
    fn a_condition_is_read_as_c_reads_it() {
        let true_ones = "true && !NAME; !2 == 0; 7 / 2 == 3u; 0 && 1 / 0 || 0x10 >= 16; 0XF == 15; (2 && 3) == 1; 1 < 3 == 1; -7 / 2 == -3; \
            -7 % 2 == -1; 010 == 8U; 1 << 2 + 1 == 8; 6 & 3 ^ 1 | 4; 1 - -1 != ~0";
        for text in true_ones.split(';') {
            assert_eq!((holds(text), holds(&format!("!({text})"))), (Ok(true), Ok(false)), "{text}");
        }
        assert!(["", "1 &", "!", "(1", "1 / 0", "\"a\"", "1 1", "1.5"].iter().all(|text| holds(text).is_err()));
    }
}
