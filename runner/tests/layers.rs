//! No modules of any crate import one another in a circle.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// A module's path from its crate's root.
type Module = Vec<String>;

fn sources_in(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { sources_in(&path) } else { vec![path] });
    files.filter(|file| file.extension().is_some_and(|extension| extension == "rs")).collect()
}

fn module_of(file: &Path, root: &Path) -> Module {
    let path = file.strip_prefix(root).unwrap().with_extension("");
    path.iter().map(|name| name.to_string_lossy().into_owned()).filter(|name| name != "mod" && name != "lib").collect()
}

/// Adds each path of a tree such as `a::{b, c::D}` that `text` starts with, and gives the text after it.
fn read_tree<'a>(text: &'a str, mut path: Module, paths: &mut Vec<Module>) -> &'a str {
    if let Some(mut rest) = text.strip_prefix('{') {
        while !rest.trim_start().starts_with('}') {
            rest = read_tree(rest.trim_start(), path.clone(), paths);
            rest = rest[rest.find([',', '}']).unwrap()..].trim_start_matches(',');
        }
        return &rest.trim_start()[1..];
    }
    let (name, rest) = text.split_at(text.find(|letter: char| !letter.is_alphanumeric() && letter != '_').unwrap());
    match name {
        "crate" => path.clear(),
        "super" => _ = path.pop(),
        "self" => {}
        _ => path.push(name.to_owned()),
    }
    match rest.strip_prefix("::") {
        Some(rest) => read_tree(rest, path, paths),
        None => {
            paths.push(path);
            rest
        }
    }
}

/// The paths in a file's code that begin with one of `starts`. Its comments and its tests do not count.
fn imports(file: &Path, module: &Module, starts: &[&str]) -> Vec<Module> {
    let text = std::fs::read_to_string(file).unwrap();
    let lines = text.split("\nmod tests {").next().unwrap().lines();
    let code: String =
        lines.filter(|line| !line.trim_start().starts_with("//")).flat_map(|line| [line, "\n"]).collect();
    let mut paths = Vec::new();
    let mut rest = &*code;
    while let Some(start) = starts.iter().filter_map(|word| rest.find(word)).min() {
        rest = read_tree(rest[start..].trim_start_matches("use "), module.clone(), &mut paths);
    }
    paths
}

/// From each module to the siblings that it, or anything in it, imports, directly or by way of a `mod.rs`.
fn sibling_imports(root: &Path) -> BTreeMap<Module, BTreeSet<Module>> {
    let files: BTreeMap<Module, PathBuf> = sources_in(root).into_iter().map(|it| (module_of(&it, root), it)).collect();
    assert!(files.len() > 10, "{}", root.display());
    let mut re_exports = BTreeMap::<Module, Module>::new();
    for (module, file) in files.iter().filter(|(_, file)| file.ends_with("mod.rs")) {
        let with_alias = |origin: Module| ([module, &origin[origin.len() - 1..]].concat(), origin);
        re_exports.extend(imports(file, module, &["use "]).into_iter().map(with_alias));
    }
    let mut edges = BTreeMap::<Module, BTreeSet<Module>>::new();
    for (module, file) in &files {
        for path in imports(file, module, &["crate::", "super::"]) {
            // What the root re-exports may come from any module.
            assert!(files.contains_key(&path[..1]), "{} imports `{}` from the root", file.display(), path[0]);
            let path = (1..=path.len()).find_map(|end| re_exports.get(&path[..end])).unwrap_or(&path);
            let shared = module.iter().zip(path).take_while(|(own, other)| own == other).count();
            if let Some((from, to)) =
                module.get(..=shared).zip(path.get(..=shared)).filter(|(_, to)| files.contains_key(*to))
            {
                edges.entry(from.to_vec()).or_default().insert(to.to_vec());
            }
        }
    }
    edges
}

/// The modules that are part of a circle, or lie between two.
fn in_circles(mut edges: BTreeMap<Module, BTreeSet<Module>>) -> Vec<String> {
    loop {
        let imported: BTreeSet<Module> = edges.values().flatten().cloned().collect();
        let left: BTreeSet<Module> = edges.keys().cloned().collect();
        edges.retain(|module, own| imported.contains(module) && !own.is_disjoint(&left));
        if edges.len() == left.len() {
            return left.iter().map(|module| module.join("::")).collect();
        }
    }
}

#[test]
fn no_modules_form_a_circle() {
    let circles = ["src", "instrument/src", "../layer/src", "../harness/src"]
        .map(|folder| in_circles(sibling_imports(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder))));
    assert!(circles.iter().all(Vec::is_empty), "{circles:#?}");
}

#[test]
fn a_circle_is_found_through_any_spelling_of_its_imports() {
    let root = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(root.path().join(name), text).unwrap();
    (0..10).for_each(|number| write(&format!("leaf{number}.rs"), "use crate::a;"));
    write("a.rs", "use crate::{b::{One, Two as Other}, c};");
    write("b.rs", "fn f() { super::c::g() }");
    write("c.rs", "// See crate::a.");
    assert!(in_circles(sibling_imports(root.path())).is_empty());
    write("c.rs", "use super::a::*;");
    assert_eq!(in_circles(sibling_imports(root.path())), ["a", "b", "c"]);

    write("c.rs", "");
    std::fs::create_dir(root.path().join("d")).unwrap();
    write("d/mod.rs", "pub use self::left::Left;\npub use right::{Right};");
    write("d/left.rs", "use super::Right;");
    write("d/right.rs", "use crate::d::Left;");
    assert_eq!(in_circles(sibling_imports(root.path())), ["d::left", "d::right"]);
}

#[test]
fn modules_that_are_declared_in_order_import_only_earlier_ones() {
    for (folder, parent) in [("src", "lib.rs"), ("instrument/src", "lib.rs"), ("../layer/src", "layer/mod.rs")] {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
        let text = std::fs::read_to_string(root.join(parent)).unwrap();
        let declared =
            text.lines().filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';'));
        let within = |name: &str| [module_of(&root.join(parent), &root), vec![name.to_owned()]].concat();
        let order: Vec<Module> = declared.map(within).collect();
        let edges = sibling_imports(&root);
        for (height, module) in order.iter().enumerate() {
            let later = edges.get(module).into_iter().flatten().find(|other| !order[..height].contains(other));
            assert_eq!(later, None, "{module:?} in {folder}");
        }
    }
}
