select id as customer_id, email_address, created_at
from {{ source('shop', 'customers') }}
where _dlt_valid_to is null
