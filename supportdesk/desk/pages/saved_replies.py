"""What a person is offered after typing a slash in a reply."""

from django.http import HttpResponse, JsonResponse

from approvals.checks.lexicon import language_of
from approvals.saved.blanks import fill
from approvals.saved.queries import best_first, replies_for
from supportdesk.core.admin.pages import AdminRequest
from supportdesk.core.tenants.access import Permission
from tickets.identity import Identity
from tickets.queries import access_ticket, latest_messages

OFFERED = 6


def offers(request: AdminRequest, pk: int) -> HttpResponse:
    """Each with its blanks filled. Those in the customer's language come first."""
    ticket = access_ticket(request.actor, need=Permission.WRITE, pk=pk)
    found = best_first(replies_for(request.actor, ticket), request.GET.get("q", ""))
    said = "".join(each.body for each in latest_messages(ticket, 1, "AND author = 'customer'"))
    theirs = language_of(said)
    if theirs.is_sure:
        found.sort(key=lambda reply: reply.language not in ("", theirs.language))
    items = []
    for reply in found[:OFFERED]:
        filled = fill(reply.body, ticket, Identity.of(ticket.customer))
        items.append({"title": reply.title, "language": reply.language, "text": filled.text, "empty": filled.empty})
    return JsonResponse({"items": items})
