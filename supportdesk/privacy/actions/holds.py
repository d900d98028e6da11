from django.db import transaction

from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.errors import Conflict
from supportdesk.core.tenants.access import Actor, Permission, one, save
from supportdesk.core.tenants.models import Tenant
from supportdesk.desk.records import Record
from tickets.models import Customer
from tickets.people import visible_customers


@transaction.atomic
def set_legal_hold(*, actor: Actor, customer_pk: int, held: bool) -> None:
    actor.require_whole_tenant(Permission.ERASE)
    customer = one(visible_customers(actor).select_for_update(no_key=True), pk=customer_pk)
    if customer.legal_hold != held:
        customer.legal_hold = held
        save(customer, by=actor)
        audit.record(Event.HOLD_PLACED if held else Event.HOLD_LIFTED, actor=actor, target=customer)


def held_customers(tenant_id: int) -> list[int]:
    return list(Customer.objects.filter(tenant_id=tenant_id, legal_hold=True).values_list("pk", flat=True))


def held_record(tenant_id: int) -> Record:
    """All that a hold on a customer keeps."""
    return Record(tenant_id, held_customers(tenant_id))


def require_no_hold(tenant_id: int, customer_pk: int | None = None) -> None:
    if Tenant.objects.filter(pk=tenant_id, legal_hold=True).exists():
        raise Conflict("legal_hold", "The whole tenant is under a legal hold, so nothing can be erased or purged.")
    if customer_pk in held_customers(tenant_id):
        raise Conflict("legal_hold", "This customer is under a legal hold. Lift it first.")
