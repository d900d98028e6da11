"""A bad network between n8n and supportdesk."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.n8n.web import Web


class LossyRelay:
    """Passes every call on, but hangs up in place of the first answer to each POST."""

    def __init__(self, port, target):
        self.url, self.target, self.posts = f"http://127.0.0.1:{port}", Web(target), []
        self.server = ThreadingHTTPServer(("127.0.0.1", port), _Handler)
        self.server.relay = self

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.server.shutdown()
        self.server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        relay, body = self.server.relay, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name: self.headers.get(name, "") for name in ("Authorization", "Content-Type")}
        answer = relay.target.send(self.command, self.path, body or None, headers)
        if self.command == "POST":
            is_first = self.path not in dict(relay.posts)
            relay.posts.append((self.path, answer.status_code))
            if is_first:
                return
        self.send_response(answer.status_code)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(answer.content)

    do_GET = do_POST

    def log_message(self, *arguments):
        pass
