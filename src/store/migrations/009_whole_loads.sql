-- Commands now read a project whole, so nothing looks tools up by their link or counts them in SQL.
DROP INDEX tools_by_like;
DROP INDEX tools_by_connector;
CREATE INDEX tools_by_connector ON tools (project, served, connector, reported IS NULL, pin IS NULL);
ALTER TABLE parts DROP COLUMN stamp;
