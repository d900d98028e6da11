"""The installation over HTTP, as n8n and a reviewer reach it. A call is repeated until the database is back."""

import time
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from http.cookies import SimpleCookie
from urllib.parse import urlencode, urlsplit


class Client:
    def __init__(self, desk, token, deadline=None):
        deadline = deadline or time.monotonic() + 600
        self.desk, self.token, self.deadline, self.cookies = desk, token, deadline, SimpleCookie()

    def api(self, path, body=None, method=None):
        status, answer = self._insist(lambda: self.desk.call(f"/api/v1{path}", body, self.token, method))
        assert status in (200, 201), (path, status, answer)
        return answer

    def deliveries(self):
        return self.listing("/deliveries")

    def listing(self, path):
        page = {"next": ""}
        while page["next"] is not None:
            page = self.api(f"{path}?cursor={page['next']}")
            yield from page["items"]

    def log_in(self, email, password):
        self._browse("GET", "/admin/login/")
        assert self.submit("/admin/login/", login=email, password=password)

    def submit(self, url, **fields):
        """Post a form. Returns whether it was taken, or else refused as out of date."""
        form = urlencode(fields | {"csrfmiddlewaretoken": self.cookies["csrftoken"].value})
        status, page = self._insist(lambda: self._browse("POST", urlsplit(url).path, form))
        assert status in (302, 409), (url, status, page)
        return status == 302

    def _browse(self, method, path, form=None):
        headers = {
            "Content-Type": "application/x-www-form-urlencoded",
            "Cookie": "; ".join(f"{name}={cookie.value}" for name, cookie in self.cookies.items()),
        }
        with closing(HTTPConnection("127.0.0.1", self.desk.port, timeout=60)) as connection:
            connection.request(method, path, form, headers)
            answer = connection.getresponse()
            for cookie in answer.headers.get_all("Set-Cookie", []):
                self.cookies.load(cookie)
            return answer.status, answer.read()

    def _insist(self, call):
        while True:
            try:
                status, answer = call()
            except (OSError, HTTPException):
                status = 0
            if 0 < status < 500:
                return status, answer
            if time.monotonic() > self.deadline:
                raise TimeoutError(f"The time is up, and the installation still answers {status or 'nothing'}.")
            time.sleep(0.3)
