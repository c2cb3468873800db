timezone: America/New_York
audit: ${AUDIT_URL} # a server's database, unless every step runs on one machine
connections:
  source: {url: "${SHOP_URL}", stored_in: UTC}
  target: {url: "${WAREHOUSE_URL}", stored_in: UTC}
checks:
  - table: orders
    date_column: created_at
