-- Each `key` is a name folded to lower case; `name` keeps its spelling. Times are milliseconds since 1970.

CREATE TABLE store (
  id INTEGER PRIMARY KEY CHECK (id = 1),
  digest_key BLOB NOT NULL,
  clock INTEGER NOT NULL DEFAULT 0,
  public_url TEXT
) STRICT;

CREATE TABLE projects (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  key TEXT NOT NULL UNIQUE,
  name TEXT NOT NULL,
  settings TEXT NOT NULL DEFAULT '{}',
  notify TEXT,
  revision INTEGER NOT NULL DEFAULT 0,
  recent_saves TEXT NOT NULL DEFAULT '[]',
  base_seq INTEGER NOT NULL DEFAULT 0,
  base_hash BLOB NOT NULL,
  head_seq INTEGER NOT NULL DEFAULT 0,
  head_hash BLOB NOT NULL
) STRICT;

CREATE TABLE people (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  key TEXT NOT NULL UNIQUE,
  name TEXT NOT NULL,
  account TEXT,
  wrong_tries INTEGER NOT NULL DEFAULT 0,
  last_try INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE logins (
  person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
  confirmed INTEGER NOT NULL,
  password_hash TEXT NOT NULL,
  seed BLOB NOT NULL,
  last_step INTEGER NOT NULL,
  recovery TEXT NOT NULL,
  PRIMARY KEY (person, confirmed)
) STRICT, WITHOUT ROWID;

CREATE TABLE members (
  person INTEGER NOT NULL REFERENCES people,
  project INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
  role TEXT NOT NULL CHECK (role IN ('owner', 'editor', 'viewer')),
  exceptions TEXT NOT NULL,
  PRIMARY KEY (person, project)
) STRICT, WITHOUT ROWID;

-- The parts of a policy that are read whole, as JSON: connectors, scopes, agents and tests.
CREATE TABLE parts (
  project INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
  kind TEXT NOT NULL CHECK (kind IN ('connector', 'scope', 'agent', 'test')),
  key TEXT NOT NULL,
  name TEXT NOT NULL,
  body TEXT NOT NULL,
  PRIMARY KEY (project, kind, key)
) STRICT, WITHOUT ROWID;

-- Ordered by bare name, so one decision finds a tool and its namesakes together.
CREATE TABLE tools (
  project INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
  key TEXT NOT NULL,
  served INTEGER NOT NULL,
  connector TEXT NOT NULL,
  name TEXT NOT NULL,
  state TEXT CHECK (state IN ('off', 'ask', 'allow')),
  by_hand INTEGER NOT NULL,
  level TEXT CHECK (level IN ('read', 'write', 'critical')),
  money INTEGER CHECK (money IN (0, 1)),
  scopes TEXT,
  like_connector TEXT,
  like_key TEXT,
  pin BLOB,
  reported BLOB,
  accept TEXT,
  PRIMARY KEY (project, key, served, connector)
) STRICT, WITHOUT ROWID;
CREATE INDEX tools_by_connector ON tools (project, served, connector, reported IS NULL, pin IS NULL);
CREATE INDEX tools_by_like ON tools (project, like_key) WHERE like_key IS NOT NULL;

-- The reported and the accepted definitions of servers' tools.
CREATE TABLE definitions (
  project INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
  server TEXT NOT NULL,
  key TEXT NOT NULL,
  digest BLOB NOT NULL,
  json TEXT NOT NULL,
  UNIQUE (project, server, key, digest)
) STRICT;

CREATE TABLE connections (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  key TEXT NOT NULL UNIQUE,
  name TEXT NOT NULL,
  person INTEGER NOT NULL REFERENCES people,
  key_digest BLOB NOT NULL UNIQUE
) STRICT;

-- A connection's place in one project.
CREATE TABLE links (
  project INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
  connection INTEGER NOT NULL REFERENCES connections,
  agent TEXT,
  PRIMARY KEY (project, connection)
) STRICT, WITHOUT ROWID;

CREATE TABLE grants (
  project INTEGER NOT NULL,
  connection INTEGER NOT NULL,
  scope TEXT NOT NULL,
  PRIMARY KEY (project, connection, scope),
  FOREIGN KEY (project, connection) REFERENCES links ON DELETE CASCADE
) STRICT, WITHOUT ROWID;

-- A token outlives its connection and its people, so those are not foreign keys; their ids are never reused.
CREATE TABLE tokens (
  id INTEGER PRIMARY KEY,
  token TEXT NOT NULL UNIQUE,
  project INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
  person INTEGER NOT NULL,
  connection INTEGER,
  caller TEXT NOT NULL,
  binding BLOB NOT NULL,
  arguments_digest BLOB,
  asking TEXT NOT NULL,
  request TEXT NOT NULL,
  status TEXT NOT NULL CHECK (status IN ('pending', 'approved', 'used', 'declined', 'expired', 'disconnected')),
  created_at INTEGER NOT NULL,
  expires_at INTEGER NOT NULL,
  closed_at INTEGER,
  decider INTEGER,
  decider_name TEXT,
  note TEXT
) STRICT;
CREATE INDEX tokens_by_binding ON tokens (binding);
CREATE INDEX tokens_open ON tokens (project, expires_at) WHERE closed_at IS NULL;
CREATE INDEX tokens_by_caller ON tokens (project, caller, expires_at) WHERE closed_at IS NULL;

CREATE TABLE token_arguments (
  token INTEGER PRIMARY KEY REFERENCES tokens ON DELETE CASCADE,
  erase_at INTEGER NOT NULL,
  json TEXT NOT NULL
) STRICT;
CREATE INDEX token_arguments_by_age ON token_arguments (erase_at);

-- id is the project shifted left 40 bits, plus the row's number in that project's chain:
-- a project's rows lie together in order, with no index to write on each call.
CREATE TABLE history (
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
CREATE INDEX history_by_connection ON history (connection) WHERE connection IS NOT NULL;
CREATE INDEX history_by_tool ON history (tool) WHERE tool IS NOT NULL;
CREATE INDEX history_signed_runs ON history (arguments) WHERE ran AND token IS NOT NULL;
