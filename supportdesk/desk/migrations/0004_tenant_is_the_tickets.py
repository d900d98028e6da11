"""PostgreSQL checks that a row's tenant is its ticket's, and a ticket's its customer's. Django has no key of two columns."""

from django.db import migrations

OF_A_TICKET = (
    "tickets_message",
    "approvals_draft",
    "approvals_decision",
    "delivery_delivery",
    "conversations_conversation",
    "conversations_session",
    "conversations_fact",
)
OF_A_CUSTOMER = ("tickets_ticket", "tickets_address")


def same_tenant(table, parent):
    name = f"{table}_tenant_is_{parent}s"
    key = f"FOREIGN KEY (tenant_id, {parent}_id) REFERENCES tickets_{parent} (tenant_id, id)"
    return migrations.RunSQL(
        f"ALTER TABLE {table} ADD CONSTRAINT {name} {key} DEFERRABLE INITIALLY DEFERRED",
        f"ALTER TABLE {table} DROP CONSTRAINT {name}",
    )


class Migration(migrations.Migration):
    dependencies = [("desk", "0003_fill_addresses_and_owners"), ("tickets", "0006_check_tenant_keys")]

    operations = [
        *(same_tenant(table, "ticket") for table in OF_A_TICKET),
        *(same_tenant(table, "customer") for table in OF_A_CUSTOMER),
    ]
