-- The coding agents whose hooks decide by this project.
CREATE TABLE hooks (
  project INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
  client TEXT NOT NULL,
  PRIMARY KEY (project, client)
) STRICT, WITHOUT ROWID;

-- The arguments of a call that a client asked its person about, by the number of the call's row in History.
CREATE TABLE prompt_arguments (
  project INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
  seq INTEGER NOT NULL,
  erase_at INTEGER NOT NULL,
  json TEXT NOT NULL,
  PRIMARY KEY (project, seq)
) STRICT;
CREATE INDEX prompt_arguments_by_age ON prompt_arguments (erase_at);
