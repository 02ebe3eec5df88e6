//! Every command, page and MCP method on a small store, a tenth of a large one and the whole of it.

mod commands;
#[path = "../gateway/echo.rs"]
#[expect(dead_code, reason = "only its stdio form is needed here")]
mod echo;
mod requests;
mod screen;
mod served;
mod stores;
#[path = "../support/mod.rs"]
mod support;

use anyhow::Result;
use stores::Size;
use support::figure;

const SIZES: [Size; 3] =
    [Size { name: "Small", divisor: 2_000 }, Size { name: "A tenth", divisor: 10 }, Size { name: "Large", divisor: 1 }];

fn main() -> Result<()> {
    if std::env::args().nth(1).is_some_and(|word| word == "echo") {
        return echo::on_stdio(2);
    }
    let mut tree = permitctl::cli::command();
    tree.build();
    commands::check_coverage(&tree, "")?;
    let only = std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    let mut stores = SIZES.map(Size::fill).into_iter().collect::<Result<Vec<_>>>()?;
    commands::time(&mut stores, &only)?;
    requests::time(&mut stores, &only)
}

/// One for each size.
fn cells(figures: &[f64]) -> String {
    Vec::from_iter(figures.iter().take(SIZES.len()).copied().map(figure)).join(" | ")
}

fn growth(tenth: &[f64], large: &[f64]) -> String {
    Vec::from_iter(tenth.iter().zip(large).map(|(tenth, large)| format!("{:.1}x", large / tenth))).join(", ")
}
