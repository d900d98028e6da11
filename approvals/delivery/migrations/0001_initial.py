import django.core.validators
import django.db.models.deletion
import django.utils.timezone
import pgtrigger.compiler
import pgtrigger.migrations
import simple_history.models
import uuid
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('approvals', '0001_initial'),
        ('tenants', '0001_initial'),
        ('tickets', '0001_initial'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='Delivery',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ('channel', models.CharField(max_length=100, verbose_name='channel')),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, verbose_name='approved')),
                ('expires_at', models.DateTimeField()),
                ('state', models.CharField(choices=[('held', 'Held'), ('queued', 'Queued'), ('sending', 'Sending'), ('sent', 'Sent'), ('failed', 'Failed'), ('unknown', 'Unknown'), ('cancelled', 'Cancelled'), ('bounced', 'Bounced')], max_length=10, verbose_name='state')),
                ('waiting_for', models.CharField(blank=True, choices=[('worker', 'Worker'), ('receipt', 'Receipt'), ('repeat', 'Repeat')], max_length=10)),
                ('due_at', models.DateTimeField()),
                ('released_at', models.DateTimeField(null=True)),
                ('settled_at', models.DateTimeField(null=True)),
                ('stopped_for', models.CharField(blank=True, choices=[('ticket_changed', 'The ticket changed after this draft was written.'), ('draft_changed', 'The text is not the one that was reviewed.'), ('no_recipient', 'The customer has no address for this channel.'), ('recipient_changed', "The customer's address changed after this draft was written."), ('policy_changed', 'The policy changed after the reviewer read it.'), ('approver_lost_right', 'The person who approved it may no longer approve.'), ('expired', 'The approval expired before the reply went out.'), ('own_text', "Someone who didn't write this text must approve it."), ('needs_second', 'A second person must approve it.'), ('undone', 'The approval was undone.'), ('send_again', "It didn't arrive, and is to be sent again."), ('kept', 'The text was kept after the ticket changed.')], max_length=20)),
                ('needs_person', models.BooleanField(default=False)),
                ('crossed', models.BooleanField(default=False)),
                ('attempt_count', models.PositiveIntegerField(default=0, verbose_name='attempts')),
                ('claimed_at', models.DateTimeField(null=True)),
                ('route', models.CharField(blank=True, max_length=64)),
                ('maybe_sent', models.BooleanField(default=False)),
                ('email_message_id', models.CharField(blank=True, max_length=255)),
                ('provider_id', models.CharField(blank=True, max_length=255)),
                ('echo', models.CharField(blank=True, max_length=64)),
                ('detail', models.TextField(blank=True)),
                ('decision', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='approvals.decision')),
                ('draft', models.OneToOneField(on_delete=django.db.models.deletion.PROTECT, related_name='delivery', to='approvals.draft')),
                ('tenant', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tenants.tenant')),
                ('ticket', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='deliveries', to='tickets.ticket', verbose_name='ticket')),
            ],
            options={
                'verbose_name': 'delivery',
                'verbose_name_plural': 'deliveries',
            },
        ),
        migrations.CreateModel(
            name='Attempt',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('at', models.DateTimeField(default=django.utils.timezone.now)),
                ('source', models.CharField(choices=[('transport', 'our attempt'), ('timeout', 'timed out'), ('receipt', 'receipt'), ('echo', 'echo from the helpdesk'), ('bounce', 'bounce mail'), ('person', 'resolved by a person')], max_length=10)),
                ('outcome', models.CharField(choices=[('sent', 'Sent'), ('taken', 'Taken, receipt awaited'), ('deferred', 'Refused for now'), ('failed', 'Not sent'), ('bounced', 'Bounced'), ('unknown', 'Outcome unknown')], max_length=10)),
                ('by', models.CharField(max_length=254)),
                ('detail', models.TextField(blank=True)),
                ('delivery', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='attempts', to='delivery.delivery')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.CreateModel(
            name='HistoricalChannel',
            fields=[
                ('id', models.BigIntegerField(auto_created=True, blank=True, db_index=True, verbose_name='ID')),
                ('name', models.CharField(max_length=100, verbose_name='name')),
                ('origin', models.CharField(max_length=300, verbose_name='address')),
                ('allow_private', models.BooleanField(default=False, verbose_name='private address allowed')),
                ('paused', models.BooleanField(default=False, verbose_name='paused')),
                ('timeout', models.FloatField(blank=True, help_text="In seconds. Left empty it is 30, and 600 for a mail server's final answer.", null=True, validators=[django.core.validators.MinValueValidator(0.1), django.core.validators.MaxValueValidator(600)], verbose_name='timeout')),
                ('from_address', models.CharField(blank=True, help_text='For mail, such as Acme Support <help@acme.com>.', max_length=400, verbose_name='from')),
                ('signature', models.TextField(blank=True, help_text='Added to each new draft, where reviewers see it.', max_length=1000, verbose_name='signature')),
                ('on_request', models.BooleanField(default=False, help_text='An approved reply waits for POST /deliveries.', verbose_name='send only on request')),
                ('receipt_seconds', models.PositiveIntegerField(default=120, help_text='For a webhook that answers without an outcome. After that, the delivery is unknown.', validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(604800)], verbose_name='seconds to wait for a receipt')),
                ('dedupe_seconds', models.PositiveIntegerField(default=0, help_text='Only if it ignores a repeated deliveryId for this long. A lost answer is then asked for again.', validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(604800)], verbose_name='seconds that the receiver deduplicates')),
                ('history_change_reason', models.TextField(null=True)),
                ('history_id', models.AutoField(primary_key=True, serialize=False)),
                ('history_date', models.DateTimeField(db_index=True)),
                ('history_type', models.CharField(choices=[('+', 'Created'), ('~', 'Changed'), ('-', 'Deleted')], max_length=1)),
                ('history_user', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('tenant', models.ForeignKey(blank=True, db_constraint=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='tenants.tenant')),
            ],
            options={
                'verbose_name': 'historical channel',
                'verbose_name_plural': 'historical channels',
                'ordering': ('-history_date', '-history_id'),
                'get_latest_by': ('history_date', 'history_id'),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name='Channel',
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
                ('from_address', models.CharField(blank=True, help_text='For mail, such as Acme Support <help@acme.com>.', max_length=400, verbose_name='from')),
                ('signature', models.TextField(blank=True, help_text='Added to each new draft, where reviewers see it.', max_length=1000, verbose_name='signature')),
                ('on_request', models.BooleanField(default=False, help_text='An approved reply waits for POST /deliveries.', verbose_name='send only on request')),
                ('receipt_seconds', models.PositiveIntegerField(default=120, help_text='For a webhook that answers without an outcome. After that, the delivery is unknown.', validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(604800)], verbose_name='seconds to wait for a receipt')),
                ('dedupe_seconds', models.PositiveIntegerField(default=0, help_text='Only if it ignores a repeated deliveryId for this long. A lost answer is then asked for again.', validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(604800)], verbose_name='seconds that the receiver deduplicates')),
                ('tenant', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tenants.tenant')),
            ],
            options={
                'verbose_name': 'channel',
                'constraints': [models.UniqueConstraint(fields=('tenant', 'name'), name='one_channel_per_name')],
            },
        ),
        migrations.AddIndex(
            model_name='delivery',
            index=models.Index(condition=models.Q(('state__in', ('held', 'queued', 'sending', 'unknown'))), fields=['tenant', 'channel', 'due_at'], name='delivery_due'),
        ),
        migrations.AddIndex(
            model_name='delivery',
            index=models.Index(condition=models.Q(('state__in', ('held', 'queued'))), fields=['expires_at'], name='delivery_expiring'),
        ),
        migrations.AddIndex(
            model_name='delivery',
            index=models.Index(condition=models.Q(('state', 'sending')), fields=['due_at'], name='delivery_sending'),
        ),
        migrations.AddIndex(
            model_name='delivery',
            index=models.Index(fields=['tenant', '-needs_person', '-created_at', '-id'], name='delivery_attention'),
        ),
        migrations.AddIndex(
            model_name='delivery',
            index=models.Index(fields=['tenant', '-created_at', '-id'], name='delivery_newest'),
        ),
        migrations.AddIndex(
            model_name='delivery',
            index=models.Index(condition=models.Q(('email_message_id', ''), _negated=True), fields=['email_message_id'], name='delivery_mail'),
        ),
        migrations.AddConstraint(
            model_name='delivery',
            constraint=models.UniqueConstraint(condition=models.Q(('state__in', ('held', 'queued', 'sending', 'unknown'))), fields=('ticket',), name='one_unresolved_delivery'),
        ),
        migrations.AddConstraint(
            model_name='delivery',
            constraint=models.CheckConstraint(condition=models.Q(('state__in', ['held', 'queued', 'sending', 'sent', 'failed', 'unknown', 'cancelled', 'bounced'])), name='delivery_state'),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='delivery',
            trigger=pgtrigger.compiler.Trigger(name='stays_bound', sql=pgtrigger.compiler.UpsertTriggerSql(condition='WHEN (OLD."tenant_id" IS DISTINCT FROM (NEW."tenant_id") OR OLD."ticket_id" IS DISTINCT FROM (NEW."ticket_id") OR OLD."draft_id" IS DISTINCT FROM (NEW."draft_id") OR OLD."decision_id" IS DISTINCT FROM (NEW."decision_id") OR OLD."channel" IS DISTINCT FROM (NEW."channel"))', func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;", hash='5d81118e49594fa4632bfbb1a9f3dd9b5b00f8b8', operation='UPDATE', pgid='pgtrigger_stays_bound_d2737', table='delivery_delivery', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='delivery',
            trigger=pgtrigger.compiler.Trigger(name='no_delete', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;", hash='08984216a8d9c247bc637e7bf2b7c875ff23aa45', operation='DELETE', pgid='pgtrigger_no_delete_20d33', table='delivery_delivery', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='delivery',
            trigger=pgtrigger.compiler.Trigger(name='needs_approval', sql=pgtrigger.compiler.UpsertTriggerSql(func="\n                    IF NOT EXISTS (\n                        SELECT FROM approvals_decision AS decision\n                        JOIN approvals_draft AS draft ON draft.id = decision.draft_id AND draft.digest = decision.digest\n                        WHERE decision.id = NEW.decision_id AND decision.verdict = 'approve'\n                          AND draft.id = NEW.draft_id AND draft.ticket_id = NEW.ticket_id\n                    ) THEN RAISE EXCEPTION 'pgtrigger: A delivery needs an approval of its draft'; END IF;\n                    RETURN NEW;\n                ", hash='dc1e0632e3640f8af7bff7987908df7530974617', operation='INSERT', pgid='pgtrigger_needs_approval_93724', table='delivery_delivery', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='attempt',
            trigger=pgtrigger.compiler.Trigger(name='no_update', sql=pgtrigger.compiler.UpsertTriggerSql(condition='WHEN (OLD.* IS DISTINCT FROM NEW.*)', func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;", hash='01f0164068d435feaaa87a9a2b51d8b655738d71', operation='UPDATE', pgid='pgtrigger_no_update_52b67', table='delivery_attempt', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='attempt',
            trigger=pgtrigger.compiler.Trigger(name='no_delete', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;", hash='049cf26b13d41b30047e277ef207add2728419cf', operation='DELETE', pgid='pgtrigger_no_delete_d73ec', table='delivery_attempt', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='attempt',
            trigger=pgtrigger.compiler.Trigger(name='no_truncate', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'pgtrigger: Cannot truncate % table', TG_TABLE_NAME;", hash='0ef528daa43775563207f43a6c750d43d9906508', level='STATEMENT', operation='TRUNCATE', pgid='pgtrigger_no_truncate_af137', table='delivery_attempt', when='BEFORE')),
        ),
    ]
