import django.contrib.postgres.fields
import django.core.validators
import django.db.models.deletion
import django.utils.timezone
import simple_history.models
import uuid
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('tenants', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Endpoint',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100, verbose_name='name')),
                ('origin', models.CharField(max_length=300, verbose_name='address')),
                ('encrypted_url', models.TextField()),
                ('allow_private', models.BooleanField(default=False, verbose_name='private address allowed')),
                ('paused', models.BooleanField(default=False, verbose_name='paused')),
                ('encrypted_signing_secret', models.TextField(blank=True)),
                ('encrypted_header_token', models.TextField(blank=True)),
                ('timeout', models.FloatField(blank=True, help_text="In seconds. Left empty it is 30, and 600 for a mail server's final answer.", null=True, validators=[django.core.validators.MinValueValidator(0.1), django.core.validators.MaxValueValidator(600)], verbose_name='timeout')),
                ('kinds', django.contrib.postgres.fields.ArrayField(base_field=models.CharField(choices=[('draft.approved', 'Draft approved'), ('draft.rejected', 'Draft rejected'), ('draft.superseded', 'Draft superseded'), ('ticket.needs_draft', 'Ticket needs a draft'), ('ticket.closed', 'Ticket closed'), ('delivery.sent', 'Delivery sent'), ('delivery.failed', 'Delivery failed or bounced'), ('delivery.unknown', 'Delivery unknown')], max_length=30), size=None, verbose_name='events')),
                ('tenant', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tenants.tenant')),
            ],
            options={
                'verbose_name': 'event endpoint',
            },
        ),
        migrations.CreateModel(
            name='HistoricalEndpoint',
            fields=[
                ('id', models.BigIntegerField(auto_created=True, blank=True, db_index=True, verbose_name='ID')),
                ('name', models.CharField(max_length=100, verbose_name='name')),
                ('origin', models.CharField(max_length=300, verbose_name='address')),
                ('allow_private', models.BooleanField(default=False, verbose_name='private address allowed')),
                ('paused', models.BooleanField(default=False, verbose_name='paused')),
                ('timeout', models.FloatField(blank=True, help_text="In seconds. Left empty it is 30, and 600 for a mail server's final answer.", null=True, validators=[django.core.validators.MinValueValidator(0.1), django.core.validators.MaxValueValidator(600)], verbose_name='timeout')),
                ('kinds', django.contrib.postgres.fields.ArrayField(base_field=models.CharField(choices=[('draft.approved', 'Draft approved'), ('draft.rejected', 'Draft rejected'), ('draft.superseded', 'Draft superseded'), ('ticket.needs_draft', 'Ticket needs a draft'), ('ticket.closed', 'Ticket closed'), ('delivery.sent', 'Delivery sent'), ('delivery.failed', 'Delivery failed or bounced'), ('delivery.unknown', 'Delivery unknown')], max_length=30), size=None, verbose_name='events')),
                ('history_change_reason', models.TextField(null=True)),
                ('history_id', models.AutoField(primary_key=True, serialize=False)),
                ('history_date', models.DateTimeField(db_index=True)),
                ('history_type', models.CharField(choices=[('+', 'Created'), ('~', 'Changed'), ('-', 'Deleted')], max_length=1)),
                ('history_user', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('tenant', models.ForeignKey(blank=True, db_constraint=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='tenants.tenant')),
            ],
            options={
                'verbose_name': 'historical event endpoint',
                'verbose_name_plural': 'historical event endpoints',
                'ordering': ('-history_date', '-history_id'),
                'get_latest_by': ('history_date', 'history_id'),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name='OutgoingEvent',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ('ticket_id', models.BigIntegerField(db_index=True)),
                ('kind', models.CharField(choices=[('draft.approved', 'Draft approved'), ('draft.rejected', 'Draft rejected'), ('draft.superseded', 'Draft superseded'), ('ticket.needs_draft', 'Ticket needs a draft'), ('ticket.closed', 'Ticket closed'), ('delivery.sent', 'Delivery sent'), ('delivery.failed', 'Delivery failed or bounced'), ('delivery.unknown', 'Delivery unknown')], max_length=30, verbose_name='event')),
                ('data', models.JSONField()),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, verbose_name='time')),
                ('state', models.CharField(choices=[('waiting', 'Waiting'), ('delivered', 'Delivered'), ('failed', 'Failed')], default='waiting', max_length=10, verbose_name='state')),
                ('due_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('attempts', models.PositiveIntegerField(default=0, verbose_name='attempts')),
                ('last_answer', models.TextField(blank=True, verbose_name='last answer')),
                ('endpoint', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='webhooks.endpoint')),
                ('tenant', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tenants.tenant')),
            ],
            options={
                'verbose_name': 'event',
            },
        ),
        migrations.AddConstraint(
            model_name='endpoint',
            constraint=models.UniqueConstraint(fields=('tenant', 'name'), name='one_endpoint_per_name'),
        ),
        migrations.AddIndex(
            model_name='outgoingevent',
            index=models.Index(condition=models.Q(('state', 'waiting')), fields=['endpoint', 'due_at'], name='event_due'),
        ),
        migrations.AddIndex(
            model_name='outgoingevent',
            index=models.Index(fields=['tenant', '-created_at'], name='event_newest'),
        ),
    ]
