"""Remembering, recalling and correcting facts. The ticket decides the customer, so nobody can ask about another."""

import heapq
from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from conversations.facts import embedding
from conversations.facts.rules import MAX_FACT, clean_fact, gist_of
from conversations.models import Fact, OverruledFact
from conversations.queries import facts_about, visible_facts
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.db import in_batches, lock_names
from supportdesk.core.lib.errors import Conflict, Unavailable
from supportdesk.core.lib.text import one_line
from supportdesk.core.lib.vault import keyed_ever
from supportdesk.core.tenants.access import Actor, Permission, one
from tickets.queries import access_ticket, lock_ticket

RECALLED = 5
MAX_PER_CUSTOMER = 5000
# A new fact scores this much more than an ancient one of the same similarity, and half of that after the half-life.
RECENCY = 0.05
HALF_LIFE = timedelta(days=180)


def _require_facts(actor: Actor) -> None:
    if not actor.tenant.facts:
        raise Conflict(
            "facts_off", f"Facts are off. Turn them on with `supportdesk tenant set {actor.tenant.slug} facts=on`."
        )


@transaction.atomic
def remember_fact(*, actor: Actor, ticket_id: str, text: str) -> tuple[Fact, bool]:
    """Returns it, and whether it is new. An equivalent one is refreshed, and keeps a person's wording."""
    ticket = lock_ticket(actor, need=Permission.REMEMBER, external_id=ticket_id)
    _require_facts(actor)
    text = clean_fact(text)
    theirs = Fact.objects.filter(customer_id=ticket.customer_id)
    lock_names(f"facts {ticket.customer_id}")
    known = theirs.filter(gist=gist_of(text), ticket__team=ticket.team_id).first()
    if not known and _is_overruled(ticket.customer_id, text):
        raise Conflict("fact_overruled", "A person has deleted or corrected this fact, and their decision stands.")
    if not known and theirs.count() >= MAX_PER_CUSTOMER:
        raise Conflict("too_many_facts", f"This customer has {MAX_PER_CUSTOMER:,} facts, which is the limit.")
    fact = known or Fact(tenant=actor.tenant, customer_id=ticket.customer_id)
    fact.ticket = ticket
    fact.author = actor.name
    _write(fact, fact.text if fact.corrected_by else text)
    audit.record(Event.FACT_REMEMBERED, actor=actor, target=fact, new=not known)
    return fact, not known


def _marks(gist: str) -> list[str]:
    return keyed_ever("fact", gist)


def _is_overruled(customer_pk: int, text: str) -> bool:
    return OverruledFact.objects.filter(customer_id=customer_pk, mark__in=_marks(gist_of(text))).exists()


def _write(fact: Fact, text: str) -> None:
    if text != fact.text:
        fact.text = text
        fact.gist = gist_of(text)
        fact.vector = b""
        fact.embedded_by = ""
    fact.confirmed_at = timezone.now()
    fact.save()


@transaction.atomic
def correct_fact(*, actor: Actor, fact_pk: int, text: str | None) -> None:
    """With no text, delete it. Either way, the agent can't store what it said again."""
    actor.require(Permission.REVIEW)
    ticket = lock_ticket(actor, need=Permission.REVIEW, pk=one(visible_facts(actor), pk=fact_pk).ticket_id)
    lock_names(f"facts {ticket.customer_id}")
    fact = one(visible_facts(actor), pk=fact_pk)
    OverruledFact.objects.create(
        tenant=actor.tenant, customer_id=fact.customer_id, ticket_id=fact.ticket_id, mark=_marks(fact.gist)[0]
    )
    audit.record(Event.FACT_DELETED if text is None else Event.FACT_CORRECTED, actor=actor, target=fact)
    if text is None:
        fact.delete()
    else:
        fact.corrected_by = actor.name
        _write(fact, clean_fact(text))


def recall_facts(*, actor: Actor, ticket_id: str, question: str) -> list[Fact]:
    """The five nearest in meaning or, with no question, the five newest. Newest first, so that the newer wins."""
    ticket = access_ticket(actor, need=Permission.READ, external_id=ticket_id)
    _require_facts(actor)
    facts = facts_about(actor, ticket.customer_id)
    question = one_line(question, MAX_FACT)
    if question and facts[RECALLED:].exists():
        _embed_stale(facts)
        pks, vectors, dates = zip(
            *facts.filter(embedded_by=settings.EMBEDDING_MODEL).values_list("pk", "vector", "confirmed_at"), strict=True
        )
        now = timezone.now()
        near = embedding.similarities(embedding.embed([question])[0], vectors)
        scores = (
            closeness + RECENCY * 0.5 ** ((now - at) / HALF_LIFE) for closeness, at in zip(near, dates, strict=True)
        )
        facts = facts.filter(pk__in=[pk for _, pk in heapq.nlargest(RECALLED, zip(scores, pks, strict=True))])
    return list(facts.select_related("ticket")[:RECALLED])


def _stale(facts: QuerySet[Fact]) -> QuerySet[Fact]:
    return facts.filter(Q(embedded_by__lt=settings.EMBEDDING_MODEL) | Q(embedded_by__gt=settings.EMBEDDING_MODEL))


def _embed_stale(facts: QuerySet[Fact]) -> None:
    """New and corrected facts, and all of them when the model has changed."""
    for batch in in_batches(_stale(facts).only("text"), 100):
        for fact, vector in zip(batch, embedding.embed([fact.text for fact in batch]), strict=True):
            Fact.objects.filter(pk=fact.pk, text=fact.text).update(vector=vector, embedded_by=settings.EMBEDDING_MODEL)


def embed_ahead() -> None:
    """Ahead of the recall that would otherwise have to."""
    pks = list(_stale(Fact.objects.filter(tenant__facts=True)).values_list("pk", flat=True)[:1000])
    if pks:
        with suppress(Unavailable):
            _embed_stale(Fact.objects.filter(pk__in=pks))
