from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.formats import time_format
from django.utils.translation import gettext as _

from approvals.checks.actions import essence_of
from approvals.delivery.models import UNRESOLVED, UNSENT, ActionKind, Awaiting, Channel, Delivery, Receiver, State
from approvals.models import Draft
from supportdesk.core.lib.errors import NotFound
from supportdesk.core.lib.prepared import fetch, fetch_one, run
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.core.tenants.models import Tenant
from tickets.models import Author, Ticket
from tickets.queries import lock_ticket

_READY = f"""
    it.due_at <= %s AND (it.state IN {tuple(map(str, UNSENT))} OR (it.state = 'sending' AND it.waiting_for = 'repeat'))
    AND NOT it.is_behind AND (NOT {{on_request}} OR it.released_at IS NOT NULL OR it.attempt_count > 0)
"""
_TO_RESUME = (
    f"it.due_at <= %s AND it.wait_id IS NOT NULL AND NOT it.is_behind AND it.state IN {tuple(map(str, UNSENT))}"
)
MAX_BEGUN = 50
TELL_FOR = timedelta(days=7)


def visible_deliveries(actor: Actor) -> QuerySet[Delivery]:
    return actor.scoped(Delivery.objects.all(), team="ticket__team_id")


def visible_replies(actor: Actor) -> QuerySet[Delivery]:
    return visible_deliveries(actor).filter(action="")


def lock_delivery(actor: Actor, delivery_id: UUID | str, *, need: Permission) -> Delivery:
    actor.require(need)
    try:
        [unlocked] = actor.fetch(Delivery, "id = %s", UUID(str(delivery_id)))
        return relock_delivery(actor, unlocked, need=need)
    except (ValueError, NotFound):
        raise NotFound("delivery") from None


def relock_delivery(actor: Actor, known: Delivery, *, need: Permission) -> Delivery:
    """As it stands once its ticket is locked."""
    ticket = lock_ticket(actor, need=need, pk=known.ticket_id)
    [delivery] = fetch(Delivery, "it.id = %s", known.pk, joining=["draft", "decision"])
    delivery.ticket = ticket
    return delivery


def due_tickets_by_channel(now: datetime) -> dict[int, list[int]]:
    """For each channel that is neither paused nor held, the tickets of its longest due deliveries.

    There are more than one worker can take, since others are after the same ones.
    """
    query = f"""
        SELECT channel.id, ticket_id FROM delivery_channel AS channel
        JOIN tenants_tenant AS tenant ON tenant.id = channel.tenant_id,
        unnest(channel.former_names || channel.name) AS its (name), LATERAL (
            SELECT ticket_id, due_at FROM delivery_delivery AS it
            WHERE it.tenant_id = channel.tenant_id AND it.channel = its.name AND it.wait_id IS NULL
            AND {_READY.format(on_request="channel.on_request")} ORDER BY due_at LIMIT 40
        ) AS ready WHERE NOT (channel.paused OR tenant.paused) AND (held_until IS NULL OR held_until <= %s)
        ORDER BY channel.id, due_at
    """
    return _grouped(run(query, now, now))


def due_tickets_by_action(now: datetime) -> dict[int, list[int]]:
    """The same for each kind of action."""
    query = f"""
        SELECT kind.id, ticket_id FROM delivery_actionkind AS kind
        JOIN tenants_tenant AS tenant ON tenant.id = kind.tenant_id, LATERAL (
            SELECT ticket_id, due_at FROM delivery_delivery AS it
            WHERE it.tenant_id = kind.tenant_id AND it.channel = '' AND it.action = kind.name
            AND {_READY.format(on_request="false")} ORDER BY due_at LIMIT 40
        ) AS ready WHERE NOT (kind.paused OR tenant.paused) AND (held_until IS NULL OR held_until <= %s)
        ORDER BY kind.id, due_at
    """
    return _grouped(run(query, now, now))


def due_resumes_by_tenant(now: datetime, *, each: int) -> dict[int, list[int]]:
    """The same for replies that go to a workflow. Pausing their ticket's channel holds them too."""
    query = f"""
        SELECT tenant.id, ticket_id FROM tenants_tenant AS tenant, LATERAL (
            SELECT ticket_id, due_at FROM delivery_delivery AS it
            WHERE it.tenant_id = tenant.id AND {_TO_RESUME}
            AND it.channel NOT IN (
                SELECT unnest(former_names || name) FROM delivery_channel WHERE tenant_id = tenant.id AND paused
            )
            ORDER BY due_at LIMIT {each}
        ) AS ready WHERE NOT tenant.paused ORDER BY tenant.id, due_at
    """
    return _grouped(run(query, now))


def due_waits_by_tenant(now: datetime, *, each: int) -> dict[int, list[UUID]]:
    """Workflows that are to be told of a rejection, or that their draft is void."""
    query = f"""
        SELECT tenant.id, ready.id FROM tenants_tenant AS tenant, LATERAL (
            SELECT id, due_at FROM approvals_wait WHERE tenant_id = tenant.id AND state = 'due' AND due_at <= %s
            ORDER BY due_at LIMIT {each}
        ) AS ready WHERE NOT tenant.is_copy ORDER BY tenant.id, due_at
    """
    return _grouped(run(query, now))


