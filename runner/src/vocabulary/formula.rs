//! `"= FORMULA"`: arithmetic as Python has it. minijinja works it out, once it is spelt in minijinja's terms.

use std::sync::Arc;

use minijinja::value::Rest;
use minijinja::{Environment, Error, ErrorKind, Expression, Value, context};

use super::Number;
use crate::base::{Comments, Token, suggestion, tokens};

/// The name of a scalar's position.
pub(crate) const POSITION: &str = "i";
pub(crate) const FUNCTIONS: [&str; 4] = ["min", "max", "abs", "sqrt"];
/// Floats that TOML spells as words.
pub(crate) const NON_FINITE: [(&str, f64); 2] = [("inf", f64::INFINITY), ("nan", f64::NAN)];
/// minijinja recurses once for each operator.
const MAX_TOKENS: usize = 500;

/// Gives scalar `k` of a formula's `n`-th buffer, or says why there is none.
pub(crate) type Scalars = Arc<dyn Fn(usize, i128) -> Result<Number, String> + Send + Sync>;

/// One whose names are all known to be `i`, functions or buffers.
#[derive(Clone, Debug)]
pub(crate) struct Formula {
    spelt: String,
    /// Those that it indexes.
    pub buffers: Vec<String>,
    pub uses_position: bool,
    /// Whether it names `inf` or `nan`, so that such a result is no overflow.
    pub has_non_finite: bool,
}

/// What follows the `=` of a formula.
pub(crate) fn formula_in(text: &str) -> Option<&str> {
    text.strip_prefix('=')
}

/// The text since an opening bracket, or since the start.
struct Level {
    closer: &'static str,
    takes_commas: bool,
    /// Where the product or quotient that is being read starts.
    term: usize,
    is_in_divisor: bool,
}

impl Formula {
    /// `swept` is only for suggestions: the sweep's names are replaced by now.
    pub fn parse(text: &str, swept: &[&str]) -> Result<Self, String> {
        let tokens = tokens(text, Comments::None);
        if tokens.len() > MAX_TOKENS {
            return Err(format!("a formula may have {MAX_TOKENS} names, numbers and signs"));
        }
        let mut formula =
            Self { spelt: String::new(), buffers: Vec::new(), uses_position: false, has_non_finite: false };
        let mut levels = vec![Level { closer: "", takes_commas: false, term: 0, is_in_divisor: false }];
        let mut rest = &tokens[..];
        loop {
            rest = formula.operand(rest, &mut levels, swept)?;
            match formula.operator(rest, &mut levels)? {
                Some(after) => rest = after,
                None => return Ok(formula),
            }
        }
    }

