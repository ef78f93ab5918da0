//! Which of a target's values nothing has written.
//!
//! A word that holds the poison has not been. A byte or two, or one channel, can equal it by chance.
//! Where that decides a verdict, the steps run again with the poison inverted, and only what is
//! never written changes with it.

use crate::data::{is_poison, is_poison_around, poisoned};
use crate::plan::{Region, Storage, View};

/// A target as it was read back.
pub(super) struct Unwritten<'a> {
    view: &'a View,
    bytes: &'a [u8],
    /// The same after a run with the poison inverted, or else empty.
    inverted: &'a [u8],
    /// For a texture, the texels that one with no contents has. A narrow format has several.
    blank: Vec<u8>,
}

impl<'a> Unwritten<'a> {
    pub fn new(view: &'a View, bytes: &'a [u8], inverted: &'a [u8]) -> Self {
        let blank = |region: &Region| region.form.to_written(poisoned(4 * region.form.stored_size()));
        Self { view, bytes, inverted, blank: view.region().map(blank).unwrap_or_default() }
    }

    /// Whether the scalar of `size` bytes at `at` was never written.
    pub fn has(&self, at: usize, size: usize) -> bool {
        let follows_poison = self.inverted.get(at..at + size).is_some_and(|other| *other != self.bytes[at..at + size]);
        self.is_sure(at, size) || (follows_poison && self.is_possible(at, size))
    }

    /// Whether it takes a run with the poison inverted to tell.
    pub fn is_in_doubt(&self) -> bool {
        self.first_that(|at, size| self.is_possible(at, size) && !self.is_sure(at, size)).is_some()
    }

    /// How many of the target's scalars equal the poison, by chance or not.
    pub fn count_of_possible(&self) -> usize {
        let mut count = 0;
        self.view
            .layout
            .for_each_scalar(0, &mut |at, scalar| count += usize::from(self.is_possible(at, scalar.size())));
        count
    }

    /// The path of the first such value.
    pub fn first(&self) -> Option<String> {
        let nth = self.first_that(|at, size| self.has(at, size))?;
        Some(format!("{}{}", self.view.name, self.view.compared_layout(false).1.path_to(nth)))
    }

    /// Whether the whole target is as it would be with no contents.
    pub fn is_everything(&self) -> bool {
        let Storage::Texture(region) = &self.view.storage else {
            // A header may have been given a value.
            let (start, last) = self.view.layout.trailing_array().unwrap_or((0, &self.view.layout));
            let mut all = true;
            last.for_each_scalar(start, &mut |at, scalar| all = all && self.is_possible(at, scalar.size()));
            return all;
        };
        if self.inverted == self.bytes {
            return false;
        }
        let blank: &[u8] = match region.form.format {
            format if format.has_color_aspect() => &self.blank,
            _ if !region.starts_blank => &[],
            format if format.has_depth_aspect() => &1f32.to_le_bytes(),
            _ => &[0],
        };
        self.bytes.chunks(region.form.size()).all(|texel| blank.chunks(texel.len()).any(|unwritten| unwritten == texel))
    }

    fn first_that(&self, holds: impl Fn(usize, usize) -> bool) -> Option<usize> {
        let mut nth = 0;
        let mut first = None;
        self.view.layout.for_each_scalar(0, &mut |at, scalar| {
            first = first.or_else(|| holds(at, scalar.size()).then_some(nth));
            nth += 1;
        });
        first
    }

    fn is_sure(&self, at: usize, size: usize) -> bool {
        match &self.view.storage {
            Storage::Buffer { offset, .. } => is_poison_around(self.bytes, at, size, *offset),
            Storage::Texture(Region { form, .. }) => {
                form.size() >= 4 && self.blank.starts_with(&self.bytes[at - at % form.size()..][..form.size()])
            }
        }
    }

    fn is_possible(&self, at: usize, size: usize) -> bool {
        let value = &self.bytes[at..at + size];
        match &self.view.storage {
            Storage::Buffer { offset, .. } => is_poison(value, offset + at),
            Storage::Texture(Region { form, .. }) => {
                self.blank.chunks(form.size()).any(|texel| texel[at % form.size()..].starts_with(value))
            }
        }
    }
}
