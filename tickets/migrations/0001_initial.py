import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.db.models.deletion
import django.db.models.functions.text
import django.utils.timezone
import pgtrigger.compiler
import pgtrigger.migrations
import simple_history.models
import supportdesk.core.lib.words
import tickets.models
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
            name='Customer',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('external_id', models.CharField(blank=True, max_length=200, verbose_name='customer id')),
                ('email', models.CharField(blank=True, max_length=254, verbose_name='email')),
                ('phone', models.CharField(blank=True, max_length=64, verbose_name='phone')),
                ('name', models.CharField(blank=True, max_length=200, verbose_name='name')),
                ('legal_hold', models.BooleanField(default=False, verbose_name='legal hold')),
                ('erased_at', models.DateTimeField(null=True)),
                ('words', supportdesk.core.lib.words.WordsField(default='')),
                ('tenant', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tenants.tenant')),
            ],
            options={
                'verbose_name': 'customer',
            },
        ),
        migrations.CreateModel(
            name='HistoricalCustomer',
            fields=[
                ('id', models.BigIntegerField(auto_created=True, blank=True, db_index=True, verbose_name='ID')),
                ('external_id', models.CharField(blank=True, max_length=200, verbose_name='customer id')),
                ('email', models.CharField(blank=True, max_length=254, verbose_name='email')),
                ('phone', models.CharField(blank=True, max_length=64, verbose_name='phone')),
                ('name', models.CharField(blank=True, max_length=200, verbose_name='name')),
                ('legal_hold', models.BooleanField(default=False, verbose_name='legal hold')),
                ('history_change_reason', models.TextField(null=True)),
                ('history_id', models.AutoField(primary_key=True, serialize=False)),
                ('history_date', models.DateTimeField(db_index=True)),
                ('history_type', models.CharField(choices=[('+', 'Created'), ('~', 'Changed'), ('-', 'Deleted')], max_length=1)),
                ('history_user', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('tenant', models.ForeignKey(blank=True, db_constraint=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='tenants.tenant')),
            ],
            options={
                'verbose_name': 'historical customer',
                'verbose_name_plural': 'historical customers',
                'ordering': ('-history_date', '-history_id'),
                'get_latest_by': ('history_date', 'history_id'),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name='HistoricalTicket',
            fields=[
                ('id', models.BigIntegerField(auto_created=True, blank=True, db_index=True, verbose_name='ID')),
                ('external_id', models.CharField(max_length=200, verbose_name='ticket')),
                ('channel', models.CharField(max_length=100, verbose_name='channel')),
                ('subject', models.TextField(blank=True, verbose_name='subject')),
                ('summary', models.TextField(blank=True, verbose_name='summary')),
                ('status', models.CharField(choices=[('open', 'Open'), ('drafted', 'Drafted'), ('sent', 'Sent'), ('closed', 'Closed')], default='open', max_length=10, verbose_name='status')),
                ('priority', models.SmallIntegerField(choices=[(-1, 'Low'), (0, 'Normal'), (1, 'High'), (2, 'Urgent')], default=0, verbose_name='priority')),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, verbose_name='created')),
                ('history_change_reason', models.TextField(null=True)),
                ('history_id', models.AutoField(primary_key=True, serialize=False)),
                ('history_date', models.DateTimeField(db_index=True)),
                ('history_type', models.CharField(choices=[('+', 'Created'), ('~', 'Changed'), ('-', 'Deleted')], max_length=1)),
                ('assignee', models.ForeignKey(blank=True, db_constraint=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to=settings.AUTH_USER_MODEL, verbose_name='assignee')),
                ('customer', models.ForeignKey(blank=True, db_constraint=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='tickets.customer', verbose_name='customer')),
                ('history_user', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('team', models.ForeignKey(blank=True, db_constraint=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='tenants.team', verbose_name='team')),
                ('tenant', models.ForeignKey(blank=True, db_constraint=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='tenants.tenant')),
            ],
            options={
                'verbose_name': 'historical ticket',
                'verbose_name_plural': 'historical tickets',
                'ordering': ('-history_date', '-history_id'),
                'get_latest_by': ('history_date', 'history_id'),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name='Policy',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('topic', models.CharField(max_length=100, verbose_name='topic')),
                ('number', models.PositiveIntegerField()),
                ('label', models.CharField(max_length=100, verbose_name='revision')),
                ('instruction', models.TextField(verbose_name='instruction')),
                ('author', models.CharField(max_length=254, verbose_name='by')),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, verbose_name='since')),
                ('tenant', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tenants.tenant')),
            ],
            options={
                'verbose_name': 'policy',
                'verbose_name_plural': 'policies',
            },
        ),
        migrations.CreateModel(
            name='Ticket',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('external_id', models.CharField(max_length=200, verbose_name='ticket')),
                ('channel', models.CharField(max_length=100, verbose_name='channel')),
                ('subject', models.TextField(blank=True, verbose_name='subject')),
                ('summary', models.TextField(blank=True, verbose_name='summary')),
                ('status', models.CharField(choices=[('open', 'Open'), ('drafted', 'Drafted'), ('sent', 'Sent'), ('closed', 'Closed')], default='open', max_length=10, verbose_name='status')),
                ('priority', models.SmallIntegerField(choices=[(-1, 'Low'), (0, 'Normal'), (1, 'High'), (2, 'Urgent')], default=0, verbose_name='priority')),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, verbose_name='created')),
                ('revision', models.PositiveIntegerField(default=1)),
                ('salt', models.CharField(default=tickets.models.new_salt, max_length=32)),
                ('draft_count', models.PositiveIntegerField(default=0)),
                ('unanswered', django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), default=list, size=None)),
                ('waiting_since', models.DateTimeField(default=django.utils.timezone.now)),
                ('replied_at', models.DateTimeField(null=True)),
                ('rejections', models.PositiveIntegerField(default=0)),
                ('attention', models.CharField(blank=True, choices=[('imported', 'Imported unanswered'), ('kept_open', 'Kept open'), ('failed', 'The reply failed'), ('bounced', 'The reply bounced')], max_length=10)),
                ('claimed_until', models.DateTimeField(null=True)),
                ('erased_at', models.DateTimeField(null=True)),
                ('follows_erasure', models.BooleanField(default=False)),
                ('assignee', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL, verbose_name='assignee')),
                ('claimed_by', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('customer', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='tickets', to='tickets.customer', verbose_name='customer')),
                ('team', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tenants.team', verbose_name='team')),
                ('tenant', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tenants.tenant')),
            ],
            options={
                'verbose_name': 'ticket',
            },
        ),
        migrations.CreateModel(
            name='Message',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('external_id', models.CharField(blank=True, max_length=255)),
                ('author', models.CharField(choices=[('customer', 'Customer'), ('agent', 'Agent'), ('note', 'Note'), ('auto', 'Auto')], max_length=10)),
                ('body', models.TextField(blank=True)),
                ('sender', models.TextField(blank=True)),
                ('cc', django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), default=list, size=None)),
                ('attachments', models.JSONField(default=list)),
                ('email_message_id', models.CharField(blank=True, max_length=255)),
                ('references', django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), default=list, size=None)),
                ('delivery_id', models.UUIDField(null=True)),
                ('sent_at', models.DateTimeField()),
                ('position', models.DateTimeField()),
                ('words', supportdesk.core.lib.words.WordsField(default='')),
                ('tenant', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tenants.tenant')),
                ('ticket', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='messages', to='tickets.ticket')),
            ],
        ),
        migrations.CreateModel(
            name='Tombstone',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('mark', models.CharField(max_length=64)),
                ('revision', models.PositiveIntegerField(default=0)),
                ('until', models.DateTimeField(null=True)),
                ('tenant', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tenants.tenant')),
            ],
        ),
        migrations.AddIndex(
            model_name='customer',
            index=models.Index(models.F('tenant'), django.db.models.functions.text.Lower('email'), name='customer_by_email'),
        ),
        migrations.AddIndex(
            model_name='customer',
            index=models.Index(fields=['tenant', 'phone'], name='customer_by_phone'),
        ),
        migrations.AddIndex(
            model_name='customer',
            index=models.Index(models.F('tenant'), django.db.models.functions.text.Right('phone', 7), name='customer_by_phone_ending'),
        ),
        migrations.AddIndex(
            model_name='customer',
            index=models.Index(fields=['tenant', '-id'], name='customer_newest'),
        ),
        migrations.AddIndex(
            model_name='customer',
            index=django.contrib.postgres.indexes.GinIndex(fastupdate=False, fields=['words'], name='customer_words'),
        ),
        migrations.AddIndex(
            model_name='customer',
            index=models.Index(condition=models.Q(('legal_hold', True)), fields=['tenant'], name='customer_on_hold'),
        ),
        migrations.AddConstraint(
            model_name='customer',
            constraint=models.UniqueConstraint(condition=models.Q(('external_id', ''), _negated=True), fields=('tenant', 'external_id'), name='one_customer_per_id'),
        ),
        migrations.AddConstraint(
            model_name='policy',
            constraint=models.UniqueConstraint(fields=('tenant', 'topic', 'number'), name='one_policy_per_number'),
        ),
        migrations.AddConstraint(
            model_name='policy',
            constraint=models.UniqueConstraint(fields=('tenant', 'topic', 'label'), name='one_policy_per_label'),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='policy',
            trigger=pgtrigger.compiler.Trigger(name='no_update', sql=pgtrigger.compiler.UpsertTriggerSql(condition='WHEN (OLD.* IS DISTINCT FROM NEW.*)', func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;", hash='7a82327799c1ae68089a04bb4dded871e1b3fa8d', operation='UPDATE', pgid='pgtrigger_no_update_566cf', table='tickets_policy', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='policy',
            trigger=pgtrigger.compiler.Trigger(name='no_delete', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;", hash='b138d73b30c83116a85663542258c050820729f4', operation='DELETE', pgid='pgtrigger_no_delete_3e64d', table='tickets_policy', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='policy',
            trigger=pgtrigger.compiler.Trigger(name='no_truncate', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'pgtrigger: Cannot truncate % table', TG_TABLE_NAME;", hash='00fb258b712f2af468a12b4a431b8b916ef10b8e', level='STATEMENT', operation='TRUNCATE', pgid='pgtrigger_no_truncate_99f88', table='tickets_policy', when='BEFORE')),
        ),
        migrations.AddIndex(
            model_name='ticket',
            index=models.Index(fields=['tenant', '-id'], name='ticket_newest'),
        ),
        migrations.AddIndex(
            model_name='ticket',
            index=models.Index(fields=['team', '-id'], name='ticket_of_team'),
        ),
        migrations.AddIndex(
            model_name='ticket',
            index=models.Index(condition=models.Q(('status__in', ['open', 'drafted'])), fields=['tenant', 'status', '-priority', 'waiting_since', 'id'], name='ticket_most_urgent'),
        ),
        migrations.AddIndex(
            model_name='ticket',
            index=models.Index(condition=models.Q(('assignee__isnull', False)), fields=['assignee'], name='ticket_assigned'),
        ),
        migrations.AddIndex(
            model_name='ticket',
            index=models.Index(condition=models.Q(('claimed_by__isnull', False)), fields=['claimed_by'], name='ticket_claimed'),
        ),
        migrations.AddIndex(
            model_name='ticket',
            index=models.Index(condition=models.Q(('attention__in', ('failed', 'bounced'))), fields=['tenant'], name='ticket_undelivered'),
        ),
        migrations.AddConstraint(
            model_name='ticket',
            constraint=models.UniqueConstraint(fields=('tenant', 'external_id'), name='one_ticket_per_id'),
        ),
        migrations.AddConstraint(
            model_name='ticket',
            constraint=models.CheckConstraint(condition=models.Q(('status__in', ['open', 'drafted', 'sent', 'closed'])), name='ticket_status'),
        ),
        migrations.AddConstraint(
            model_name='ticket',
            constraint=models.CheckConstraint(condition=models.Q(models.Q(('status', 'sent'), _negated=True), ('unanswered', []), _connector='OR'), name='sent_means_answered'),
        ),
        migrations.AddIndex(
            model_name='message',
            index=models.Index(fields=['ticket', 'position', 'id'], name='message_thread'),
        ),
        migrations.AddIndex(
            model_name='message',
            index=models.Index(fields=['tenant', 'position'], name='message_newest'),
        ),
        migrations.AddIndex(
            model_name='message',
            index=models.Index(condition=models.Q(('author__in', ['customer', 'auto']), models.Q(('sender', ''), _negated=True)), fields=['tenant'], name='message_from_other'),
        ),
        migrations.AddIndex(
            model_name='message',
            index=models.Index(condition=models.Q(('cc', []), _negated=True), fields=['tenant'], name='message_copied'),
        ),
        migrations.AddIndex(
            model_name='message',
            index=django.contrib.postgres.indexes.GinIndex(fastupdate=False, fields=['words'], name='message_words'),
        ),
        migrations.AddIndex(
            model_name='message',
            index=models.Index(condition=models.Q(('email_message_id', ''), _negated=True), fields=['tenant', 'email_message_id'], name='message_mail'),
        ),
        migrations.AddConstraint(
            model_name='message',
            constraint=models.UniqueConstraint(condition=models.Q(('external_id', ''), _negated=True), fields=('ticket', 'external_id'), name='one_message_per_id'),
        ),
        migrations.AddConstraint(
            model_name='message',
            constraint=models.UniqueConstraint(condition=models.Q(('delivery_id__isnull', False)), fields=('delivery_id',), name='one_message_per_delivery'),
        ),
        migrations.AddConstraint(
            model_name='message',
            constraint=models.CheckConstraint(condition=models.Q(('author__in', ['customer', 'agent', 'note', 'auto'])), name='message_author'),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='message',
            trigger=pgtrigger.compiler.Trigger(name='no_update', sql=pgtrigger.compiler.UpsertTriggerSql(condition='WHEN (OLD.* IS DISTINCT FROM NEW.*)', func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;", hash='69f6c670933307a7b0a1341b41ac0f0f7ec29547', operation='UPDATE', pgid='pgtrigger_no_update_700fe', table='tickets_message', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='message',
            trigger=pgtrigger.compiler.Trigger(name='no_delete', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;", hash='dc16d8bd74c27aa931fb36ebe3082aa313f4e355', operation='DELETE', pgid='pgtrigger_no_delete_d0989', table='tickets_message', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='message',
            trigger=pgtrigger.compiler.Trigger(name='no_truncate', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'pgtrigger: Cannot truncate % table', TG_TABLE_NAME;", hash='9983af1a2e3de3ebc0b5e77c099b3d221d1634d6', level='STATEMENT', operation='TRUNCATE', pgid='pgtrigger_no_truncate_bd9a1', table='tickets_message', when='BEFORE')),
        ),
        migrations.AddIndex(
            model_name='tombstone',
            index=models.Index(fields=['tenant', 'mark'], name='tombstone_by_mark'),
        ),
    ]
