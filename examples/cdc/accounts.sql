-- A pgbench script that opens one account and closes another. pgbench's own only updates them.
\set opened random(100000 * :scale + 1, 2000000000)
\set closed random(1, 100000 * :scale)
INSERT INTO pgbench_accounts VALUES (:opened, 1, 0, '') ON CONFLICT DO NOTHING;
DELETE FROM pgbench_accounts WHERE aid = :closed;
