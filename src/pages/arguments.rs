//! A call's arguments, laid out for a page. Nothing is ever cut.

use crate::model::text::harmless_json;
use crate::model::{Arguments, OutlineRow};

/// A deeper outline would be wider than a phone.
const DEEPEST: usize = 8;

pub enum ArgumentsView {
    /// Each row, with the number of lists and objects that end after it.
    Outline(Vec<(OutlineRow, usize)>),
    Json(String),
}

impl ArgumentsView {
    pub fn of(arguments: &Arguments) -> Self {
        let Some(rows) = arguments.short_outline().filter(|rows| rows.iter().all(|row| row.depth <= DEEPEST)) else {
            return Self::Json(harmless_json(arguments.raw().get()).into_owned());
        };
        let next_depths = rows.iter().skip(1).map(|row| row.depth).chain([0]);
        let endings: Vec<_> = rows.iter().zip(next_depths).map(|(row, next)| row.depth.saturating_sub(next)).collect();
        Self::Outline(rows.into_iter().zip(endings).collect())
    }
}
