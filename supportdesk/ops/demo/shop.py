"""The demo's stand-in for a shop's refund workflow, on loopback. It moves no money."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

REFUND = {
    "sentence": "Refund {amount} {currency} on {order}",
    "schema": json.dumps(
        {
            "type": "object",
            "required": ["amount", "currency", "order"],
            "additionalProperties": False,
            "properties": {
                "amount": {"type": "number", "exclusiveMinimum": 0, "multipleOf": 0.01},
                "currency": {"enum": ["EUR", "USD"]},
                "order": {"type": "string"},
            },
        },
        indent=2,
    ),
    "approver": "lead",
    "limit_argument": "amount",
    "limit": 100,
}


class _Refunds(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = json.dumps({"outcome": "done"}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, format: str, *args: object) -> None:
        """The demo's output is its greeting."""


def start_shop() -> str:
    """Returns its URL."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Refunds)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/refund"
