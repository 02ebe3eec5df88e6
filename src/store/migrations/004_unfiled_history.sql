-- The newest rows of History, for the moment between a gateway's call and its outcome. With no index and no head to
-- move, the commit that the call waits for is one page. The project's next ordinary row files them in `history`.
CREATE TABLE unfiled_history (
  id INTEGER PRIMARY KEY,
  at INTEGER NOT NULL,
  event TEXT NOT NULL,
  person TEXT NOT NULL,
  account TEXT NOT NULL,
  connection TEXT COLLATE NOCASE,
  tool TEXT COLLATE NOCASE,
  token TEXT,
  arguments BLOB,
  ran INTEGER NOT NULL,
  detail TEXT NOT NULL,
  hash BLOB NOT NULL
) STRICT;