    /// Reads signs and opening brackets, up to and with a number or `i`.
    fn operand<'a>(
        &mut self,
        mut rest: &'a [Token<'a>],
        levels: &mut Vec<Level>,
        swept: &[&str],
    ) -> Result<&'a [Token<'a>], String> {
        loop {
            let (token, after) = rest.split_first().ok_or("this formula ends where a value is needed")?;
            let next = after.first().map_or("", |next| next.text);
            let mut open = |spelt: &mut String, opening: String, closer, takes_commas| {
                *spelt += &opening;
                levels.push(Level { closer, takes_commas, term: spelt.len(), is_in_divisor: false });
            };
            match token.text {
                "+" => {}
                // minijinja would read `-f(x)` as a call of `-f`.
                "-" => self.spelt += "(0 - 1) * ",
                "(" => open(&mut self.spelt, "(".into(), ")", false),
                name if next == "(" && FUNCTIONS.contains(&name) => {
                    open(&mut self.spelt, format!("{name}("), ")", true)
                }
                name if next == "(" && token.is_name() => {
                    return Err(format!("unknown function `{name}`; {}", suggestion(name, FUNCTIONS)));
                }
                name if next == "[" && token.is_name() => {
                    open(&mut self.spelt, format!("scalar({}, ", self.buffers.len()), "]", false);
                    self.buffers.push(name.to_owned());
                }
                POSITION => {
                    self.uses_position = true;
                    self.spelt += POSITION;
                    return Ok(after);
                }
                word if NON_FINITE.iter().any(|(known, _)| *known == word) => {
                    self.has_non_finite = true;
                    self.spelt += word;
                    return Ok(after);
                }
                digits if token.is_number() => {
                    self.spelt += &literal(digits).ok_or_else(|| format!("`{digits}` is not a number"))?;
                    return Ok(after);
                }
                name if token.is_name() && swept.is_empty() => {
                    return Err(format!("unknown name `{name}`; give it values with `sweep.{name} = [...]`"));
                }
                name if token.is_name() => return Err(format!("unknown name `{name}`; {}", suggestion(name, swept))),
                sign => return Err(format!("this formula has `{sign}` where a value is needed")),
            }
            rest = &after[usize::from(token.is_name())..];
        }
    }

    /// Reads closing brackets, up to and with an operator or a comma. None at the end.
    fn operator<'a>(
        &mut self,
        mut rest: &'a [Token<'a>],
        levels: &mut Vec<Level>,
    ) -> Result<Option<&'a [Token<'a>]>, String> {
        while let Some(level) = levels.last_mut() {
            if std::mem::take(&mut level.is_in_divisor) {
                self.spelt.push(')');
            }
            let (sign, after) = match rest {
                [first @ Token { text: "/", .. }, Token { text: "/", start }, after @ ..] if *start == first.end() => {
                    ("//", after)
                }
                [token, after @ ..] => (token.text, after),
                [] => ("", rest),
            };
            rest = after;
            match sign {
                _ if sign == level.closer => {
                    self.spelt += if sign.is_empty() { "" } else { ")" };
                    levels.pop();
                    continue;
                }
                "*" => self.spelt += " * ",
                "+" | "-" | "," if sign != "," || level.takes_commas => {
                    self.spelt += &format!(" {sign} ");
                    level.term = self.spelt.len();
                }
                // minijinja's own `//` and `%` round otherwise for a negative divisor.
                "/" | "//" | "%" => {
                    self.spelt.insert_str(
                        level.term,
                        if sign == "/" {
                            "divide("
                        } else if sign == "//" {
                            "floor_divide("
                        } else {
                            "modulo("
                        },
                    );
                    self.spelt += ", ";
                    level.is_in_divisor = true;
                }
                "" => return Err(format!("this formula lacks a `{}`", level.closer)),
                _ => return Err(format!("this formula has `{sign}` where one of `+ - * / // %` is needed")),
            }
            return Ok(Some(rest));
        }
        Ok(None)
    }

    /// Calls `work` with a function from `i` to the formula's value.
    pub fn with_values<T>(
        &self,
        scalars: Option<Scalars>,
        work: impl FnOnce(&dyn Fn(u64) -> Result<Number, String>) -> Result<T, String>,
    ) -> Result<T, String> {
        let mut environment = arithmetic();
        if let Some(scalars) = scalars {
            environment.add_function("scalar", move |buffer: usize, index: Value| {
                let index =
                    number(&index).as_integer().ok_or_else(|| refusal(format!("the index {index} is no integer")))?;
                scalars(buffer, index).map(value).map_err(refusal)
            });
        }
        let expression: Expression = environment.compile_expression(&self.spelt).map_err(words)?;
        work(&|i| expression.eval(context!(i)).map(|result| number(&result)).map_err(words))
    }
}

/// In a spelling that minijinja reads: it has no `.5`.
fn literal(digits: &str) -> Option<String> {
    let digits = digits.replace('_', "");
    let integer = digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| i128::from_str_radix(hex, 16));
    let decimal = || digits.parse::<f64>().ok().filter(|number| number.is_finite() && digits.contains(['.', 'e', 'E']));
    integer.ok().map(|number| number.to_string()).or_else(|| decimal().map(|number| format!("{number:?}")))
}

fn arithmetic() -> Environment<'static> {
    let mut environment = Environment::empty();
    NON_FINITE.into_iter().for_each(|(word, number)| environment.add_global(word, number));
    let extreme = |keeps: fn(&Value, &Value) -> bool| {
        move |first: Value, second: Value, others: Rest<Value>| {
            [second].into_iter().chain(others.0).fold(first, |best, next| if keeps(&next, &best) { next } else { best })
        }
    };
    environment.add_function("min", extreme(|next, best| number(next).is_less_than(number(best))));
    environment.add_function("max", extreme(|next, best| number(best).is_less_than(number(next))));
    environment.add_function("sqrt", |of: Value| match number(&of).as_float() {
        ..0.0 => Err(refusal(format!("this formula takes the root of {of}"))),
        other => Ok(other.sqrt()),
    });
    environment.add_function("abs", |of: Value| match number(&of) {
        Number::Integer(integer) => Value::from(integer.unsigned_abs()),
        Number::Float(float) => Value::from(float.abs()),
    });
    environment
        .add_function("divide", |a: Value, b: Value| Ok::<_, Error>(number(&a).as_float() / divisor(&b)?.as_float()));
    environment
        .add_function("floor_divide", |a: Value, b: Value| Ok::<_, Error>(value(floored(number(&a), divisor(&b)?)?.0)));
    environment
        .add_function("modulo", |a: Value, b: Value| Ok::<_, Error>(value(floored(number(&a), divisor(&b)?)?.1)));
    environment
}

