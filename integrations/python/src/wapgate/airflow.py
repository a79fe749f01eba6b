"""Airflow 3 operators, and a sensor that waits for approvals.

They read the connection `wapgate_default`: its host is the server's URL, and its password the token.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from airflow.sdk import BaseHook, BaseOperator, BaseSensorOperator, Context, PokeReturnValue

from wapgate.client import Client
from wapgate.errors import Blocked
from wapgate.report import Report

try:
    from airflow.sdk.exceptions import AirflowFailException
except ImportError:  # Airflow 3.1 has it only here.
    from airflow.exceptions import AirflowFailException

DEFAULT_CONN_ID = "wapgate_default"


def get_client(conn_id: str = DEFAULT_CONN_ID) -> Client:
    """Returns the client of an Airflow connection."""
    conn = BaseHook.get_connection(conn_id)
    url = conn.host or ""
    if "://" not in url:
        url = f"{conn.schema or ('http' if conn.conn_type == 'http' else 'https')}://{url}"
    return Client(f"{url.rstrip('/')}:{conn.port}" if conn.port else url, conn.password)


def _xcom(report: Report) -> dict[str, Any]:
    # Sample rows stay out of Airflow's database.
    return {"branch": report.branch, "verdict": report.verdict, "digest": report.digest, "block": report.block}


class WapgateCreateBranchOperator(BaseOperator):
    """Creates a branch. A branch that exists is an error unless `exist_ok`, since it may hold an earlier run's rows."""

    template_fields: Sequence[str] = ("branch", "source")

    def __init__(
        self,
        *,
        branch: str,
        source: str = "",
        tables: Sequence[str] = (),
        exist_ok: bool = False,
        conn_id: str = DEFAULT_CONN_ID,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.branch = branch
        self.source = source
        self.tables = tables
        self.exist_ok = exist_ok
        self.conn_id = conn_id

    def execute(self, context: Context) -> str:
        client = get_client(self.conn_id)
        client.create_branch(self.branch, source=self.source, tables=self.tables, exist_ok=self.exist_ok)
        return self.branch


class WapgateAuditOperator(BaseOperator):
    """Audits a branch, and fails unless it passes. With `allow_pending`, one that needs approval goes on."""

    template_fields: Sequence[str] = ("branch", "expect_tables")

    def __init__(
        self,
        *,
        branch: str,
        expect_tables: Sequence[str] = (),
        allow_pending: bool = False,
        conn_id: str = DEFAULT_CONN_ID,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.branch = branch
        self.expect_tables = expect_tables
        self.allow_pending = allow_pending
        self.conn_id = conn_id

    def execute(self, context: Context) -> dict[str, Any]:
        report = get_client(self.conn_id).audit(self.branch, expect_tables=self.expect_tables, notify=True)
        if not (report.passed or self.allow_pending and report.verdict == "needs_approval"):
            # The same branch gets the same verdict, so Airflow is told not to retry.
            raise AirflowFailException(report.summary())
        self.log.info("%s", report.summary())
        return _xcom(report)


class WapgateApprovalSensor(BaseSensorOperator):
    """Waits until every gate allows a branch. It fails at once if the branch is blocked or rejected."""

    template_fields: Sequence[str] = ("branch",)

    def __init__(self, *, branch: str, conn_id: str = DEFAULT_CONN_ID, **kwargs: Any) -> None:
        # People take hours, so by default the sensor holds no worker between looks.
        kwargs.setdefault("mode", "reschedule")
        super().__init__(**kwargs)
        self.branch = branch
        self.conn_id = conn_id

    def poke(self, context: Context) -> PokeReturnValue:
        client = get_client(self.conn_id)
        report = client.audit(self.branch, notify=True)
        if report.verdict == "needs_approval":
            self.log.info("%s\nSign at %s", report.summary(), client.review_url(self.branch))
        elif not report.passed:
            raise AirflowFailException(report.summary())
        return PokeReturnValue(report.passed, _xcom(report))


class WapgatePublishOperator(BaseOperator):
    """Audits and publishes a branch. It is safe to retry: a repeated publish gives the same block."""

    template_fields: Sequence[str] = ("branch", "digest", "expect_tables")

    def __init__(
        self,
        *,
        branch: str,
        digest: str | None = None,
        rebase: bool = False,
        expect_tables: Sequence[str] = (),
        conn_id: str = DEFAULT_CONN_ID,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.branch = branch
        self.digest = digest
        self.rebase = rebase
        self.expect_tables = expect_tables
        self.conn_id = conn_id

    def execute(self, context: Context) -> dict[str, Any]:
        try:
            report = get_client(self.conn_id).publish(
                self.branch, digest=self.digest, rebase=self.rebase, expect_tables=self.expect_tables
            )
        except Blocked as refusal:
            raise AirflowFailException(str(refusal)) from None
        self.log.info("%s is sealed as block %s", report.branch, report.block)
        return _xcom(report)
