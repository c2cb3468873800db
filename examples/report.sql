-- These queries check the figures of `rowcall report` without rowcall, on any audit engine. They
-- are for the check `orders` in November 2026, with days and session in UTC. After an edit, run the
-- check once first, since only a run tells the audit database of it.

-- How the days stand. If the check has a `since`, put it in place of 1900-01-01.
SELECT fate, COUNT(*) AS days FROM (
  SELECT CASE
    WHEN d.worst = 1 AND d.business_date < '1900-01-01' THEN 'expired'
    WHEN d.worst = 1 THEN 'open'
    WHEN d.worst = 3 THEN 'accepted'
    ELSE COALESCE((
      SELECT CASE WHEN i.resolution = 'redefined' THEN 'redefined' ELSE 'healed' END
      FROM recon_incident i
      WHERE i.project = 'default' AND i.table_name = 'orders' AND i.business_date = d.business_date
      ORDER BY i.id DESC LIMIT 1), 'right_first_time') END AS fate
  FROM (
    SELECT business_date, MIN(CASE
      WHEN verdict IN ('error', 'failed', 'pending') THEN 1
      WHEN verdict = 'warning' THEN 2 WHEN verdict = 'accepted' THEN 3 ELSE 4 END) AS worst
    FROM daily_recon
    WHERE project = 'default' AND table_name = 'orders'
      AND business_date BETWEEN '2026-11-01' AND '2026-11-30'
    GROUP BY business_date) d) f
GROUP BY fate;

-- Each day's rows and totals. For the period's, add up the rows that have both counts. A day from
-- `first_day` on that is not listed is `never_verified`.
SELECT business_date, source_count, warehouse_count, sums, depth, verdict
FROM daily_recon
WHERE project = 'default' AND table_name = 'orders'
  AND business_date BETWEEN '2026-11-01' AND '2026-11-30';

-- The whole table and the undated rows, as last counted in the window. A whole table is `open` if
-- that count is pending, or the window has only errors. It is `never_verified` if the count is
-- verified but older than the day of its last scheduled time in the window, unless an acceptance
-- has ended since. Otherwise its latest incident decides, or without one the count's verdict.
SELECT a.scope, a.source_count, a.warehouse_count, a.sums, a.depth, a.verdict, a.checked_at
FROM recon_audit a JOIN (
  SELECT scope, MAX(attempt) AS attempt FROM recon_audit
  WHERE project = 'default' AND table_name = 'orders' AND scope IN ('total', 'undated')
    AND verdict <> 'error'
    AND checked_at >= '2026-11-01 00:00' AND checked_at < '2026-12-02 00:00'
  GROUP BY scope) latest ON latest.scope = a.scope AND latest.attempt = a.attempt
WHERE a.project = 'default' AND a.table_name = 'orders';

-- The incidents. Any `kind` but `difference` is an outage. For a scope without a date, the latest
-- `resolution` gives the figure, and NULL means open. A time to heal runs from `opened_at` to
-- `ended_at`.
SELECT kind, scope, business_date, cause, opened_at, ended_at, resolution
FROM recon_incident
WHERE project = 'default' AND (table_name = 'orders' OR connection IN ('source', 'target'))
  AND (business_date BETWEEN '2026-11-01' AND '2026-11-30'
    OR (business_date IS NULL AND opened_at < '2026-12-02 00:00'
      AND (ended_at IS NULL OR ended_at >= '2026-11-01 00:00')))
ORDER BY id;

-- The decisions. The evidence adds connections' moves. For results without a date, it also adds the
-- decisions on the window's incidents, and an older acceptance that stood.
SELECT kind, scope, business_date, decided_by, decided_at, note
FROM recon_decision
WHERE project = 'default' AND table_name = 'orders'
  AND (business_date BETWEEN '2026-11-01' AND '2026-11-30'
    OR (business_date IS NULL AND decided_at < '2026-12-02 00:00'
      AND COALESCE(muted_until, decided_at) >= '2026-11-01 00:00'))
ORDER BY id;
