from datetime import date, datetime

from django.conf import settings
from django.http import HttpResponse
from ninja import Query, Router

from supportdesk.api.calls import Call, Token, respond
from supportdesk.api.fields import PROBLEMS, Output
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.tenants.access import Permission
from supportdesk.reports.search import MAX_PAGES, Filters, Outcome, search

router = Router(tags=["Search"], by_alias=True)


class HitOut(Output):
    kind: str
    title: str
    snippet: str
    url: str
    ticket_id: str | None
    outcome: Outcome | None
    at: datetime | None


class Hits(Output):
    items: list[HitOut]
    next: str | None


@router.get("/search", auth=Token(Permission.AUDIT), response={200: Hits, **PROBLEMS})
def get_search(
    request: Call,
    q: str = "",
    since: date | None = Query(None, alias="from"),
    until: date | None = Query(None, alias="to"),
    channel: str = "",
    agent: str = "",
    reviewer: str = "",
    outcome: Outcome | None = None,
    cursor: str = "",
) -> HttpResponse:
    """Tickets, customers, messages, drafts and turns, newest first. Quote a phrase. Scope: `audit`."""
    if cursor not in ("", *map(str, range(2, MAX_PAGES + 1))):
        raise Invalid("cursor must be the `next` of an earlier page.")
    page = int(cursor or 1)
    hits, has_more = search(request.auth, q, Filters(since, until, channel, agent, reviewer, outcome or ""), page)
    items = [
        {
            "kind": hit.kind,
            "title": hit.title,
            "snippet": "".join(text for text, _ in hit.snippet),
            "url": settings.SUPPORTDESK_URL + hit.url,
            "ticketId": hit.ticket and hit.ticket.external_id,
            "outcome": hit.outcome or None,
            "at": hit.at,
        }
        for hit in hits
    ]
    return respond({"items": items, "next": str(page + 1) if has_more else None})
