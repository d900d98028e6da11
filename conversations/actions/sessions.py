"""Finding out whose a session is."""

from collections.abc import Collection, Sequence

from django.db import transaction

from conversations.models import KEY_PREFIX, Conversation, Session
from conversations.queries import customers_named, visible_sessions
from conversations.rules import key_of, keys_of
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.tenants.access import Actor, Permission, one
from tickets.models import Ticket
from tickets.queries import customers_known_as, visible_tickets

Attached = Session.Attached
ATTACHMENT = ("ticket_id", "customer_id", "attached", "customer_ids")


def sessions_named(tenant_id: int, source_id: int | None, names: Collection[str]) -> dict[str, Session]:
    """Those that we don't have yet are unsaved."""
    stored = Session.objects.filter(tenant_id=tenant_id, source=source_id, name__in=list(names))
    known = {session.name: session for session in stored}
    return {
        name: known.get(name) or Session(tenant_id=tenant_id, source_id=source_id, name=name, key=key_of(name))
        for name in names
    }


def attach(tenant_id: int, sessions: Sequence[Session]) -> list[Session]:
    """To a ticket by our key, else to the one customer whom the id names. Returns those that changed, unsaved."""
    loose = [session for session in sessions if not session.attached]
    ours = Conversation.objects.filter(
        tenant_id=tenant_id, key__in=[each.key for each in loose if each.key.startswith(KEY_PREFIX)], is_link=False
    )
    by_key = {conversation.key: conversation for conversation in ours}
    mentions = {mention for session in sessions for mention in session.mentions}
    names = {name for each in loose if each.key not in by_key for name in keys_of(each.name)}
    named = customers_named(tenant_id, names | {mention for mention in mentions if "@" in mention})
    tickets = Ticket.objects.filter(tenant_id=tenant_id, external_id__in=mentions)
    by_ticket = dict(tickets.values_list("external_id", "customer_id"))

    changed = []
    for session in sessions:
        before = [getattr(session, field) for field in ATTACHMENT]
        meant = set(session.customer_ids)
        if not session.attached and (conversation := by_key.get(session.key)):
            session.ticket_id, session.customer_id = conversation.ticket_id, conversation.customer_id
            session.attached = Attached.KEY
        elif not session.attached:
            meant.update(found := next(filter(None, (named[key] for key in keys_of(session.name))), []))
            if len(found) == 1:
                session.customer_id, session.attached = found[0], Attached.IDENTITY
        # Our own key is one customer's. There, a customer who gives a friend's address proves nothing.
        for mention in session.mentions:
            by_email = [] if session.attached == Attached.KEY else named.get(mention, [])
            if session.customer_id not in by_email:
                meant.update([by_ticket[mention]] if mention in by_ticket else by_email)
        session.customer_ids = sorted(filter(None, meant | {session.customer_id}))
        if before != [getattr(session, field) for field in ATTACHMENT]:
            changed.append(session)
    return changed


@transaction.atomic
def attach_session(*, actor: Actor, session_pk: int, to: str) -> None:
    """`to` is a ticket's id, or a customer's id, email or phone."""
    actor.require(Permission.LINK)
    session = one(visible_sessions(actor).select_for_update(of=["self"]), pk=session_pk)
    if session.attached == Attached.KEY:
        raise Invalid("This session is under a key of ours, which says whose it is.")
    if ticket := visible_tickets(actor).filter(external_id=to).first():
        customers = [ticket.customer_id]
    else:
        customers = list(customers_known_as(actor, to).values_list("pk", flat=True)[:2])
    if len(customers) != 1:
        raise Invalid(
            "Several customers have that. Give a ticket's id." if customers else "No ticket or customer has that."
        )
    others = set(session.customer_ids) - {session.customer_id if session.attached == Attached.PERSON else None}
    session.ticket, session.customer_id, session.attached = ticket, customers[0], Attached.PERSON
    session.customer_ids = sorted({*others, customers[0]})
    session.save(update_fields=ATTACHMENT)
    audit.record(Event.SESSION_ATTACHED, actor=actor, target=session, customer=session.customer_id)