def _grouped(pairs: list[tuple[Any, ...]]) -> dict[int, list[Any]]:
    grouped = defaultdict(list)
    for key, value in pairs:
        grouped[key].append(value)
    return grouped


def due_delivery(ticket: Ticket, receiver: Receiver | None, now: datetime) -> Delivery | None:
    """For this receiver or, with none, for a workflow."""
    if not receiver:
        where = f"it.ticket_id = %s AND {_TO_RESUME}"
        return fetch_one(Delivery, where, ticket.pk, now, joining=["draft", "decision", "wait"])
    if isinstance(receiver, Channel):
        is_ready = _READY.format(on_request="%s")
        where = f"it.ticket_id = %s AND it.wait_id IS NULL AND it.channel = ANY(%s::text[]) AND {is_ready}"
        params = [receiver.names, now, receiver.on_request]
    else:
        where = f"it.ticket_id = %s AND it.action = %s AND {_READY.format(on_request='false')}"
        params = [receiver.name, now]
    return fetch_one(Delivery, where, ticket.pk, *params, joining=["draft", "decision"])


def replies_of(ticket: Ticket) -> QuerySet[Delivery]:
    """Each with its draft and decision, and with this very object as its `ticket`."""
    return ticket.deliveries.filter(action="").select_related("draft", "decision")


def steps_of(draft: Draft) -> list[tuple[dict[str, Any], Delivery | None]]:
    """Each of its actions, with its delivery once the draft is approved."""
    steps = {each.action_key: each for each in draft.steps.all()} if draft.actions else {}
    return [(action, steps.get(action["key"])) for action in draft.actions]


def current_step(draft: Draft) -> Delivery | None:
    """The first of its steps that isn't done, or else the last."""
    steps = sorted(fetch(Delivery, "draft_id = %s", draft.pk), key=attrgetter("step"))
    return next((each for each in steps if each.state != State.SENT), steps[-1] if steps else None)


def actions_begun_on(tickets: Sequence[Ticket]) -> list[Delivery]:
    """Those that were done, may have been, or failed, for these tickets' present customer. The oldest is first."""
    pks = [ticket.pk for ticket in tickets if ticket.draft_count]
    # The subquery hides the list's length from PostgreSQL, which would otherwise plan this anew for every call.
    where = f"""
        it.ticket_id = ANY((SELECT %s::bigint[])::bigint[]) AND it.action <> ''
        AND it.state NOT IN ('held', 'queued', 'cancelled') AND draft.owner_id IS NULL
        ORDER BY it.created_at DESC, it.step DESC LIMIT {MAX_BEGUN}
    """
    return [each for each in fetch(Delivery, where, pks, joining=["draft"])[::-1] if each.entry] if pks else []


def actions_for_customer(draft: Draft) -> list[Delivery]:
    """Other drafts' actions of the same kinds that are done for its customer, or may yet be.

    An action stays with the customer for whom it was approved, also where its ticket has gone to another.
    """
    customer_id = draft.owner_id or draft.ticket.customer_id
    same_kind = Delivery.objects.filter(
        action__in=[each["name"] for each in draft.actions], state__in=[*UNRESOLVED, State.SENT]
    ).exclude(draft_id=draft.pk)
    same_kind = same_kind.select_related("draft")
    on_their_tickets = same_kind.filter(ticket__customer_id=customer_id, draft__owner=None)
    theirs = on_their_tickets.union(same_kind.filter(draft__owner=customer_id), all=True)
    return [each for each in theirs.order_by("-created_at")[:MAX_BEGUN] if each.entry]


def twins_of(step: Delivery) -> list[Delivery]:
    """Those that do the same as this one, whether they are later versions of it or were proposed afresh."""
    if not step.entry:
        return []
    step.draft.ticket = step.ticket
    others = actions_for_customer(step.draft)
    same = essence_of(step.entry)
    return [each for each in others if each.action_key == step.action_key or essence_of(each.entry) == same]


def was_followed_by_a_reply(delivery: Delivery) -> bool:
    """Whether the customer has got another since, of ours or a colleague's. Then this one isn't sent again."""
    undelivered = Delivery.objects.filter(ticket_id=delivery.ticket_id).exclude(state=State.SENT).values("pk")
    later = delivery.ticket.messages.filter(author=Author.AGENT, position__gt=delivery.created_at)
    return later.filter(Q(delivery_id=None) | ~Q(delivery_id__in=undelivered)).exists()


def receiver_of(delivery: Delivery, tenant: Tenant) -> Receiver | None:
    if delivery.action:
        return fetch_one(ActionKind, "tenant_id = %s AND name = %s", tenant.pk, delivery.action)
    return None if delivery.wait_id else channel_named(tenant, delivery.channel)


