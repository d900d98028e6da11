"""An HTTP client with cookies, whose answers look like those of Django's test client."""

import json
import urllib.error
import urllib.request
from dataclasses import dataclass
from urllib.parse import urlencode, urljoin


@dataclass
class Answer:
    status_code: int
    content: bytes

    def getvalue(self):
        return self.content

    def json(self):
        return json.loads(self.content)


class Web:
    def __init__(self, base, headers=None):
        self.base, self.headers = base, headers or {}
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())

    def send(self, method, url, data=None, headers=None):
        request = urllib.request.Request(urljoin(self.base, url), data, self.headers | (headers or {}), method=method)
        try:
            answer = self.opener.open(request, timeout=120)
        except urllib.error.HTTPError as refusal:
            answer = refusal
        with answer:
            return Answer(answer.status, answer.read())

    def get(self, url):
        return self.send("GET", url)

    def post(self, url, fields):
        return self.send("POST", url, urlencode(fields, doseq=True).encode())

    def call(self, method, url, body=None):
        data = None if body is None else json.dumps(body).encode()
        return self.send(method, url, data, {"Content-Type": "application/json"})
