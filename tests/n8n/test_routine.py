"""Saved replies, follow-ups after a snooze, and telling the team. The model is a mock, so this shows the wiring."""

import psycopg

from tests.n8n.model import helpful
from tests.support.installation import until


def test_the_agent_looks_a_saved_reply_up_and_proposes_it_by_name(rig, ticket):
    saved = {"title": "A late parcel", "body": "Hello {customer.firstName}, we are looking for your parcel."}
    ticket.company.api("PUT", "/saved-replies/late-parcel", saved)

    def routine(prompt):
        if prompt.starts_a_run:
            return [("find_saved_replies", {"words": "late parcel & more"})]
        return {"body": "", "savedReply": "late-parcel"} if "late-parcel" in prompt.everything else helpful(prompt)

    rig.model.behaviour = routine
    draft = ticket.writes().draft()
    assert draft["body"] == "Hello Dana, we are looking for your parcel."
    assert draft["warnings"] == []


def test_the_end_of_a_snooze_brings_a_follow_up(rig, ticket):
    ticket.writes().review().submit(decision="approve_and_snooze", snoozeUntil="monday", snoozeNote="Did it come?")
    ticket.delivered()
    with psycopg.connect(rig.desk.database_url, autocommit=True) as database:
        database.execute("UPDATE tickets_ticket SET snoozed_until = now() WHERE snoozed_until IS NOT NULL")
    until(lambda: ticket.draft()["followUp"], 120)
    assert "Did it come?" in rig.model.runs[-1].everything


def test_the_team_is_told_with_a_link_and_no_customer_text(rig, new_ticket):
    company = rig.company("told", drafts_with="draft")
    page = company.admin.open("/admin/connect/")
    page.submit(at="/admin/connect/webhooks/", n8n=rig.n8n.url, listeners="both")
    workflow = company.download("notify")
    [slack] = [node for node in workflow["nodes"] if node["name"] == "Post to Slack"]
    slack["parameters"] = {
        "method": "POST",
        "url": rig.shop.url,
        "sendBody": True,
        "bodyParameters": {"parameters": [{"name": "text", "value": slack["parameters"]["text"]}]},
    }
    slack |= {"type": "n8n-nodes-base.httpRequest", "typeVersion": 4.5, "credentials": {}}
    rig.n8n.publish_workflow(workflow)
    rig.shop.requests.clear()
    draft = new_ticket(company).writes().draft()
    assert [each.json for each in rig.shop.requests] == [{"text": f"A draft waits for review: {draft['reviewUrl']}"}]
