"""The client's tests. `go test ./integrations/python` starts the server and the lake that they need."""

import json
import pickle
import threading
import unittest
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

from wapgate import Blocked, Client, Conflict, NeedsApproval, WapgateError


class RealServer(unittest.TestCase):
    def test_audit_then_publish_then_rollback(self) -> None:
        client = Client()
        big = client.audit("etl/big")
        self.assertEqual((big.verdict, big.kpis["revenue"].delta_pct), ("needs_approval", Decimal(50)))
        with self.assertRaises(NeedsApproval):
            client.publish("etl/big")
        with self.assertRaisesRegex(Blocked, "amount") as blocked:
            client.publish("etl/bad")
        self.assertEqual(pickle.loads(pickle.dumps(blocked.exception)).report.verdict, "blocked")
        with self.assertRaises(Conflict):
            client.publish("etl/good", digest=big.digest)

        good = client.audit("etl/good", expect_tables=["sales.orders"])
        self.assertEqual(client.publish("etl/good", digest=good.digest).block, 1)
        self.assertEqual(client.ledger()[0]["digest"], good.digest)
        with self.assertRaises(NeedsApproval):
            client.rollback(1)

    def test_branches(self) -> None:
        client = Client()
        client.create_branch("python/new")
        client.create_branch("python/new", exist_ok=True)
        with self.assertRaisesRegex(WapgateError, "exists"):
            client.create_branch("python/new")
        with self.assertRaisesRegex(WapgateError, "not a governed table"):
            client.create_branch("python/some", tables=["sales.ordres"])
        self.assertIn("python/new", [branch["name"] for branch in client.branches()])

    def test_errors_keep_their_code(self) -> None:
        for client, code in (Client(), "no_such_branch"), (Client(token="a-wrong-token"), "unauthorized"):
            with self.assertRaises(WapgateError) as caught:
                client.audit("nowhere")
            self.assertEqual(caught.exception.code, code)


class Faults(unittest.TestCase):
    def serve(self, *replies: tuple[int, Any]) -> tuple[Client, list[str]]:
        """Returns a client of a server that gives these replies, and the idempotency keys of its POSTs."""
        left, keys = list(replies), []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                self.rfile.read(int(self.headers["Content-Length"]))
                keys.append(self.headers["Idempotency-Key"])
                self.do_GET()

            def do_GET(self) -> None:
                status, body = left.pop(0)
                if status:
                    self.send_response(status)
                    self.send_header("Location", "/elsewhere")
                    self.end_headers()
                    self.wfile.write(json.dumps(body).encode())

        server = HTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return Client(f"http://127.0.0.1:{server.server_port}"), keys

    def test_a_publish_outlasts_a_429_a_lost_reply_and_a_restart_under_one_key(self) -> None:
        report = dict(version=1, branch="b", verdict="pass", digest="d", block=7, tables=[], kpis=[], gates=[])
        client, keys = self.serve(
            (429, {"error": {"code": "queue_full"}}),
            (0, None),
            (202, {"id": "j", "state": "queued"}),
            (404, {"error": {"code": "no_such_job"}}),
            (202, {"id": "k", "state": "done", "status": 200, "result": report}),
        )
        self.assertEqual(client.publish("b").block, 7)
        self.assertEqual((len(keys), len(set(keys))), (4, 1))

    def test_a_redirect_or_a_strangers_200_is_an_error(self) -> None:
        for reply, says in ((302, {}), "302"), ((200, "a login page"), "check the url"):
            with self.assertRaisesRegex(WapgateError, says):
                self.serve(reply)[0].branches()


if __name__ == "__main__":
    unittest.main()
