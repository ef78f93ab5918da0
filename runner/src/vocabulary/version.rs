//! The versions of drivers and tools.

use std::cmp::Ordering;

/// The runs of digits and dots in `text` that could be a version.
pub(crate) fn dotted_numbers(text: &str) -> impl Iterator<Item = &str> {
    let runs = text.split(|letter: char| !letter.is_ascii_digit() && letter != '.');
    runs.map(|run| run.trim_matches('.')).filter(|run| run.contains('.'))
}

/// Such as `>=23.1, <24`.
#[derive(Clone, Debug)]
pub struct VersionRange {
    pub(crate) text: String,
    /// All must hold. Each has the orderings that it accepts, and the version to compare with.
    bounds: Vec<(&'static [Ordering], Vec<u64>)>,
}

fn numbers(version: &str) -> Option<Vec<u64>> {
    // AMDVLK's quarters, as in `2025.Q2`.
    version.split('.').map(|part| part.trim_start_matches('Q').parse().ok()).collect()
}

impl VersionRange {
    pub(crate) fn from_text(text: &str) -> Option<Self> {
        use Ordering::{Equal, Greater, Less};
        let signs: [(&str, &[Ordering]); 6] = [
            ("<=", &[Less, Equal]),
            (">=", &[Greater, Equal]),
            ("<", &[Less]),
            (">", &[Greater]),
            ("=", &[Equal]),
            ("", &[Equal]),
        ];
        let bound = |text: &str| {
            signs
                .iter()
                .find_map(|(sign, accepted)| Some((*accepted, numbers(text.trim().strip_prefix(sign)?.trim())?)))
        };
        text.split(',').map(bound).collect::<Option<_>>().map(|bounds| Self { text: text.to_owned(), bounds })
    }

    /// Only as many numbers are compared as a bound gives.
    pub(crate) fn contains(&self, version: &str) -> bool {
        numbers(version).is_some_and(|own| {
            let padded = |length| own.iter().chain(std::iter::repeat(&0)).take(length);
            self.bounds.iter().all(|(accepted, bound)| accepted.contains(&padded(bound.len()).cmp(bound)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_as_dotted_integers() {
        let rows = [
            ("<25", "24.10.1", true),
            ("<25", "25.0.5", false),
            ("<=25", "25.3.5", true),
            (">25", "25.3.5", false),
            (">9.9", "9.10", true),
            (">=23.1, <24", "23.3.0", true),
            (">=23.1, <24", "24.0.0", false),
            ("22.3", "22.3.6", true),
            ("=22.3.6", "22.3.60", false),
            ("<535.1.1", "535.1", true),
            ("<25", "", false),
            (">=2025.Q2", "2025.2.1", true),
        ];
        for (range, version, is_in) in rows {
            assert_eq!(VersionRange::from_text(range).unwrap().contains(version), is_in, "{version} {range}");
        }
        assert!(["", "<", "~25", "25.x", "<25,"].iter().all(|text| VersionRange::from_text(text).is_none()));
    }
}
