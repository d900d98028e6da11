from supportdesk.core.webhooks.models import OutgoingEvent
from supportdesk.desk.models import KeyedRequest


def forget_copies(ticket_pks: list[int]) -> None:
    """Events for n8n and stored API answers both quote the ticket."""
    OutgoingEvent.objects.filter(ticket_id__in=ticket_pks).delete()
    KeyedRequest.objects.filter(ticket_id__in=ticket_pks).delete()
