{{ config(materialized='table') }}

select
    ordered_at::date as order_date,
    status,
    count(*) as n_orders,
    sum(total_amount) as revenue
from {{ ref('fct_orders') }}
group by 1, 2
