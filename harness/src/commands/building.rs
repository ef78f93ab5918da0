//! The flags that say how a shader is compiled, for the commands that take one with no case.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::Args;
use shadecheck_runner::format::{self, Build, Form};

#[derive(Args, Default, PartialEq)]
pub struct Building {
    /// Define a macro or a WESL feature; the value is 1 if it is left out
    #[arg(short = 'D', long = "define", value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Search this folder for included files
    #[arg(short = 'I', long, value_name = "FOLDER")]
    include: Vec<PathBuf>,
    /// The folder of a WESL package; `package` is the shader's own
    #[arg(long = "package", value_name = "NAME=FOLDER", value_parser = package)]
    packages: Vec<(String, PathBuf)>,
    /// A built-in compiler, or one from shadecheck.toml
    #[arg(long, value_name = "NAME")]
    compiler: Option<String>,
    /// More arguments for the compiler, after `--`
    #[arg(last = true, value_name = "ARG")]
    args: Vec<String>,
}

fn package(text: &str) -> Result<(String, PathBuf), &'static str> {
    text.split_once('=').map(|(name, folder)| (name.to_owned(), folder.into())).ok_or("write it like NAME=FOLDER")
}

impl Building {
    /// With each path as `spell` gives it. A name that is given twice has its last value.
    pub fn shader(
        &self,
        file: &Path,
        spell: impl Fn(&Path) -> std::io::Result<PathBuf>,
    ) -> Result<format::Shader, String> {
        let spell = |path: &Path| spell(path).map_err(|error| error.to_string());
        let defines: BTreeMap<&str, &str> =
            self.defines.iter().map(|define| define.split_once('=').unwrap_or((define, "1"))).collect();
        let build = Build {
            compiler: self.compiler.clone().map(Into::into),
            args: (!self.args.is_empty()).then(|| self.args.clone()),
            defines: defines.into_iter().map(|(name, value)| (name.into(), value.to_owned().write())).collect(),
        };
        let include = self.include.iter().map(|folder| spell(folder).map(Into::into)).collect::<Result<_, _>>()?;
        let packages: BTreeMap<&str, &Path> = self.packages.iter().map(|(name, folder)| (&**name, &**folder)).collect();
        let packages = packages
            .into_iter()
            .map(|(name, folder)| Ok((name.into(), spell(folder)?.into())))
            .collect::<Result<_, String>>()?;
        Ok(format::Shader { build, include, packages, ..format::Shader::in_file(spell(file)?) })
    }
}
