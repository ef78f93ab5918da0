//! WGSL that is put together from the user's files, and still knows where each part came from.

mod declarations;
mod directives;
mod features;
mod marks;
mod re_exports;
mod wesl;

use std::collections::BTreeMap;

pub(super) use self::declarations::Declarations;
pub(super) use self::directives::preprocess;
pub(super) use self::marks::with_line_marks;
pub(super) use self::wesl::link;
use super::stitched::Stitched;

/// A module that naga can read.
#[derive(Default)]
pub(super) struct Assembled {
    pub stitched: Stitched,
    /// What the user calls the variables whose names in the text are not theirs.
    pub own_names: BTreeMap<String, String>,
    /// The text's name for the function that is to be called, if that is not the user's.
    pub called: Option<String>,
}

impl From<Stitched> for Assembled {
    fn from(stitched: Stitched) -> Self {
        Self { stitched, ..Self::default() }
    }
}
