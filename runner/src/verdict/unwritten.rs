//! The values of a target that no step has given.

use std::ops::Range;
use std::rc::Rc;

/// Why a value is the poison.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Origin {
    NeverWritten,
    /// A step took it from other memory that has no contents, which this describes.
    TakenFrom(Rc<str>),
}

impl Origin {
    /// What is said of the value, after its name.
    pub fn predicate(&self) -> String {
        match self {
            Self::NeverWritten => "was never written".to_owned(),
            Self::TakenFrom(source) => format!("comes from {source}"),
        }
    }
}

/// Ranges of a target's bytes, in order.
#[derive(Clone, Debug, Default)]
pub(crate) struct Unwritten(Vec<(Range<usize>, Origin)>);

impl Unwritten {
    pub fn add(&mut self, ranges: impl IntoIterator<Item = Range<usize>>, origin: &Origin) {
        self.0.extend(ranges.into_iter().map(|range| (range, origin.clone())));
        self.0.sort_by_key(|(range, _)| range.start);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// For the value at this offset.
    pub fn origin(&self, offset: usize) -> Option<&Origin> {
        let (range, origin) = self.0.get(self.0.partition_point(|(range, _)| range.end <= offset))?;
        range.contains(&offset).then_some(origin)
    }
}
