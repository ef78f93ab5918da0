//! The runner's modules import one another in one direction only.

use std::path::{Path, PathBuf};

fn sources_in(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { sources_in(&path) } else { vec![path] });
    files.filter(|file| file.extension().is_some_and(|extension| extension == "rs")).collect()
}

fn first_word(text: &str) -> &str {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap()
}

#[test]
fn a_module_imports_only_those_that_are_declared_before_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let lib = std::fs::read_to_string(root.join("lib.rs")).unwrap();
    let declared = lib.lines().filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod "));
    let layers: Vec<&str> = declared.map(first_word).collect();
    assert!(layers.len() > 10, "{layers:?}");
    for (height, layer) in layers.iter().enumerate() {
        for file in sources_in(&root.join(layer)) {
            let text = std::fs::read_to_string(&file).unwrap();
            // What the crate's root re-exports may come from any layer, so it counts as a fault too.
            for imported in text.split("crate::").skip(1).map(first_word) {
                assert!(layers[..=height].contains(&imported), "{} imports `crate::{imported}`", file.display());
            }
            let below_layer = file.strip_prefix(root.join(layer)).unwrap();
            let depth = below_layer.iter().count() - usize::from(file.ends_with("mod.rs"));
            let to_the_root = format!("\nuse {}", "super::".repeat(depth + 1));
            assert!(!text.contains(&to_the_root), "{} leaves its layer by way of `super`", file.display());
        }
    }
}
