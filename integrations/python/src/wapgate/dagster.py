"""A Dagster resource, and asset checks that audit the branch an asset wrote."""

# Dagster reads annotations when a definition is made, so they can't be postponed here.

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import dagster as dg

from wapgate.client import Client

# The gates that every report has. An opt-in gate, such as `anomaly`, takes `gates=`.
BUILT_IN_GATES = ("ratio", "abac", "blast_radius", "hitl", "expectations", "schema")


class WapgateResource(dg.ConfigurableResource):  # type: ignore[type-arg,unused-ignore]
    """The server. Give the token as `dg.EnvVar("WAPGATE_TOKEN")`, which Dagster doesn't show."""

    url: str
    token: str | None = None

    def client(self) -> Client:
        return Client(self.url, self.token)


def build_wapgate_checks(
    asset: dg.AssetsDefinition | dg.AssetKey,
    *,
    branch: str | Callable[[dg.AssetCheckExecutionContext], str],
    gates: Sequence[str] = BUILT_IN_GATES,
    expect_tables: Sequence[str] = (),
) -> dg.AssetChecksDefinition:
    """Returns checks that audit a branch once, through the resource `wapgate`.

    The check `wapgate` is the verdict of all gates, your own too, and stops
    downstream assets unless it is a pass. Each of `gates` also gets a check.
    """
    key = asset if isinstance(asset, dg.AssetKey) else asset.key
    specs = [dg.AssetCheckSpec("wapgate", asset=key, blocking=True, description="Every gate allows the branch.")]
    specs += [dg.AssetCheckSpec(f"wapgate_{gate}", asset=key) for gate in gates]

    @dg.multi_asset_check(name=f"{key.to_python_identifier()}_wapgate", specs=specs)
    def checks(context: dg.AssetCheckExecutionContext, wapgate: WapgateResource) -> Iterator[dg.AssetCheckResult]:
        client = wapgate.client()
        report = client.audit(
            branch if isinstance(branch, str) else branch(context), expect_tables=expect_tables, notify=True
        )
        for name in gates:
            gate = report.gates.get(name)
            if gate is None:
                raise dg.Failure(f"the server has no gate named {name}; it has {', '.join(report.gates)}")
            yield dg.AssetCheckResult(
                check_name=f"wapgate_{name}",
                passed=gate.status in ("pass", "off"),
                severity=dg.AssetCheckSeverity.WARN if gate.status == "warn" else dg.AssetCheckSeverity.ERROR,
                metadata={"status": gate.status, "findings": dg.MetadataValue.json([f.message for f in gate.findings])},
            )
        metadata: dict[str, Any] = {
            "verdict": report.verdict,
            "digest": report.digest,
            "summary": report.summary(),
            "review": dg.MetadataValue.url(client.review_url(report.branch)),
        }
        for kpi in report.kpis.values():
            if kpi.delta_pct is not None and kpi.delta_pct.is_finite():
                metadata[f"{kpi.name} change, %"] = float(kpi.delta_pct)
        yield dg.AssetCheckResult(check_name="wapgate", passed=report.passed, metadata=metadata)

    return checks
