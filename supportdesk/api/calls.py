"""What every endpoint shares: the token, the transaction and the Idempotency-Key."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from ninja.security import HttpBearer

from supportdesk.core.lib.db import lock_names
from supportdesk.core.lib.errors import Invalid, NotFound, Unauthenticated
from supportdesk.core.lib.vault import fingerprint
from supportdesk.core.tenants.access import Actor, M, Permission, one
from supportdesk.core.tenants.actions.tokens import authenticate
from supportdesk.desk.models import KeyedRequest
from tickets.models import Ticket
from tickets.queries import visible_tickets

PAGE = 100
KEYS_LAST = timedelta(hours=24)
IDEMPOTENT = {
    "parameters": [
        {
            "in": "header",
            "name": "Idempotency-Key",
            "schema": {"type": "string"},
            "description": "For 24 hours the same request gets the same answer, and a different one is refused.",
        }
    ]
}


class Call(HttpRequest):
    auth: Actor


class Token(HttpBearer):
    """A token from `supportdesk token add`, or from Settings."""

    def __init__(self, need: Permission) -> None:
        super().__init__()
        self.need = need

    def __call__(self, request: HttpRequest) -> Actor:
        scheme, _, secret = request.headers.get("Authorization", "").strip().partition(" ")
        if scheme.lower() != "bearer":
            raise Unauthenticated("no_token", "Send the header `Authorization: Bearer TOKEN`.")
        return self.authenticate(request, secret.strip().removeprefix("Bearer "))  # n8n's credential adds the word too.

    def authenticate(self, request: HttpRequest, token: str) -> Actor:
        actor = authenticate(token)
        actor.require(self.need)
        return actor


@dataclass(frozen=True)
class Answer:
    body: dict[str, Any]
    ticket: Ticket | None = None
    created: bool = False
    # For a refusal that keeps some of the work. A repeat with the same key is judged afresh.
    refused_with: int = 0

    @property
    def status(self) -> int:
        return self.refused_with or (201 if self.created else 200)


def respond(body: dict[str, Any], status: int = 200) -> HttpResponse:
    return JsonResponse(body, status=status)


def perform(call: Call, work: Callable[[], Answer], *, said: object = None) -> HttpResponse:
    """Do the work and build its answer in one transaction, or replay the answer that its key already has.

    `said` stands for a body that isn't JSON.
    """
    with transaction.atomic():
        key = call.headers.get("Idempotency-Key", "").strip()
        if key:
            return _once(call, fingerprint(key), work, said or json.loads(call.body or "{}"))
        answer = work()
    return respond(answer.body, answer.status)


def _once(call: Call, key: str, work: Callable[[], Answer], said: object) -> HttpResponse:
    actor = call.auth
    # The teams are part of the request, because an answer shows only what they reach.
    request = fingerprint(json.dumps([call.method, call.path_info, said, actor.team_ids], sort_keys=True))
    lock_names(f"request {actor.tenant_id} {key}")
    _forget_old_keys()
    earlier = actor.scoped(KeyedRequest.objects.filter(key=key)).first()
    if earlier:
        if earlier.fingerprint != request:
            raise Invalid("This Idempotency-Key was used for another request. Use a new key.", "idempotency_key_reused")
        if earlier.ticket_id:
            one(visible_tickets(actor), pk=earlier.ticket_id)
        return respond(earlier.answer, earlier.status)
    answer = work()
    if answer.refused_with:
        return respond(answer.body, answer.status)
    KeyedRequest.objects.create(
        tenant=actor.tenant,
        key=key,
        fingerprint=request,
        ticket_id=answer.ticket.pk if answer.ticket else None,
        status=answer.status,
        answer=answer.body,
    )
    return respond(answer.body, answer.status)


def _forget_old_keys() -> None:
    """Each keyed request clears a few expired ones, so the table stays a day long with no job to run."""
    expired = KeyedRequest.objects.filter(created_at__lt=timezone.now() - KEYS_LAST).order_by("created_at")
    KeyedRequest.objects.filter(pk__in=expired.select_for_update(skip_locked=True).values("pk")[:20]).delete()


def paged(rows: QuerySet[M], view: Callable[[M], dict[str, Any]], size: int | None = None) -> dict[str, Any]:
    """The first of these rows. The cursor is the id of the last one given."""
    size = size or PAGE
    page = list(rows[: size + 1])
    return {"items": list(map(view, page[:size])), "next": str(page[size - 1].pk) if len(page) > size else None}


def row_at(rows: QuerySet[M], cursor: str) -> M:
    try:
        return one(rows, pk=cursor)
    except NotFound:
        raise Invalid("cursor must be the `next` of an earlier page.") from None


def newest_first(rows: QuerySet[M], cursor: str, *, among: QuerySet[M]) -> QuerySet[M]:
    """By `created_at`. The cursor's row is looked for `among` more, since it may have stopped matching a filter."""
    rows = rows.order_by("-created_at", "-id")
    if not cursor:
        return rows
    last: Any = row_at(among, cursor)
    return rows.filter(created_at__lte=last.created_at).exclude(created_at=last.created_at, pk__gte=last.pk)
