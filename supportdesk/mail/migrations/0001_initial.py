import django.contrib.postgres.fields
import django.db.models.deletion
import django.utils.timezone
import simple_history.models
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('tenants', '0007_mail_and_files'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='HistoricalInbox',
            fields=[
                ('id', models.BigIntegerField(auto_created=True, blank=True, db_index=True, verbose_name='ID')),
                ('name', models.CharField(max_length=100, verbose_name='name')),
                ('origin', models.CharField(max_length=300, verbose_name='address')),
                ('allow_private', models.BooleanField(default=False, verbose_name='private address allowed')),
                ('paused', models.BooleanField(default=False, verbose_name='paused')),
                ('channel', models.CharField(default='email', help_text='Its tickets are answered through this one.', max_length=100, verbose_name='channel')),
                ('history_change_reason', models.TextField(null=True)),
                ('history_id', models.AutoField(primary_key=True, serialize=False)),
                ('history_date', models.DateTimeField()),
                ('history_type', models.CharField(choices=[('+', 'Created'), ('~', 'Changed'), ('-', 'Deleted')], max_length=1)),
                ('history_user', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('team', models.ForeignKey(blank=True, db_constraint=False, db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='tenants.team', verbose_name='team')),
                ('tenant', models.ForeignKey(blank=True, db_constraint=False, db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='tenants.tenant')),
            ],
            options={
                'verbose_name': 'historical inbox',
                'verbose_name_plural': 'historical inboxes',
                'ordering': ('-history_date', '-history_id'),
                'get_latest_by': ('history_date', 'history_id'),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name='Inbox',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100, verbose_name='name')),
                ('origin', models.CharField(max_length=300, verbose_name='address')),
                ('encrypted_url', models.TextField()),
                ('allow_private', models.BooleanField(default=False, verbose_name='private address allowed')),
                ('paused', models.BooleanField(default=False, verbose_name='paused')),
                ('channel', models.CharField(default='email', help_text='Its tickets are answered through this one.', max_length=100, verbose_name='channel')),
                ('encrypted_oauth', models.TextField(blank=True)),
                ('begins_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('restored_at', models.DateTimeField(null=True)),
                ('uid_validity', models.BigIntegerField(null=True)),
                ('last_uid', models.BigIntegerField(default=0)),
                ('backlog', django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), default=list, size=None)),
                ('read_at', models.DateTimeField(null=True, verbose_name='last read')),
                ('taken', models.PositiveBigIntegerField(default=0, verbose_name='mails')),
                ('due_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('down_since', models.DateTimeField(null=True)),
                ('trouble', models.TextField(blank=True)),
                ('team', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tenants.team', verbose_name='team')),
                ('tenant', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tenants.tenant')),
            ],
            options={
                'verbose_name': 'inbox',
                'verbose_name_plural': 'inboxes',
                'constraints': [models.UniqueConstraint(fields=('tenant', 'name'), name='one_inbox_per_name')],
            },
        ),
    ]
