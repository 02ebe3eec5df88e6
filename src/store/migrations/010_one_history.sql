-- The newest gateway calls waited in a table of their own, beyond their project's recorded head.
UPDATE projects SET (head_seq, head_hash) = (
  SELECT u.id - (projects.id << 40), u.hash FROM unfiled_history u WHERE u.id >> 40 = projects.id ORDER BY u.id DESC LIMIT 1
) WHERE id IN (SELECT id >> 40 FROM unfiled_history);
INSERT INTO history SELECT * FROM unfiled_history;
DROP TABLE unfiled_history;
