import conversations.models
import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.db.models.deletion
import django.utils.timezone
import simple_history.models
import supportdesk.core.lib.words
import tickets.models
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('tenants', '0001_initial'),
        ('tickets', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='HistoricalSource',
            fields=[
                ('id', models.BigIntegerField(auto_created=True, blank=True, db_index=True, verbose_name='ID')),
                ('name', models.CharField(max_length=100, verbose_name='name')),
                ('origin', models.CharField(max_length=300, verbose_name='address')),
                ('allow_private', models.BooleanField(default=False, verbose_name='private address allowed')),
                ('paused', models.BooleanField(default=False, verbose_name='paused')),
                ('kind', models.CharField(choices=[('postgres', 'Postgres Chat Memory'), ('redis', 'Redis Chat Memory'), ('pgvector', 'PGVector or Supabase vector table, for erasure only')], max_length=10, verbose_name='kind')),
                ('table', models.CharField(blank=True, help_text="As table or schema.table, if it isn't n8n's default. For Redis, a pattern of keys to read.", max_length=200, verbose_name='table')),
                ('metadata_key', models.CharField(blank=True, help_text="For a vector table: the key whose value is the customer's id, email or phone, such as customerId.", max_length=100, verbose_name='metadata key')),
                ('removed_at', models.DateTimeField(null=True)),
                ('history_change_reason', models.TextField(null=True)),
                ('history_id', models.AutoField(primary_key=True, serialize=False)),
                ('history_date', models.DateTimeField(db_index=True)),
                ('history_type', models.CharField(choices=[('+', 'Created'), ('~', 'Changed'), ('-', 'Deleted')], max_length=1)),
                ('history_user', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('tenant', models.ForeignKey(blank=True, db_constraint=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='tenants.tenant')),
            ],
            options={
                'verbose_name': 'historical memory source',
                'verbose_name_plural': 'historical memory sources',
                'ordering': ('-history_date', '-history_id'),
                'get_latest_by': ('history_date', 'history_id'),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name='Source',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100, verbose_name='name')),
                ('origin', models.CharField(max_length=300, verbose_name='address')),
                ('encrypted_url', models.TextField()),
                ('allow_private', models.BooleanField(default=False, verbose_name='private address allowed')),
                ('paused', models.BooleanField(default=False, verbose_name='paused')),
                ('kind', models.CharField(choices=[('postgres', 'Postgres Chat Memory'), ('redis', 'Redis Chat Memory'), ('pgvector', 'PGVector or Supabase vector table, for erasure only')], max_length=10, verbose_name='kind')),
                ('table', models.CharField(blank=True, help_text="As table or schema.table, if it isn't n8n's default. For Redis, a pattern of keys to read.", max_length=200, verbose_name='table')),
                ('metadata_key', models.CharField(blank=True, help_text="For a vector table: the key whose value is the customer's id, email or phone, such as customerId.", max_length=100, verbose_name='metadata key')),
                ('removed_at', models.DateTimeField(null=True)),
                ('salt', models.CharField(default=tickets.models.new_salt, max_length=32)),
                ('due_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('synced_at', models.DateTimeField(null=True, verbose_name='last sync')),
                ('verified_at', models.DateTimeField(null=True)),
                ('error', models.TextField(blank=True)),
                ('pass_began_at', models.DateTimeField(null=True)),
                ('pass_is_full', models.BooleanField(default=False)),
                ('cursor', models.DecimalField(decimal_places=0, default=0, max_digits=20)),
                ('high_water', models.BigIntegerField(default=0)),
                ('progress', models.PositiveSmallIntegerField(default=0)),
                ('traits', models.JSONField(default=dict)),
                ('tenant', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tenants.tenant')),
            ],
            options={
                'verbose_name': 'memory source',
            },
        ),
        migrations.CreateModel(
            name='Session',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.TextField(verbose_name='session id')),
                ('key', models.TextField()),
                ('attached', models.CharField(blank=True, choices=[('key', 'by our key'), ('identity', "by the customer's id, email or phone"), ('person', 'by a lead')], max_length=10)),
                ('mentions', django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), default=list, size=None)),
                ('customer_ids', django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), default=list, size=None)),
                ('turn_count', models.PositiveIntegerField(default=0, verbose_name='rows')),
                ('human_count', models.PositiveIntegerField(default=0)),
                ('last_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('shift', models.BigIntegerField(default=0)),
                ('last_position', models.BigIntegerField(default=0)),
                ('lost_rows_at', models.DateTimeField(null=True)),
                ('mark', models.BigIntegerField(null=True)),
                ('customer', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tickets.customer')),
                ('tenant', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tenants.tenant')),
                ('ticket', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tickets.ticket')),
                ('source', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='conversations.source')),
            ],
            options={
                'verbose_name': 'conversation',
            },
        ),
        migrations.CreateModel(
            name='Turn',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('position', models.BigIntegerField()),
                ('row_id', models.BigIntegerField(null=True)),
                ('checksum', models.BigIntegerField()),
                ('role', models.CharField(choices=[('human', 'Human'), ('ai', 'Ai'), ('tool', 'Tool'), ('system', 'System')], max_length=10)),
                ('text', models.TextField(blank=True)),
                ('raw', models.TextField(blank=True)),
                ('words', supportdesk.core.lib.words.WordsField()),
                ('at', models.DateTimeField()),
                ('is_dated', models.BooleanField()),
                ('removed_at', models.DateTimeField(null=True)),
                ('is_left_behind', models.BooleanField(db_default=False)),
                ('session', models.ForeignKey(db_constraint=False, db_index=False, on_delete=django.db.models.deletion.DO_NOTHING, related_name='turns', to='conversations.session')),
                ('source', models.ForeignKey(db_constraint=False, db_index=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='conversations.source')),
                ('tenant', models.ForeignKey(db_constraint=False, db_index=False, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='tenants.tenant')),
            ],
        ),
        migrations.CreateModel(
            name='Conversation',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('principal', models.CharField(blank=True, max_length=200)),
                ('channel', models.CharField(max_length=100)),
                ('epoch', models.PositiveIntegerField(default=1)),
                ('key', models.CharField(default=conversations.models.new_key, max_length=74)),
                ('is_link', models.BooleanField(default=False)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('customer', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tickets.customer')),
                ('tenant', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tenants.tenant')),
                ('ticket', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tickets.ticket')),
            ],
            options={
                'verbose_name': 'conversation',
                'indexes': [models.Index(fields=['key'], name='conversation_by_key')],
                'constraints': [models.UniqueConstraint(fields=('ticket', 'customer', 'principal', 'channel', 'epoch'), name='one_key_per_epoch')],
            },
        ),
        migrations.CreateModel(
            name='Fact',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('text', models.TextField(verbose_name='fact')),
                ('gist', models.TextField()),
                ('author', models.CharField(max_length=254)),
                ('corrected_by', models.CharField(blank=True, max_length=254)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('confirmed_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('vector', models.BinaryField(default=b'')),
                ('embedded_by', models.CharField(blank=True, max_length=200)),
                ('customer', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tickets.customer')),
                ('tenant', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tenants.tenant')),
                ('ticket', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tickets.ticket')),
            ],
            options={
                'verbose_name': 'fact',
                'indexes': [models.Index(fields=['embedded_by'], name='fact_by_model')],
            },
        ),
        migrations.CreateModel(
            name='Forgotten',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('mark', models.BigIntegerField()),
                ('is_name', models.BooleanField()),
                ('source_id', models.BigIntegerField(null=True)),
                ('erasure_id', models.BigIntegerField(null=True)),
                ('until', models.DateTimeField(null=True)),
                ('tenant', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tenants.tenant')),
            ],
            options={
                'indexes': [models.Index(fields=['tenant', 'mark'], name='forgotten_by_mark')],
            },
        ),
        migrations.AddConstraint(
            model_name='source',
            constraint=models.UniqueConstraint(condition=models.Q(('removed_at', None)), fields=('tenant', 'name'), name='one_source_per_name'),
        ),
        migrations.AddIndex(
            model_name='session',
            index=models.Index(fields=['tenant', 'key'], name='session_by_key'),
        ),
        migrations.AddIndex(
            model_name='session',
            index=models.Index(fields=['tenant', '-last_at', '-id'], name='session_newest'),
        ),
        migrations.AddIndex(
            model_name='session',
            index=django.contrib.postgres.indexes.GinIndex(fields=['customer_ids'], name='session_of_customers'),
        ),
        migrations.AddIndex(
            model_name='session',
            index=models.Index(condition=models.Q(('customer_ids__len__gt', 1)), fields=['tenant'], name='session_shared'),
        ),
        migrations.AddConstraint(
            model_name='session',
            constraint=models.UniqueConstraint(fields=('tenant', 'source', 'name'), name='one_session_per_name', nulls_distinct=False),
        ),
        migrations.AddIndex(
            model_name='turn',
            index=models.Index(fields=['session', 'position', 'id'], name='turn_in_order'),
        ),
        migrations.AddIndex(
            model_name='turn',
            index=models.Index(fields=['tenant', 'at'], name='turn_newest'),
        ),
        migrations.AddIndex(
            model_name='turn',
            index=models.Index(condition=models.Q(('removed_at', None), ('source__isnull', False)), fields=['source', 'row_id'], include=('checksum',), name='turn_live'),
        ),
        migrations.AddIndex(
            model_name='turn',
            index=django.contrib.postgres.indexes.GinIndex(fields=['words'], gin_pending_list_limit=4096, name='turn_words'),
        ),
    ]
