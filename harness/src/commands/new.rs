//! `shadecheck new`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;
use shadecheck_runner::{ShaderSource, SharedPath, absolute, resolved, skeleton};

use super::{say, write_file};
use crate::discover::{is_case, parent};
use crate::report::printable;

#[derive(Args)]
pub struct New {
    /// The test's name, which puts it under `cases/`; or a path that ends in `.toml`
    name: PathBuf,
    /// The shader's file
    shader: PathBuf,
    /// Define a macro; the value is 1 if it is left out
    #[arg(short = 'D', long = "define", value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Search this folder for included files
    #[arg(short = 'I', long, value_name = "FOLDER")]
    include: Vec<PathBuf>,
    /// More arguments for the compiler, after `--`
    #[arg(last = true, value_name = "ARG")]
    args: Vec<String>,
}

impl New {
    pub fn run(self) -> Result<ExitCode, String> {
        let path = self.case_path();
        if !is_case(&path) {
            return Err(format!("{} is a name that no case can have", path.display()));
        }
        if path.symlink_metadata().is_ok() {
            return Err(format!("{} exists; it was left as it is", path.display()));
        }
        let shader = self.source(parent(&path)).map_err(|error| error.to_string())?;
        write_file(&path, skeleton(&path, &shader)?.as_bytes())?;
        let path = printable(&path.to_string_lossy());
        say(format!(
            "wrote {path}\nfill in its inputs and expectations, then: shadecheck run {}",
            shlex::try_quote(&path).unwrap_or_default()
        ));
        Ok(ExitCode::SUCCESS)
    }

    fn source(&self, case_folder: &Path) -> std::io::Result<ShaderSource> {
        let shared =
            |path: &PathBuf| Ok(SharedPath { from_here: path.clone(), from_case: path_between(case_folder, path)? });
        let defines = self.defines.iter().map(|define| define.split_once('=').unwrap_or((define, "1")));
        Ok(ShaderSource {
            file: shared(&self.shader)?,
            defines: defines.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            include: self.include.iter().map(shared).collect::<std::io::Result<_>>()?,
            args: self.args.clone(),
        })
    }

    fn case_path(&self) -> PathBuf {
        if self.name.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
            return self.name.clone();
        }
        let path = if self.name.starts_with("cases") { self.name.clone() } else { Path::new("cases").join(&self.name) };
        path.with_added_extension("toml")
    }
}

/// The way from `folder` to `file`, with `/` between the parts. `..` starts from where a link leads.
fn path_between(folder: &Path, file: &Path) -> std::io::Result<String> {
    let file = &absolute(file)?;
    let (folder, file) = (resolved(folder)?, resolved(parent(file))?.join(file.file_name().unwrap_or_default()));
    let shared = folder.iter().zip(&file).take_while(|(a, b)| a == b).count();
    let (up, down) =
        (folder.iter().skip(shared).map(|_| "..".into()), file.iter().skip(shared).map(|part| part.to_string_lossy()));
    let parts: Vec<_> = up.chain(down).collect();
    Ok(if parts.is_empty() { ".".to_owned() } else { parts.join("/") })
}
