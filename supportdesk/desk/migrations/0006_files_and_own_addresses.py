from email.utils import parseaddr
from importlib import import_module

from django.db import migrations

same_tenant = import_module("supportdesk.desk.migrations.0004_tenant_is_the_tickets").same_tenant
# Most files are compressed already, and a piece of an uncompressed one is read without the rest.
UNCOMPRESSED = "ALTER TABLE tickets_file ALTER COLUMN data SET STORAGE EXTERNAL"


def fill_own_addresses(apps, schema_editor):
    """From the addresses that the tenant's channels send from."""
    channels = apps.get_model("delivery", "Channel").objects.exclude(from_address="")
    for tenant in apps.get_model("tenants", "Tenant").objects.all():
        senders = channels.filter(tenant=tenant).values_list("from_address", flat=True)
        parts = [parseaddr(sender)[1].lower().rpartition("@") for sender in senders]
        tenant.own_addresses = sorted({f"{local.partition('+')[0]}@{domain}" for local, at, domain in parts if at})
        tenant.save(update_fields=["own_addresses"])


class Migration(migrations.Migration):
    dependencies = [
        ("desk", "0005_wait_is_its_tickets"),
        ("tenants", "0007_mail_and_files"),
        ("tickets", "0008_mail_and_files"),
        ("delivery", "0006_mail_and_files"),
    ]

    operations = [
        same_tenant("tickets_file", "ticket"),
        migrations.RunSQL(UNCOMPRESSED, migrations.RunSQL.noop),
        migrations.RunPython(fill_own_addresses, migrations.RunPython.noop),
    ]
