"""What the client raises."""

from __future__ import annotations

from wapgate.report import Report


class WapgateError(Exception):
    """The server could not do it. `code` is the API's error code."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


class Conflict(WapgateError):
    """Main or the branch has moved. Nothing changed."""


class Unsettled(WapgateError):
    """The commit's outcome is unknown, or only some tables landed. Publishing again settles it."""


class Refused(WapgateError):
    """A gate stops the branch. `report` says why."""

    def __init__(self, report: Report) -> None:
        super().__init__(report.summary(), report.verdict)
        self.report = report

    def __reduce__(self) -> tuple[type[Refused], tuple[Report]]:
        # Orchestrators pickle exceptions to move them between processes.
        return type(self), (self.report,)


class Blocked(Refused):
    """A gate denies the branch."""


class NeedsApproval(Refused):
    """The branch waits for signatures."""
