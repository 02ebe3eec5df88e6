//! The least that any process on SQLite can do: open a store and read one row, or make one durable commit.

fn main() -> rusqlite::Result<()> {
    let words: Vec<String> = std::env::args().collect();
    let db = rusqlite::Connection::open(&words[2])?;
    match words[1].as_str() {
        "make" => db.execute_batch(
            "PRAGMA journal_mode = WAL; CREATE TABLE t (id INTEGER PRIMARY KEY, n); INSERT INTO t VALUES (1, 0)",
        ),
        "commit" => db.execute_batch("PRAGMA synchronous = FULL; UPDATE t SET n = n + 1 WHERE id = 1"),
        _ => db.query_row("SELECT n FROM t WHERE id = 1", [], |row| row.get(0).map(|n: i64| println!("{n}"))),
    }
}
