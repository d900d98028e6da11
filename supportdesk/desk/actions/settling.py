"""A lead's word on whose a session of the agent's memory is."""

from django.db import transaction

from conversations.claims import ATTACHMENT, Attached, detach, weigh_claims
from conversations.models import Session
from conversations.queries import visible_sessions
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.errors import Conflict
from supportdesk.core.tenants.access import Actor, Permission, one
from supportdesk.desk.records import all_claims_on
from tickets.models import Customer, Ticket
from tickets.people import visible_customers


@transaction.atomic
def settle_session(
    *, actor: Actor, session_pk: int, ticket: Ticket | None, customer: Customer | None, only_if_unsettled: bool = False
) -> None:
    """Say whose it is, or that it is nobody's. Everyone else to whom it points so far is ruled out."""
    actor.require(Permission.LINK)
    if customer and not visible_customers(actor).select_for_update(no_key=True).filter(pk=customer.pk).exists():
        raise Conflict("changed", "That customer has just been merged or erased.")
    session = _lock_session(actor, session_pk)
    if only_if_unsettled and session.attached == Attached.PERSON:
        raise Conflict("changed", "A lead has settled this since the page was opened. Look at it again.")
    weigh_claims(actor.tenant_id, [session], all_claims_on)
    if actor.team_ids and (session.is_shared or not ticket):
        actor.require_whole_tenant(Permission.LINK)
    chosen = [customer.pk] if customer else []
    stays_on_its_ticket = session.ticket and [session.ticket.customer_id] == chosen
    session.ticket = ticket or (session.ticket if stays_on_its_ticket else None)
    session.customer = customer
    session.attached = Attached.PERSON
    session.ruled_out = []
    weigh_claims(actor.tenant_id, [session], all_claims_on)
    session.ruled_out = sorted(set(session.customer_ids) - set(chosen))
    session.customer_ids = chosen
    _save_session(actor, session)


@transaction.atomic
def unsettle_session(*, actor: Actor, session_pk: int) -> None:
    """Take back a lead's word, and go by what the session points to."""
    actor.require_whole_tenant(Permission.LINK)
    session = _lock_session(actor, session_pk)
    if session.attached == Attached.PERSON:
        detach(session)
        session.customer_ids = session.ruled_out
        session.ruled_out = []
        weigh_claims(actor.tenant_id, [session])
        _save_session(actor, session)


def _lock_session(actor: Actor, session_pk: int) -> Session:
    actor.require(Permission.LINK)
    return one(visible_sessions(actor).select_for_update(of=["self"]), pk=session_pk)


def _save_session(actor: Actor, session: Session) -> None:
    session.save(update_fields=[*ATTACHMENT, "ruled_out"])
    audit.record(Event.SESSION_ATTACHED, actor=actor, target=session, customer=session.customer_id)
