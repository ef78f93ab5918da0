//! A module as bare words, before it is parsed.

use std::ops::Range;

use super::malformed;
use super::spirv::MAGIC_NUMBER;
use crate::model::Result;

pub(crate) const HEADER_WORDS: usize = 5;

/// The words of a `.spv` file, in either byte order.
pub fn words_from_bytes(bytes: &[u8]) -> Result<Vec<u32>> {
    let (chunks, rest) = bytes.as_chunks::<4>();
    let read = match chunks.first() {
        Some(&magic) if u32::from_le_bytes(magic) == MAGIC_NUMBER => u32::from_le_bytes,
        Some(&magic) if u32::from_be_bytes(magic) == MAGIC_NUMBER => u32::from_be_bytes,
        _ => return Err(malformed("it does not start with SPIR-V's magic number")),
    };
    if !rest.is_empty() {
        return Err(malformed("its size is not a multiple of 4 bytes"));
    }
    Ok(chunks.iter().copied().map(read).collect())
}

/// As a `.spv` file has them.
pub fn bytes_from_words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// Where each instruction's words are, up to the first that is cut short.
pub fn instruction_ranges(words: &[u32]) -> impl Iterator<Item = Range<usize>> {
    let from = |start: usize| {
        let end = start + (*words.get(start)? >> 16) as usize;
        (start < end && end <= words.len()).then_some(start..end)
    };
    std::iter::successors(from(HEADER_WORDS), move |earlier| from(earlier.end))
}

/// The text that `words` start with.
pub fn literal_string(words: &[u32]) -> String {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}
