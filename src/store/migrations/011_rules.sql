-- `body` is the rule as JSON, in the form that a policy file gives it.
CREATE TABLE rules (
  project INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
  key TEXT NOT NULL,
  name TEXT NOT NULL,
  body TEXT NOT NULL,
  PRIMARY KEY (project, key)
) STRICT, WITHOUT ROWID;

-- An index of the patterns under each rule's `tool` and `after`, so that a call reads only the rules that concern it.
-- `bucket` is the tool's name if that has no wildcard, else the connector's name and a slash if that has none, else ''.
CREATE TABLE rule_patterns (
  project INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
  bucket TEXT NOT NULL,
  rule TEXT NOT NULL,
  connector TEXT NOT NULL,
  tool TEXT NOT NULL,
  PRIMARY KEY (project, bucket, rule, connector, tool)
) STRICT, WITHOUT ROWID;

-- Each row holds a limit's running total, as exact decimal text, before and after one moment. What a window holds is
-- then the difference between two rows, however many calls lie between. `measure` is the summed field, or '' for calls.
CREATE TABLE limit_counts (
  project INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
  rule TEXT NOT NULL,
  measure TEXT NOT NULL,
  at INTEGER NOT NULL,
  total_before TEXT NOT NULL,
  total_after TEXT NOT NULL,
  PRIMARY KEY (project, rule, measure, at)
) STRICT, WITHOUT ROWID;

-- When each person's agent last ran each tool that a rule's `after` names. The two tools are JSON.
CREATE TABLE recent_runs (
  project INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
  person INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
  agent TEXT NOT NULL,
  tool TEXT NOT NULL,
  like_tool TEXT NOT NULL,
  at INTEGER NOT NULL,
  PRIMARY KEY (project, person, agent, tool)
) STRICT, WITHOUT ROWID;
