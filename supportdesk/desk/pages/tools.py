"""Snoozing, closing as a duplicate and marking as spam, which a ticket's page and the review screen both offer."""

from django.contrib import messages
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from approvals.models import Stop
from approvals.queries import pending_draft
from supportdesk.core.admin.pages import AdminRequest, whole_number
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.tenants.access import Actor
from supportdesk.desk import queues
from supportdesk.desk.actions.duplicates import close_as_duplicate, undo_duplicate
from supportdesk.desk.actions.snoozing import end_of_snooze, snooze_ticket, undo_snooze
from supportdesk.desk.actions.spam import mark_as_spam, undo_spam
from tickets.models import Ticket
from tickets.people import reaches_all_of

UNDOING = {"unsnooze": undo_snooze, "unjoin": undo_duplicate, "unspam": undo_spam}
BUTTONS = ("snooze", "duplicate", "spam", *UNDOING)


def use_tool(request: AdminRequest, ticket: Ticket, version: int) -> None:
    """`do` is one of BUTTONS, and `version` is the revision that the page showed."""
    posted = request.POST
    actor = request.actor
    cancel_reply = "cancelReply" in posted
    match posted.get("do"):
        case "snooze":
            snooze(request, ticket, version)
        case "duplicate":
            main_pk = whole_number(posted.get("mainTicket"))
            main = close_as_duplicate(
                actor=actor, ticket_pk=ticket.pk, ticket_version=version, main_pk=main_pk, cancel_reply=cancel_reply
            )
            _tell_of_stopped_reply(request, main)
        case "spam":
            block = "blockSender" in posted
            mark_as_spam(
                actor=actor, ticket_pk=ticket.pk, ticket_version=version, block=block, cancel_reply=cancel_reply
            )
        case "unsnooze" | "unjoin" | "unspam":
            if not _undo(request, ticket):
                messages.info(request, _("There was nothing left to undo. The ticket has changed since."))
        case _:
            raise Invalid("Use one of the buttons on this page.")


def _tell_of_stopped_reply(request: AdminRequest, main: Ticket) -> None:
    draft = pending_draft(main)
    if draft and draft.returned_for == Stop.THREAD_JOINED and main.deliveries.filter(draft=draft.previous_id).exists():
        messages.warning(request, _("The approved reply on %s was stopped, and is back for review.") % main)


def _undo(request: AdminRequest, ticket: Ticket) -> bool:
    pressed = request.POST["do"]
    is_undone = UNDOING[pressed](actor=request.actor, ticket_pk=ticket.pk, shown=request.POST.get("putAsideAs", ""))
    if is_undone and pressed == "unspam":
        _tell_of_block(request, ticket)
        _tell_of_other_spam(request, ticket)
    return is_undone


def _tell_of_block(request: AdminRequest, ticket: Ticket) -> None:
    ticket.customer.refresh_from_db()
    if ticket.customer.is_blocked:
        text = _("The sender stays blocked. Other teams serve them too, so ask someone with access to every team.")
        messages.warning(request, text)


def _tell_of_other_spam(request: AdminRequest, ticket: Ticket) -> None:
    """If one was a mistake, the others may be too, and nobody would look for them."""
    count = queues.spam(request.actor).filter(customer=ticket.customer_id).count()
    if count:
        text = ngettext(
            "%d other ticket of this sender is still under Spam.",
            "%d other tickets of this sender are still under Spam.",
            count,
        )
        messages.warning(request, text % count)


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


def offered(actor: Actor, ticket: Ticket, others: list[Ticket]) -> dict[str, object]:
    """What the templates of the tools need. `others` are the same customer's other tickets."""
    return {
        "mains": _may_be_main(ticket, others),
        "undo_button": undo_button_for(ticket),
        "undo_unblocks": ticket.is_spam and ticket.customer.is_blocked and reaches_all_of(actor, ticket.customer),
    }


def _may_be_main(ticket: Ticket, others: list[Ticket]) -> list[Ticket]:
    of_its_team = [each for each in others if each.team_id == ticket.team_id]
    return [each for each in of_its_team if not (each.duplicate_of_id or each.is_spam or each.erased_at)]
