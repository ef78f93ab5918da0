//! Which shaders and golden files a suite's cases use, found without compiling anything.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::base::{Named, Source};
use crate::case::{Case, Origin};
use crate::format;
use crate::suite::{GoldenPaths, Settings, Test};
use crate::vocabulary::Language;

/// What some tests use. It errs towards counting a file as used.
#[derive(Debug, Default)]
pub struct Uses {
    /// Files and folders, with links resolved.
    paths: BTreeSet<PathBuf>,
    /// Include and import lines, and compilers' arguments.
    mentions: BTreeSet<String>,
    /// Whether some case could not be read.
    pub is_incomplete: bool,
}

/// Slang imports `some-name.slang` as `some_name`.
fn folded(text: &str) -> String {
    text.to_lowercase().replace('-', "_")
}

impl Uses {
    /// What a case that cannot be read uses is left out.
    pub fn of(tests: &[Test]) -> Self {
        let mut uses = Self::default();
        for neighbours in tests.chunk_by(|a, b| a.path.parent() == b.path.parent()) {
            let Ok(settings) = Settings::find(&neighbours[0].path) else {
                uses.is_incomplete = true;
                continue;
            };
            let commands = settings.compilers.values().flat_map(|compiler| &compiler.commands.0);
            uses.mentions.extend(commands.flatten().map(|word| folded(word)));
            for test in neighbours {
                uses.is_incomplete |= uses.add(test, &settings).is_none();
            }
        }
        uses
    }

    /// A warning for each pattern of a known failure in the suite's settings that fits none of `tests`.
    pub fn idle_known_failures(tests: &[&Test]) -> Vec<String> {
        let Some(settings) = tests.first().and_then(|test| Settings::find(&test.path).ok()) else { return Vec::new() };
        // Settings above the root may be those of other suites too.
        if settings.folder != tests[0].root {
            return Vec::new();
        }
        let names: Vec<String> = tests.iter().flat_map(|test| test.names()).collect();
        let warnings = settings.known_failures.iter().flat_map(|known| {
            let place = &known.failure.place;
            known
                .idle_patterns(&names)
                .map(move |pattern| format!("the known failure at {place} is for `{pattern}`, and no test is named so"))
        });
        warnings.collect()
    }

    /// Whether a file is named like a shader.
    pub fn is_shader(path: &Path) -> bool {
        path.extension()
            .is_some_and(|extension| Language::from_extension(&extension.to_string_lossy().to_lowercase()).is_some())
    }

    /// Those of `files` that no test names, and that no shader in use includes.
    pub fn unused(mut self, mut files: Vec<PathBuf>) -> Vec<PathBuf> {
        files.retain(|file| {
            !file.canonicalize().is_ok_and(|file| file.ancestors().any(|ancestor| self.paths.contains(ancestor)))
        });
        while !self.mentions.is_empty() {
            let mentions = std::mem::take(&mut self.mentions);
            let is_mentioned = |file: &mut PathBuf| {
                let stem = folded(&file.file_stem().unwrap_or_default().to_string_lossy());
                mentions.iter().any(|line| holds_word(line, &stem))
            };
            files.extract_if(.., is_mentioned).for_each(|file| self.add_shader(&file));
        }
        files
    }

    fn add(&mut self, test: &Test, settings: &Settings) -> Option<()> {
        let case =
            Case::parse(&Source::read_toml(&test.path).ok()?, test.variant.as_deref(), test.sweep.as_deref()).ok()?;
        let goldens = GoldenPaths::new(test, settings);
        for shader in &case.shaders {
            match &shader.origin {
                // A binary's source or disassembly may be kept under its name.
                Origin::File(file) if shader.language == Some(Language::Spv) => {
                    self.add_path(&file.value);
                    self.mentions.extend(file.value.file_name().map(|name| folded(&name.to_string_lossy())));
                }
                Origin::File(file) => self.add_shader(&file.value),
                Origin::Inline(text) => self.add_includes(&text.value),
            }
            self.mentions
                .extend(shader.build.args.iter().chain(shader.build.defines.values()).map(|word| folded(word)));
            for (listing, _) in shader.given.output.iter().filter(|(_, output)| output.golden.is_some()) {
                self.add_path(&goldens.to_read(&[&shader.name.value, listing.value.name()]));
            }
        }
        let contents =
            case.textures.iter().flat_map(|spec| spec.contents.iter().chain(spec.levels.iter().map(|(_, own)| own)));
        let of_textures =
            contents.filter_map(|contents| if let format::Contents::File(file) = contents { Some(file) } else { None });
        let of_buffers = case.buffers.iter().filter_map(|spec| spec.file.as_ref());
        of_buffers.chain(of_textures).for_each(|file| self.add_path(&file.value));
        for (number, step) in (1_usize..).zip(&case.steps) {
            for expectation in &step.expectations {
                let golden =
                    |extension| goldens.to_read(&[&number.to_string(), &*expectation.target.text.value, extension]);
                match &expectation.reference {
                    format::Reference::Golden(_) => {
                        ["txt", "png", "npy"].into_iter().for_each(|extension| self.add_path(&golden(extension)))
                    }
                    format::Reference::File(file) => self.add_path(&file.value),
                    format::Reference::Equals(_)
                    | format::Reference::All(_)
                    | format::Reference::SameAs(_)
                    | format::Reference::Program(_)
                    | format::Reference::Function(_)
                    | format::Reference::Unchanged(_) => {}
                }
            }
        }
        Some(())
    }

    fn add_path(&mut self, path: &Path) {
        self.paths.extend(path.canonicalize());
    }

    fn add_shader(&mut self, path: &Path) {
        if path.canonicalize().is_ok_and(|path| self.paths.insert(path))
            && let Ok(source) = Source::read(path)
        {
            self.add_includes(&source.text);
            let included = source.text.lines().filter_map(|line| line.split_once("include")?.1.split('"').nth(1));
            included.for_each(|name| self.add_shader(&path.with_file_name(name)));
        }
    }

    fn add_includes(&mut self, text: &str) {
        self.mentions.extend(
            text.lines().filter(|line| ["include", "import", "::"].iter().any(|sign| line.contains(sign))).map(folded),
        );
    }
}

fn holds_word(line: &str, word: &str) -> bool {
    let is_letter = |letter: char| letter.is_alphanumeric() || letter == '_';
    line.match_indices(word)
        .any(|(at, _)| !line[..at].ends_with(is_letter) && !line[at + word.len()..].starts_with(is_letter))
}
