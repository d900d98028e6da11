from collections.abc import Collection

from supportdesk.core.lib.db import delete_rows
from supportdesk.core.webhooks.models import OutgoingEvent
from supportdesk.desk.models import KeyedRequest, SeenCall


def forget_answers(ticket_pks: Collection[int]) -> None:
    """The stored answers to API calls quote the ticket, its customer and their earlier tickets."""
    KeyedRequest.objects.filter(ticket_id__in=ticket_pks).delete()


def forget_copies(ticket_pks: Collection[int]) -> None:
    """Events for n8n quote the ticket too."""
    forget_answers(ticket_pks)
    OutgoingEvent.objects.filter(ticket_id__in=ticket_pks).delete()


def forget_calls(ticket_pks: Collection[int]) -> None:
    delete_rows(SeenCall.objects.filter(ticket_id__in=ticket_pks))
