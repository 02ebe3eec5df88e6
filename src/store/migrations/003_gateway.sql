-- The name under which clients know a server's tool. A row outlives its tool and its server,
-- so a name that a client remembers never comes to mean another tool.
CREATE TABLE wire_names (
  project INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
  server TEXT NOT NULL,
  prefix TEXT NOT NULL,
  key TEXT NOT NULL,
  wire TEXT NOT NULL COLLATE NOCASE,
  PRIMARY KEY (project, server, prefix, key)
) STRICT, WITHOUT ROWID;
CREATE INDEX wire_names_by_wire ON wire_names (project, wire);
