from django.db import migrations

THREE_MORE_MEASURES = [
    "UPDATE reports_tally SET sums = sums || '{0,0,0}'",
    """UPDATE reports_score SET "values" = "values" || '{0,0,0}'""",
]


class Migration(migrations.Migration):
    dependencies = [("reports", "0003_indexes_for_filters")]

    operations = [migrations.RunSQL(THREE_MORE_MEASURES)]
