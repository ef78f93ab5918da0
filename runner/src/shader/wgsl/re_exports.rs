//! Finds WESL's `@publish` imports that lead in a circle. The `wesl` crate would follow one until its stack overflowed.

use std::collections::HashMap;

use wesl::syntax::{ImportContent, ModulePath, PathOrigin, TranslationUnit};

/// A module, and a name in it.
type Item = (ModulePath, String);

/// Where each re-exported name of the modules so far comes from.
#[derive(Default)]
pub(super) struct ReExports(HashMap<Item, Item>);

impl ReExports {
    /// Adds those of the module at `path`. The error has the name that closes a circle, and says so.
    pub fn add(&mut self, path: &ModulePath, unit: &TranslationUnit) -> Result<(), (String, String)> {
        let mut own = Vec::new();
        for import in unit.imports.iter().filter(|import| import.attributes.iter().any(|it| it.is_publish())) {
            match (&import.path, &import.content) {
                (Some(from), content) => flatten(content, path.join_path(from), &mut own),
                (None, ImportContent::Item(_)) => {}
                (None, ImportContent::Collection(imports)) => {
                    for (package, rest, import) in
                        imports.iter().filter_map(|it| it.path.split_first().map(|(first, rest)| (first, rest, it)))
                    {
                        let from = ModulePath::new(PathOrigin::Package(package.clone()), rest.to_vec());
                        flatten(&import.content, from, &mut own);
                    }
                }
            }
        }
        for (name, source) in own {
            let item = (path.clone(), name);
            // There is no circle yet, so this chain ends.
            if std::iter::successors(Some(&source), |link| self.0.get(*link)).any(|link| *link == item) {
                let message = format!(
                    "`{}` is re-exported in a circle, by `{path}` from `{}`; no module declares it",
                    item.1, source.0
                );
                return Err((source.1, message));
            }
            self.0.insert(item, source);
        }
        Ok(())
    }
}

/// Adds each name that `content` imports, beside where it comes from.
fn flatten(content: &ImportContent, from: ModulePath, all: &mut Vec<(String, Item)>) {
    match content {
        ImportContent::Item(item) => {
            all.push((item.rename.as_ref().unwrap_or(&item.ident).to_string(), (from, item.ident.to_string())))
        }
        ImportContent::Collection(imports) => imports
            .iter()
            .for_each(|import| flatten(&import.content, from.clone().join(import.path.iter().cloned()), all)),
    }
}
