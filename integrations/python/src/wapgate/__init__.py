"""A client of `wapgate serve`. See `wapgate.airflow` and `wapgate.dagster` for the orchestrators."""

from wapgate.client import Client
from wapgate.errors import Blocked, Conflict, NeedsApproval, Refused, Unsettled, WapgateError
from wapgate.report import KPI, Finding, Gate, Report, Table

__all__ = [
    "KPI",
    "Blocked",
    "Client",
    "Conflict",
    "Finding",
    "Gate",
    "NeedsApproval",
    "Refused",
    "Report",
    "Table",
    "Unsettled",
    "WapgateError",
]
