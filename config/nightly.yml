# A nightly service: a shop in MySQL, a warehouse and the audit in PostgreSQL, alerts to Slack.
timezone: America/New_York
schedule: "0 6 * * *"  # when grace has ended
audit: ${AUDIT_URL}

connections:
  shop:
    url: mysql://recon@db.example.com/shop
    password: ${SHOP_PASSWORD}
    stored_in: UTC  # its DATETIME columns carry no zone
  dwh:
    url: postgresql://recon@dwh.example.com/analytics
    password: ${DWH_PASSWORD}
    schema: raw
    timeout: 10m

defaults:
  source: shop
  target: dwh
  grace: 6h  # the load is done by 06:00
  key: auto
  updated_column: updated_at

checks:
  - table: payments
    date_column: paid_at
    tolerance: [5 rows, 0.1%]
    by: [region]
    sums: [amount]
    target: {table: core.fct_payments, date_column: paid_ts, where: not _deleted}
  - table: orders
    date_column: created_at
    compare: all  # every value of every row
    ignore_columns: [card_number, "search_*"]  # masked or rebuilt by the load
  - table: sessions
    date_column: started_at
    since: 29d  # the warehouse drops them after 30 days
  - tables: "*"
    exclude: ["tmp_*"]
    date_column: [created_at, event_date]
    deleted_column: [_fivetran_deleted, deleted_at]

alerts:
  - url: ${SLACK_URL}
heartbeat: ${HEARTBEAT_URL:-}
