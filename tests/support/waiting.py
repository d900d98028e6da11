"""A stand-in for the executions that wait in an n8n."""

from itertools import count

from tests.support.cast import DANA

STARTED = (200, {"message": "Workflow was started"}, {})
RUNNING = (409, {"code": 409, "message": 'The execution "1" is running already.'}, {})
FINISHED = (409, {"code": 409, "message": 'The execution "1 has finished already.'}, {})
DELETED = (404, {"code": 404, "message": 'The execution "1" does not exist.'}, {})
STARTING = (200, b"n8n is starting up. Please wait", {})
NO_ROUTES_YET = (404, b"<!DOCTYPE html><pre>Cannot POST /webhook-waiting/1</pre>", {})
SIGNATURE = "5ec2e7" * 10


class Executions:
    def __init__(self, desk, server):
        self.desk = desk
        self.server = server
        self.answers = server.answers
        self.numbers = count(1)
        server.usual = STARTED
        desk.set(n8n_url=server.url)

    def start(self):
        return Execution(self, next(self.numbers))


class Execution:
    def __init__(self, n8n, number):
        self.n8n = n8n
        self.path = f"/webhook-waiting/{number}?signature={SIGNATURE}"
        self.url = n8n.server.url + self.path

    def tries(self, body="We are on it.", **fields):
        return self.n8n.desk.api.post("/reviews", review(body, resumeUrl=self.url) | fields)

    def asks(self, *arguments, **fields):
        response = self.tries(*arguments, **fields)
        assert response.status_code == 201, response.content
        return response.json()

    @property
    def calls(self):
        return [each.json for each in self.n8n.server.requests if each.path.endswith(self.path)]

    @property
    def outcomes(self):
        return [call["outcome"] for call in self.calls]


def review(body="We are on it.", **fields):
    message = {"id": "m-1", "body": "Where is my parcel?"}
    return {"ticketId": "T-42", "subject": "Late", "customer": DANA, "message": message, "body": body} | fields
