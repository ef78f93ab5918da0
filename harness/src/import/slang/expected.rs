//! An expected file: each output's values, one a line, as words in hexadecimal or in the type that
//! a `type:` line names.

use super::inputs::Input;
use super::runs::Run;
use crate::import::draft::{Draft, list, quoted, table};
use crate::import::{Imported, refuse};

/// Slang's names for a type, the case's name, and its bytes.
const TYPES: &[(&[&str], &str, usize)] = &[
    (&["uint32_t", "uint"], "u32", 4),
    (&["int32_t", "int"], "i32", 4),
    (&["float"], "f32", 4),
    (&["half"], "f16", 2),
    (&["double"], "f64", 8),
    (&["int64_t"], "i64", 8),
    (&["uint64_t"], "u64", 8),
    (&["int16_t"], "i16", 2),
    (&["uint16_t"], "u16", 2),
    (&["int8_t"], "i8", 1),
    (&["uint8_t"], "u8", 1),
];

/// `suffix` ends the names of this run's buffers.
pub(super) fn write(run: &Run, inputs: &[Input], suffix: &str, draft: &mut Draft) -> Imported<()> {
    let mut lines = run.expected.lines().map(str::trim).filter(|line| !line.is_empty()).peekable();
    if !inputs.iter().any(|input| input.is_output) {
        return refuse(run.line, "no buffer is marked `out`");
    }
    if lines.peek().is_none() {
        return refuse(run.line, "the expected file is empty");
    }
    for output in inputs.iter().filter(|input| input.is_output) {
        // slang-test compares only as many values as the file lists.
        if lines.peek().is_none() {
            break;
        }
        // Booleans are printed as words with no type are.
        let named = lines.next_if(|line| line.starts_with("type:")).map(|line| line["type:".len()..].trim());
        let named = named.filter(|&name| name != "bool");
        let name = named.unwrap_or("uint");
        let Some(&(_, scalar, bytes)) = TYPES.iter().find(|it| it.0.contains(&name)) else {
            return refuse(output.line, format!("expected values of the type `{name}`"));
        };
        let is_float = scalar.starts_with('f');
        let value = |text: &&str| match (named, is_float) {
            (None, _) => u32::from_str_radix(text, 16).ok().map(|word| format!("{word:#x}")),
            (_, true) => text.parse::<f64>().ok().map(|value| format!("{value:?}").to_lowercase()),
            (_, false) => text
                .parse::<i64>()
                .map(|value| value.to_string())
                .ok()
                .or_else(|| text.parse::<u64>().ok().map(|value| quoted(&value.to_string()))),
        };
        let count = output.words.len() * 4 / bytes;
        let texts: Vec<&str> = lines.by_ref().take(count).collect();
        let Some(values) = texts.iter().map(value).collect::<Option<Vec<_>>>().filter(|it| !it.is_empty()) else {
            return refuse(output.line, format!("the expected file does not have values of {scalar} for this buffer"));
        };
        let range = if values.len() < count { format!("[0..{}]", values.len()) } else { String::new() };
        let keys = [("type", quoted(scalar)), ("equals", list(values))];
        let within = is_float.then(|| ("within", tolerance(&texts).to_owned()));
        draft.expect(&format!("{}{suffix}{range}", output.name()), table(keys.into_iter().chain(within)));
    }
    lines.next().map_or(Ok(()), |_| refuse(run.line, "the expected file has more values than the output buffers"))
}

/// slang-test rounds a float to six decimals, and then allows it a relative error just under 2e-4.
/// For values so small that the rounding matters as much, only half of that is sure to pass.
fn tolerance(values: &[&str]) -> &'static str {
    let has_small = values.iter().filter_map(|it| it.parse::<f64>().ok()).any(|it| (0.0025..0.06).contains(&it.abs()));
    if has_small { "{ abs = 5e-7, rel = 1e-4 }" } else { "{ abs = 5e-7, rel = 1.9e-4 }" }
}
