"""rowcall's checks as Dagster's asset checks, partitioned by business date."""

from collections.abc import Iterable, Mapping

import dagster as dg

from rowcall import api
from rowcall.api import RunReport
from rowcall.config import ConfigSource, load_for_audit
from rowcall.config.document import did_you_mean
from rowcall.config.settings import Config
from rowcall.core.days import DAY
from rowcall.core.model.results import ExitCode
from rowcall.documents import result_name
from rowcall.errors import UsageError
from rowcall.export import printable
from rowcall.selection import as_list, choose

__all__ = ["asset_checks"]

MOST_DETAILS = 10


def asset_checks(
    config: ConfigSource,
    assets: Iterable[dg.AssetsDefinition | dg.AssetSpec],
    tables: Mapping[str, str | Iterable[str]] | None = None,
) -> list[dg.AssetChecksDefinition]:
    """Gives each asset a blocking check, which passes only if its partition's day is verified.

    It runs the file's check that is named like the last part of the asset's key. `tables` names
    other checks, by keys such as "warehouse/orders".
    """
    settings = load_for_audit(config)
    specs = {
        spec.key.to_user_string(): spec
        for asset in assets
        for spec in ([asset] if isinstance(asset, dg.AssetSpec) else asset.specs)
    }
    tables = tables or {}
    if stray := min(tables.keys() - specs.keys(), default=None):
        raise UsageError(f"{stray} is not among the assets.{did_you_mean(stray, specs)}")
    checks = []
    for key, spec in specs.items():
        names = as_list(tables.get(key) or spec.key.path[-1])
        _refuse_unknown_checks(settings, names)
        checks.append(_asset_check(config, spec, names))
    return checks


def _refuse_unknown_checks(settings: Config, names: Iterable[str]) -> None:
    """Refuses a name that fits no written check, and that no pattern would give to a table."""
    unknown = [name for name in names if not settings.check_named(name)]
    choose([check.name for check in settings.checks], unknown)


def _asset_check(
    config: ConfigSource, spec: dg.AssetSpec, names: list[str]
) -> dg.AssetChecksDefinition:
    partitions = spec.partitions_def
    if partitions and not isinstance(partitions, dg.DailyPartitionsDefinition):
        key = spec.key.to_user_string()
        raise UsageError(
            f"The partitions of {key} are no business dates; use DailyPartitionsDefinition"
        )

    def reconcile(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
        if not partitions:
            return _result(api.run(config, names, "yesterday"))
        # A backfill may give one run several days.
        window = context.partition_time_window
        last = window.end.date() - DAY
        return _result(api.run(config, names, start=window.start.date(), end=last))

    return dg.asset_check(
        asset=spec.key,
        name="rowcall",
        description=f"Compares {', '.join(names)} with the source.",
        blocking=True,
        partitions_def=partitions,
    )(reconcile)


def _result(report: RunReport) -> dg.AssetCheckResult:
    worst_first = sorted(report, key=lambda result: result.verdict.rank)
    details = [
        f"{result_name(result)} is {result.verdict}: {result.detail}"
        for result in worst_first[:MOST_DETAILS]
    ]
    if report.caveat:
        details.insert(0, report.caveat)
    return dg.AssetCheckResult(
        passed=report.exit_code is ExitCode.OK,
        metadata={
            "outcome": report.exit_code.name.lower(),
            "results": dg.MetadataValue.text("\n".join(map(printable, details))),
            "run_id": report.run_id,
        },
    )
