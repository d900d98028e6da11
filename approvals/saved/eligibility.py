"""Why a proposal needs a person although its pairing has a standing approval."""

from datetime import timedelta

from django.db import models
from django.utils.translation import gettext_lazy as _

from approvals.checks import Context, run_checks
from approvals.checks.language import UNCHECKED
from approvals.models import Decision, Draft
from approvals.saved.blank_types import fits
from approvals.saved.blanks import Filled
from approvals.saved.models import StandingApproval
from approvals.warnings import Setting
from supportdesk.core.audit.events import Event
from supportdesk.core.audit.models import AuditEvent
from supportdesk.core.tenants.models import SecondReviewer
from tickets.models import Author, Message, Ticket
from tickets.queries import has_team_note, latest_messages

# Two machines may answer each other across new tickets too.
JUST_BEFORE = timedelta(hours=1)
MAX_SUBJECT_WORDS = 12
MAX_SUBJECT_CHARS = 100


class Obstacle(models.TextChoices):
    BLANK = "blank", _("A blank holds something other than the lead allowed.")
    WARNING = "warning", _("It has a warning.")
    FILE = "file", _("The reply or the customer's message has a file.")
    ACTION = "action", _("It has an action.")
    CC = "cc", _("The reply or the customer's message has a Cc.")
    FOLLOW_UP = "follow_up", _("It answers no message of the customer's.")
    NOTE = "note", _("The ticket has a note or an instruction from the team.")
    SECOND_REVIEWER = "second_reviewer", _("A second-reviewer rule is on.")
    AFTER_AUTOMATIC = "after_automatic", _("An automatic reply came or went just before it.")
    NOT_FIRST = "not_first", _("It isn't the first draft for this message, or may not have seen all of them.")
    SUBJECT = "subject", _("The ticket's subject was changed, or says more than what the ticket is about.")
    ADDRESSEE = "addressee", _("It isn't certain that the reply would reach the person who wrote.")
    CAP = "cap", _("Today's limit has been reached.")
    SAMPLE = "sample", _("It was picked at random, as a check.")


def obstacle_to(draft: Draft, approval: StandingApproval, filled: Filled, setting: Setting) -> Obstacle | None:
    """The draft has just been stored, and its ticket is locked."""
    ticket = draft.ticket
    asked = list(Message.objects.filter(pk__in=draft.answers))
    if not _blanks_fit(approval, filled) or draft.body != filled.text + draft.signature or draft.html:
        return Obstacle.BLANK
    if draft.warnings or draft.findings:
        return Obstacle.WARNING
    if draft.attachments or any(each.attachments for each in asked):
        return Obstacle.FILE
    if draft.actions:
        return Obstacle.ACTION
    if draft.cc or any(each.cc for each in asked):
        return Obstacle.CC
    if draft.follows_up or not asked:
        return Obstacle.FOLLOW_UP
    if ticket.instructions or has_team_note(ticket):
        return Obstacle.NOTE
    if ticket.tenant.second_reviewer != SecondReviewer.OFF:
        return Obstacle.SECOND_REVIEWER
    if _follows_an_automatic_reply(draft):
        return Obstacle.AFTER_AUTOMATIC
    # Else a workflow could propose again and again, until its draft is no longer picked as a check.
    if draft.maybe_unseen or ticket.drafts.filter(answers__overlap=draft.answers).exclude(pk=draft.pk).exists():
        return Obstacle.NOT_FIRST
    if not _is_plain(draft.subject) or _was_subject_changed(ticket):
        return Obstacle.SUBJECT
    is_from_another = any(each.sender or each.owner_id for each in asked)
    has_a_way_out = draft.recipient and (setting.channel or draft.wait_id)
    return Obstacle.ADDRESSEE if is_from_another or ticket.customer.maybe_joined or not has_a_way_out else None


def _blanks_fit(approval: StandingApproval, filled: Filled) -> bool:
    language = approval.pairing.reply.language
    types = approval.blanks
    return all(name in types and fits(value, types[name], language=language) for name, value in filled.values.items())


def _follows_an_automatic_reply(draft: Draft) -> bool:
    """Ours, under a standing approval, or someone else's, such as an out-of-office."""
    ticket = draft.ticket
    latest = latest_messages(ticket, len(draft.answers) + 1, "AND author <> 'note'")
    if any(each.author == Author.AUTO for each in latest):
        return True
    unread = Decision.objects.filter(standing__isnull=False)
    last_replies = [each.delivery_id for each in latest_messages(ticket, 1, "AND author = 'agent'")]
    if unread.filter(ticket__in=ticket.thread_pks, draft__delivery__in=list(filter(None, last_replies))).exists():
        return True
    return unread.filter(ticket__customer=ticket.customer_id, created_at__gt=draft.created_at - JUST_BEFORE).exists()


def _is_plain(subject: str) -> bool:
    """It goes out with the reply, and a workflow may have let a model write it."""
    doubts = [each for each in run_checks(subject, Context(thread=subject)) if each.code != UNCHECKED]
    return len(subject.split()) <= MAX_SUBJECT_WORDS and len(subject) <= MAX_SUBJECT_CHARS and not doubts


def _was_subject_changed(ticket: Ticket) -> bool:
    changes = AuditEvent.objects.filter(ticket_id=ticket.pk, event=Event.TICKET_CHANGED)
    return changes.filter(data__fields__contains=["subject"]).exists()
