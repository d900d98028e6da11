from datetime import datetime
from operator import attrgetter, itemgetter
from typing import Any
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from approvals.delivery.models import IN_FLIGHT, UNRESOLVED, Channel, Delivery, State
from approvals.models import Decision, Draft, DraftState, Extra, Reason, Verdict, Wait
from approvals.rules import Envelope, carried_on, envelope_for
from supportdesk.core.lib.addresses import find_email
from supportdesk.core.lib.errors import NotFound
from supportdesk.core.lib.prepared import Pick, fetch, fetch_one
from supportdesk.core.lib.words import Query
from supportdesk.core.tenants.access import Actor, Permission
from tickets.models import MAX_REJECTIONS, UNDELIVERED, Attention, Status, Ticket
from tickets.queries import lock_ticket, messages_to_answer, newest_with_words, thread_addresses, with_customer

FOR_A_PERSON = (Attention.IMPORTED, *UNDELIVERED)
# The `reason` of feedback that came with a request for a new draft, and not with a rejection.
REQUESTED = "requested"
_CHANNEL = "tenant_id = %s AND %s = ANY(former_names || name)"
_UNRESOLVED = f"it.ticket_id = %s AND it.state IN {tuple(map(str, UNRESOLVED))}"


def visible_drafts(actor: Actor) -> QuerySet[Draft]:
    return actor.scoped(Draft.objects.all(), team="ticket__team_id")


def tickets_answered_with(actor: Actor, typed: str) -> list[int]:
    """Of the approved replies among the newest 200 drafts with those words."""
    query = Query.parse(typed)
    pks: list[Any] = newest_with_words(actor, visible_drafts(actor), query, by="created_at")
    found = Draft.objects.filter(pk__in=pks, state=DraftState.APPROVED)
    return [ticket for ticket, body in found.values_list("ticket_id", "body") if not query.is_misled_by(body)]


def access_draft(actor: Actor, draft_id: UUID | str, *, need: Permission) -> Draft:
    """With its ticket."""
    actor.require(need)
    try:
        [draft] = actor.fetch(Draft, "it.id = %s", UUID(str(draft_id)), team="ticket__team_id", joining=["ticket"])
    except ValueError:
        raise NotFound("draft") from None
    draft.ticket.tenant = actor.tenant
    with_customer(draft.ticket)
    return draft


def lock_draft(actor: Actor, draft_id: UUID, *, need: Permission) -> Draft:
    """The draft as it stands once its ticket is locked."""
    draft = access_draft(actor, draft_id, need=need)
    ticket = lock_ticket(actor, need=need, pk=draft.ticket_id)
    draft.refresh_from_db(fields=["state"])
    draft.ticket = ticket
    return draft


def final_version(draft: Draft) -> Draft:
    """The last version that came from this one by edits and copies."""
    lineage = [draft]
    for later in draft.ticket.drafts.filter(version__gt=draft.version, previous__isnull=False).order_by("version"):
        if later.previous_id in {each.pk for each in lineage}:
            lineage.append(later)
    return lineage[-1]


def channel_of(ticket: Ticket) -> Channel | None:
    return fetch_one(Channel, _CHANNEL, ticket.tenant_id, ticket.channel)


def current_envelope(ticket: Ticket) -> Envelope:
    """Where the ticket's next reply would go."""
    is_awaited = ticket.status == Status.DRAFTED and bool(waiting_workflow(ticket))
    return envelope_for(ticket, channel_of(ticket), for_workflow=is_awaited)


def envelope_now_for(draft: Draft, ticket: Ticket) -> Envelope:
    """What this draft would be given if it were made now."""
    return envelope_for(ticket, channel_of(ticket), for_workflow=bool(draft.wait_id))


def goes_where_it_should(draft: Draft, ticket: Ticket) -> bool:
    return Envelope.of(draft).still_holds(envelope_now_for(draft, ticket))


def channel_pick(ticket: Ticket) -> Pick:
    return Pick(Channel, _CHANNEL, [ticket.tenant_id, ticket.channel])


def carried_for(draft: Draft, ticket: Ticket) -> list[str]:
    return draft.wait.carries if draft.wait else carried_on(channel_of(ticket), ticket.channel)


def dropped_extras(draft: Draft, ticket: Ticket) -> list[Extra]:
    """What the draft has that its workflow or its channel wouldn't pass on."""
    carried = carried_for(draft, ticket) if draft.extras else []
    return [extra for extra in draft.extras if extra not in carried]


def recipients_for(draft: Draft) -> list[str]:
    """Whom a reviewer may send it to. There is a choice only for a reply that goes to an email address."""
    usual = draft.usual_recipient or draft.recipient
    others = thread_addresses(draft.ticket) if find_email(usual) else []
    return [usual, *(each for each in others if each.lower() != usual.lower())]


def waiting_workflow(ticket: Ticket) -> Wait | None:
    return fetch_one(Wait, "ticket_id = %s AND state = 'waiting'", ticket.pk)


def waits_for(proposal: Draft) -> QuerySet[Wait]:
    return Wait.objects.filter(ticket_id=proposal.ticket_id, proposal_id=proposal.pk)


def open_waits_under(tenant_id: int, url_mark: str) -> list[Wait]:
    """Those that may still be sent something."""
    return fetch(Wait, "url_mark = %s AND tenant_id = %s AND encrypted_url <> ''", url_mark, tenant_id)


def has_unseen_message(ticket: Ticket, draft: Draft) -> bool:
    """Whether the customer has written since the draft was made."""
    return draft.ticket_revision != ticket.revision and not set(messages_to_answer(ticket)) <= set(draft.answers)


