"""Keeping up to date whose each session is."""

from collections.abc import Collection

from django.db.models import Q

from conversations.claims import ATTACHMENT, Attached, FindClaims, claims_on, detach, weigh_claims
from conversations.models import Session
from conversations.queries import mentioning
from conversations.rules import handle_of, key_of
from supportdesk.core.lib.db import update_rows
from tickets.models import Customer


def sessions_named(tenant_id: int, source_id: int | None, names: Collection[str]) -> dict[str, Session]:
    """Those that we don't have yet are unsaved."""
    stored = Session.objects.filter(tenant_id=tenant_id, source=source_id, name__in=list(names))
    sessions = {session.name: session for session in stored}
    for name in set(names) - set(sessions):
        sessions[name] = Session(
            tenant_id=tenant_id, source_id=source_id, name=name, key=key_of(name), handle=handle_of(name)
        )
    return {name: sessions[name] for name in names}


def _locked(tenant_id: int, which: Q) -> list[Session]:
    return list(Session.objects.filter(which, tenant_id=tenant_id).order_by("pk").select_for_update())


def reattach(tenant_id: int, which: Q, find_claims: FindClaims = claims_on) -> None:
    """Weigh the claims on these sessions again under their locks, so that a lead's choice made meanwhile stands."""
    update_rows(weigh_claims(tenant_id, _locked(tenant_id, which), find_claims), (*ATTACHMENT, "ruled_out"))


def withdraw_claims(customer: Customer, *, names: Collection[str], ticket_pks: Collection[int] = ()) -> None:
    """These addresses and tickets were never the customer's, so what they said of any session no longer counts."""
    affected = Q(handle__in=map(handle_of, names)) | mentioning(names) | Q(ticket__in=ticket_pks)
    sessions = _locked(customer.tenant_id, affected & Q(customer_ids__contains=[customer.pk]))
    for session in sessions:
        is_theirs = session.customer_id == customer.pk
        if is_theirs and session.attached in (Attached.KEY, Attached.PERSON) and session.ticket_id not in ticket_pks:
            continue
        session.customer_ids = [pk for pk in session.customer_ids if pk != customer.pk]
        if is_theirs and session.attached == Attached.PERSON and session.ticket:
            session.customer_id = session.ticket.customer_id
        elif is_theirs:
            detach(session)
    weigh_claims(customer.tenant_id, sessions)
    update_rows(sessions, ATTACHMENT)
