//! From text to a syntax tree.
//!
//! brush-parser supplies the grammar. Words are scanned here, in one pass, because its own word parser takes
//! exponential time on nested expansions, panics on long numbers, and ends a substitution at a `)` in a here-document.

mod expansions;
mod grammar;
mod lexer;
mod scanner;
pub mod tree;

pub use lexer::parse;
