import django.contrib.postgres.fields
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('tenants', '0006_n8n_address'),
    ]

    operations = [
        migrations.AddField(
            model_name='historicaltenant',
            name='own_addresses',
            field=django.contrib.postgres.fields.ArrayField(base_field=models.CharField(max_length=254), blank=True, db_default=[], default=list, help_text="One on each line, with your aliases and groups. None of them is ever taken for a customer's.", size=None, verbose_name='your mail addresses'),
        ),
        migrations.AddField(
            model_name='tenant',
            name='own_addresses',
            field=django.contrib.postgres.fields.ArrayField(base_field=models.CharField(max_length=254), blank=True, db_default=[], default=list, help_text="One on each line, with your aliases and groups. None of them is ever taken for a customer's.", size=None, verbose_name='your mail addresses'),
        ),
    ]
