"""A builder's own workflow of trigger, model and send, with whatever they put before the last."""

from itertools import count, pairwise

_numbers = count(1)
ALL_FILES = "={{ Object.keys($binary ?? {}).join(',') }}"
FROM_TRIGGER = "={{ $('Each message').item.json.%s }}"


def node(name, kind, version, parameters, **more):
    prefix = "@n8n/n8n-nodes-langchain" if kind in ("agent", "lmChatOpenAi") else "n8n-nodes-base"
    return {"name": name, "type": f"{prefix}.{kind}", "typeVersion": version, "parameters": parameters} | more


def ask_for_approval(workflow_id, **more):
    """The one node, as the editor writes it."""
    value = {name: FROM_TRIGGER % name for name in ("ticketId", "email", "subject", "message", "messageId")}
    value |= {"draft": "={{ $json.output }}"} | more
    schema = [{"id": name, "displayName": name, "display": True} for name in value]
    parameters = {
        "workflowId": {"__rl": True, "mode": "id", "value": workflow_id},
        "workflowInputs": {"mappingMode": "defineBelow", "value": value, "schema": schema},
        "options": {},
    }
    return node("Ask for approval", "executeWorkflow", 1.3, parameters)


def only_if(expression):
    operator = {"type": "boolean", "operation": "true", "singleValue": True}
    conditions = {
        "options": {"typeValidation": "strict", "version": 3},
        "combinator": "and",
        "conditions": [{"id": "1", "leftValue": f"={{{{ {expression} }}}}", "rightValue": "", "operator": operator}],
    }
    return node("Approved", "filter", 2.3, {"conditions": conditions, "options": {}})


class PlainWorkflow:
    def __init__(self, rig, *added, to="={{ $json.recipient }}", text="={{ $json.body }}"):
        self.rig = rig
        self.path = f"plain-{next(_numbers)}"
        mail = {"fromEmail": "help@example.com", "toEmail": to, "subject": "Your parcel", "text": text}
        model = {"model": {"__rl": True, "mode": "id", "value": "mock"}, "responsesApiEnabled": False, "options": {}}
        chain = [
            node("Trigger", "webhook", 2.1, {"httpMethod": "POST", "path": self.path}, webhookId=self.path),
            node("Each message", "splitOut", 1, {"fieldToSplitOut": "body.messages"}),
            node("Agent", "agent", 3.1, {"promptType": "define", "text": "={{ $json.message }}", "options": {}}),
            *added,
            node(
                "Send",
                "emailSend",
                2.1,
                mail | {"emailFormat": "text", "options": {"appendAttribution": False, "fileAttachments": ALL_FILES}},
                credentials={"smtp": {"id": None, "name": "SMTP account"}},
            ),
        ]
        connections = {a["name"]: {"main": [[_to(b, "main")]]} for a, b in pairwise(chain)}
        connections["Model"] = {"ai_languageModel": [[_to(chain[2], "ai_languageModel")]]}
        credentials = {"openAiApi": {"id": None, "name": "OpenAI account"}}
        nodes = [*chain, node("Model", "lmChatOpenAi", 1.3, model, credentials=credentials)]
        placed = [each | {"position": [200 * number, 0]} for number, each in enumerate(nodes)]
        workflow = {"name": self.path, "nodes": placed, "connections": connections}
        self.id = rig.n8n.publish_workflow(workflow | {"settings": {"executionOrder": "v1"}})

    def run(self, *tickets, **changes):
        """One execution, with a new message from each of these customers."""
        messages = []
        for ticket in tickets:
            request = ticket.request()
            said = {"message": request["message"]["body"], "messageId": request["message"]["id"]}
            messages.append({"ticketId": ticket.id, "email": ticket.email, "subject": "Late"} | said | changes)
        self.rig.n8n.trigger(self.path, {"messages": messages})

    def executions(self):
        return self.rig.n8n.executions(workflowId=self.id)

    def output_of(self, name, execution=-1):
        run = self.rig.n8n.result(self.executions()[execution])["runData"][name][-1]
        return [item["json"] for item in run["data"]["main"][0]]


def _to(target, kind):
    return {"node": target["name"], "type": kind, "index": 0}
