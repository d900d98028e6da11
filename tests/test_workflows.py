"""The shipped workflows, read as files. tests/n8n runs them in a real n8n."""

import json
import re

import pytest
from django.test import Client

from approvals.delivery.actions.channels import TEST_TICKET
from supportdesk.core.webhooks.models import Kind
from supportdesk.n8n.shipped import AGENT, FILES, FOLDER, WORKFLOWS

ADDRESS = "https://desk.example"
DRAFTERS = ("draft", "draft-agent")
STRING = r"'(?:\\.|[^'\\])*'"


def nodes_of(slug):
    return {node["name"]: node for node in FILES[slug].fitted(address=ADDRESS, tenant="acme")["nodes"]}


def calls():
    for workflow in WORKFLOWS:
        for name, node in nodes_of(workflow.slug).items():
            if "httpRequest" in node["type"] and name != "Do it":
                yield pytest.param(node["parameters"], id=f"{workflow.slug}: {name}")
    for tool in AGENT.fitted(address=ADDRESS, tenant="acme")["tools"]:
        yield pytest.param(tool["node"]["nodeParameters"], id=f"agent: {tool['name']}")


def keys_in(script):
    """The path of every key in a script's object literals, such as ("agent", "name")."""
    stack, paths = [], set()
    for key, bracket in re.findall(r"(?<=[{,])\s*(\w+):|([{}])", re.sub(rf"{STRING}|\{{\d+,\d+\}}", "", script)):
        if key:
            stack[-1] = key
            paths.add(tuple(filter(None, stack)))
        else:
            stack = [*stack, ""] if bracket == "{" else stack[:-1]
    return paths


class Document:
    def __init__(self):
        self.content = Client().get("/api/v1/openapi.json").json()

    def operation(self, method, path):
        for pattern, operations in self.content["paths"].items():
            if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", pattern), path) and method.lower() in operations:
                return operations[method.lower()]
        raise AssertionError(f"The API has no {method} {path}.")

    def object(self, schema):
        """The object that a schema stands for, through references, lists and `or null`."""
        if "$ref" in schema:
            return self.named(schema["$ref"].rpartition("/")[2])
        inner = schema.get("items") or (schema.get("anyOf") or schema.get("allOf") or [None])[0]
        return self.object(inner) if inner else schema

    def named(self, name):
        return self.content["components"]["schemas"][name]

    def has(self, schema, path):
        fields = self.object(schema).get("properties", {})
        return not path or (path[0] in fields and self.has(fields[path[0]], path[1:]))


@pytest.fixture(scope="module")
def document():
    return Document()


@pytest.mark.parametrize("call", list(calls()))
def test_every_call_fits_the_openapi_document(document, call):
    path, _, query = re.sub(r"\{\{.*?\}\}", "x", call["url"]).removeprefix("=").partition("?")
    assert path.startswith(f"{ADDRESS}/api/v1/")
    assert call["genericAuthType"] == "httpBearerAuth"
    operation = document.operation(call["method"], path.removeprefix(ADDRESS))
    assert set(re.findall(r"(\w+)=", query)) <= {each["name"] for each in operation["parameters"]}
    assert ("jsonBody" in call) == ("requestBody" in operation)
    if keys := keys_in(call.get("jsonBody", "").partition(".filter(")[0]):
        schema = document.object(operation["requestBody"]["content"]["application/json"]["schema"])
        assert [key for key in keys if not document.has(schema, key)] == []
        assert set(schema.get("required", [])) <= {key[0] for key in keys}


@pytest.mark.parametrize("slug", DRAFTERS)
def test_a_drafter_reads_only_fields_that_the_snapshot_has(document, slug):
    nodes, snapshot = nodes_of(slug), document.named("Snapshot")
    brief = json.dumps(nodes["Brief"])
    read = re.findall(r"\$json\.([\w.]+)\b(?!\()", brief) + [
        f"messages.{each}" for each in re.findall(r"\bm\.(\w+)", brief)
    ]
    read += re.findall(r"\$\('Snapshot'\)\.item\.json\.([\w.]+)\b(?!\()", json.dumps(nodes))
    assert len(read) > 15
    assert [
        path for path in read if not document.has(snapshot, path.rstrip(".").removesuffix(".length").split("."))
    ] == []


