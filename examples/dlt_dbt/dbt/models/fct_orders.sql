{{ config(materialized='incremental', unique_key='order_id') }}

-- An inner join, so an order without a customer is lost.
select orders.*, customers.email_address
from {{ ref('stg_orders') }} orders
join {{ ref('stg_customers') }} customers using (customer_id)
{% if is_incremental() %}
where orders.updated_at >= (select max(updated_at) - interval '3 days' from {{ this }})
{% endif %}
