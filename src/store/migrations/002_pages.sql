-- Sign-ins and invitations. Each is found by the digest of a secret that only its holder has.

CREATE TABLE sessions (
  digest BLOB PRIMARY KEY,
  person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
  started_at INTEGER NOT NULL,
  -- The token of the request that the person was on the way to.
  opened_for TEXT
) STRICT, WITHOUT ROWID;

CREATE TABLE invitations (
  person INTEGER PRIMARY KEY REFERENCES people ON DELETE CASCADE,
  digest BLOB NOT NULL UNIQUE,
  inviter INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
  project INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
  expires_at INTEGER NOT NULL,
  -- The login that awaits its first code, and the browser that chose it.
  browser BLOB,
  password_hash TEXT,
  seed BLOB
) STRICT;

-- By a keyed digest of the name as typed, whether or not anyone has that name.
CREATE TABLE sign_in_tries (
  name BLOB PRIMARY KEY,
  wrong INTEGER NOT NULL,
  last INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX sign_in_tries_by_age ON sign_in_tries (last);
