"""Storing a delivery's outcome, and telling the trail and n8n of it."""

from django.utils import timezone

from approvals.delivery.models import Delivery, State
from approvals.queries import unresolved_delivery
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.prepared import store
from supportdesk.core.tenants.access import Actor
from supportdesk.core.webhooks.models import Kind
from tickets.actions.threads import announce
from tickets.models import Ticket

_NEWS = {
    State.SENT: (Event.DELIVERY_SENT, Kind.DELIVERY_SENT),
    State.FAILED: (Event.DELIVERY_FAILED, Kind.DELIVERY_FAILED),
    State.BOUNCED: (Event.DELIVERY_BOUNCED, Kind.DELIVERY_FAILED),
    State.UNKNOWN: (Event.DELIVERY_UNKNOWN, Kind.DELIVERY_UNKNOWN),
}
_NEWS_OF_ACTIONS: dict[str, tuple[Event, Kind]] = {
    State.SENT: (Event.ACTION_DONE, Kind.ACTION_DONE),
    State.FAILED: (Event.ACTION_FAILED, Kind.ACTION_FAILED),
    State.UNKNOWN: (Event.ACTION_UNKNOWN, Kind.ACTION_UNKNOWN),
}


def settle(actor: Actor, delivery: Delivery, state: State, *, is_disputed: bool = False) -> None:
    delivery.state = state
    delivery.waiting_for = ""
    delivery.settled_at = timezone.now()
    delivery.needs_person = is_disputed or state != State.SENT
    store(delivery)
    if delivery.action or delivery.step:
        _give_next_step_its_turn(delivery.ticket)
    if delivery.action:
        _tell_of_action(actor, delivery)
        return
    event, kind = _NEWS[state]
    if delivery.is_only_handed:
        event = Event.DELIVERY_HANDED
    audit.record(event, actor=actor, target=delivery, digest=delivery.draft.digest, crossed=delivery.crossed)
    handed = {"onlyHanded": True} if delivery.is_only_handed else {}
    announce(kind, delivery.ticket, deliveryId=str(delivery.pk), draftId=str(delivery.draft_id), state=state, **handed)


def _give_next_step_its_turn(ticket: Ticket) -> None:
    """Its claim checks that the steps before it are done."""
    following = unresolved_delivery(ticket)
    if following and following.is_behind:
        following.is_behind = False
        store(following)


def _tell_of_action(actor: Actor, delivery: Delivery) -> None:
    event, kind = _NEWS_OF_ACTIONS[delivery.state]
    audit.record(event, actor=actor, target=delivery, digest=delivery.draft.digest, name=delivery.action)
    about = {"actionId": str(delivery.pk), "draftId": str(delivery.draft_id), "name": delivery.action}
    announce(kind, delivery.ticket, **about, state=delivery.action_state)
