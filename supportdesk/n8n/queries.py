from django.db.models import Q, QuerySet

from approvals.delivery.models import State
from approvals.delivery.queries import visible_replies
from approvals.models import Origin
from approvals.queries import visible_drafts
from supportdesk.core.tenants.access import Actor
from supportdesk.desk.set_up import has_token_for_drafts
from supportdesk.n8n.models import RefusedCall
from tickets.queries import visible_tickets


def progress(actor: Actor) -> dict[str, bool]:
    """Which steps from nothing to a delivered reply have ever been taken."""
    deliveries = visible_replies(actor)
    return {
        "token": has_token_for_drafts(actor),
        "ticket": visible_tickets(actor).exists(),
        "proposal": visible_drafts(actor).filter(origin=Origin.PROPOSED).exists(),
        "approval": deliveries.exists(),
        "delivery": deliveries.filter(state=State.SENT).exists(),
    }


def refused_calls(actor: Actor) -> QuerySet[RefusedCall]:
    """A call with no known token could be any tenant's, so only an operator sees it."""
    whose = Q(tenant=actor.tenant) | Q(tenant=None) if actor.is_operator else Q(tenant=actor.tenant)
    return RefusedCall.objects.filter(whose).select_related("token").order_by("-last_at", "-pk")
