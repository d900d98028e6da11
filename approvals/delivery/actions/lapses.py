"""Bringing back what the gate would stop, without waiting for a claim. A paused reply may get none for days."""

from django.db import transaction
from django.utils import timezone

from approvals import gate
from approvals.delivery.actions import outcomes
from approvals.delivery.models import UNSENT, Delivery
from approvals.queries import decisions_on, unsent_delivery
from supportdesk.core.tenants.access import Actor
from supportdesk.core.tenants.queries import tenant_now
from tickets.queries import lock_if_free


@transaction.atomic
def bring_back_lapsed(*, tenant_id: int, **_: object) -> None:
    """A ticket that is locked just now is left to the gate at its claim."""
    unsent = Delivery.objects.filter(tenant_id=tenant_id, state__in=UNSENT)
    actor = Actor.worker(tenant_now(tenant_id))
    for ticket_pk in set(unsent.values_list("ticket_id", flat=True)):
        ticket = lock_if_free(ticket_pk)
        delivery = ticket and unsent_delivery(ticket)
        if ticket and delivery:
            ticket.tenant = actor.tenant
            stop = gate.why_stopped(ticket, delivery.draft, decisions_on(delivery.draft), timezone.now())
            if stop:
                outcomes.stop(actor, delivery, stop)
