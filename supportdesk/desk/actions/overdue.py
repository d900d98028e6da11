"""Telling n8n, once for each wait, that a customer has waited out the reply-time target."""

from datetime import datetime

from django.db import transaction
from django.db.models import F, Q

from supportdesk.core.tenants.access import Actor
from supportdesk.core.tenants.models import Tenant
from supportdesk.core.webhooks.models import Kind
from supportdesk.core.webhooks.queries import endpoints_that_hear
from supportdesk.desk.queues import overdue
from tickets.actions.threads import announce, urgency_of
from tickets.models import Attention, Ticket
from tickets.queries import lockable

BATCH = 500


def announce_overdue(*, now: datetime) -> None:
    for tenant in Tenant.objects.all():
        while _announce_some(Actor.worker(tenant), now) == BATCH:
            pass


@transaction.atomic
def _announce_some(actor: Actor, now: datetime) -> int:
    """They are marked even if nobody listens, so that a new endpoint isn't flooded with the backlog."""
    untold = overdue(actor, now).filter(Q(overdue_at=None) | Q(overdue_at__lt=F("waiting_since")))
    tickets = list(lockable(untold, skip_locked=True).prefetch_related("team")[:BATCH])
    Ticket.objects.filter(pk__in=[ticket.pk for ticket in tickets]).update(overdue_at=now)
    if tickets and endpoints_that_hear(actor.tenant_id, Kind.TICKET_OVERDUE):
        for ticket in tickets:
            if ticket.attention != Attention.IMPORTED:
                since = ticket.waiting_since.isoformat()
                announce(Kind.TICKET_OVERDUE, ticket, url=ticket.url, waitingSince=since, **urgency_of(ticket))
    return len(tickets)
