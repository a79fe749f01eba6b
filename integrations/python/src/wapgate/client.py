"""The HTTP client. It needs only the standard library."""

from __future__ import annotations

import http.client
import json
import os
import time
import urllib.error
import urllib.parse
import urllib.request
import uuid
from collections.abc import Sequence
from typing import Any

from wapgate.errors import Blocked, Conflict, NeedsApproval, Unsettled, WapgateError
from wapgate.report import Report

_POLL_SECONDS = 20
_ERRORS: dict[str, type[WapgateError]] = {"conflict": Conflict, "branch_moved": Conflict, "unsettled": Unsettled}


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would carry the token to wherever a redirect points."""

    def redirect_request(self, *args: Any, **kwargs: Any) -> None:
        return None


class Client:
    """Talks to `wapgate serve`.

    `url` and `token` default to WAPGATE_URL and WAPGATE_TOKEN. A busy or
    restarting server is tried again `retries` times. Audits and publishes are
    polled, so they may take longer than any proxy keeps a connection.
    """

    def __init__(self, url: str | None = None, token: str | None = None, *, retries: int = 6) -> None:
        self.url = (url or os.environ.get("WAPGATE_URL") or "http://127.0.0.1:8470").rstrip("/")
        parts = urllib.parse.urlsplit(self.url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
            raise ValueError("the server's url must be like https://wapgate.example.com, with the token given apart")
        self._token = (token or os.environ.get("WAPGATE_TOKEN") or "").strip()
        if not (self._token.isascii() and self._token.isprintable()):
            raise ValueError("the token holds a character that a header can't carry")
        self._retries = retries
        self._opener = urllib.request.build_opener(_NoRedirects)

    def branches(self) -> list[dict[str, Any]]:
        """Lists the branches, with their heads and authors."""
        return list(self._call("GET", "/v1/branches")["branches"])

    def create_branch(
        self, branch: str, *, source: str = "", tables: Sequence[str] = (), exist_ok: bool = False
    ) -> None:
        """Creates a branch from main, or from `source`: a branch, a tag or a snapshot id.

        With `tables`, no other table gets it, or a commit.
        """
        body: dict[str, Any] = {"branch": branch, "from": source}
        if tables:  # An older server doesn't know the field.
            body["tables"] = _names(tables)
        try:
            self._call("POST", "/v1/branches", body)
        except WapgateError as error:
            if not (exist_ok and error.code == "branch_exists"):
                raise

    def audit(self, branch: str, *, expect_tables: Sequence[str] = (), notify: bool = False) -> Report:
        """Audits a branch and returns its report, whatever the verdict. `notify` sends cards."""
        return self._job("/v1/audits", {"branch": branch, "expect_tables": _names(expect_tables), "notify": notify})

    def publish(
        self,
        branch: str,
        *,
        digest: str | None = None,
        rebase: bool = False,
        expect_tables: Sequence[str] = (),
        approval_id: str = "",
        idempotency_key: str | None = None,
    ) -> Report:
        """Publishes a branch, or raises. With `digest`, only the audit that had it is published."""
        body = {"branch": branch, "rebase": rebase, "expect_tables": _names(expect_tables), "approval_id": approval_id}
        if digest is not None:
            body["digest"] = digest
        return _passed(self._job("/v1/publish", body, idempotency_key))

    def rollback(self, block: int, *, idempotency_key: str | None = None) -> Report:
        """Undoes a publish. It raises NeedsApproval until the tables' owners have signed."""
        return _passed(self._job("/v1/rollback", {"block": block}, idempotency_key))

    def ledger(self, limit: int = 50) -> list[dict[str, Any]]:
        """Lists the newest blocks, newest first."""
        return list(self._call("GET", f"/v1/ledger?limit={limit}")["blocks"])

    def review_url(self, branch: str) -> str:
        """The page where people review and sign the branch."""
        return f"{self.url}/review?{urllib.parse.urlencode({'branch': branch})}"

    def _job(self, path: str, body: dict[str, Any], key: str | None = None) -> Report:
        headers = {"Prefer": "respond-async", "Idempotency-Key": key or str(uuid.uuid4())}
        resubmits = self._retries
        job = self._call("POST", path, body, headers)
        while job["state"] != "done":
            try:
                job = self._call("GET", f"/v1/jobs/{job['id']}?wait={_POLL_SECONDS}")
            except WapgateError as error:
                # A restart forgets jobs. Asking again is safe: a repeated publish gives the same block.
                if error.code != "no_such_job" or resubmits == 0:
                    raise
                resubmits -= 1
                job = self._call("POST", path, body, headers)
        if "error" in job["result"]:
            raise _error(job["status"], job["result"])
        return Report.from_json(job["result"])

    def _call(
        self, method: str, path: str, body: dict[str, Any] | None = None, headers: dict[str, str] | None = None
    ) -> dict[str, Any]:
        request = urllib.request.Request(self.url + path, method=method, headers=headers or {})
        if body is not None:
            request.data = json.dumps(body).encode()
            request.add_header("Content-Type", "application/json")
        if self._token:
            request.add_header("Authorization", f"Bearer {self._token}")
        attempt = 0
        while True:
            pause = min(0.5 * 2.0**attempt, 30.0)
            try:
                with self._opener.open(request, timeout=3 * _POLL_SECONDS) as response:
                    reply = _parse(response.read())
                if not reply:
                    raise WapgateError(f"{self.url} didn't answer as a wapgate server does; check the url")
                return reply
            except urllib.error.HTTPError as refusal:
                with refusal:
                    error = _error(refusal.code, _parse(refusal.read()))
                if refusal.code not in (429, 502, 503, 504):
                    raise error from None
                if (asked := refusal.headers.get("Retry-After", "")).isdigit():
                    pause = max(pause, min(int(asked), 60))
            except (OSError, http.client.HTTPException) as cause:
                error = WapgateError(f"no answer from {self.url}: {cause}; is `wapgate serve` running?", "unreachable")
            if attempt == self._retries:
                raise error
            attempt += 1
            time.sleep(pause)


def _names(tables: Sequence[str]) -> list[str]:
    return [tables] if isinstance(tables, str) else list(tables)


def _parse(data: bytes) -> dict[str, Any]:
    try:
        value = json.loads(data)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def _error(status: int, reply: dict[str, Any]) -> WapgateError:
    error = reply.get("error")
    if not isinstance(error, dict):
        return WapgateError(f"the server answered {status}")
    code = error.get("code", "")
    return _ERRORS.get(code, WapgateError)(error.get("message", f"the server answered {status}"), code)


def _passed(report: Report) -> Report:
    if report.passed:
        return report
    raise NeedsApproval(report) if report.verdict == "needs_approval" else Blocked(report)
