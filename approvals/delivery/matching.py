"""Which of our replies a mail or a mail system's report is about."""

import re
from collections.abc import Sequence
from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from approvals.delivery.models import Delivery
from approvals.delivery.transports.mail import wire_address
from supportdesk.core.lib.bounces import Report, Says
from supportdesk.core.lib.subjects import topic_of

# RFC 5321, 4.5.4.1: a server gives up after four or five days.
REPORTED_WITHIN = timedelta(days=7)
# A provider's id that is shorter, such as a queue number, may come again.
DISTINCTIVE_ID = 20
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def deliveries_named(among: QuerySet[Delivery], ids: Sequence[str]) -> dict[str, Delivery]:
    """By our delivery id or Message-ID, or by the provider's id, which SES puts before the @ of its own Message-ID."""
    spellings = {each: {each, _distinctive_part(each)} - {""} for each in ids}
    wanted = set().union(*spellings.values())
    is_named = Q(pk__in=list(filter(_UUID.fullmatch, wanted)))
    for field in ("email_message_id", "provider_id"):
        is_named |= Q(**{f"{field}__in": wanted}) & ~Q(**{field: ""})
    found = list(among.filter(is_named, attempt_count__gt=0).select_related("ticket", "draft", "decision"))
    return {
        each: delivery
        for each, its_spellings in spellings.items()
        for delivery in found
        if its_spellings & {str(delivery.pk), delivery.email_message_id, delivery.provider_id}
    }


def _distinctive_part(message_id: str) -> str:
    local = message_id.strip("<>").partition("@")[0]
    return local if len(local) >= DISTINCTIVE_ID else ""


def delivery_reported(among: QuerySet[Delivery], report: Report) -> Delivery | None:
    """By an id that it quotes. Else by its address, if only one recent reply can be meant."""
    named = deliveries_named(among, report.ids)
    if named or report.says == Says.OTHER:
        return next(iter(named.values()), None)
    if not report.recipients:
        return None
    to_them = Q()
    for address in report.recipients:
        to_them |= Q(draft__recipient__iexact=address)
    recent = among.filter(to_them, attempt_count__gt=0, created_at__gt=timezone.now() - REPORTED_WITHIN)
    candidates = list(recent.select_related("ticket", "draft", "decision").order_by("-created_at")[:100])
    # A Message-ID that we don't know is another mail's, unless the provider has replaced ours.
    returns_a_subject = len(report.subjects) > 1
    if report.names_a_message_id or returns_a_subject or len({each.ticket_id for each in candidates}) > 1:
        candidates = [each for each in candidates if _has_subject(report, each.draft.subject)]
    return candidates[0] if len({each.ticket_id for each in candidates}) == 1 else None


def _has_subject(report: Report, subject: str) -> bool:
    """In the returned mail, or after a word such as “Undeliverable:” in the report's own."""
    own, *returned = report.subjects
    return topic_of(subject) in map(topic_of, [own.partition(":")[2], *returned])


def is_about(report: Report, addresses: list[str]) -> bool:
    spellings = {spelling.lower() for each in addresses for spelling in (each, wire_address(each))}
    return not spellings.isdisjoint(report.recipients)
