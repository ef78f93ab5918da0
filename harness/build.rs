//! Builds the recording layer for the command to carry, since `cargo install` installs no libraries.
//!
//! As another crate's dependency this package makes no command, and nothing is built.

use std::env::{var, var_os};
use std::path::{Path, PathBuf};
use std::process::Command;

fn main() -> std::io::Result<()> {
    let out = PathBuf::from(var_os("OUT_DIR").unwrap_or_default());
    let source = layer_folder();
    println!("cargo::rerun-if-changed={}", source.join("src").display());
    // Clippy makes no command either.
    let is_wanted = option_env!("CARGO_PRIMARY_PACKAGE").is_some()
        && !cfg!(clippy)
        && var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux");
    let library = match is_wanted.then(|| build(&source, &out)) {
        Some(Ok(library)) => library,
        // Every other command still works.
        Some(Err(error)) => {
            error.to_string().lines().for_each(|line| println!("cargo::warning=`record` will lack its layer: {line}"));
            Vec::new()
        }
        None => Vec::new(),
    };
    std::fs::write(out.join("layer"), library)
}

/// Cargo remembers where the layer's package was first built, which may be another checkout with the same target folder.
fn layer_folder() -> PathBuf {
    let in_this_checkout = Path::new("../layer");
    match in_this_checkout.join("src/layer").is_dir() {
        true => in_this_checkout.to_owned(),
        false => var_os("DEP_SHADECHECK_LAYER_FOLDER").unwrap_or_default().into(),
    }
}

fn build(source: &Path, out: &Path) -> std::io::Result<Vec<u8>> {
    let target = var("TARGET").unwrap_or_default();
    let mut cargo = Command::new(var_os("CARGO").unwrap_or_default());
    cargo.args([
        "rustc",
        "--quiet",
        "--release",
        "--lib",
        "--crate-type=cdylib",
        "--features=layer",
        "--target",
        &target,
    ]);
    cargo.arg("--manifest-path").arg(source.join("Cargo.toml")).arg("--target-dir").arg(out.join("target"));
    // Quick to build, and a panic must be caught.
    for setting in ["opt-level=1", "lto=false", "codegen-units=16", "strip=true", "panic='unwind'"] {
        cargo.arg(format!("--config=profile.release.{setting}"));
    }
    // The loader would unload it with its thread still running.
    cargo
        .args(["--", "-Clink-arg=-Wl,-z,nodelete"])
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env("CARGO_BUILD_BUILD_DIR", out.join("target"));
    let ended = cargo.output()?;
    if !ended.status.success() {
        return Err(std::io::Error::other(String::from_utf8_lossy(&ended.stderr)));
    }
    std::fs::read(out.join("target").join(target).join("release/libshadecheck_layer.so"))
}
