//! Enums whose variants have names in cases, options and results.

/// Any enum that derives `strum::IntoStaticStr` and `strum::VariantArray`.
pub trait Named: Copy + 'static {
    /// Every variant.
    const ALL: &'static [Self];

    /// What a user writes for it.
    fn name(self) -> &'static str;

    /// The variant that has this name.
    fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|variant| variant.name() == name)
    }
}

impl<T: Copy + strum::VariantArray + Into<&'static str>> Named for T {
    const ALL: &'static [Self] = T::VARIANTS;

    fn name(self) -> &'static str {
        self.into()
    }
}
