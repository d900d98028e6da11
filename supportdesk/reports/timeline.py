"""A customer across tickets and channels, with what was delivered, what wasn't, and what the agent only remembers."""

from dataclasses import dataclass
from datetime import date, datetime
from operator import itemgetter
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce

from approvals.delivery.rules import DISTINCTIVE
from approvals.models import Draft
from approvals.queries import visible_drafts
from conversations.models import Role, Session
from conversations.queries import visible_sessions
from supportdesk.core.tenants.access import Actor
from supportdesk.core.tenants.forms import within
from supportdesk.reports.outcomes import Outcome, comparable, drafts_by_text, having, outcome_of
from tickets.models import Customer, Message
from tickets.queries import visible_tickets

PAGE = 100
SESSIONS, TURNS_READ, TURNS_SHOWN = 10, 200, 20


@dataclass(frozen=True)
class Timeline:
    actor: Actor
    customer: Customer
    since: date | None = None
    until: date | None = None
    only_delivered: bool = False

    @property
    def drafts(self) -> QuerySet[Draft]:
        return visible_drafts(self.actor).filter(ticket__customer=self.customer)

    @property
    def messages(self) -> QuerySet[Message]:
        """Our own replies are shown from their deliveries."""
        tickets = visible_tickets(self.actor).filter(customer=self.customer)
        return Message.objects.filter(ticket__in=tickets, delivery_id=None)

    def page(self, number: int) -> tuple[list[dict[str, Any]], bool]:
        """Oldest first, and whether there is a later page."""
        drafts = self.drafts.annotate(at=Coalesce("delivery__claimed_at", "created_at"))
        drafts = drafts.filter(within("at", self.since, self.until))
        messages = self.messages.filter(within("position", self.since, self.until))
        if self.only_delivered:
            drafts, messages = drafts.filter(having(Outcome.DELIVERED)), messages.none()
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
        for message in Message.objects.select_related("ticket__customer").filter(
            pk__in=[pk for _, pk in order if isinstance(pk, int)]
        ):
            found[message.pk] = {"message": message, "ticket": message.ticket}
        return [found[pk] | {"at": at} for at, pk in order if pk in found]

    def memory(self) -> list[dict[str, Any]]:
        """Each session's latest turns that match no draft and no message. Undated ones can't be ruled out by a date."""
        sessions = visible_sessions(self.actor).filter(customer_ids__contains=[self.customer.pk]).order_by("-last_at")
        if self.only_delivered or not (latest := list(sessions.select_related("ticket", "source")[:SESSIONS])):
            return []
        drafted = drafts_by_text(self.drafts)
        said = [comparable(body) for body in self.messages.order_by("-position").values_list("body", flat=True)[:200]]
        return [{"session": each, "turns": self._unmatched(each, drafted, said)} for each in latest]

    def _unmatched(self, session: Session, drafted: dict[str, list[Draft]], said: list[str]) -> list[Any]:
        if session.is_shared or session.customer_id != self.customer.pk:
            return []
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
