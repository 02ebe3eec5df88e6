-- A connection's scopes in one row, in order and one to a line, so that connections with the same ones are easy to tell.
ALTER TABLE grants RENAME TO single_grants;
CREATE TABLE grants (
  project INTEGER NOT NULL,
  connection INTEGER NOT NULL,
  scopes TEXT NOT NULL,
  UNIQUE (project, connection),
  FOREIGN KEY (project, connection) REFERENCES links ON DELETE CASCADE
) STRICT;
INSERT INTO grants
  SELECT project, connection, group_concat(scope, char(10) ORDER BY scope) FROM single_grants GROUP BY project, connection;
DROP TABLE single_grants;

-- With all that it takes to count a connector's tools. SQLite reads the table too unless it has the digests themselves.
DROP INDEX tools_by_connector;
CREATE INDEX tools_by_connector ON tools (
  project, served, connector, reported IS NULL, pin IS NULL, pin IS reported, level, like_connector, like_key, pin, reported
);

-- A removed project keeps its row, with no name and no members, while its tokens are erased in steps.
ALTER TABLE projects ADD COLUMN removed INTEGER NOT NULL DEFAULT 0;
