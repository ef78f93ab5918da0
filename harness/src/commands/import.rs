//! `shadecheck import`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;
use shadecheck_runner::{MAX_TOML_BYTES, require_inside};

use super::say;
use crate::discover::{files_in, is_case, parent};
use crate::import::{Refusal, convert, is_test};
use crate::outputs::{MayReplace, Output, Outputs};
use crate::report::printable;

/// The longest file name that common file systems take.
const MAX_NAME_BYTES: usize = 255;

#[derive(Args)]
pub struct Import {
    /// Amber scripts and Slang tests, or folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Where the cases go, each under its path below PATH
    #[arg(short, long, value_name = "FOLDER")]
    output: PathBuf,
    /// Replace files that are there already
    #[arg(long)]
    overwrite: bool,
}

impl Import {
    pub fn run(self) -> Result<ExitCode, String> {
        let mut tests = Vec::new();
        for path in &self.paths {
            let is_folder =
                path.metadata().map_err(|error| format!("cannot read {}: {error}", path.display()))?.is_dir();
            let (files, root) =
                if is_folder { (files_in(path, is_test)?, &**path) } else { (vec![path.clone()], parent(path)) };
            tests.extend(
                files.into_iter().map(|file| (file.strip_prefix(root).unwrap_or(&file).with_extension("toml"), file)),
            );
        }
        if tests.is_empty() {
            return Err("no .amber or .slang file was found".to_owned());
        }
        let mut outputs = Outputs::default();
        tests.iter().for_each(|(_, file)| outputs.protect(file, "a test that is being imported"));
        let mut converted = 0;
        for (name, file) in &tests {
            match self.import(file, &self.output.join(name), &mut outputs)? {
                Ok(()) => converted += 1,
                Err(Refusal { line, reason }) => {
                    say(printable(&format!("{}:{line}: not imported: {reason}", file.display())))
                }
            }
        }
        say(format!("{converted} of {} converted", tests.len()));
        Ok(if converted == tests.len() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    /// The outer error ends the command, and the inner one only this test.
    fn import(&self, test: &Path, case: &Path, outputs: &mut Outputs) -> Result<Result<(), Refusal>, String> {
        let refused = |reason: String| Ok(Err(Refusal { line: 1, reason }));
        let stem = case.file_stem().unwrap_or_default().to_string_lossy();
        if !is_test(test) || !is_case(case) {
            return refused(
                "it is not an .amber or a .slang file, or its name is one that no case can have".to_owned(),
            );
        }
        let draft = match convert(test, &stem) {
            Ok(draft) => draft,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let text = draft.text().into_bytes();
        if text.len() as u64 > MAX_TOML_BYTES {
            return refused(format!("its case would be larger than the limit of {} MiB", MAX_TOML_BYTES >> 20));
        }
        // The case last, so that none is ever there without its files.
        let files: Vec<(PathBuf, &Vec<u8>)> = draft
            .files
            .iter()
            .map(|(name, bytes)| (case.with_file_name(name), bytes))
            .filter(|(path, _)| !is_same_file(path, test))
            .chain([(case.to_owned(), &text)])
            .collect();
        match files.iter().map(|(path, bytes)| self.claim(path, bytes, outputs)).collect::<Result<Vec<_>, _>>() {
            Ok(claimed) => claimed.iter().zip(&files).try_for_each(|(output, (_, bytes))| output.write(bytes))?,
            Err(reason) => return refused(reason),
        }
        for warning in &draft.warnings {
            say(printable(&format!("{}:{}: warning: {}", test.display(), warning.line, warning.text)));
        }
        Ok(Ok(()))
    }

    fn claim(&self, path: &Path, bytes: &[u8], outputs: &mut Outputs) -> Result<Output, String> {
        if path.file_name().is_some_and(|name| name.len() > MAX_NAME_BYTES) {
            return Err(format!("the name of {} is too long", path.display()));
        }
        require_inside(&self.output, path).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        match self.overwrite {
            true => outputs.claim(path, "an imported file", MayReplace::Anything),
            false => outputs
                .claim(path, "an imported file", MayReplace::Identical(bytes))
                .map_err(|why| format!("{why}; --overwrite replaces a plain file of an earlier import")),
        }
    }
}

/// A Slang test that is imported where it stands is its own case's shader.
fn is_same_file(a: &Path, b: &Path) -> bool {
    a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}
