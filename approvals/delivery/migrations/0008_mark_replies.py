from django.db import migrations

# In a migration of its own, because PostgreSQL alters no table whose changed keys it has yet to check.
EVERY_DELIVERY_IS_A_REPLY = "UPDATE delivery_delivery SET reply_of_id = draft_id"


class Migration(migrations.Migration):
    dependencies = [("delivery", "0007_actions")]

    operations = [migrations.RunSQL(EVERY_DELIVERY_IS_A_REPLY, migrations.RunSQL.noop)]
