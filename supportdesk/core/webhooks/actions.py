"""Events to n8n: staged with the change that causes them, then posted until one attempt is taken."""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from functools import partial
from http import HTTPStatus
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import F
from django.db.models.functions import Coalesce
from django.utils import timezone

from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib import http, n8n
from supportdesk.core.lib.prepared import store
from supportdesk.core.lib.text import one_line
from supportdesk.core.lib.work import Job, retry_delay
from supportdesk.core.tenants.access import Actor, Permission, one, save
from supportdesk.core.webhooks import destinations
from supportdesk.core.webhooks.models import Endpoint, Kind, OutgoingEvent
from supportdesk.core.webhooks.queries import endpoints_that_hear, endpoints_with_due_events

State = OutgoingEvent.State


@transaction.atomic
def save_endpoint(*, actor: Actor, name: str, new: bool, url: str = "", header_token: str = "", **values: Any) -> str:
    """Returns the signing secret if one was made. For an existing endpoint, an empty `url` keeps the stored one."""
    actor.require(Permission.CONFIGURE)
    if new:
        endpoint = Endpoint(kinds=Kind.values)
        destinations.claim_name(actor, endpoint, name)
    else:
        endpoint = one(actor.scoped(Endpoint.objects.select_for_update(no_key=True)), name=name.strip().lower())
    secret = ""
    if url or new:
        destinations.point(actor, endpoint, url, schemes=("https", "http"))
        secret = destinations.signing_secret_if_new(endpoint)
        endpoint.failures = 0
        endpoint.failing_since = None
    endpoint.is_gone = False
    destinations.store(actor, endpoint, header_token=header_token, values=values)
    event = Event.ENDPOINT_CREATED if new else Event.ENDPOINT_CHANGED
    audit.record(event, actor=actor, target=endpoint, origin=endpoint.origin, paused=endpoint.paused)
    return secret


def stage(kind: Kind, *, tenant_id: int, ticket_id: int, data: dict[str, Any]) -> bool:
    """Call it inside the transaction that makes the event true. Returns whether any endpoint hears of it."""
    endpoint_ids = endpoints_that_hear(tenant_id, kind)
    for endpoint_id in endpoint_ids:
        store(OutgoingEvent(tenant_id=tenant_id, endpoint_id=endpoint_id, ticket_id=ticket_id, kind=kind, data=data))
    return bool(endpoint_ids)


@transaction.atomic
def replay_event(*, actor: Actor, event_id: UUID) -> None:
    actor.require(Permission.CONFIGURE)
    event = one(actor.scoped(OutgoingEvent.objects.select_for_update()), pk=event_id)
    event.state = State.WAITING
    event.due_at = timezone.now()
    event.attempts = 0
    event.save()
    audit.record(Event.EVENT_REPLAYED, actor=actor, target=event)


def claim_events(*, now: datetime, busy: Collection[str] = ()) -> Iterator[Job]:
    """The next due event of each endpoint. A claim that its worker never finishes simply falls due again."""
    free = (endpoint for endpoint in endpoints_with_due_events(now) if f"endpoint {endpoint.pk}" not in busy)
    return filter(None, (_claim(endpoint, now) for endpoint in free))


@transaction.atomic
def _claim(endpoint: Endpoint, now: datetime) -> Job | None:
    due = OutgoingEvent.objects.filter(endpoint=endpoint, state=State.WAITING, due_at__lte=now)
    event = due.select_for_update(skip_locked=True).order_by("due_at").first()
    if not event:
        return None
    event.attempts += 1
    event.due_at = now + timedelta(seconds=(endpoint.timeout or destinations.DEFAULT_TIMEOUT) + settings.LEASE_SECONDS)
    event.save(update_fields=["attempts", "due_at"])
    return Job(f"endpoint {endpoint.pk}", partial(_post, endpoint, event), partial(_record, event))


def payload(event: OutgoingEvent) -> dict[str, Any]:
    return {"id": str(event.pk), "type": event.kind, "timestamp": event.created_at.isoformat(), "data": event.data}


def _post(endpoint: Endpoint, event: OutgoingEvent) -> http.Answer | Exception:
    try:
        answer = destinations.post_signed(endpoint, str(event.pk), payload(event))
    except (http.NotSent, http.NotAnswered) as error:
        return error
    return http.NotSent(n8n.STARTING, lasting=False) if n8n.is_starting(answer) else answer


def _record(event: OutgoingEvent, result: http.Answer | Exception) -> None:
    answer = result if isinstance(result, http.Answer) else None
    if answer and 200 <= answer.status < 300:
        event.state = State.DELIVERED
    elif answer and answer.status == HTTPStatus.GONE:
        event.due_at = timezone.now()  # It waits with the later ones, for the endpoint to be resumed.
        _switch_off(event.endpoint_id)
    elif delay := retry_delay(event.attempts, answer.retry_after if answer else 0):
        event.due_at = timezone.now() + delay
    else:
        event.state = State.FAILED
    _note_health(event)
    OutgoingEvent.objects.filter(pk=event.pk, attempts=event.attempts).update(
        state=event.state,
        due_at=event.due_at,
        last_answer=f"HTTP {answer.status}" if answer else one_line(str(result), 500),
    )


@transaction.atomic
def _switch_off(endpoint_id: int) -> None:
    """In Standard Webhooks, 410 says that the receiver wants no more. An admin can resume it."""
    endpoint = Endpoint.objects.select_for_update(no_key=True).get(pk=endpoint_id)
    actor = Actor.worker(endpoint.tenant)
    endpoint.paused = True
    endpoint.is_gone = True
    save(endpoint, by=actor)
    audit.record(Event.ENDPOINT_CHANGED, actor=actor, target=endpoint, origin=endpoint.origin, paused=True, status=410)


def _note_health(event: OutgoingEvent) -> None:
    endpoint = Endpoint.objects.filter(pk=event.endpoint_id)
    if event.state == State.DELIVERED:
        endpoint.filter(failures__gt=0).update(failures=0, failing_since=None)
    else:
        endpoint.update(failures=F("failures") + 1, failing_since=Coalesce("failing_since", timezone.now()))
