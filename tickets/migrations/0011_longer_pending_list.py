import django.contrib.postgres.indexes
from django.db import migrations


class Migration(migrations.Migration):

    dependencies = [
        ('tickets', '0010_indexes_for_lists'),
    ]

    operations = [
        # In place, since building it anew takes minutes.
        migrations.RunSQL(
            "ALTER INDEX message_words SET (gin_pending_list_limit = 4096)",
            "ALTER INDEX message_words SET (gin_pending_list_limit = 512)",
            state_operations=[
                migrations.RemoveIndex(
                    model_name='message',
                    name='message_words',
                ),
                migrations.AddIndex(
                    model_name='message',
                    index=django.contrib.postgres.indexes.GinIndex(fields=['words'], gin_pending_list_limit=4096, name='message_words'),
                ),
            ],
        ),
    ]
