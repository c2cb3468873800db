sources:
  - name: shop
    schema: raw
    tables:
      - name: customers
      - name: orders
      - name: order_items
