"""A real n8n on loopback, driven through the calls that its own editor makes."""

import json
import subprocess
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from supportdesk.ops.embedded import free_port
from tests.n8n import install
from tests.n8n.web import Web
from tests.support.installation import until

OWNER = {"email": "builder@example.com", "firstName": "Bo", "lastName": "Builder", "password": "Loopback-only-1"}
SWITCHED_OFF = (
    *("DIAGNOSTICS", "VERSION_NOTIFICATIONS", "VERSION_NOTIFICATIONS_WHATS_NEW", "TEMPLATES", "DYNAMIC_BANNERS"),
    *("PERSONALIZATION", "HIRING_BANNER", "COMMUNITY_PACKAGES", "VERIFIED_PACKAGES", "UNVERIFIED_PACKAGES"),
    *("LICENSE_AUTO_RENEW", "AI_GATEWAY", "AWS_SYSTEM_CREDENTIALS_ACCESS", "PYTHON"),
)
MODULES_OFF = (
    "community-packages,external-secrets,insights,instance-ai,mcp-registry,otel,quick-connect,workflow-builder"
)


class N8n:
    def __init__(self, folder, may_reach):
        self.folder, self.port, self.broker_port = Path(folder), free_port(), free_port()
        self.url, self.log = f"http://127.0.0.1:{self.port}", self.folder / "n8n.log"
        self.may_reach, self.web = [self.port, self.broker_port, *may_reach], Web(self.url)

    def __enter__(self):
        try:
            self.start()
            self.rest("POST", "/owner/setup", OWNER)
            self.project = self.rest("GET", "/projects/personal")["id"]
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *exception):
        self.stop()

    @property
    def environment(self):
        """Nothing is inherited, so no proxy or key of this machine's reaches it."""
        return {f"N8N_{name}_ENABLED": "false" for name in SWITCHED_OFF} | {
            "PATH": install.PATH,
            "HOME": str(self.folder),
            "NODE_ENV": "production",
            "NODE_OPTIONS": f'--require "{Path(__file__).with_name("fence.cjs")}"',
            "RIG_PORTS": ",".join(map(str, self.may_reach)),
            "N8N_DISABLED_MODULES": MODULES_OFF,
            "N8N_HOST": "127.0.0.1",
            "N8N_LISTEN_ADDRESS": "127.0.0.1",
            "N8N_PORT": str(self.port),
            "N8N_RUNNERS_BROKER_LISTEN_ADDRESS": "127.0.0.1",
            "N8N_RUNNERS_BROKER_PORT": str(self.broker_port),
            "N8N_SECURE_COOKIE": "false",
            "N8N_LICENSE_DETACH_FLOATING_ON_SHUTDOWN": "false",
            "AWS_EC2_METADATA_DISABLED": "true",
            "METADATA_SERVER_DETECTION": "none",
            "DO_NOT_TRACK": "1",
        }

    def start(self):
        command = [install.NODE_HOME / "bin/node", install.MODULES / "n8n/bin/n8n", "start"]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, env=self.environment, cwd=self.folder, stdout=log, stderr=log)
        # It says so only once the published workflows are listening.
        until(lambda: "Editor is now accessible" in self.log.read_text() or self.process.poll() is not None, 600)
        assert self.process.poll() is None, self.log.read_text()

    def stop(self):
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(60)
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.stop()
        self.start()

    def rest(self, method, path, body=None):
        answer = self.web.call(method, f"/rest{path}", body)
        assert answer.status_code == 200, (path, answer.content)
        return answer.json().get("data")

    def add_credential(self, name, kind, /, **data):
        return self.rest("POST", "/credentials", {"name": name, "type": kind, "data": data})["id"]

    def change_credential(self, credential_id, **data):
        stored = self.rest("GET", f"/credentials/{credential_id}")
        self.rest(
            "PATCH", f"/credentials/{credential_id}", {"name": stored["name"], "type": stored["type"], "data": data}
        )

    def publish_workflow(self, workflow):
        saved = self.rest("POST", "/workflows", workflow)
        self.rest("POST", f"/workflows/{saved['id']}/activate", {"versionId": saved["versionId"]})
        return saved["id"]

    def trigger(self, path, body):
        """A webhook starts to listen a moment after its workflow is published."""
        until(lambda: self.web.call("POST", f"/webhook/{path}", body).status_code != 404)

    def unpublish_workflow(self, workflow_id):
        self.rest("POST", f"/workflows/{workflow_id}/deactivate", {})

    def add_agent(self, config):
        return self._agents("POST", "", {"name": config["name"], "schema": config})["id"]

    def edit_agent(self, agent_id, **changes):
        current = self._agents("GET", f"/{agent_id}/config")
        edit = {"config": current["config"] | changes, "baseConfigHash": current["configHash"]}
        self._agents("PUT", f"/{agent_id}/config", edit)

    def publish_agent(self, agent_id):
        self._agents("POST", f"/{agent_id}/publish", {})

    def _agents(self, method, path, body=None):
        return self.rest(method, f"/projects/{self.project}/agents/v2{path}", body)

    def executions(self, **wanted):
        """The latest ten, oldest first."""
        found = self.rest("GET", f"/executions?limit=10&filter={quote(json.dumps(wanted))}")["results"]
        return sorted(found, key=lambda execution: int(execution["id"]))

    def is_idle(self):
        return not self.executions(status=["new", "running"])

    def result(self, execution):
        """An execution's `runData` and `error`."""
        cells = json.loads(self.rest("GET", f"/executions/{execution['id']}")["data"])
        return _unflattened(cells, cells[0])["resultData"]


def _unflattened(cells, cell):
    """n8n stores a run as a flat list, in which each string inside an object or a list is the index of its value."""

    def value(each):
        return _unflattened(cells, cells[int(each)]) if isinstance(each, str) else each

    if isinstance(cell, dict):
        return {name: value(each) for name, each in cell.items()}
    return [value(each) for each in cell] if isinstance(cell, list) else cell
