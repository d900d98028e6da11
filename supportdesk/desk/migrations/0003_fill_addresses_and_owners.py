"""Works out, for what is already stored, every address of a customer and whose each record is."""

from itertools import pairwise

from django.db import migrations
from django.db.models import Count, Q

from conversations.facts.rules import gist_of
from conversations.reading import read
from conversations.rules import handle_of
from supportdesk.core.lib.db import in_batches, update_rows
from supportdesk.core.lib.words import index_of
from tickets.identity import KINDS, identifies, key_of, sender_key_of

IN_USE, REPLACED = 0, 1

APPEND_ONLY = ("tickets_message", "approvals_draft")
OPEN_TABLES = ["SET CONSTRAINTS ALL IMMEDIATE", *(f"ALTER TABLE {each} DISABLE TRIGGER USER" for each in APPEND_ONLY)]
CLOSE_TABLES = [f"ALTER TABLE {each} ENABLE TRIGGER USER" for each in APPEND_ONLY]

# Replies went to the customer's main addresses, so those are what each ticket goes on with.
TICKETS_COME_FROM_THEIR_CUSTOMERS = """
    UPDATE tickets_ticket AS ticket
    SET from_external_id = customer.external_id, from_email = customer.email, from_phone = customer.phone,
        from_name = customer.name
    FROM tickets_customer AS customer WHERE customer.id = ticket.customer_id AND customer.erased_at IS NULL
"""
ERASED_MESSAGES = """
    UPDATE tickets_message SET is_erased = true WHERE body = '' AND (
        ticket_id IN (SELECT id FROM tickets_ticket WHERE erased_at IS NOT NULL)
        OR id::text IN (SELECT target_id FROM audit_auditevent WHERE event = 'record.erased' AND target_type = 'message')
    )
"""
# A ticket's change history says who had it when each draft was made, and when each reply from elsewhere came in.
EARLIER_CUSTOMERS = """
    CREATE TEMPORARY TABLE earlier ON COMMIT DROP AS
    SELECT spell.* FROM (
        SELECT id AS ticket_id, customer_id,
            CASE WHEN history_type = '+' THEN '-infinity' ELSE history_date END AS since,
            lead(history_date) OVER (PARTITION BY id ORDER BY history_id) AS until
        FROM tickets_historicalticket WHERE id IN (
            SELECT id FROM tickets_historicalticket GROUP BY id HAVING min(customer_id) <> max(customer_id)
        )
    ) AS spell
    JOIN tickets_ticket AS ticket ON ticket.id = spell.ticket_id AND ticket.customer_id <> spell.customer_id
    JOIN tickets_customer AS customer ON customer.id = spell.customer_id;

    UPDATE approvals_draft AS draft SET owner_id = earlier.customer_id FROM earlier
    WHERE earlier.ticket_id = draft.ticket_id AND draft.created_at >= since AND draft.created_at < until;

    UPDATE tickets_message AS message SET owner_id = draft.owner_id
    FROM approvals_draft AS draft JOIN delivery_delivery AS delivery ON delivery.draft_id = draft.id
    WHERE draft.owner_id IS NOT NULL AND message.delivery_id = delivery.id;

    UPDATE tickets_message AS message SET owner_id = earlier.customer_id
    FROM earlier JOIN audit_auditevent AS event ON event.ticket_id = earlier.ticket_id AND event.event = 'message.added'
    WHERE message.ticket_id = earlier.ticket_id AND event.target_id = message.id::text
        AND message.author = 'agent' AND message.delivery_id IS NULL AND event.at >= since AND event.at < until;
"""
FACTS_FOLLOW_THEIR_TICKETS = """
    UPDATE conversations_fact AS fact SET customer_id = ticket.customer_id FROM tickets_ticket AS ticket
    WHERE ticket.id = fact.ticket_id AND ticket.customer_id <> fact.customer_id AND ticket.erased_at IS NULL
"""
TICKETS_WITH_UNINDEXED_SUBJECTS = """
    SELECT id FROM tickets_historicalticket GROUP BY id
    HAVING min(subject) <> max(subject) OR min(summary) <> max(summary)
    UNION SELECT id FROM tickets_ticket AS ticket WHERE NOT EXISTS (SELECT FROM tickets_message WHERE ticket_id = ticket.id)
"""


def fill_addresses(apps, schema_editor):
    Customer = apps.get_model("tickets", "Customer")
    History = apps.get_model("tickets", "HistoricalCustomer")
    Address = apps.get_model("tickets", "Address")
    for customers in in_batches(Customer.objects.filter(erased_at=None).defer("words")):
        versions = {customer.pk: [] for customer in customers}
        for version in History.objects.filter(id__in=versions).order_by("history_id"):
            versions[version.id].append(version)
        Address.objects.bulk_create(
            Address(tenant_id=customer.tenant_id, customer_id=customer.pk, key=key, **fields)
            for customer in customers
            for key, fields in _addresses(customer, versions[customer.pk]).items()
        )
        doubtful = [customer.pk for customer in customers if _may_be_joined(customer, versions[customer.pk])]
        _flag(Customer.objects.filter(pk__in=doubtful))

    # Whoever gave only an address that several customers have was taken for the oldest of them.
    shared = Address.objects.filter(standing=IN_USE).values("tenant_id", "key").annotate(holders=Count("pk"))
    for each in shared.filter(holders__gt=1):
        holders = Address.objects.filter(tenant_id=each["tenant_id"], key=each["key"], standing=IN_USE)
        _flag(Customer.objects.filter(pk=holders.earliest("customer_id").customer_id))


