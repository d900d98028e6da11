"""The workflow files that we ship, and fitting one to an installation."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import NAMESPACE_URL, uuid5

from django.utils.translation import gettext_lazy as _

FOLDER = Path(__file__).with_name("workflows")
# What the files hold in place of an installation's own values.
ADDRESS = "http://127.0.0.1:8000"
TENANT = "your-tenant"


@dataclass(frozen=True)
class Shipped:
    slug: str
    title: Any
    purpose: Any

    def fitted(self, *, address: str, tenant: str) -> dict[str, Any]:
        """Paths, names and ids hold the tenant, so that several tenants can share one n8n."""
        text = (FOLDER / f"{self.slug}.json").read_text(encoding="utf-8")
        content = json.loads(text.replace(TENANT, tenant).replace(ADDRESS, address))
        if "nodes" in content:
            identity = uuid5(NAMESPACE_URL, f"supportdesk/{tenant}/{self.slug}")
            if "name" in content:  # Loose nodes have neither, or pasting them would rename the builder's workflow.
                content["id"] = identity.hex[:16]
            for node in content["nodes"]:
                node["id"] = str(uuid5(identity, node["name"]))
                if node["type"] in ("n8n-nodes-base.webhook", "n8n-nodes-base.wait"):
                    node["webhookId"] = node["id"]
        return content

    def text(self, *, address: str, tenant: str) -> str:
        return json.dumps(self.fitted(address=address, tenant=tenant), indent=2, ensure_ascii=False) + "\n"


# For a workflow that already drafts and sends.
ONE_STEP = (
    Shipped("approve", _("Ask for approval"), _("A sub-workflow, to paste onto an empty canvas and publish.")),
    Shipped(
        "recipe", _("Two nodes for approval"), _("If you prefer: an HTTP Request and a Wait, for your own canvas.")
    ),
)
CALL = Shipped("call", _("The approval step"), _("It calls the sub-workflow, and lets only approved replies on."))
FROM_SCRATCH = (
    Shipped("draft", _("Draft with the AI Agent node"), _("Takes a message in and proposes a reply.")),
    Shipped("draft-agent", _("Draft with Message an Agent"), _("The same, for n8n’s Agents resource.")),
    Shipped("redraft", _("Draft again"), _("For mail from an inbox, and after a rejection.")),
    Shipped("deliver", _("Deliver"), _("Sends approved replies through Zendesk, Gmail, WhatsApp or any other node.")),
    Shipped("action", _("Do an action"), _("Carries out an approved refund, or any other action.")),
    Shipped("notify", _("Tell the team"), _("Posts a link to Slack when a draft waits or a ticket is overdue.")),
    Shipped("facts", _("Remember facts"), _("With facts on, notes what is worth keeping when a ticket closes.")),
)
WORKFLOWS = (*ONE_STEP, CALL, *FROM_SCRATCH)
AGENT = Shipped("agent", _("The Agent’s configuration"), _("Its instructions, its memory and its one tool."))
FILES = {each.slug: each for each in (*WORKFLOWS, AGENT)}


def webhook_path(tenant: str, name: str) -> str:
    """Where a shipped workflow listens, below n8n's address."""
    return f"/webhook/supportdesk/{tenant}/{name}"
