//! `shadecheck new`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;
use shadecheck_runner::{resolved, skeleton};

use super::{say, write_file};
use crate::discover::{is_case, parent};
use crate::report::printable;

#[derive(Args)]
pub struct New {
    /// The test's name, which puts it under `cases/`; or a path that ends in `.toml`
    name: PathBuf,
    /// The shader's file
    shader: PathBuf,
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
        let shader = path_between(parent(&path), &self.shader).map_err(|error| error.to_string())?;
        write_file(&path, skeleton(&path, &self.shader, &shader)?.as_bytes())?;
        let path = printable(&path.to_string_lossy());
        say(format!(
            "wrote {path}\nfill in its inputs and expectations, then: shadecheck run {}",
            shlex::try_quote(&path).unwrap_or_default()
        ));
        Ok(ExitCode::SUCCESS)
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
    let (folder, file) = (resolved(folder)?, resolved(parent(file))?.join(file.file_name().unwrap_or_default()));
    let shared = folder.iter().zip(&file).take_while(|(a, b)| a == b).count();
    let (up, down) =
        (folder.iter().skip(shared).map(|_| "..".into()), file.iter().skip(shared).map(|part| part.to_string_lossy()));
    Ok(up.chain(down).collect::<Vec<_>>().join("/"))
}
