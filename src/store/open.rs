//! Opening, creating and migrating the file.

use crate::error::{Code, Error, Result};
use crate::os;
use rusqlite::{Connection, OpenFlags, TransactionBehavior};
use std::cell::Cell;
use std::path::Path;
use std::time::{Duration, Instant};

#[path = "migrations/007_names_and_secrets.rs"]
mod names_and_secrets;

enum Migration {
    Sql(&'static str),
    Code(fn(&Connection) -> Result<()>),
}

/// Applied in order; a store's `user_version` counts those that it has. A released one is never edited.
const MIGRATIONS: &[Migration] = &[
    Migration::Sql(include_str!("migrations/001_start.sql")),
    Migration::Sql(include_str!("migrations/002_pages.sql")),
    Migration::Sql(include_str!("migrations/003_gateway.sql")),
    Migration::Sql(include_str!("migrations/004_unfiled_history.sql")),
    Migration::Sql(include_str!("migrations/005_scale.sql")),
    Migration::Sql(include_str!("migrations/006_growth.sql")),
    Migration::Code(names_and_secrets::migrate),
    Migration::Sql(include_str!("migrations/008_safety.sql")),
    Migration::Sql(include_str!("migrations/009_whole_loads.sql")),
    Migration::Sql(include_str!("migrations/010_one_history.sql")),
    Migration::Sql(include_str!("migrations/011_rules.sql")),
    Migration::Sql(include_str!("migrations/012_hooks.sql")),
];
/// "pmct": tells our files from other SQLite databases.
const APPLICATION_ID: i32 = 0x706d_6374;
/// How long a writer waits for its turn.
pub const LOCK_PATIENCE: Duration = Duration::from_secs(5);

/// What a commit must survive.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    PowerCut,
    KilledProcess,
}

pub struct Store {
    pub(super) db: Connection,
    pub(super) durability: Option<Durability>,
    /// Whether a lock is waited for.
    waits: bool,
}

impl Store {
    pub fn open(path: &Path) -> Result<Self> {
        if path.try_exists().is_ok_and(|exists| !exists) {
            return Err(Error::failed(Code::NoStore, format!("there is no store at {}", path.display()))
                .hint("check the path, or make one with: permitctl init PROJECT"));
        }
        Self::connect(path, false).map_err(|error| error.at(path.display()))
    }

    /// Opens the store, making it first if need be.
    pub fn create(path: &Path) -> Result<Self> {
        // SQLite gives its side files the mode of the main one.
        match os::create_private(path) {
            Err(cause) if !path.is_file() => {
                Err(Error::failed(Code::StoreUnwritable, format!("cannot make the store: {cause}"))
                    .hint("choose another place with --store"))
            }
            _ => Self::connect(path, true),
        }
        .map_err(|error| error.at(path.display()))
    }

    fn connect(path: &Path, may_be_empty: bool) -> Result<Self> {
        // The `./` prefix keeps SQLite from reading a file name as `:memory:` or a URI.
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut db = Connection::open_with_flags(Path::new(".").join(path), flags)?;
        db.busy_handler(Some(wait_for_lock))?;
        db.set_prepared_statement_cache_capacity(128);
        db.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, true)?;
        // Otherwise SQLite compiles a statement again whenever a bound value might suit another plan.
        db.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        // On macOS only these reach the disk itself. Any connection may run a checkpoint, even one that only reads.
        db.execute_batch("PRAGMA fullfsync = ON; PRAGMA checkpoint_fullfsync = ON; PRAGMA secure_delete = ON")?;
        let version = {
            let snapshot = db.transaction()?;
            version(&snapshot, may_be_empty)?
        };
        if version == 0 {
            os::make_private(path).map_err(os::unreadable)?;
            enter_wal_mode(&db)?;
        }
        if version < MIGRATIONS.len() {
            migrate(&mut db, may_be_empty)?;
        }
        Ok(Self { db, durability: None, waits: true })
    }

    /// From now on, a lock that another connection holds is an error at once.
    pub fn never_wait(&mut self) -> Result<()> {
        self.waits = false;
        Ok(self.db.busy_timeout(Duration::ZERO)?)
    }

    /// Moves all of the write-ahead log into the file, and truncates it. `false` if a reader or writer was in the way.
    pub fn empty_log(&mut self) -> Result<bool> {
        // Waiting here would hold the write lock, and so hold up calls.
        self.db.busy_timeout(Duration::ZERO)?;
        let was_busy = self.db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0));
        if self.waits {
            self.db.busy_handler(Some(wait_for_lock))?;
        }
        Ok(!was_busy?)
    }

    /// Copies the store as it is at one moment into `target`, an empty file, while others go on writing.
    pub fn copy_to(&self, target: &Path) -> Result<Self> {
        let mut copy = Connection::open(Path::new(".").join(target))?;
        // One step, so the copy is a single read transaction.
        match rusqlite::backup::Backup::new(&self.db, &mut copy)?.step(-1)? {
            rusqlite::backup::StepResult::Done => {}
            _ => {
                return Err(
                    Error::failed(Code::StoreLocked, "the store is locked by another process").hint("try again")
                );
            }
        }
        drop(copy);
        Self::connect(target, false)
    }
}

