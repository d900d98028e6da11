"""Events, mails and counts that say that work waits, and the business hours that they go by."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from supportdesk.core.lib.errors import Invalid
from supportdesk.core.tenants.hours import clean_holiday, clean_hours, is_open_at, overdue_before
from supportdesk.core.tenants.models import Tenant
from supportdesk.desk.actions.overdue import announce_overdue
from supportdesk.desk.actions.subscriptions import mail_subscribers
from tests.support.cast import command, later, work

OFFICE = {"time_zone": "Europe/Berlin", "business_hours": ["Mon-Fri 09:00-17:00"], "reply_target_minutes": 240}


def heard(events, kind):
    work()
    return [each["data"] for each in events.events(kind)]


def at(text):
    return datetime.fromisoformat(text)


def test_a_waiting_draft_is_announced_with_a_link_and_no_customer_text(acme, events):
    acme.set(second_reviewer="always")
    proposal = acme.drafted(team="billing", priority="high")
    acme.approve(proposal)
    acme.lead.open(proposal).approve()
    first, second = heard(events, "draft.waiting")
    assert first == {
        "ticketId": "T-42",
        "ticketVersion": 2,
        "draftId": proposal["draftId"],
        "reviewUrl": proposal["reviewUrl"],
        "cause": "proposed",
        "hasSeriousWarning": False,
        "team": "billing",
        "priority": "high",
    }
    assert second["cause"] == "needs_another_reviewer"


def test_an_edit_that_is_approved_at_once_never_waits(acme, events):
    acme.approve(acme.drafted(), body="Which order is it?")
    assert len(heard(events, "draft.waiting")) == 1


def test_an_overdue_ticket_is_announced_once_for_each_wait(acme, events):
    acme.set(reply_target_minutes=60)
    acme.says(message={"sentAt": later(minutes=-59).isoformat()})
    announce_overdue(now=later())
    assert heard(events, "ticket.overdue") == []
    acme.says("Late.", ticket="T-43", message={"sentAt": later(hours=-2).isoformat()})
    for _ in range(2):
        announce_overdue(now=later())
    [event] = heard(events, "ticket.overdue")
    assert event["ticketId"] == "T-43"
    assert "Late" not in json.dumps(event)
    acme.approve(acme.propose(ticket="T-43"))
    work()
    acme.says("Again.", ticket="T-43")
    announce_overdue(now=later(minutes=61))
    assert sorted(each["ticketId"] for each in heard(events, "ticket.overdue")) == ["T-42", "T-43", "T-43"]


def test_an_endpoint_that_keeps_failing_shows_on_the_home_page(acme, events):
    events.usual = (500, {}, {})
    for ticket in ("T-1", "T-2", "T-3"):
        assert "has been failing" not in acme.reviewer.open("/admin/").text
        acme.says(ticket=ticket)
        work()
    assert "“events” has been failing" in acme.reviewer.open("/admin/").text
    events.usual = (200, {}, {})
    work(minutes=1)
    assert "has been failing" not in acme.reviewer.open("/admin/").text


def test_a_reviewer_who_asks_is_mailed_a_count(acme, settings, mailoutbox):
    settings.EMAIL_IS_SET_UP = True
    assert acme.lead
    acme.reviewer.open("/admin/notifications/").save(wants_mail="on")
    acme.drafted()
    for minutes in (1, 3, 4, 30):
        mail_subscribers(now=later(minutes=minutes))
    [mail] = mailoutbox
    assert mail.to == [acme.reviewer.email]
    assert "waiting for review at acme: 1" in mail.body
    assert "harged" not in mail.body
    assert "<title>(1) " in acme.reviewer.open("/admin/tickets/").html


@pytest.mark.parametrize(
    ("now", "before"),
    [
        ("2027-01-04T13:00+01:00", "2027-01-04T09:00+01:00"),
        ("2027-01-04T10:00+01:00", "2026-12-31T14:00+01:00"),  # Over a weekend and New Year's Day.
        ("2027-01-09T12:00+01:00", "2027-01-08T13:00+01:00"),
        ("2027-03-29T10:00+02:00", "2027-03-25T14:00+01:00"),  # Over a holiday and a change of the clocks.
    ],
)
def test_the_target_counts_business_hours(now, before):
    assert overdue_before(Tenant(**OFFICE, holidays=["1 Jan", "2027-03-26"]), at(now)) == at(before)


@settings(max_examples=30)
@given(
    hours=st.lists(st.sampled_from(["Mon-Fri 09:00-17:00", "Fri-Sun 22:00-06:00", "Mon-Sun 05:00-10:00"]), min_size=1),
    now=st.integers(0, 24 * 14).map(lambda hours: datetime(2027, 3, 22, tzinfo=UTC) + timedelta(hours=hours)),
    target=st.integers(1, 40),
)
def test_the_open_hours_since_then_are_the_target(hours, now, target):
    tenant = Tenant(time_zone="Europe/Berlin", business_hours=hours, reply_target_minutes=60 * target)
    tenant.holidays = ["26 Mar"]
    before = overdue_before(tenant, now)
    passed = (before + timedelta(hours=each) for each in range((now - before) // timedelta(hours=1)))
    assert sum(is_open_at(tenant, each) for each in passed) == target


@pytest.mark.parametrize(
    "typed", ["mon-fri 9-17", "Monday to Friday: 9am – 5pm", " MON - FRI  9.00-17.00", "Mo,Tu,We,Th,Fr 09:00-17:00"]
)
def test_hours_as_people_type_them(typed):
    assert clean_hours(typed) == "Mon-Fri 09:00-17:00"


@pytest.mark.parametrize("typed", ["Mon-Fri 9-5", "Mon-Fri", "9-17", "Mon 9-25", "Mon 1-5pm", "Weekdays 9-17"])
def test_doubtful_hours_are_refused(typed):
    with pytest.raises(Invalid, match=typed):
        clean_hours(typed)


def test_hours_are_set_on_the_page_and_by_command_and_the_queue_follows(acme):
    command(
        "tenant set acme time_zone=berlin", "business_hours=Sat 10-12, 13-14; sun 0-24", "holidays=Dec 25, 2027, 1 jan"
    )
    acme.tenant.refresh_from_db()
    assert acme.tenant.time_zone == "Europe/Berlin"
    assert acme.tenant.business_hours == ["Sat 10:00-12:00, 13:00-14:00", "Sun 00:00-24:00"]
    assert acme.tenant.holidays == ["2027-12-25", "1 Jan"]
    assert clean_holiday("25.12.2027") == "2027-12-25"
    acme.says(message={"sentAt": later(hours=-5).isoformat()})
    closed = "\n".join(f"{later(days=back):%Y-%m-%d}" for back in (-1, 0, 1))
    acme.admin.open("/admin/settings/").save(business_hours="", holidays=closed)
    assert ">T-42<" not in acme.lead.open("/admin/queues/overdue/").html
    acme.admin.open("/admin/settings/").save(holidays="")
    assert ">T-42<" in acme.lead.open("/admin/queues/overdue/").html
