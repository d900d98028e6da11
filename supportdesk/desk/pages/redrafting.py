"""“Ask for a new draft”, which a ticket's page and the review screen both offer."""

from django.contrib import messages
from django.db import transaction
from django.utils.translation import gettext as _

from supportdesk.core.admin.pages import AdminRequest
from supportdesk.core.webhooks.models import Kind
from supportdesk.core.webhooks.queries import endpoints_that_hear
from supportdesk.desk.actions.changes import add_note, request_redraft
from tickets.models import Ticket


@transaction.atomic
def ask_for_new_draft(
    request: AdminRequest, ticket: Ticket, version: int, *, team_note: str, agent_note: str = ""
) -> None:
    """Whatever else was typed on the page is kept: a note for the team as a note, and one for the agent passed on."""
    typed = [request.POST.get("instruction", "").strip(), agent_note.strip()]
    request_redraft(
        actor=request.actor,
        ticket_pk=ticket.pk,
        ticket_version=version,
        cancel_reply="cancelReply" in request.POST,
        instruction="\n".join(filter(None, typed)),
    )
    if team_note.strip():
        add_note(actor=request.actor, ticket_pk=ticket.pk, body=team_note)
    if endpoints_that_hear(ticket.tenant_id, Kind.TICKET_NEEDS_DRAFT):
        messages.success(request, _("A new draft was requested for %s.") % ticket)
    else:
        unheard = _("%s now needs a draft, but no workflow listens for that. An admin can add one under Connect n8n.")
        messages.warning(request, unheard % ticket)
