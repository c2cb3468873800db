timezone: America/New_York
schedule: "0 4 * * *" # the DAG's, so that `rowcall status` can tell when a check is behind
audit: ${AUDIT_URL} # PostgreSQL: tasks on every worker share it
connections:
  source: {url: "${SHOP_URL}", stored_in: UTC}
  target: {url: "${WAREHOUSE_URL}", stored_in: UTC}
defaults:
  date_column: created_at
  grace: 4h # it ends as the DAG runs, so a missed load fails that morning
checks:
  - table: orders
  - table: order_items
  - tables: "pay*"
