"""How far a tenant has got with setting up."""

from django.utils import timezone

from approvals.delivery.models import Channel
from approvals.delivery.queries import channels_by_name
from approvals.models import Wait
from supportdesk.core.tenants.access import Actor
from supportdesk.core.tenants.models import Scope, Token
from tickets.queries import visible_policies, visible_tickets

LATEST = 1000


def set_up_so_far(actor: Actor) -> dict[str, bool]:
    return {
        "token": has_token_for_drafts(actor),
        "ticket": visible_tickets(actor).exists(),
        "way_out": _replies_have_a_way_out(actor),
        "policy": visible_policies(actor).exists(),
    }


def has_token_for_drafts(actor: Actor) -> bool:
    tokens = actor.scoped(Token.objects.filter(scopes__contains=[Scope.DRAFT]))
    return any(token.works_at(timezone.now()) for token in tokens)


def _replies_have_a_way_out(actor: Actor) -> bool:
    """A channel counts only if one of the latest tickets uses it. Before the first ticket, that is the default one."""
    used = set(visible_tickets(actor).order_by("-pk").values_list("channel", flat=True)[:LATEST]) or {Channel.DEFAULT}
    return bool(used & channels_by_name(actor.tenant).keys()) or actor.scoped(Wait.objects.all()).exists()
