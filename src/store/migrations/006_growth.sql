-- A server's stamp changes with any of its tools, so a gateway reads again only the servers that a save touched.
ALTER TABLE parts ADD COLUMN stamp INTEGER NOT NULL DEFAULT 0;

-- Otherwise removing a connection reads the links of every project.
CREATE INDEX links_by_connection ON links (connection);
