//! The ways in that `fuzz/` takes, and seeded damage to its seeds. Each says whether its input was accepted.

use std::path::Path;

use shadecheck_runner::fuzzing::{case, module, records};
use tempfile::TempDir;

pub type Target = fn(&[u8]) -> bool;

pub const TARGETS: [(&str, Target); 5] =
    [("case", case), ("module", module), ("records", records), ("amber", amber), ("slang", slang)];

/// Imports the last of `files`.
fn import(files: &[(&str, &str)]) -> bool {
    let folder = TempDir::new().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    let Ok(draft) = crate::import::convert(&folder.path().join(files[files.len() - 1].0), "test") else { return false };
    // A value may be out of its range, but the text must be whole.
    shadecheck_runner::format::from_text::<shadecheck_runner::format::Value>(&draft.text()).unwrap();
    for name in draft.files.keys() {
        assert_eq!(Path::new(name).file_name(), Some(name.as_ref()), "it leads out of the folder");
    }
    true
}

/// An AmberScript.
fn amber(bytes: &[u8]) -> bool {
    import(&[("test.amber", &String::from_utf8_lossy(bytes))])
}

/// A Slang test, a line of five `=`, and its expected file.
fn slang(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let (test, expected) = text.split_once("=====\n").unwrap_or((&text, ""));
    import(&[("test.slang.expected.txt", expected), ("test.slang", test)])
}

#[cfg(test)]
mod tests {
    use std::panic::catch_unwind;

    use super::*;

    const EXTREMES: [&str; 8] = ["0", "-1", "3", "255", "4294967295", "4294967296", "1e39", "99999999999999999999"];

    fn inputs(kind: &str, target: &str) -> Vec<(String, Vec<u8>)> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fuzz").join(kind).join(target);
        let files = crate::discover::files_in(&folder, |_| true).unwrap_or_default();
        files.iter().map(|file| (file.display().to_string(), std::fs::read(file).unwrap())).collect()
    }

    fn damaged(mut bytes: Vec<u8>, seed: u64) -> Vec<u8> {
        let mut state = seed;
        let mut below = |end: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (state >> 33) as usize % end
        };
        let at = below(bytes.len());
        let other = below(bytes.len());
        let digit = (at..bytes.len()).find(|&place| bytes[place].is_ascii_digit());
        match (below(4), digit.filter(|_| bytes.is_ascii() && !bytes.contains(&0))) {
            (0 | 1, Some(digit)) => drop(bytes.splice(digit..=digit, EXTREMES[below(EXTREMES.len())].bytes())),
            (0 | 2, _) => bytes[at] = bytes[other],
            (1, _) => bytes[at] ^= 1 << below(8),
            _ => drop(bytes.drain(at..bytes.len().min(at + 4))),
        }
        bytes
    }

    #[test]
    fn seeds_are_accepted_and_damage_causes_no_panic() {
        for (name, target) in TARGETS {
            let seeds = inputs("seeds", name);
            let mut refused = 0;
            for (file, bytes) in seeds {
                assert!(target(&bytes), "{file} is refused");
                for seed in 0..150 {
                    let accepted = catch_unwind(|| target(&damaged(bytes.clone(), seed)));
                    refused += usize::from(!accepted.unwrap_or_else(|_| panic!("{file} with the seed {seed}")));
                }
            }
            assert!(refused > 0, "{name} refused nothing");
        }
    }

    #[test]
    fn what_the_fuzzer_found_causes_no_panic() {
        let mut count = 0;
        for (name, target) in TARGETS {
            for (file, bytes) in inputs("found", name) {
                assert!(catch_unwind(|| target(&bytes)).is_ok(), "{file}");
                count += 1;
            }
        }
        assert!(count > 0);
    }
}
