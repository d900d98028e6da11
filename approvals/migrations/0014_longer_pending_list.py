import django.contrib.postgres.indexes
from django.db import migrations


class Migration(migrations.Migration):

    dependencies = [
        ('approvals', '0013_first_approvals'),
    ]

    operations = [
        # In place, since building it anew takes minutes.
        migrations.RunSQL(
            "ALTER INDEX draft_words SET (gin_pending_list_limit = 4096)",
            "ALTER INDEX draft_words SET (gin_pending_list_limit = 512)",
            state_operations=[
                migrations.RemoveIndex(
                    model_name='draft',
                    name='draft_words',
                ),
                migrations.AddIndex(
                    model_name='draft',
                    index=django.contrib.postgres.indexes.GinIndex(fields=['words'], gin_pending_list_limit=4096, name='draft_words'),
                ),
            ],
        ),
    ]
