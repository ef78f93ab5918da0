//! `shadecheck new`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;

use shadecheck_runner::{absolute, has_extension, resolved, shortened, skeleton};

use super::building::Building;
use super::say;
use crate::discover::{is_case, parent};
use crate::outputs::{MayReplace, Outputs};
use crate::report::printable;

#[derive(Args)]
pub struct New {
    /// The test's name, which puts it under `cases/`; or a path that ends in `.toml`
    name: PathBuf,
    /// The shader's file
    shader: PathBuf,
    /// Call this function, in place of an entry point
    #[arg(long, value_name = "FUNCTION")]
    call: Option<String>,
    #[command(flatten)]
    building: Building,
}

impl New {
    pub fn run(self) -> Result<ExitCode, String> {
        let path = self.case_path();
        if !is_case(&path) {
            return Err(format!("{} is a name that no case can have", path.display()));
        }
        let claimed = Outputs::default().claim(&path, "the draft", MayReplace::Nothing);
        let output = claimed.map_err(|why| format!("{why}; it was left as it is"))?;
        let from_here = self.building.shader(&self.shader, |file| Ok(shortened(file)))?;
        let from_case =
            self.building.shader(&self.shader, |file| path_between(parent(&path), file).map(PathBuf::from))?;
        output.write(skeleton(&path, &from_here, from_case, self.call.as_deref())?.as_bytes())?;
        let path = printable(&path.to_string_lossy());
        say(format!(
            "wrote {path}\nfill in its inputs and expectations, then: shadecheck run {}",
            shlex::try_quote(&path).unwrap_or_default()
        ));
        Ok(ExitCode::SUCCESS)
    }

    fn case_path(&self) -> PathBuf {
        if has_extension(&self.name, "toml") {
            return self.name.clone();
        }
        let path = if self.name.starts_with("cases") { self.name.clone() } else { Path::new("cases").join(&self.name) };
        path.with_added_extension("toml")
    }
}

/// The way from `folder` to `file`, with `/` between the parts. `..` starts from where a link leads.
fn path_between(folder: &Path, file: &Path) -> std::io::Result<String> {
    let file = &absolute(file)?;
    let folder = resolved(folder)?;
    let file = resolved(parent(file))?.join(file.file_name().unwrap_or_default());
    let shared = folder.iter().zip(&file).take_while(|(a, b)| a == b).count();
    let up = folder.iter().skip(shared).map(|_| "..".into());
    let down = file.iter().skip(shared).map(|part| part.to_string_lossy());
    let parts: Vec<_> = up.chain(down).collect();
    Ok(if parts.is_empty() { ".".to_owned() } else { parts.join("/") })
}
