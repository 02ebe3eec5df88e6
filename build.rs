//! Work done once at build time, so that each command starts sooner.

use std::env::var;
use std::error::Error;
use std::path::Path;

fn main() -> Result<(), Box<dyn Error>> {
    write_catalogue()?;
    link_for_a_quick_start()
}

/// As JSON, so that a decision from the store never loads the TOML parser.
fn write_catalogue() -> Result<(), Box<dyn Error>> {
    const SOURCE: &str = "src/policy/catalogue.toml";
    println!("cargo::rerun-if-changed={SOURCE}");
    let catalogue: toml::Table = std::fs::read_to_string(SOURCE)?.parse()?;
    Ok(std::fs::write(Path::new(&var("OUT_DIR")?).join("catalogue.json"), serde_json::to_string(&catalogue)?)?)
}

/// Most of a short command's time goes to page faults and the loader. Not every linker reads such a script, so
/// whoever has set a linker or flags of their own gets a plain link.
fn link_for_a_quick_start() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=startup.ld");
    let is_stock = var("CARGO_ENCODED_RUSTFLAGS")?.is_empty() && var("RUSTC_LINKER").is_err();
    if is_stock && var("PROFILE")? == "release" && var("TARGET")? == "x86_64-unknown-linux-gnu" {
        println!("cargo::rustc-link-arg-bins=-T{}/startup.ld", var("CARGO_MANIFEST_DIR")?);
        // The unwinder is small, and loading it as a shared library is not quick.
        println!("cargo::rustc-link-arg-bins=-Wl,--whole-archive,-l:libgcc_eh.a,--no-whole-archive");
    }
    Ok(())
}
