"""Passing facts and conversation keys from one customer to another. The caller holds their tickets' locks."""

from collections.abc import Collection

from django.db.models import Exists, F, Max, OuterRef, Q

from conversations.models import Conversation, Fact, OverruledFact


def hand_over_facts(*, giver_pk: int, taker_pk: int, ticket_pks: Collection[int] | None = None) -> None:
    """Those learned on these tickets, or all. Of two that say the same to one team, the newer stays."""
    which = Q(customer_id=giver_pk) if ticket_pks is None else Q(customer_id=giver_pk, ticket_id__in=ticket_pks)
    OverruledFact.objects.filter(which).update(customer_id=taker_pk)
    if not Fact.objects.filter(which).update(customer_id=taker_pk):
        return
    seen = set()
    repeats = []
    newest_first = Fact.objects.filter(customer_id=taker_pk).order_by("-confirmed_at")
    for pk, *meaning in newest_first.values_list("pk", "gist", "ticket__team_id"):
        if tuple(meaning) in seen:
            repeats.append(pk)
        seen.add(tuple(meaning))
    Fact.objects.filter(pk__in=repeats).delete()


def hand_over_keys(*, giver_pk: int, taker_pk: int, ticket_pks: Collection[int] | None = None) -> None:
    """Where a ticket has had both customers, the keys of its present one stay the newest."""
    given = Conversation.objects.filter(customer_id=giver_pk)
    if ticket_pks is not None:
        given = given.filter(ticket__in=ticket_pks)
    had_both = Conversation.objects.filter(Exists(given.filter(ticket=OuterRef("ticket"))), customer_id=taker_pk)
    for ticket_pk, present_pk in set(had_both.values_list("ticket_id", "ticket__customer_id")):
        keys = Conversation.objects.filter(ticket_id=ticket_pk)
        last_epoch = keys.aggregate(last=Max("epoch"))["last"]
        newer_pk = taker_pk if present_pk == taker_pk else giver_pk
        keys.filter(customer_id=newer_pk).update(epoch=F("epoch") + last_epoch)
    given.update(customer_id=taker_pk)
