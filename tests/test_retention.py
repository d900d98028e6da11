from datetime import timedelta

import pytest

from conversations.actions.sources import save_source
from conversations.models import Session, Turn
from supportdesk.core.lib.errors import Refusal
from supportdesk.privacy.actions import retention
from supportdesk.privacy.actions.retention import purge, run_due_purges
from tests.support.cast import at_once, command, everything_stored, later, work
from tests.support.memory import chat, read_only, row
from tests.support.receivers import DROP
from tickets.models import Customer, Ticket

LONG_AGO = {"message": {"sentAt": "2020-01-01T00:00:00Z"}, "status": "closed", "import": True}


def tickets():
    return set(Ticket.objects.values_list("external_id", flat=True))


def test_nothing_goes_until_a_period_is_set_and_its_preview_confirmed(acme):
    acme.says(**LONG_AGO)
    assert "No retention period is set" in acme.lead.open("/admin/").text
    assert after_the_worker() == {"T-42"}
    assert command("purge --tenant acme --days 30").splitlines()[0] == "Tickets that would go: 1"
    preview = acme.admin.post("/admin/retention/", retention_days=30)
    assert "What would go" in preview.text
    assert after_the_worker() == {"T-42"}
    assert "What would go" in preview.submit(retention_days=3).text
    assert "Saved" in preview.submit(retention_days=30).text
    assert "No retention period" not in acme.lead.open("/admin/").text


def after_the_worker():
    run_due_purges(now=later())
    return tickets()


@pytest.mark.django_db(transaction=True)
def test_the_worker_purges_in_batches_and_only_this_tenant(acme, globex, monkeypatch):
    monkeypatch.setattr("supportdesk.privacy.actions.retention.BATCH", 2)
    globex.says(ticket="theirs", **LONG_AGO)
    for n in range(5):
        acme.says(ticket=f"old-{n}", customer={"id": f"old-{n}"}, **LONG_AGO)
    command("tenant set acme retention_days=30")
    at_once(*[after_the_worker] * 2)
    assert tickets() == {"T-42", "theirs"}
    assert "old-" not in str(everything_stored())


def test_only_what_is_old_and_settled_goes_and_the_trail_still_verifies(acme, smtp):
    acme.approve(acme.drafted(ticket="sent", customer={"email": "gone@example.com"}), body="Edited")
    work()
    smtp.faults["DATA"] = [DROP]
    acme.approved(ticket="unknown")
    work()
    acme.says(ticket="unknown", status="closed")
    acme.says(ticket="unanswered")
    acme.says(ticket="held", customer={"id": "held"}, status="closed")
    acme.lead.post(f"/admin/customers/{acme.ticket('held').customer_id}/hold/", held="on")
    acme.set(retention_days=30)
    assert purge(actor=acme.operator, now=later(days=29))[0]["tickets"] == 0
    assert purge(actor=acme.operator, now=later(days=31))[0]["tickets"] == 1
    assert tickets() == {"unknown", "unanswered", "held"}
    assert Customer.objects.count() == 2
    assert command("audit verify") == "The trail is intact.\n"
    acme.set(legal_hold=True)
    with pytest.raises(Refusal, match="legal hold"):
        command("purge --tenant acme --yes")


def age(*texts):
    Turn.objects.filter(text__in=texts).update(at=later() - timedelta(days=40))


def test_an_exchange_is_never_cut_in_half_here_or_at_the_source(acme, store):
    store.write("long", [*chat("q1", "a1", "q2"), row("tool", "t2"), row("ai", "a2")])
    store.write("old", chat("q0", "a0"))
    store.sync()
    age("q0", "a0", "q1", "a1", "q2", "t2")
    acme.set(transcript_retention_days=30)
    assert "Turns deleted: 4" in command("purge --tenant acme --yes")
    store.sync()
    assert store.texts("long") == ["q2", "t2", "a2"]
    assert store.sessions() == {"long"}
    assert Session.objects.count() == 1


def test_what_a_source_will_not_delete_is_not_copied_again(acme, lists, redis_url):
    lists.write("s", chat("q1", "a1", "q2", "a2"))
    read_only(lists, redis_url)
    lists.sync()
    age("q1", "a1")
    acme.set(retention_days=30)
    command("purge --tenant acme --yes")
    lists.sync()
    assert lists.texts("s") == ["q2", "a2"]
    assert lists.client.llen("s") == 4
    assert "q1" not in str(list(Turn.objects.values()))
    assert "past your retention period" in acme.lead.open("/admin/memory-health/").text
    save_source(actor=acme.operator, name="redis", new=False, url=redis_url)
    command("purge --tenant acme --yes")
    assert lists.client.llen("s") == 2
    assert Turn.objects.count() == 2


def test_another_tenants_sessions_in_the_same_table_are_neither_copied_nor_purged(acme, globex, table):
    table.write(key := globex.snapshot()["conversationKey"], chat("Theirs", "Yes"))
    table.sync()
    acme.set(retention_days=1)
    purge(actor=acme.operator, now=later(days=2))
    assert Session.objects.count() == 0
    assert table.sessions() == {key}


def test_a_period_past_the_limit_is_refused(acme):
    page = acme.admin.post("/admin/retention/", retention_days=999_999)
    assert "36500" in page.text
    assert page.status < 500


@pytest.mark.django_db(transaction=True)
def test_of_workers_that_see_a_new_period_together_exactly_one_purges(acme, monkeypatch):
    purges = []
    monkeypatch.setattr(retention, "purge", lambda **given: (purges.append(given), True))
    for days in range(30, 60):
        acme.set(retention_days=days)
        purges.clear()
        at_once(*[lambda: run_due_purges(now=later())] * 3)
        assert len(purges) == 1
