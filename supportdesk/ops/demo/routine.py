"""The demo's routine work: saved replies, a standing approval, a snooze, a duplicate and spam."""

from datetime import timedelta
from unittest import mock

from django.utils import timezone

from approvals.saved.actions.granting import give_standing_approval
from approvals.saved.actions.proposing import chance
from approvals.saved.actions.replies import save_reply
from approvals.saved.models import IN_A_ROW
from supportdesk.core.tenants.access import Actor
from supportdesk.desk.actions.snoozing import end_of_snooze, snooze_ticket
from supportdesk.desk.actions.spam import mark_as_spam
from supportdesk.ops.demo.past import NAMES
from supportdesk.ops.demo.stage import Story, clock_at
from supportdesk.ops.demo.stories import Begin, person
from tickets.identity import Identity

SAVED = {
    "order-status": (
        "Where is my order",
        "Hi {customer.firstName},\n\nThank you for asking about {context.order}. Its status is: {context.status}.",
    ),
    "descaling": (
        "Resetting the descaling light",
        "Hi {customer.firstName},\n\nHold the rinse button for five seconds, and the orange light goes out.",
    ),
    "entkalken": (
        "Entkalkungsanzeige zurücksetzen",
        "Guten Tag {customer.name},\n\nbitte halten Sie die Spültaste fünf Sekunden lang gedrückt.",
    ),
}
BLANKS = {
    "customer.firstName": ("given_name", []),
    "context.order": ("reference", []),
    "context.status": ("choice", ["being packed", "with the carrier"]),
}


def _asks_for_an_order(ticket: Begin, number: int, customer: Identity) -> Story:
    context = {"order": f"ORD-{5000 + number}", "status": "with the carrier"}
    story = ticket(
        f"O-{number + 100}", customer, "Where is my order?", team="shipping", context=context, tags=["order status"]
    )
    return story.says(f"Hello, could you tell me where {context['order']} is?").drafted("", saved_reply="order-status")


def earn_a_standing_approval(ticket: Begin, lead: Actor) -> None:
    for name, (title, body) in SAVED.items():
        save_reply(actor=lead, name=name, title=title, body=body)
    start = timezone.now() - timedelta(days=12)
    for number in range(IN_A_ROW):
        with clock_at(start + timedelta(hours=5 * number)):
            story = _asks_for_an_order(ticket, number, person(NAMES[number % len(NAMES)])).delivered(then="close")
    give_standing_approval(
        actor=lead,
        pairing_pk=story.draft.pairing_id or 0,
        blanks=BLANKS,
        policy_seen=story.draft.policy_id or 0,
        sample_percent=10,
        daily_cap=100,
    )
    with mock.patch.object(chance, "random", return_value=0.5):
        _asks_for_an_order(ticket, IN_A_ROW, person("Yara Haddad")).sent()


def put_aside(ticket: Begin, lead: Actor) -> None:
    story = (
        ticket("T-31", person("Elena Petrova"), "Replacement pump", team="shipping")
        .says("Is the replacement pump back in stock?", 60 * 5)
        .drafted("Hi Elena,\n\nNot yet. I'll write again on Monday, when we have heard from the supplier.")
        .delivered()
    )
    monday = end_of_snooze(lead.tenant, "Monday")
    snooze_ticket(
        actor=lead,
        ticket_pk=story.ticket.pk,
        ticket_version=story.ticket.revision,
        until=monday,
        note="Tell her whether the pump is in.",
    )

    story = ticket("T-32", person("Growth Team", "leads.example"), "10,000 leads for you").says("Buy our list.", 200)
    mark_as_spam(actor=lead, ticket_pk=story.ticket.pk, ticket_version=story.ticket.revision, block=True)

    for ticket_id, subject, text in (
        ("T-48", "Entkalkungsanzeige", "Guten Tag, nach dem Entkalken leuchtet die Anzeige immer noch orange."),
        ("T-49", "Anzeige leuchtet", "Ich habe eben schon geschrieben: die orange Anzeige geht nicht aus."),
    ):
        ticket(ticket_id, person("Greta Vogel"), subject).says(text, 6).drafted("", saved_reply="entkalken")
