-- A pause names its agent or connection, and outlasts them: adding one again under that name does not lift it.
CREATE TABLE pauses (
  project INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
  kind TEXT NOT NULL CHECK (kind IN ('project', 'agent', 'connection')),
  key TEXT NOT NULL,
  name TEXT,
  person TEXT NOT NULL,
  at INTEGER NOT NULL,
  reason TEXT,
  PRIMARY KEY (project, kind, key)
) STRICT, WITHOUT ROWID;

-- What a command tightened, and `apply` therefore loosens only when forced. It replaces `tools.by_hand`.
CREATE TABLE set_by_hand (
  project INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
  key TEXT NOT NULL,
  PRIMARY KEY (project, key)
) STRICT, WITHOUT ROWID;
INSERT OR IGNORE INTO set_by_hand
  SELECT project, iif(served, 'mcp:' || connector || ':', connector || '/') || key FROM tools WHERE by_hand;
ALTER TABLE tools DROP COLUMN by_hand;

-- An agent removed the project's last connection. Its shell must not gain by that.
ALTER TABLE projects ADD COLUMN disconnected_by_agent INTEGER NOT NULL DEFAULT 0;
