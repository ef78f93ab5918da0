//! An expected file: each output's values, one a line, as words in hexadecimal or in the type that
//! a `type:` line names.

use shadecheck_runner::format::{Expectation, Form, Reference, Within};
use shadecheck_runner::{Named, Scalar};

use super::inputs::Input;
use super::runs::Run;
use crate::import::draft::{Draft, hexadecimal, integer};
use crate::import::{Imported, refuse};

/// Slang's names for each type.
const TYPES: &[(&[&str], Scalar)] = &[
    (&["uint32_t", "uint"], Scalar::U32),
    (&["int32_t", "int"], Scalar::I32),
    (&["float"], Scalar::F32),
    (&["half"], Scalar::F16),
    (&["double"], Scalar::F64),
    (&["int64_t"], Scalar::I64),
    (&["uint64_t"], Scalar::U64),
    (&["int16_t"], Scalar::I16),
    (&["uint16_t"], Scalar::U16),
    (&["int8_t"], Scalar::I8),
    (&["uint8_t"], Scalar::U8),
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
        let Some(&(_, scalar)) = TYPES.iter().find(|&&(names, _)| names.contains(&name)) else {
            return refuse(output.line, format!("expected values of the type `{name}`"));
        };
        let is_float = scalar.is_float();
        let value = |text: &&str| match (named, is_float) {
            (None, _) => u32::from_str_radix(text, 16).ok().map(hexadecimal),
            (_, true) => text.parse::<f64>().ok().map(|value| value.write()),
            (_, false) => text.parse::<i64>().map(integer).or_else(|_| text.parse::<u64>().map(integer)).ok(),
        };
        let count = output.words.len() * 4 / scalar.size();
        let texts: Vec<&str> = lines.by_ref().take(count).collect();
        let Some(values) = texts.iter().map(value).collect::<Option<Vec<_>>>().filter(|values| !values.is_empty())
        else {
            return refuse(
                output.line,
                format!("the expected file does not have values of {} for this buffer", scalar.name()),
            );
        };
        let range = if values.len() < count { format!("[0..{}]", values.len()) } else { String::new() };
        let within = is_float.then(|| tolerance(&texts));
        let expectation = Expectation { scalar: Some(scalar), within, ..Reference::Equals(values.write()).into() };
        draft.expect(&format!("{}{suffix}{range}", output.name()), expectation);
    }
    lines.next().map_or(Ok(()), |_| refuse(run.line, "the expected file has more values than the output buffers"))
}

/// slang-test rounds a float to six decimals, and then allows it a relative error just under 2e-4.
/// For values so small that the rounding matters as much, only half of that is sure to pass.
fn tolerance(values: &[&str]) -> Within {
    let has_small =
        values.iter().filter_map(|text| text.parse::<f64>().ok()).any(|value| (0.0025..0.06).contains(&value.abs()));
    Within { abs: Some(5e-7), rel: Some(if has_small { 1e-4 } else { 1.9e-4 }), ..Within::default() }
}
