"""What has happened to a ticket since a page showed it, told from the audit trail."""

from dataclasses import dataclass, field
from typing import Any

from approvals import gate
from approvals.models import Draft, DraftState, Stop
from approvals.queries import envelope_now_for
from supportdesk.core.audit.events import Event
from supportdesk.core.audit.models import AuditEvent
from tickets.details import as_text
from tickets.models import Message, Policy, Ticket
from tickets.queries import policy_for

WORTH_TELLING = (
    *(Event.MESSAGE_ADDED, Event.TICKET_CHANGED, Event.TICKET_CLOSED, Event.REDRAFT_REQUESTED),
    *(Event.TICKET_SNOOZED, Event.MARKED_DUPLICATE, Event.THREAD_JOINED, Event.THREAD_PARTED, Event.MARKED_SPAM),
    *(Event.DRAFT_CREATED, Event.DRAFT_APPROVED, Event.DRAFT_REJECTED, Event.DELIVERY_CANCELLED),
)
MAX_TOLD = 20


@dataclass(frozen=True)
class News:
    # Why the draft can't be decided as it stands, if it can't.
    stop: Stop | None = None
    items: list[dict[str, Any]] = field(default_factory=list)
    new_recipient: str = ""
    new_policy: Policy | None = None
    newer_draft: Draft | None = None

    @property
    def why_it_came_back(self) -> str:
        """For the newer draft, unless the stop says it already. An undo may be of an approval or of a closing."""
        newer = self.newer_draft
        if not newer or newer.returned_for in ("", self.stop, Stop.UNDONE):
            return ""
        return newer.get_returned_for_display()

    def __bool__(self) -> bool:
        return bool(self.stop or self.items or self.new_policy)


def news_for(draft: Draft, *, after_event: int | None, policy_seen: int | None = None) -> News:
    """With no `after_event`, everything since the draft was made, but only if that has outdated it."""
    ticket = draft.ticket
    stop = gate.why_outdated(ticket, draft) if draft.state != DraftState.REJECTED else None
    if draft.state == DraftState.APPROVED and after_event is None:
        stop = None  # It is history now, and sending it raised the revision.
    policy = policy_for(ticket) if policy_seen is not None else None
    new_policy = policy if policy and policy.pk != policy_seen else None
    if not stop and after_event is None:
        return News(new_policy=new_policy)
    recipient = envelope_now_for(draft, ticket).recipient if stop else draft.recipient
    newer = ticket.drafts.filter(version=ticket.draft_count).first() if draft.version < ticket.draft_count else None
    return News(stop, _items(draft, after_event), recipient if recipient != draft.recipient else "", new_policy, newer)


def _items(draft: Draft, after_event: int | None) -> list[dict[str, Any]]:
    events = AuditEvent.objects.filter(ticket_id__in=draft.ticket.thread_pks, event__in=WORTH_TELLING)
    if after_event is None:
        events = events.filter(at__gt=draft.created_at).exclude(event=Event.DRAFT_CREATED, target_id=str(draft.pk))
    else:
        events = events.filter(pk__gt=after_event)
    latest = list(events.order_by("-pk")[:MAX_TOLD])[::-1]
    messages = Message.objects.in_bulk([int(each.target_id) for each in latest if each.event == Event.MESSAGE_ADDED])
    return [
        {
            "event": each,
            "label": Event(each.event).label,
            "message": messages.get(int(each.target_id)) if each.event == Event.MESSAGE_ADDED else None,
            "fields": [_field(draft.ticket, name) for name in each.data.get("fields", [])],
        }
        for each in latest
    ]


def _field(ticket: Ticket, name: str) -> tuple[str, object]:
    """Its label, and its value now."""
    value = getattr(ticket, name)
    if name == "context":
        value = "; ".join(f"{each}: {text}" for each, text in as_text(value).items())
    elif name == "tags":
        value = ", ".join(value)
    return str(getattr(Ticket._meta.get_field(name), "verbose_name", name)), value
