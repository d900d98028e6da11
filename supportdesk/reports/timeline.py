"""A customer across tickets and channels, with what was delivered, what wasn't, and what the agent only remembers."""

from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from operator import attrgetter, itemgetter
from typing import Any
from uuid import UUID

from django.db.models import OuterRef, Q, QuerySet, Subquery, prefetch_related_objects
from django.db.models.functions import Coalesce

from approvals.delivery.models import Delivery
from approvals.delivery.rules import DISTINCTIVE
from approvals.models import Draft
from conversations.models import Role, Session
from conversations.queries import visible_sessions
from supportdesk.core.admin.filters import within
from supportdesk.core.tenants.access import Actor
from supportdesk.desk.records import Record
from supportdesk.reports.outcomes import Outcome, comparable, drafts_by_text, having, outcome_of
from tickets.models import Author, Customer, Message

PAGE = 100
SESSIONS = 10
TURNS_READ = 200
TURNS_SHOWN = 20


@dataclass(frozen=True)
class Timeline:
    actor: Actor
    customer: Customer
    since: date | None = None
    until: date | None = None
    only_delivered: bool = False

    @cached_property
    def record(self) -> Record:
        return Record(self.actor.tenant_id, [self.customer.pk])

    @property
    def drafts(self) -> QuerySet[Draft]:
        return self.actor.scoped(self.record.drafts(), team="ticket__team_id")

    @property
    def messages(self) -> QuerySet[Message]:
        """Our own replies are shown from their deliveries. An action that was done is shown at its own time too."""
        messages = self.actor.scoped(self.record.messages(), team="ticket__team_id")
        return messages.filter(Q(delivery_id=None) | Q(author=Author.NOTE))

    def page(self, number: int) -> tuple[list[dict[str, Any]], bool]:
        """Oldest first, and whether there is a later page."""
        drafts = self.drafts.annotate(at=Coalesce("delivery__claimed_at", "created_at"))
        drafts = drafts.filter(within("at", self.since, self.until))
        messages = self.messages.filter(within("position", self.since, self.until))
        if self.only_delivered:
            drafts = drafts.filter(having(Outcome.DELIVERED) | having(Outcome.HANDED))
            messages = messages.filter(Q(author=Author.AGENT) | Q(delivery_id__isnull=False))
        wanted = number * PAGE + 1
        order: list[Any] = list(messages.order_by("position", "pk").values_list("position", "pk")[:wanted])
        order += drafts.order_by("at", "pk").values_list("at", "pk")[:wanted]
        order = sorted(order, key=itemgetter(0))[(number - 1) * PAGE :]
        return self._entries(order[:PAGE]), len(order) > PAGE

    def _entries(self, order: list[tuple[datetime, int | UUID]]) -> list[dict[str, Any]]:
        drafts = Draft.objects.select_related("ticket", "delivery").prefetch_related("decisions", "delivery__attempts")
        found: dict[int | UUID, dict[str, Any]] = {}
        for draft in drafts.filter(pk__in=[pk for _, pk in order if isinstance(pk, UUID)]):
            found[draft.pk] = {"draft": draft, "outcome": outcome_of(draft), "ticket": draft.ticket}
        state = Delivery.objects.filter(pk=OuterRef("delivery_id")).values("state")
        messages = Message.objects.select_related("ticket__customer").annotate(delivery_state=Subquery(state))
        for message in messages.filter(pk__in=[pk for _, pk in order if isinstance(pk, int)]):
            found[message.pk] = {"message": message, "ticket": message.ticket}
        return [found[pk] | {"at": at} for at, pk in order if pk in found]

    def memory(self) -> list[dict[str, Any]]:
        """Each session's latest turns that match no draft and no message. Undated ones can't be ruled out by a date."""
        if self.only_delivered:
            return []
        theirs, doubtful = self.record.memory(among=visible_sessions(self.actor))
        latest = sorted([*theirs, *doubtful], key=attrgetter("last_at"), reverse=True)[:SESSIONS]
        if not latest:
            return []
        prefetch_related_objects(latest, "ticket", "source")
        drafted = drafts_by_text(self.drafts)
        said = [comparable(body) for body in self.messages.order_by("-position").values_list("body", flat=True)[:200]]
        return [
            {
                "session": each,
                "is_doubtful": each in doubtful,
                "turns": self._unmatched(each, drafted, said) if each in theirs else [],
            }
            for each in latest
        ]

    def _unmatched(self, session: Session, drafted: dict[str, list[Draft]], said: list[str]) -> list[Any]:
        in_range = within("at", self.since, self.until) | (within("at", self.since, None) & Q(is_dated=False))
        if not (self.since or self.until):
            in_range = Q()
        turns = session.turns.filter(in_range, role__in=[Role.HUMAN, Role.AI]).exclude(text="").defer("raw")

        def is_matched(role: str, text: str) -> bool:
            return (
                text in drafted
                if role == Role.AI
                else any(body == text or (len(body) > DISTINCTIVE and body in text) for body in said)
            )

        latest = turns.order_by("-position")[:TURNS_READ]
        return [turn for turn in latest if not is_matched(turn.role, comparable(turn.text))][:TURNS_SHOWN][::-1]
