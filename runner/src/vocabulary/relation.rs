//! The values of an expectation's `is`.

/// How each value must stand to its reference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[allow(missing_docs)]
pub enum Relation {
    #[default]
    Equal,
    Different,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Relation {
    /// What stands before the reference in a message.
    pub(crate) fn words(self) -> &'static str {
        match self {
            Self::Equal => "",
            Self::Different => "other than ",
            Self::Less => "less than ",
            Self::AtMost => "at most ",
            Self::Greater => "more than ",
            Self::AtLeast => "at least ",
        }
    }
}
