//! A transaction, the helpers that run SQL in it, and what SQLite's errors mean to a user.

use super::open::{Durability, Store};
use crate::error::{Code, Error, Result};
use crate::model::Time;
use rusqlite::{Connection, ErrorCode, OptionalExtension, Params, Row};

/// One transaction. Dropping it rolls it back.
pub struct Tx<'s> {
    pub(super) db: &'s Connection,
    /// The time of everything that the transaction reads and writes.
    pub now: Time,
    /// A dry run does all of its work, and is then rolled back.
    pub is_dry_run: bool,
}

impl Store {
    pub fn begin_read(&mut self, now: Time) -> Result<Tx<'_>> {
        self.begin("BEGIN", now)
    }

    /// Takes the write lock at once, so what is read stays true until the commit.
    pub fn begin_write(&mut self, durability: Durability, now: impl FnOnce() -> Time) -> Result<Tx<'_>> {
        if self.durability != Some(durability) {
            self.db.execute_batch(match durability {
                Durability::PowerCut => "PRAGMA synchronous = FULL",
                Durability::KilledProcess => "PRAGMA synchronous = NORMAL",
            })?;
            self.durability = Some(durability);
        }
        let mut tx = self.begin("BEGIN IMMEDIATE", Time::default())?;
        // The clock is read only now, since the wait for the lock may have been long.
        tx.now = now();
        Ok(tx)
    }

    fn begin(&mut self, sql: &str, now: Time) -> Result<Tx<'_>> {
        let tx = Tx { db: &self.db, now, is_dry_run: false };
        tx.run(sql, [])?;
        Ok(tx)
    }
}

impl Tx<'_> {
    pub fn commit(self) -> Result<()> {
        self.run("COMMIT", []).map(drop)
    }

    pub(super) fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.db.prepare_cached(sql)?.execute(params)?)
    }

    pub(super) fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<T> {
        Ok(self.db.prepare_cached(sql)?.query_row(params, read)?)
    }

    pub(super) fn maybe<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.db.prepare_cached(sql)?.query_row(params, read).optional()?)
    }

    pub(super) fn all<T, C: FromIterator<T>>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<C> {
        Ok(self.db.prepare_cached(sql)?.query_map(params, read)?.collect::<rusqlite::Result<C>>()?)
    }

    /// Visits rows until `visit` answers `false`.
    pub(super) fn each(
        &self,
        sql: &str,
        params: impl Params,
        mut visit: impl FnMut(&Row) -> Result<bool>,
    ) -> Result<()> {
        let mut statement = self.db.prepare_cached(sql)?;
        let mut rows = statement.query(params)?;
        while let Some(row) = rows.next()? {
            if !visit(row)? {
                break;
            }
        }
        Ok(())
    }
}

impl Drop for Tx<'_> {
    fn drop(&mut self) {
        if !self.db.is_autocommit() {
            // If this fails too, SQLite rolls back when the file is next opened.
            let _ = self.run("ROLLBACK", []);
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        let (code, problem, fix) = match cause.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
                (Code::StoreLocked, "is locked by another writer", "try again, or end the process that holds it")
            }
            Some(ErrorCode::DiskFull) => (Code::StoreFull, "has no room to grow", "free some disk space"),
            Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => (
                Code::StoreUnwritable,
                "cannot be opened for writing",
                "check the permissions of the file and its folder",
            ),
            Some(ErrorCode::SystemIoFailure) => {
                (Code::StoreFailed, "could not be read or written", "check the disk and its free space")
            }
            _ => (Code::StoreDamaged, "is damaged, or not a permitctl store", "check the path, or restore a backup"),
        };
        Self::failed(code, format!("the store {problem} ({cause})")).hint(fix)
    }
}
