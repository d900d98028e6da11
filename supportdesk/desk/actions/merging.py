"""A lead's word on who is who: merging two records of one person, and splitting a record of two."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from django.db import transaction
from django.db.models import Q

from approvals.models import Draft
from conversations.actions.handing_over import hand_over_facts, hand_over_keys
from conversations.actions.sessions import reattach, withdraw_claims
from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.errors import Conflict, Invalid
from supportdesk.core.lib.text import one_line
from supportdesk.core.tenants.access import Actor, Permission, one, save
from supportdesk.desk.actions.addresses import disown, redirecting
from supportdesk.desk.actions.duplicates import require_unjoined
from tickets.actions.customers import create_customer, lock_with_tickets, set_main
from tickets.identity import Identity, is_named_by
from tickets.models import Address, Customer, Kind, Message, Ticket
from tickets.people import held_addresses, id_is_taken, visible_customers


@transaction.atomic
def merge_customers(*, actor: Actor, keep_pk: int, merge_pk: int) -> Customer:
    """All that is the second record's becomes the first's, whose name and main addresses stay."""
    actor.require_whole_tenant(Permission.MERGE)
    if keep_pk == merge_pk:
        raise Invalid("That is this customer. Name the other record.")
    (kept, merged), tickets = lock_with_tickets(actor, [keep_pk, merge_pk])
    if kept.is_blocked != merged.is_blocked:
        raise Conflict("blocked", "One of the two is blocked as a sender of spam. Unblock that one first.")
    whole = Identity.of(kept).filled_from(Identity.of(merged))
    hand_over_keys(giver_pk=merged.pk, taker_pk=kept.pk)
    hand_over_facts(giver_pk=merged.pk, taker_pk=kept.pk)
    for model in (Message, Draft):
        model._default_manager.filter(owner=merged).update(owner=kept)
    with redirecting(actor, tickets):
        _merge_addresses(kept, merged)
        kept.legal_hold |= merged.legal_hold
        kept.maybe_joined |= merged.maybe_joined
        _empty(merged, into=kept)
        vars(kept).update(vars(whole))
        save(kept, by=actor)
        for ticket in tickets:
            ticket.customer = kept
    reattach(actor.tenant_id, Q(customer_ids__contains=[merged.pk]))
    audit.record(Event.CUSTOMERS_MERGED, actor=actor, target=kept, merged=merged.pk)
    return kept


def _merge_addresses(kept: Customer, merged: Customer) -> None:
    for address in merged.addresses.all():
        twin = kept.addresses.filter(key=address.key).first()
        if twin:
            twin.standing = min(twin.standing, address.standing)
            twin.save(update_fields=["standing"])
            address.delete()
    merged.addresses.update(customer=kept)


def _empty(merged: Customer, *, into: Customer) -> None:
    records = Customer.objects.filter(Q(pk=merged.pk) | Q(merged_into=merged))
    records.update(
        **vars(Identity()), words="", legal_hold=False, maybe_joined=False, is_blocked=False, merged_into=into
    )


@transaction.atomic
def split_customer(
    *,
    actor: Actor,
    customer_pk: int,
    ticket_pks: Collection[int],
    moved_pks: Collection[int],
    shared_pks: Collection[int] = (),
    name: str = "",
) -> Customer:
    """Make a new customer of these tickets and addresses. Both people keep the addresses that are `shared`."""
    actor.require_whole_tenant(Permission.MERGE)
    [old], tickets = lock_with_tickets(actor, [customer_pk])
    leaving = [ticket for ticket in tickets if ticket.pk in ticket_pks]
    taken = list(held_addresses().filter(customer=old, pk__in=[*moved_pks, *shared_pks]).order_by("standing", "pk"))
    moved = [address for address in taken if address.pk not in shared_pks]
    if len(leaving) != len(set(ticket_pks)) or len(taken) != len({*moved_pks, *shared_pks}):
        raise Conflict("changed", "This customer has changed since the page was opened. Look at them again.")
    if not leaving and not moved:
        raise Invalid("Choose the tickets or the addresses that are the other person's.")
    if any(address.kind == Kind.ID and address.pk in shared_pks for address in taken):
        raise Invalid("An id is one person's. Choose whose it is.")
    if any(address.kind == Kind.ID and id_is_taken(old, address.value) for address in taken):
        raise Conflict("exists", "Another customer now has an id that you chose. Leave that id here.")
    for ticket in leaving:
        require_unjoined(ticket, together_with=list(ticket_pks))
    left_behind = set(old.address_keys) - {address.key for address in taken}

    with redirecting(actor, tickets):
        disown(actor, old, [ticket for ticket in tickets if ticket not in leaving], moved)
        new = _customer_of(actor, taken, one_line(name, 200), legal_hold=old.legal_hold)
        for ticket in leaving:
            ticket.customer = new
            replace(Identity.given_on(ticket).without(left_behind), name=new.name).put_on(ticket)
    _leave_what_reached(old, leaving, left_behind)
    hand_over_keys(giver_pk=old.pk, taker_pk=new.pk, ticket_pks=ticket_pks)
    hand_over_facts(giver_pk=old.pk, taker_pk=new.pk, ticket_pks=ticket_pks)
    names = [*(address.value for address in moved), *(ticket.external_id for ticket in leaving)]
    withdraw_claims(old, names=names, ticket_pks=ticket_pks)
    if new.name == old.name:
        set_main(actor, old, replace(Identity.of(old), name=""))
    Customer.objects.filter(pk=old.pk).update(maybe_joined=False)
    audit.record(Event.CUSTOMER_SPLIT, actor=actor, target=old, into=new.pk, tickets=sorted(ticket_pks))
    audit.record(Event.CUSTOMER_SPLIT, actor=actor, target=new, out_of=old.pk)
    return new


def _customer_of(actor: Actor, addresses: Sequence[Address], name: str, *, legal_hold: bool) -> Customer:
    """The first address of each kind is their main one."""
    main = {address.kind: address.value for address in reversed(addresses)}
    customer = create_customer(actor, Identity(name=name, **main))
    for address in addresses:
        if address.value != main[address.kind]:
            same = {field: getattr(address, field) for field in ("tenant_id", "kind", "value", "key", "standing")}
            customer.addresses.create(**same)
    if legal_hold:
        customer.legal_hold = True
        save(customer, by=actor)
    return customer


def _leave_what_reached(old: Customer, tickets: Sequence[Ticket], keys: Collection[str]) -> None:
    """A reply that went to an address which only the first customer has was told to them, whomever it was meant for."""
    theirs = list(old.addresses.filter(key__in=keys).values_list("value", flat=True))
    handed_over = Draft.objects.filter(ticket__in=tickets, owner=None, steps__attempt_count__gt=0).distinct()
    for draft in handed_over:
        if is_named_by(draft.recipient, theirs):
            Draft.objects.filter(pk=draft.pk).update(owner=old)
            Message.objects.filter(delivery_id__in=draft.steps.values("pk")).update(owner=old)


@transaction.atomic
def confirm_one_person(*, actor: Actor, customer_pk: int) -> None:
    actor.require_whole_tenant(Permission.MERGE)
    customer = one(visible_customers(actor), pk=customer_pk)
    if Customer.objects.filter(pk=customer.pk, maybe_joined=True).update(maybe_joined=False):
        audit.record(Event.CUSTOMER_CONFIRMED, actor=actor, target=customer)
