//! Readers that several keys share, for values that their types alone would not hold to enough.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use super::Form;
use crate::base::{At, Parsed, Value, has_extension};

pub fn in_range<T: Copy + Into<i128> + TryFrom<i128>>(range: RangeInclusive<T>) -> impl Fn(&Value) -> Parsed<T> {
    move |value| value.integer(range.clone())
}

/// What `reader` gives, with its place.
pub fn placed<T>(reader: impl Fn(&Value) -> Parsed<T>) -> impl Fn(&Value) -> Parsed<At<T>> {
    move |value| Ok(value.with(reader(value)?))
}

pub fn each<T>(reader: impl Fn(&Value) -> Parsed<T>) -> impl Fn(&Value) -> Parsed<Vec<T>> {
    move |value| value.list()?.iter().map(&reader).collect()
}

/// Text to look for in other text.
pub fn search_text(value: &Value) -> Parsed<String> {
    let text = value.string()?;
    if text.trim().is_empty() { Err(value.problem("empty text would match anything")) } else { Ok(text) }
}

/// A number for x, and perhaps for y and z.
pub fn axes(value: &Value) -> Parsed<Vec<u32>> {
    match value.list()?.len() {
        1..=3 => Vec::read(value),
        found => Err(value.problem(format!("expected 1 to 3 numbers, found {found}"))),
    }
}

/// A list of tables, which is easily written with one bracket by mistake.
pub fn double_bracketed<T: Form>(each_is: &str) -> impl Fn(&Value) -> Parsed<Vec<T>> {
    move |value| match value.is_table() {
        true => Err(value.problem(format!("write each {each_is}, with two brackets"))),
        false => Vec::read(value),
    }
}

/// A file of values. Any name that is not known is taken for raw bytes, which an archive must not be.
pub fn data_file(value: &Value) -> Parsed<At<PathBuf>> {
    let file = At::<PathBuf>::read(value)?;
    if has_extension(&file.value, "npz") {
        return Err(
            value.problem("an .npz is a ZIP archive of arrays; save the one that is meant with `numpy.save`, as .npy")
        );
    }
    Ok(file)
}