def stopped_approvals_of(actor: Actor) -> list[Delivery]:
    """Replies that this person approved and that a change then stopped, until they dismiss the news."""
    where = """
        it.to_tell <> '{}' AND it.settled_at > %s AND %s = ANY(it.to_tell) AND ticket.erased_at IS NULL
        ORDER BY it.settled_at DESC LIMIT 3
    """
    since = timezone.now() - TELL_FOR
    return actor.fetch(Delivery, where, since, actor.id, team="ticket__team_id", joining=["ticket"])


def drafts_with_deliveries(pks: list[UUID]) -> list[Draft]:
    """Each with its ticket, and with its reply's delivery if it has one."""
    drafts = fetch(Draft, "it.id = ANY(%s::uuid[])", pks, joining=["ticket"])
    deliveries = {each.reply_of_id: each for each in fetch(Delivery, "reply_of_id = ANY(%s::uuid[])", pks)}
    for draft in drafts:
        Draft.delivery.related.set_cached_value(draft, deliveries.get(draft.pk))
    return drafts


def channels_of(tenant: Tenant) -> list[Channel]:
    return fetch(Channel, "tenant_id = %s ORDER BY name", tenant.pk)


def channels_by_name(tenant: Tenant) -> dict[str, Channel]:
    """By their former names too."""
    return {name: channel for channel in channels_of(tenant) for name in channel.names}


def channel_named(tenant: Tenant, name: str) -> Channel | None:
    return channels_by_name(tenant).get(name)


def channel_choices(actor: Actor) -> list[tuple[str, str]]:
    """For a filter: those that tickets use too, with or without a transport. It hops through their index."""
    query = """
        WITH RECURSIVE used (name) AS (
            VALUES (''::text) UNION ALL
            SELECT (SELECT min(channel) FROM tickets_ticket WHERE tenant_id = %s AND channel > name)
            FROM used WHERE name IS NOT NULL
        ) SELECT name FROM used WHERE name <> '' UNION SELECT name FROM delivery_channel WHERE tenant_id = %s
    """
    names = {Channel.DEFAULT, *(name for (name,) in run(query, actor.tenant_id, actor.tenant_id))}
    return [(name, name) for name in sorted(names)]


def explain(delivery: Delivery, tenant: Tenant, channel: Channel | None) -> str:
    """Where the delivery stands and why, in a sentence."""
    if delivery.is_unsent and delivery.is_behind:
        return _("It waits for the action before it.")
    if delivery.is_unsent:
        return _why_unsent(delivery, tenant, channel)
    if delivery.state == State.CANCELLED:
        return delivery.get_stopped_for_display()
    if delivery.waiting_for == Awaiting.RECEIPT:
        return _("The webhook took it. Waiting for its receipt.")
    if delivery.waiting_for == Awaiting.REPEAT:
        return _("The answer was lost. The receiver deduplicates, so we will ask again.")
    if delivery.state == State.SENT and delivery.needs_person and delivery.action:
        return _("The reports of it disagree. Check whether it was done, and how often.")
    if delivery.state == State.SENT and delivery.needs_person:
        return _("It was sent, but a later report says that it failed.")
    if delivery.is_only_handed and not delivery.crossed:
        return _("The workflow took it, and sends it. No receipt has said that it did.")
    if delivery.state == State.SENT and delivery.crossed:
        return _("It crossed with a new message from the customer.")
    return "" if delivery.state == State.SENDING else delivery.detail


def is_held_up(delivery: Delivery, tenant: Tenant, channel: Channel | None) -> bool:
    """Whether it waits for more than its time to undo."""
    if tenant.paused or (channel and channel.paused):
        return True
    return not (delivery.wait_id or delivery.action) and (not channel or channel.on_request or bool(channel.held_until))


def _why_unsent(delivery: Delivery, tenant: Tenant, channel: Channel | None) -> str:
    kind = receiver_of(delivery, tenant) if delivery.action else None
    if kind and (kind.paused or kind.held_until):
        return _("This action is paused.") if kind.paused else _("This action is held. %s") % kind.trouble
    if not channel and not (delivery.wait_id or delivery.action):
        return _("The channel “%s” has no transport. An admin can add one under Settings.") % delivery.channel
    if tenant.paused:
        return _("All sending is paused.")
    if channel and channel.paused:
        return _("The channel is paused.")
    if channel and channel.held_until and not delivery.wait_id:
        return _("The channel is held until its account works again. %s") % channel.trouble
    if channel and channel.on_request and not (delivery.released_at or delivery.wait_id):
        return _("This channel sends on request, and n8n hasn't asked yet.")
    if delivery.attempt_count:
        return _("It will be tried again at %(time)s. %(why)s") % {
            "time": time_format(timezone.localtime(delivery.due_at), "H:i:s T"),
            "why": delivery.detail,
        }
    return _("It can still be undone.") if delivery.due_at > timezone.now() else _("Waiting for a worker.")