def _addresses(customer, versions):
    found = {}
    for version in (*versions, customer):
        for kind in KINDS:
            value = getattr(version, kind)
            if key_of(kind, value):
                standing = IN_USE if version is customer else REPLACED
                found[key_of(kind, value)] = {"kind": kind, "value": value, "standing": standing}
    return found


def _may_be_joined(customer, versions):
    """It has an address that identifies nobody, or a phone was all that it had in common with a later call."""
    for version in (*versions, customer):
        if any(getattr(version, kind) and not identifies(kind, getattr(version, kind)) for kind in KINDS):
            return True
        if version.external_id == "0":
            return True
    for before, after in pairwise(versions):
        had_one = bool(before.external_id) != bool(before.email)
        if before.phone and had_one and after.external_id and after.email and not after.history_user_id:
            return True
    return False


def _flag(customers):
    """Only two tickets can be two people's."""
    with_several = customers.annotate(count=Count("tickets")).filter(count__gt=1)
    customers.model.objects.filter(pk__in=with_several.values("pk")).update(maybe_joined=True)


def fill_senders(apps, schema_editor):
    Message = apps.get_model("tickets", "Message")
    from_others = Message.objects.filter(author__in=["customer", "auto"]).exclude(sender="")
    for messages in in_batches(from_others.only("sender")):
        for message in messages:
            message.sender_key = sender_key_of(message.sender)
        update_rows(messages, ["sender_key"])


def fill_addresses_of_unsent_drafts(apps, schema_editor):
    Draft = apps.get_model("approvals", "Draft")
    Channel = apps.get_model("delivery", "Channel")
    origins = {(each.tenant_id, each.name): each.origin for each in Channel.objects.all()}
    unsent = Draft.objects.filter(Q(state="pending") | Q(delivery__state__in=["held", "queued"]))
    for drafts in in_batches(unsent.select_related("ticket__customer")):
        for draft in drafts:
            usual = "smtp" if draft.channel == "email" else "http"
            if origins.get((draft.tenant_id, draft.channel), usual).startswith("http"):
                main = {kind: getattr(draft.ticket.customer, kind) for kind in KINDS}
                draft.addresses = {
                    kind.removeprefix("external_"): value for kind, value in main.items() if key_of(kind, value)
                }
        update_rows([draft for draft in drafts if draft.addresses], ["addresses"])


def index_subjects(apps, schema_editor):
    Ticket = apps.get_model("tickets", "Ticket")
    with schema_editor.connection.cursor() as cursor:
        cursor.execute(TICKETS_WITH_UNINDEXED_SUBJECTS)
        pks = [pk for (pk,) in cursor.fetchall()]
    for tickets in in_batches(Ticket.objects.filter(pk__in=pks, erased_at=None)):
        for ticket in tickets:
            ticket.words = index_of(f"{ticket.subject}\n{ticket.summary}", ticket.tenant_id)
        update_rows(tickets, ["words"])


def read_memory_again(apps, schema_editor):
    for sessions in in_batches(apps.get_model("conversations", "Session").objects.only("name"), 5000):
        for session in sessions:
            session.handle = handle_of(session.name)
        update_rows(sessions, ["handle"])
    unread = apps.get_model("conversations", "Turn").objects.filter(role="system", raw__contains="Message")
    for turns in in_batches(unread.only("tenant_id", "raw")):
        for turn in turns:
            reading = read(turn.raw)
            turn.role = reading.role
            turn.text = reading.text
            turn.words = index_of(reading.text, turn.tenant_id)
        update_rows(turns, ["role", "text", "words"])
    for facts in in_batches(apps.get_model("conversations", "Fact").objects.only("text")):
        for fact in facts:
            fact.gist = gist_of(fact.text)
        update_rows(facts, ["gist"])


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0004_draft_owner_and_addresses"),
        ("audit", "0002_indexes_for_filters"),
        ("conversations", "0004_session_claims_and_overruled_facts"),
        ("delivery", "0004_indexes_for_filters"),
        ("desk", "0002_seen_calls"),
        ("tickets", "0005_addresses_and_owners"),
    ]

    operations = [
        migrations.RunSQL(OPEN_TABLES),
        migrations.RunPython(fill_addresses),
        migrations.RunSQL([TICKETS_COME_FROM_THEIR_CUSTOMERS, ERASED_MESSAGES, EARLIER_CUSTOMERS]),
        migrations.RunSQL([FACTS_FOLLOW_THEIR_TICKETS]),
        migrations.RunPython(fill_senders),
        migrations.RunPython(fill_addresses_of_unsent_drafts),
        migrations.RunPython(index_subjects),
        migrations.RunPython(read_memory_again),
        migrations.RunSQL(CLOSE_TABLES),
    ]
