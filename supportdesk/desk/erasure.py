from collections.abc import Collection
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q

from supportdesk.core.lib.db import delete_rows, past_the_triggers
from supportdesk.core.webhooks.models import OutgoingEvent
from supportdesk.desk.models import KeyedRequest, SeenCall
from tickets.files import held
from tickets.models import File, Ticket
from tickets.queries import lock_if_free

KEEP_UPLOADS = timedelta(days=1)


def forget_answers(ticket_pks: Collection[int]) -> None:
    """The stored answers to API calls quote the ticket, its customer and their earlier tickets."""
    KeyedRequest.objects.filter(ticket_id__in=ticket_pks).delete()


def forget_copies(ticket_pks: Collection[int]) -> None:
    """Events for n8n quote the ticket too."""
    forget_answers(ticket_pks)
    OutgoingEvent.objects.filter(ticket_id__in=ticket_pks).delete()


def forget_calls(ticket_pks: Collection[int]) -> None:
    delete_rows(SeenCall.objects.filter(ticket_id__in=ticket_pks))


def forget_unlisted_files(ticket: Ticket, *, among: Q | None = None) -> None:
    """Those of a locked ticket that no message and no draft lists any more. Several may have listed one."""
    lists = [
        rows.exclude(attachments=[]).values_list("attachments", flat=True) for rows in (ticket.messages, ticket.drafts)
    ]
    listed = {entry["id"] for each in lists for entries in each for entry in held(entries)}
    with past_the_triggers("no_delete", File):
        delete_rows(File.objects.filter(among or Q(), ticket=ticket).exclude(pk__in=listed))


def forget_abandoned_uploads(*, now: datetime) -> None:
    """A reviewer's file that never became part of a draft."""
    is_old = Q(uploaded_at__lt=now - KEEP_UPLOADS)
    for ticket_pk in set(File.objects.filter(is_old).values_list("ticket_id", flat=True)):
        with transaction.atomic():
            ticket = lock_if_free(ticket_pk)
            if ticket:
                forget_unlisted_files(ticket, among=is_old)
                File.objects.filter(is_old, ticket=ticket).update(uploaded_at=None)