fn divisor(value: &Value) -> Result<Number, Error> {
    Some(number(value))
        .filter(|number| number.as_float() != 0.0)
        .ok_or_else(|| refusal("this formula divides by zero".into()))
}

/// The quotient rounded down, and the remainder, which has the divisor's sign.
fn floored(dividend: Number, divisor: Number) -> Result<(Number, Number), Error> {
    if let (Number::Integer(a), Number::Integer(b)) = (dividend, divisor) {
        let rest = a.checked_rem(b).ok_or_else(|| refusal("this quotient is too large".into()))?;
        let borrow = i128::from(rest != 0 && (rest < 0) != (b < 0));
        return Ok((Number::Integer(a / b - borrow), Number::Integer(rest + borrow * b)));
    }
    let (a, b) = (dividend.as_float(), divisor.as_float());
    let rest = if a % b != 0.0 && (a % b < 0.0) != (b < 0.0) { a % b + b } else { a % b };
    Ok((Number::Float(((a - rest) / b).round()), Number::Float(rest)))
}

fn number(value: &Value) -> Number {
    match i128::try_from(value.clone()) {
        Ok(integer) if value.is_integer() => Number::Integer(integer),
        _ => Number::Float(f64::try_from(value.clone()).unwrap_or(f64::NAN)),
    }
}

fn value(number: Number) -> Value {
    match number {
        Number::Integer(integer) => i64::try_from(integer).map_or_else(|_| integer.into(), Value::from),
        Number::Float(float) => float.into(),
    }
}

fn refusal(why: String) -> Error {
    Error::new(ErrorKind::InvalidOperation, why)
}

fn words(error: Error) -> String {
    match error.kind() {
        ErrorKind::MissingArgument | ErrorKind::TooManyArguments => {
            "`abs` and `sqrt` take one value, and `min` and `max` two or more".to_owned()
        }
        kind => error.detail().map_or_else(|| kind.to_string(), str::to_owned),
    }
}

#[cfg(test)]
mod tests {
    use Number::{Float, Integer};

    use super::*;

    fn worked_out(text: &str) -> Result<Number, String> {
        let doubled: Scalars = Arc::new(|_, index| Ok(Integer(2 * index)));
        Formula::parse(text, &["N"])?.with_values(Some(doubled), |at| at(5))
    }

    #[test]
    fn each_value_is_pythons() {
        let rows = [
            ("(i + 63) // 64", Integer(1)),
            ("7 // -2", Integer(-4)),
            ("-7 // 2", Integer(-4)),
            ("7 % -2", Integer(-1)),
            ("-7 % 2", Integer(1)),
            ("1 + 2 * 7 // 2 * 3 % 4 - -i", Integer(7)),
            ("-7.5 % 2", Float(0.5)),
            ("7.5 // -2", Float(-4.0)),
            ("1 / -4 / .5", Float(-0.5)),
            ("-abs(-3) - -a[i - 1]", Integer(5)),
            ("max(1, 2.5, min(i, 9 % 5))", Integer(4)),
            ("sqrt(16) + 1e-1", Float(4.1)),
            ("0xffff_ffff_ffff_ffff * 2 + 1", Integer((1 << 65) - 1)),
        ];
        rows.into_iter().for_each(|(text, number)| assert_eq!(worked_out(text), Ok(number), "{text}"));
    }

    #[test]
    fn what_is_no_arithmetic_is_refused() {
        let rows = [
            ("", "ends where"),
            ("2 ** 3", "`*` where a value"),
            ("(1", "lacks a `)`"),
            ("1, 2", "has `,`"),
            ("a[1)", "has `)`"),
            ("M", "did you mean `N`"),
            ("sin(1)", "unknown function"),
            ("1 // 0", "by zero"),
            ("i / 0", "by zero"),
            ("sqrt(-i)", "root of -5"),
            ("min(1)", "two or more"),
            ("a[.5]", "no integer"),
            ("1f", "not a number"),
            ("'a'", "where a value"),
            ("1 if i else 2", "has `if`"),
        ];
        rows.into_iter().for_each(|(text, why)| assert!(worked_out(text).unwrap_err().contains(why), "{text}"));
    }
}
