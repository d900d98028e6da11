"""Snoozing, closing as a duplicate and marking as spam, which a ticket's page and the review screen both offer."""

from django.contrib import messages
from django.utils.translation import gettext as _

from supportdesk.core.admin.pages import AdminRequest, whole_number
from supportdesk.desk.actions.duplicates import close_as_duplicate, undo_duplicate
from supportdesk.desk.actions.snoozing import end_of_snooze, snooze_ticket, undo_snooze
from supportdesk.desk.actions.spam import mark_as_spam, undo_spam
from tickets.models import Ticket

UNDOING = {"unjoin": undo_duplicate, "unspam": undo_spam}
BUTTONS = ("snooze", "duplicate", "spam", "unsnooze", *UNDOING)


def use_tool(request: AdminRequest, ticket: Ticket, version: int) -> None:
    """`do` is one of BUTTONS, and `version` is the revision that the page showed."""
    posted = request.POST
    actor = request.actor
    cancel_reply = "cancelReply" in posted
    match posted["do"]:
        case "snooze":
            snooze(request, ticket, version)
        case "duplicate":
            main_pk = whole_number(posted.get("mainTicket"))
            close_as_duplicate(
                actor=actor, ticket_pk=ticket.pk, ticket_version=version, main_pk=main_pk, cancel_reply=cancel_reply
            )
        case "spam":
            block = "blockSender" in posted
            mark_as_spam(
                actor=actor, ticket_pk=ticket.pk, ticket_version=version, block=block, cancel_reply=cancel_reply
            )
        case pressed if pressed != undo_button_for(ticket):
            messages.info(request, _("There was nothing left to undo. The ticket has changed since."))
        case "unsnooze":
            undo_snooze(actor=actor, ticket_pk=ticket.pk, until=posted.get("snoozedUntil", ""))
        case pressed:
            UNDOING[pressed](actor=actor, ticket_pk=ticket.pk)


def snooze(request: AdminRequest, ticket: Ticket, version: int, *, keeps_draft: bool = False) -> None:
    snooze_ticket(
        actor=request.actor,
        ticket_pk=ticket.pk,
        ticket_version=version,
        until=end_of_snooze(request.actor.tenant, request.POST.get("snoozeUntil", "")),
        note=request.POST.get("snoozeNote", ""),
        keeps_draft=keeps_draft,
    )


def undo_button_for(ticket: Ticket) -> str:
    """The one that takes back how the ticket was put aside, if it was."""
    if ticket.duplicate_of_id:
        return "unjoin"
    if ticket.is_spam:
        return "unspam"
    return "unsnooze" if ticket.snoozed_until else ""


def may_be_main(ticket: Ticket, others: list[Ticket]) -> list[Ticket]:
    of_its_team = [each for each in others if each.team_id == ticket.team_id]
    return [each for each in of_its_team if not (each.duplicate_of_id or each.is_spam or each.erased_at)]
