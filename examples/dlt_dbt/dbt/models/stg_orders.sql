select id as order_id, customer_id, status, total_amount, created_at as ordered_at, updated_at
from {{ source('shop', 'orders') }}