@pytest.mark.parametrize("slug", DRAFTERS)
def test_a_proposal_is_addressed_by_the_snapshot(slug):
    nodes = nodes_of(slug)
    for field in ("ticketId", "ticketVersion", "conversationKey"):
        assert f"{field}: $('Snapshot').item.json.{field}," in nodes["Propose"]["parameters"]["jsonBody"]
    assert nodes["One ticket at a time"]["parameters"]["batchSize"] == 1


def test_the_two_drafters_differ_only_in_their_runtime():
    one, other = map(nodes_of, DRAFTERS)
    differing = {name for name in one.keys() & other.keys() if one[name]["parameters"] != other[name]["parameters"]}
    assert {name for name in differing if not name.startswith("Note")} == {
        "Intake",
        "Brief",
        "Check the draft",
        "Check it?",
        "Findings",
        "Propose",
    }
    first, second = (
        {each["name"]: each["value"] for each in nodes["Brief"]["parameters"]["assignments"]["assignments"]}
        for nodes in (one, other)
    )
    assert second.items() <= first.items()
    # The Agent has no tool for saved replies.
    shared = first["instructions"].replace("For a routine question, look for a saved reply first.\n", "")
    assert AGENT.fitted(address=ADDRESS, tenant="acme")["instructions"].startswith(shared)


def test_an_agent_can_only_read_and_only_its_own_session():
    agent = AGENT.fitted(address=ADDRESS, tenant="acme")
    tools = [node["parameters"] for node in nodes_of("draft").values() if node["type"].endswith("Tool")]
    assert [each["method"] for each in tools + [tool["node"]["nodeParameters"] for tool in agent["tools"]]] == [
        "GET"
    ] * 4
    assert agent["memory"]["episodicMemory"] == {"enabled": False}
    assert nodes_of("draft-agent")["Message an Agent"]["parameters"]["advanced"]["allowOtherNodesData"] is False


def test_a_reply_is_sent_once_and_as_it_was_approved():
    nodes = nodes_of("deliver")
    assert not nodes["Send"].get("retryOnFail")
    assert nodes["Send"]["parameters"]["options"]["appendAttribution"] is False
    assert f"'{TEST_TICKET}'" in json.dumps(nodes["Not a channel test"])
    assert f"'{Kind.TICKET_NEEDS_DRAFT}'" in json.dumps(nodes_of("redraft"))


@pytest.mark.parametrize("workflow", WORKFLOWS, ids=lambda each: each.slug)
def test_a_workflow_is_whole_guarded_and_of_stock_nodes(workflow):
    content, nodes = workflow.fitted(address=ADDRESS, tenant="acme"), nodes_of(workflow.slug)
    working = {name: node for name, node in nodes.items() if not node["type"].endswith("stickyNote")}
    wired = set(content["connections"]) | set(re.findall(r'"node": "([^"]+)"', json.dumps(content["connections"])))
    assert wired == set(working) != set(nodes)
    assert set(re.findall(r"\$\('([^']+)'\)", json.dumps(nodes))) <= wired
    assert len({tuple(node["position"]) for node in working.values()}) == len(working)
    for node in working.values():
        assert node["type"].startswith(("n8n-nodes-base.", "@n8n/n8n-nodes-langchain."))
        assert all(credential["id"] is None for credential in node.get("credentials", {}).values())
        assert not node["type"].endswith(".webhook") or node["parameters"]["authentication"] == "headerAuth"


def test_every_file_is_offered():
    assert {path.stem for path in FOLDER.iterdir()} == set(FILES)
