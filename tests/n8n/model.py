"""A mock of OpenAI's Chat Completions, which keeps what it was asked. It shows the wiring, and nothing of quality."""

import json
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

PARSER_TOOL = "format_final_json_response"
USAGE = {"prompt_tokens": 120, "completion_tokens": 30, "total_tokens": 150}


@dataclass
class Prompt:
    """One request. A run of an agent makes one, and another after each round of tools."""

    request: dict

    def said_by(self, *roles):
        return [_text(each.get("content")) for each in self.request["messages"] if each["role"] in roles]

    @property
    def system(self):
        return "\n".join(self.said_by("system", "developer"))

    @property
    def latest(self):
        return self.said_by("user")[-1]

    @property
    def everything(self):
        return json.dumps(self.request["messages"], ensure_ascii=False)

    @property
    def tools(self):
        return {tool["function"]["name"] for tool in self.request.get("tools", [])}

    @property
    def starts_a_run(self):
        return self.request["messages"][-1]["role"] == "user"


def _text(content):
    return "".join(part.get("text", "") for part in content) if isinstance(content, list) else content or ""


def helpful(prompt):
    """Reads the policy, then names the order in the latest message, so that a test can tell whose reply this is."""
    if prompt.starts_a_run and "lookup_policy" in prompt.tools:
        return [("lookup_policy", {"topic": "default"} if PARSER_TOOL in prompt.tools else {})]
    return {"body": f"We are looking into {' and '.join(re.findall(r'ORD-[0-9]+', prompt.latest)) or 'it'}."}


class Model:
    """`behaviour` takes a Prompt, and returns a list of tool calls, the answer as a dict or text, or None to fail."""

    def __init__(self):
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.server.model, self.port = self, self.server.server_port
        self.url = f"http://127.0.0.1:{self.port}/v1"
        self.reset()

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.server.shutdown()
        self.server.server_close()

    def reset(self):
        self.prompts, self.behaviour = [], helpful
        self.checks, self.verdict = [], "[]"

    def answer(self, prompt):
        if prompt.system.startswith("Generate a short title"):  # n8n asks for one beside each run of an Agent.
            return {"title": "A ticket", "emoji": "📦"}
        if prompt.system.startswith("You check a support reply"):
            self.checks.append(prompt)
            return self.verdict
        self.prompts.append(prompt)
        return self.behaviour(prompt)

    @property
    def runs(self):
        return [prompt for prompt in self.prompts if prompt.starts_a_run]

    def meanwhile(self, happen):
        """Have this happen once, while the model is thinking."""

        def interrupted(prompt):
            self.behaviour = helpful
            happen()
            return helpful(prompt)

        self.behaviour = interrupted

    def gather(self, runs):
        """Answer none until this many runs are waiting, so that they really overlap."""
        together = threading.Barrier(runs, timeout=120)

        def waiting(prompt):
            if prompt.starts_a_run:
                together.wait()
            return helpful(prompt)

        self.behaviour = waiting


def _message(prompt, answer):
    if isinstance(answer, str):
        return {"role": "assistant", "content": answer}
    if isinstance(answer, dict) and PARSER_TOOL in prompt.tools:
        answer = [(PARSER_TOOL, {"output": answer})]
    if isinstance(answer, dict):
        version = re.search(r"Your version is (\w+)", prompt.system)
        return {"role": "assistant", "content": json.dumps({"agentVersion": version[1] if version else ""} | answer)}
    calls = [
        {"index": n, "id": uuid4().hex, "type": "function", "function": {"name": name, "arguments": json.dumps(given)}}
        for n, (name, given) in enumerate(answer)
    ]
    return {"role": "assistant", "content": None, "tool_calls": calls}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        prompt = Prompt(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if not self.path.endswith("/chat/completions"):  # An Agent tries the Responses API first.
            return self._send(404, "application/json", json.dumps({"error": {"message": "Not found"}}))
        if (answer := self.server.model.answer(prompt)) is None:
            return self._send(400, "application/json", json.dumps({"error": {"message": "The mock was told to fail."}}))
        message = _message(prompt, answer)
        choice = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        completion = {"id": uuid4().hex, "created": 0, "model": prompt.request["model"], "usage": USAGE}
        if prompt.request.get("stream"):
            chunk = json.dumps(completion | {"choices": [choice | {"delta": message}]})
            return self._send(200, "text/event-stream", f"data: {chunk}\n\ndata: [DONE]\n\n")
        completion["choices"] = [choice | {"message": message}]
        return self._send(200, "application/json", json.dumps(completion))

    def _send(self, status, kind, text):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass
