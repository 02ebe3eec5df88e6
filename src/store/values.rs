//! How the model's values sit in columns. Reading parses again, so a damaged value is an error.

use crate::approval::{Status, TokenText};
use crate::model::{Digest, Level, Name, Role, ScopeName, State, Time};
use crate::policy::Pin;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use serde::{Serialize, de::DeserializeOwned};

macro_rules! text_column {
    ($($name:ty),+) => {$(
        impl rusqlite::ToSql for $name {
            fn to_sql(&self, slot: rusqlite::types::Assign) -> rusqlite::Result<()> {
                self.as_str().to_sql(slot)
            }
        }
        impl rusqlite::types::FromSql for $name {
            fn column_result(value: rusqlite::types::ValueRef<'_>) -> rusqlite::types::FromSqlResult<Self> {
                let text = crate::model::text::without_invisible(value.as_str()?);
                text.parse().map_err(rusqlite::types::FromSqlError::other)
            }
        }
    )+};
}
text_column!(Name, ScopeName, State, Level, Role, Status, TokenText);
pub(super) use text_column;

/// For a tuple struct around one value that is a column already.
macro_rules! wrapped_column {
    ($($name:ty),+) => {$(
        impl rusqlite::ToSql for $name {
            fn to_sql(&self, slot: rusqlite::types::Assign) -> rusqlite::Result<()> {
                self.0.to_sql(slot)
            }
        }
        impl rusqlite::types::FromSql for $name {
            fn column_result(value: rusqlite::types::ValueRef<'_>) -> rusqlite::types::FromSqlResult<Self> {
                rusqlite::types::FromSql::column_result(value).map(Self)
            }
        }
    )+};
}
pub(super) use wrapped_column;
wrapped_column!(Time, Digest);

/// The digest, or no bytes for a withheld pin.
impl ToSql for Pin {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Accepted(digest) => digest.to_sql(slot),
            Self::Withheld => slot.assign_zeroblob(0),
        }
    }
}

impl FromSql for Pin {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        if value.as_blob()?.is_empty() { Ok(Self::Withheld) } else { Digest::column_result(value).map(Self::Accepted) }
    }
}

pub(super) struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        let text = serde_json::to_string(&self.0);
        text.map_err(|cause| rusqlite::Error::ToSqlConversionFailure(cause.into()))?.to_sql(slot)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(FromSqlError::other)
    }
}

pub(super) fn json<T: DeserializeOwned>(row: &rusqlite::Row, column: usize) -> rusqlite::Result<T> {
    Ok(row.get::<_, Json<T>>(column)?.0)
}

/// An empty collection is stored as NULL.
pub(super) fn json_or_empty<T: DeserializeOwned + Default>(row: &rusqlite::Row, column: usize) -> rusqlite::Result<T> {
    Ok(row.get::<_, Option<Json<T>>>(column)?.map(|json| json.0).unwrap_or_default())
}
