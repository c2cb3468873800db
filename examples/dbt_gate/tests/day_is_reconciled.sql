with required (table_name) as (values ('orders'), ('payments'))

select required.table_name, recon.verdict, coalesce(recon.last_error, recon.detail) as why
from required
left join {{ source('rowcall', 'daily_recon') }} as recon
    on recon.project = 'default'
    and recon.table_name = required.table_name
    and recon.business_date = '{{ var("day", run_started_at.date() - modules.datetime.timedelta(1)) }}'
where recon.verdict is null
    or recon.verdict not in ('ok', 'warning', 'accepted')
    or recon.last_error is not null
union all
select table_name, verdict, coalesce(last_error, detail)
from {{ source('rowcall', 'daily_recon') }}
where project = 'default' and scope in ('total', 'undated')
    and table_name in (select table_name from required)
    and (verdict not in ('ok', 'warning', 'accepted') or last_error is not null)
