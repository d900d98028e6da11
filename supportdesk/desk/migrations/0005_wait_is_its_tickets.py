from importlib import import_module

from django.db import migrations

same_tenant = import_module("supportdesk.desk.migrations.0004_tenant_is_the_tickets").same_tenant


class Migration(migrations.Migration):
    dependencies = [("desk", "0004_tenant_is_the_tickets"), ("approvals", "0007_waits_and_follow_ups")]

    operations = [same_tenant("approvals_wait", "ticket")]
