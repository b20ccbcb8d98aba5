//! Builds the browser's half of the app and the style sheet, for the binary to embed.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

const WASM: &str = "wasm32-unknown-unknown";

fn main() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().context("the workspace is above")?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for input in ["app", "frontend", "style", "crates/study", "Cargo.lock", "Cargo.toml"] {
        println!("cargo::rerun-if-changed={}", root.join(input).display());
    }

    // The cargo that runs this script holds the lock on the usual target folder.
    let target = out.ancestors().nth(4).context("OUT_DIR lies in the target folder")?.join("front");
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.current_dir(root).args(["build", "--locked", "--package", "spillway-frontend"]);
    cargo.args(["--profile", "wasm", "--target", WASM, "--target-dir"]).arg(&target);
    for for_the_host in ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER"] {
        cargo.env_remove(for_the_host);
    }
    ensure!(
        cargo.status()?.success(),
        "the pages did not build; if the {WASM} target is missing, use ./x or `rustup target add {WASM}`"
    );

    wasm_bindgen_cli_support::Bindgen::new()
        .input_path(target.join(WASM).join("wasm").join("spillway_frontend.wasm"))
        .out_name("app")
        .web(true)?
        .generate(&out)?;
    let css = grass::from_path(root.join("style/main.scss"), &grass::Options::default());
    Ok(std::fs::write(out.join("app.css"), css.map_err(|error| anyhow::anyhow!("{error}"))?)?)
}
