//! Turns the built-in catalogue into JSON, so that a decision from the store never loads the TOML parser.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    const SOURCE: &str = "src/policy/catalogue.toml";
    println!("cargo::rerun-if-changed={SOURCE}");
    let catalogue: toml::Table = std::fs::read_to_string(SOURCE)?.parse()?;
    let target = std::path::Path::new(&std::env::var("OUT_DIR")?).join("catalogue.json");
    Ok(std::fs::write(target, serde_json::to_string(&catalogue)?)?)
}