def pending_draft(ticket: Ticket) -> Draft | None:
    return fetch_one(Draft, "ticket_id = %s AND state = 'pending'", ticket.pk)


def decisions_on(draft: Draft) -> list[Decision]:
    return sorted(fetch(Decision, "draft_id = %s", draft.pk), key=lambda each: each.pk)


def unresolved_deliveries(ticket: Ticket) -> list[Delivery]:
    """The one whose turn it is, and then any behind it. Each comes with its draft and decision."""
    if not ticket.draft_count:
        return []
    deliveries = fetch(Delivery, _UNRESOLVED, ticket.pk, joining=["draft", "decision"])
    for delivery in deliveries:
        delivery.ticket = ticket
    return sorted(deliveries, key=attrgetter("is_behind", "step"))


def unresolved_delivery(ticket: Ticket) -> Delivery | None:
    return next(iter(unresolved_deliveries(ticket)), None)


def unsent_delivery(ticket: Ticket) -> Delivery | None:
    """The first step that can still be stopped. An action before it may be running."""
    return next((each for each in unresolved_deliveries(ticket) if each.is_unsent), None)


def reply_in_flight(ticket: Ticket) -> Delivery | None:
    """A reply or an action that is on its way, or may have been."""
    return next((each for each in unresolved_deliveries(ticket) if each.state in IN_FLIGHT), None)


def has_begun_actions(ticket: Ticket) -> bool:
    """Whether the approved draft that stands has got as far as its first action."""
    begun = ticket.deliveries.filter(draft__ticket_revision=ticket.revision, state__in=[*IN_FLIGHT, State.SENT])
    return ticket.status == Status.DRAFTED and begun.exclude(action="").exists()


def closed_its_ticket(draft: Draft) -> bool:
    """Whether it was rejected as needing no reply, and nothing has happened to the ticket since."""
    ticket = draft.ticket
    is_last_word = ticket.status == Status.CLOSED and ticket.revision == draft.ticket_revision + 1
    is_rejected = draft.state == DraftState.REJECTED
    return is_last_word and is_rejected and draft.decisions.filter(reason=Reason.NO_REPLY_NEEDED).exists()


def done_elsewhere(draft: Draft) -> set[str]:
    """The keys of those of its actions that were done under another version."""
    keys = [each["key"] for each in draft.actions]
    done = Delivery.objects.filter(ticket_id=draft.ticket_id, action_key__in=keys, state=State.SENT)
    return set(done.exclude(draft_id=draft.pk).values_list("action_key", flat=True)) if keys else set()


def live_draft(ticket: Ticket) -> Draft | None:
    """The one that waits for a decision or, approved, to go out."""
    if ticket.status != Status.DRAFTED:
        return None
    pending = pending_draft(ticket)
    unsent = None if pending else unsent_delivery(ticket)
    return unsent.draft if unsent else pending


def needs_reply(ticket: Ticket) -> bool:
    """Whether the agent should draft. A ticket with a live draft is `drafted`, never `open`."""
    for_a_person = ticket.handed_over or ticket.attention in FOR_A_PERSON
    is_due = ticket.status == Status.OPEN and ticket.is_owed_a_reply and not ticket.snoozed_until
    return is_due and not for_a_person and not ticket.duplicate_of_id and not reply_in_flight(ticket)


def needing_reply() -> Q:
    """`needs_reply` as a filter, for lists. A test holds the two together."""
    in_flight = Delivery.objects.filter(ticket=OuterRef("pk"), state__in=IN_FLIGHT)
    for_a_person = Q(rejections__gte=MAX_REJECTIONS) | Q(attention__in=FOR_A_PERSON)
    is_owed_a_reply = ~Q(unanswered=[]) | Q(wants_follow_up=True)
    return (
        Q(status=Status.OPEN, snoozed_until=None, duplicate_of=None)
        & is_owed_a_reply
        & ~for_a_person
        & ~Q(Exists(in_flight))
    )


def feedback_for(ticket: Ticket) -> dict[str, Any] | None:
    """The last rejection or instruction since the customer wrote, with the ones before it."""
    if not ticket.is_owed_a_reply:
        return None
    said = [(each.created_at, feedback_of(each)) for each in _rejections(ticket)]
    for each in ticket.instructions:
        instruction = {"reason": REQUESTED, "note": each["note"], "draftId": None, "body": None}
        said.append((datetime.fromisoformat(each["at"]), instruction))
    if not said:
        return None
    *earlier, last = [feedback for _, feedback in sorted(said, key=itemgetter(0))]
    return last | {"earlier": [{"reason": each["reason"], "note": each["note"]} for each in earlier]}


def _rejections(ticket: Ticket) -> list[Decision]:
    if not ticket.draft_count:
        return []
    rejections = Decision.objects.filter(ticket=ticket, verdict=Verdict.REJECT, draft__owner=None)
    if not ticket.unanswered:  # Those of its follow-up.
        rejections = rejections.filter(created_at__gt=ticket.waiting_since)
    return list(rejections.filter(draft__answers__contains=messages_to_answer(ticket)[-1:]).select_related("draft"))


def feedback_of(rejection: Decision) -> dict[str, Any]:
    draft = rejection.draft
    feedback = {"reason": rejection.reason, "note": rejection.note, "draftId": str(draft.pk), "body": draft.body}
    return feedback | ({"actions": [each["summary"] for each in draft.actions]} if draft.actions else {})