/// How many migrations the file has. Reads only, so a file that is not ours to change stays untouched.
fn version(db: &Connection, may_be_empty: bool) -> Result<usize> {
    let pragma = |name| db.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
    let version = usize::try_from(pragma("user_version")?).unwrap_or(usize::MAX);
    if pragma("application_id")? != APPLICATION_ID {
        let is_empty = version == 0 && db.query_row("SELECT count(*) = 0 FROM sqlite_schema", [], |row| row.get(0))?;
        if !(is_empty && may_be_empty) {
            return Err(Error::failed(Code::NotAStore, "this file is not a permitctl store")
                .hint("check the path, or make a store with: permitctl init PROJECT"));
        }
    }
    if version > MIGRATIONS.len() {
        let message =
            format!("the store has format {version}, from a newer release; this one knows up to {}", MIGRATIONS.len());
        return Err(Error::failed(Code::StoreTooNew, message).hint("upgrade permitctl; the store was not touched"));
    }
    Ok(version)
}

/// SQLite skips the busy handler here, where two processes that make one store at once could deadlock.
fn enter_wal_mode(db: &Connection) -> Result<()> {
    let mut tries = 0;
    loop {
        match db.pragma_update(None, "journal_mode", "WAL") {
            Err(cause)
                if cause.sqlite_error_code() == Some(rusqlite::ErrorCode::DatabaseBusy) && wait_for_lock(tries) =>
            {
                tries += 1
            }
            done => return Ok(done?),
        }
    }
}

fn migrate(db: &mut Connection, may_be_empty: bool) -> Result<()> {
    let tx = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Another process may have migrated it while this one waited.
    let done = version(&tx, may_be_empty)?;
    for migration in &MIGRATIONS[done..] {
        match migration {
            Migration::Sql(sql) => tx.execute_batch(sql)?,
            Migration::Code(run) => run(&tx)?,
        }
    }
    if done == 0 {
        tx.execute("INSERT INTO store (id, digest_key) VALUES (1, ?1)", [os::random::<64>()?])?;
    }
    tx.execute_batch(&format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {}", MIGRATIONS.len()))?;
    Ok(tx.commit()?)
}

/// SQLite's own handler backs off to 100 ms, so under load the longest waiter is the least likely to win.
fn wait_for_lock(tries: i32) -> bool {
    thread_local!(static SINCE: Cell<Instant> = Cell::new(Instant::now()));
    if tries == 0 {
        SINCE.set(Instant::now());
    }
    // Retry quickly at first, for a short lock. Then retry slowly, and quickly again near the time-out, so that
    // under load the writers that have waited longest win.
    let pause = match SINCE.get().elapsed().as_millis() {
        0..3 => 500,
        3..30 => 5_000,
        30..1_000 => 40_000,
        1_000..2_000 => 5_000,
        _ => 500,
    };
    std::thread::sleep(Duration::from_micros(pause));
    SINCE.get().elapsed() < LOCK_PATIENCE
}
