"""Three webhooks that can misbehave at every step of HTTP: a plain one, one with receipts, one that deduplicates.

Each takes replies, or one kind of action. The n8n in which workflows wait misbehaves in the same ways.
"""

import base64
import http.client
import json
import threading
import time
from collections import Counter

from tests.torture.door import Receiver
from tests.torture.faults import DEFER, ERROR, EVERY_WAY, REFUSE, SILENCES, Fault

STATUSES = {DEFER: 503, REFUSE: 400, ERROR: 500}
RECEIPT_SECONDS = 3
EARLY, LATE, TWICE, NEVER, FAILED = "before the answer", "late", "twice", "never", "failed"


class Plain(Receiver):
    options, says_outcome = [], True
    steps = {
        **dict.fromkeys(["headers", "mid-body"], EVERY_WAY),
        "whole request": (*EVERY_WAY, ERROR),
        "kept": (*SILENCES, ERROR),
        **dict.fromkeys(["mid-status", "mid-answer"], SILENCES),
    }

    @property
    def settings(self):
        return [f"http://127.0.0.1:{self.address[1]}/hook", f"--receipt-seconds={RECEIPT_SECONDS}", *self.options]

    def converse(self, call):
        call.line()
        size = int(http.client.parse_headers(call.stream).get("Content-Length", 1))
        call.reach("headers")
        body = call.read(size // 2)
        call.reach("mid-body")
        body += call.read(size - len(body))
        call.reach("whole request")
        request = json.loads(body)
        self.take(request, call.fault)
        call.reach("kept")
        answer = _answer(200, {"outcome": _success(request)} if self.says_outcome else {})
        call.say(answer[:10])
        call.reach("mid-status")
        call.say(answer[10:-1])
        call.reach("mid-answer")
        call.say(answer[-1:])

    def refuse(self, call, kind):
        call.say(_answer(STATUSES[kind], {}))

    def take(self, request, fault):
        if "actionId" in request:
            self.keep(request["arguments"]["for"], request["name"])
        else:
            files = [(each["name"], base64.b64decode(each["data"])) for each in request.get("attachments", [])]
            self.keep(request["recipient"], request["body"], files)


class Workflows(Plain):
    """Unlike n8n, it lets an execution be resumed twice, so that a second call is counted."""

    says_outcome = False

    def __init__(self, channel, seed):
        super().__init__(channel, seed)
        self.resumed = Counter()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.address[1]}"

    def take(self, request, fault):
        self.resumed[request["ticketId"]] += 1
        if request["approved"]:
            super().take(request, fault)


class WithReceipts(Plain):
    says_outcome = False
    steps = Plain.steps | {"receipt": (EARLY, LATE, TWICE, NEVER, FAILED)}

    def __init__(self, channel, seed, client):
        super().__init__(channel, seed)
        self.client = client

    def take(self, request, fault):
        if fault.step == "receipt":
            self.played.append(fault)
        if fault != Fault("receipt", FAILED):
            super().take(request, fault)
        if fault.kind == EARLY:
            self._report(request, fault.kind)
        elif fault.kind != NEVER:
            self.spawn(self._report, request, fault.kind)

    def _report(self, request, how):
        time.sleep(RECEIPT_SECONDS + 2 if how == LATE else 0.1)
        outcome = "failed" if how == FAILED else _success(request)
        kind = "actions" if "actionId" in request else "deliveries"
        for _ in range(2 if how == TWICE else 1):
            self.client.api(f"/{kind}/{_id(request)}/receipt", {"outcome": outcome})


class Deduplicating(Plain):
    options = ["--dedupe-seconds=86400"]

    def __init__(self, channel, seed):
        super().__init__(channel, seed)
        self.seen, self.repeats, self.lock = set(), 0, threading.Lock()

    def take(self, request, fault):
        with self.lock:
            if _id(request) in self.seen:
                self.repeats += 1
            else:
                self.seen.add(_id(request))
                super().take(request, fault)


def _id(request):
    return request.get("actionId") or request["deliveryId"]


def _success(request):
    return "done" if "actionId" in request else "sent"


def _answer(status, fields):
    body = json.dumps(fields)
    return f"HTTP/1.1 {status} {http.client.responses[status]}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
