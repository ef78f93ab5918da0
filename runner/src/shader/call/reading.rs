//! The code that a GLSL, HLSL or Slang compiler would see, as far as that can be told without one.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use crate::base::{Comments, Source, Token, tokens};
use crate::case::Build;
use crate::shader::conditions::{holds, with_macros_replaced};

/// Of files within files, and of macros within macros.
const MAX_DEPTH: usize = 64;

/// That of `main` and of all that it includes or imports, with no directives. Where a condition is not known, each arm is kept.
pub(super) fn code_of(main: &Source, build: &Build, folders: &[PathBuf]) -> String {
    let has_more_macros = build.args.iter().any(|arg| ["-D", "-P", "--D"].iter().any(|flag| arg.starts_with(flag)));
    let macros = build.defines.iter().map(|(name, value)| (name.clone(), Some(value.clone()))).collect();
    let mut reader = Reader { folders, macros, has_more_macros, seen: BTreeSet::new(), code: String::new() };
    reader.read(main, 0);
    reader.code
}

struct Reader<'a> {
    folders: &'a [PathBuf],
    /// None for one that may or may not be defined.
    macros: HashMap<String, Option<String>>,
    /// Whether the compiler is given some that are not known here.
    has_more_macros: bool,
    seen: BTreeSet<PathBuf>,
    code: String,
}

/// An `#if` that has not ended. Each is None where it is not known.
struct Choice {
    is_active: Option<bool>,
    was_taken: Option<bool>,
}

impl Reader<'_> {
    fn read(&mut self, source: &Source, depth: usize) {
        let text = &source.text;
        let all = tokens(text, Comments::Flat);
        let mut choices: Vec<Choice> = Vec::new();
        for line in
            all.chunk_by(|earlier, later| earlier.text == "\\" || !text[earlier.end()..later.start].contains('\n'))
        {
            let words: Vec<&str> = line.iter().map(|token| token.text).collect();
            let unquoted = |name: &[&str]| name.concat().trim_matches(['"', '<', '>']).to_owned();
            let is_sure = choices.iter().all(|choice| choice.is_active.is_some());
            match &words[..] {
                ["#", "endif", ..] => _ = choices.pop(),
                ["#", name @ ("if" | "ifdef" | "ifndef" | "elif" | "else"), ..] => {
                    self.choose(name, &line[2..], &mut choices)
                }
                _ if choices.iter().any(|choice| choice.is_active == Some(false)) => {}
                ["#", "define", name, value @ ..] => {
                    _ = self.macros.insert((*name).to_owned(), is_sure.then(|| value.join(" ")))
                }
                ["#", "undef", name] if is_sure => _ = self.macros.remove(*name),
                ["#", "undef", name] => _ = self.macros.insert((*name).to_owned(), None),
                ["#", "include", name @ ..] => self.read_first_of(&[unquoted(name)], source, depth),
                ["#", ..] => {}
                ["import" | "__include", name @ .., ";"] | ["__exported", "import", name @ .., ";"] => {
                    let stem = unquoted(name).trim_end_matches(".slang").replace('.', "/");
                    self.read_first_of(
                        &[format!("{stem}.slang"), format!("{}.slang", stem.replace('_', "-"))],
                        source,
                        depth,
                    );
                }
                _ => self.code += &(words.join(" ") + "\n"),
            }
        }
    }

    fn read_first_of(&mut self, names: &[String], from: &Source, depth: usize) {
        let folders =
            [from.path.parent().unwrap_or(Path::new(""))].into_iter().chain(self.folders.iter().map(PathBuf::as_path));
        let path = folders
            .flat_map(|folder| names.iter().map(move |name| folder.join(name)))
            .find_map(|path| path.canonicalize().ok());
        if let Some(source) = path
            .filter(|path| depth < MAX_DEPTH && self.seen.insert(path.clone()))
            .and_then(|path| Source::read(&path).ok())
        {
            self.read(&source, depth + 1);
        }
    }

    fn choose(&self, name: &str, arguments: &[Token], choices: &mut Vec<Choice>) {
        if name.starts_with("if") {
            choices.push(Choice { is_active: None, was_taken: Some(false) });
        }
        let Some(choice) = choices.last_mut() else { return };
        let is_met = match name {
            "else" => Some(true),
            "ifdef" | "ifndef" => arguments
                .first()
                .and_then(|only| self.is_defined(only.text))
                .map(|is_defined| is_defined == (name == "ifdef")),
            _ => with_macros_replaced(arguments, |name| self.is_defined(name), |name| self.value_of(name))
                .and_then(|text| holds(&text))
                .ok(),
        };
        (choice.is_active, choice.was_taken) = match (choice.was_taken, is_met) {
            (Some(true), _) => (Some(false), Some(true)),
            (earlier, Some(false)) => (Some(false), earlier),
            (Some(false), Some(true)) => (Some(true), Some(true)),
            _ => (None, None),
        };
    }

    fn is_defined(&self, name: &str) -> Option<bool> {
        let may_be_the_compilers =
            self.has_more_macros || ["__", "GL_", "VULKAN"].iter().any(|start| name.starts_with(start));
        self.macros.get(name).map_or((!may_be_the_compilers).then_some(false), |value| value.as_ref().map(|_| true))
    }

    fn value_of(&self, name: &str) -> Result<String, String> {
        self.is_defined(name).ok_or("it is not known")?;
        let aliases = std::iter::successors(Some(name), |name| self.macros.get(*name)?.as_deref());
        Ok(aliases.take(MAX_DEPTH).last().unwrap_or(name).to_owned())
    }
}
