//! A buffer's golden file: the `equals` that would say the same in a case.

use std::fmt::Write;
use std::str::SplitInclusive;

use crate::base::{Failure, Problem, Source, Symptom, parse_toml, toml_key};
use crate::data::{Encoder, Expected, Layout, Sequence, to_toml};
use crate::format::{Form, GoldenFile};

const SCALARS_PER_LINE: usize = 8;
/// TOML takes eighty times its size to read, so a long list is read this much at a time.
const PIECE_BYTES: usize = 64 << 10;

/// One key of the file, and what it holds.
struct Part<'a> {
    key: String,
    layout: &'a Layout,
    offset: usize,
}

fn parts(layout: &Layout) -> Vec<Part<'_>> {
    let (offset, layout) = layout.unwrapped();
    let mut pending = vec![Part { key: "equals".to_owned(), layout, offset }];
    let mut parts = Vec::new();
    while let Some(part) = pending.pop() {
        match part.layout {
            Layout::Struct { members, .. } => pending.extend(members.iter().rev().map(|member| Part {
                key: format!("{}.{}", part.key, toml_key(&member.name)),
                layout: &member.layout,
                offset: part.offset + member.offset,
            })),
            _ => parts.push(part),
        }
    }
    parts
}

pub(crate) fn write(layout: &Layout, bytes: &[u8]) -> String {
    let mut text = String::new();
    for Part { key, layout, offset } in parts(layout) {
        match layout {
            Layout::Sequence(array) if array.is_array() => {
                let per_line = if matches!(*array.element, Layout::Scalar(_)) { SCALARS_PER_LINE } else { 1 };
                _ = write!(text, "{key} = [");
                for index in 0..array.len {
                    let before = if index % per_line == 0 { "\n  " } else { " " };
                    _ = write!(text, "{before}{},", to_toml(&array.element, bytes, offset + index * array.stride));
                }
                text.push_str("\n]\n");
            }
            _ => _ = writeln!(text, "{key} = {}", to_toml(layout, bytes, offset)),
        }
    }
    text
}

pub(crate) fn read(file: &Source, layout: &Layout) -> Result<Expected, Failure> {
    let parse = || {
        let GoldenFile { equals: value } = &GoldenFile::read(&parse_toml(&file.text)?)?;
        let expected = Expected::encode(layout, value, |encoder| encoder.whole(layout, 0, value))?;
        // Otherwise a member that the shader gains later would never be compared.
        if expected.compares_everything() { Ok(expected) } else { Err(value.problem("some values are left out")) }
    };
    let unfit = |problem: Problem| format!("the golden file does not fit its target: {}", file.describe(&problem));
    read_as_written(&file.text, layout)
        .map_or_else(parse, Ok)
        .map_err(|problem| Failure::new(Symptom::Invalid, unfit(problem)))
}

/// None for a file that is not laid out as [`write`] does it, or that has any mistake.
fn read_as_written(text: &str, layout: &Layout) -> Option<Expected> {
    let mut bytes = vec![0; layout.extent()];
    let mut lines = text.split_inclusive('\n');
    for Part { key, layout, offset } in parts(layout) {
        let value = lines.next()?.strip_prefix(&key)?.strip_prefix(" = ")?;
        match layout {
            Layout::Sequence(array) if value == "[\n" => read_list(&mut lines, array, bytes.get_mut(offset..)?)?,
            _ => {
                _ = read_values(value, layout, &mut [0].into_iter(), &mut bytes[offset..])
                    .filter(|&count| count == 1)?
            }
        }
    }
    lines.all(|line| line.trim().is_empty()).then(|| Expected::exactly(bytes))
}

fn read_list(lines: &mut SplitInclusive<char>, array: &Sequence, bytes: &mut [u8]) -> Option<()> {
    let mut offsets = (0..array.len).map(|index| index * array.stride);
    let mut piece = String::new();
    loop {
        let line = lines.next()?;
        let is_end = line.trim_end() == "]";
        if is_end || piece.len() > PIECE_BYTES {
            read_values(&std::mem::take(&mut piece), &array.element, &mut offsets, bytes)?;
        }
        if is_end {
            return offsets.next().is_none().then_some(());
        }
        piece.push_str(line.trim_end().ends_with(',').then_some(line)?);
    }
}

/// Writes each of the values in `items` to the next of `offsets`, and counts them.
fn read_values(
    items: &str,
    layout: &Layout,
    offsets: &mut impl Iterator<Item = usize>,
    bytes: &mut [u8],
) -> Option<usize> {
    let document = parse_toml(&format!("list = [{items}]")).ok()?;
    let values = document.get("list")?.list().ok()?;
    let mut left_out = Vec::new();
    let mut encoder = Encoder::of_reference(bytes, &mut left_out);
    for value in values {
        encoder.value(layout, offsets.next()?, value).ok()?;
    }
    left_out.is_empty().then_some(values.len())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vocabulary::Scalar;

    #[test]
    fn a_long_file_is_read_in_pieces_unless_it_has_been_changed() {
        let layout = Layout::packed(Scalar::U32).with_runtime_len(50_000);
        let bytes: Vec<u8> = (0..50_000_u32).flat_map(u32::to_le_bytes).collect();
        let text = write(&layout, &bytes);
        assert_eq!(read_as_written(&text, &layout).unwrap().bytes, bytes);
        for changed in [" 7, 8,", "", " \"any\","].map(|seven| text.replacen(" 7,", seven, 1)) {
            assert!(read_as_written(&changed, &layout).is_none());
        }
        let commented = Source { path: "golden.txt".into(), text: format!("# by hand\n{text}") };
        assert_eq!(read(&commented, &layout).unwrap().bytes, bytes);
    }
}
