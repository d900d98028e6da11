import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.db.models.deletion
import django.utils.timezone
import pgtrigger.compiler
import pgtrigger.migrations
import supportdesk.core.lib.words
import uuid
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
            name='Draft',
            fields=[
                ('id', models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ('version', models.PositiveIntegerField()),
                ('state', models.CharField(choices=[('pending', 'Pending'), ('approved', 'Approved'), ('rejected', 'Rejected'), ('edited', 'Edited'), ('superseded', 'Superseded')], default='pending', max_length=10)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('channel', models.CharField(max_length=100)),
                ('recipient', models.CharField(blank=True, max_length=254)),
                ('subject', models.TextField()),
                ('body', models.TextField()),
                ('digest', models.CharField(max_length=64)),
                ('ticket_revision', models.PositiveIntegerField()),
                ('answers', django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), default=list, size=None)),
                ('signature', models.TextField(blank=True)),
                ('warnings', models.JSONField(default=list)),
                ('words', supportdesk.core.lib.words.WordsField(default='')),
                ('origin', models.CharField(choices=[('proposed', 'Proposed'), ('written', 'Written'), ('edited', 'Edited'), ('copied', 'Copied')], max_length=10)),
                ('returned_for', models.CharField(blank=True, choices=[('ticket_changed', 'The ticket changed after this draft was written.'), ('draft_changed', 'The text is not the one that was reviewed.'), ('no_recipient', 'The customer has no address for this channel.'), ('recipient_changed', "The customer's address changed after this draft was written."), ('policy_changed', 'The policy changed after the reviewer read it.'), ('approver_lost_right', 'The person who approved it may no longer approve.'), ('expired', 'The approval expired before the reply went out.'), ('own_text', "Someone who didn't write this text must approve it."), ('needs_second', 'A second person must approve it.'), ('undone', 'The approval was undone.'), ('send_again', "It didn't arrive, and is to be sent again."), ('kept', 'The text was kept after the ticket changed.')], max_length=20)),
                ('author', models.CharField(max_length=254)),
                ('writer_ids', django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), default=list, size=None)),
                ('agent_name', models.CharField(blank=True, max_length=200)),
                ('agent_version', models.CharField(blank=True, max_length=200)),
                ('runtime', models.CharField(blank=True, max_length=200)),
                ('model', models.CharField(blank=True, max_length=200)),
                ('execution_id', models.CharField(blank=True, max_length=200)),
                ('conversation_key', models.CharField(blank=True, max_length=255)),
                ('sources', models.JSONField(default=list)),
                ('prompt_tokens', models.PositiveIntegerField(null=True)),
                ('completion_tokens', models.PositiveIntegerField(null=True)),
                ('cost', models.DecimalField(decimal_places=9, max_digits=16, null=True)),
                ('policy', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tickets.policy')),
                ('previous', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='approvals.draft')),
                ('tenant', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tenants.tenant')),
                ('ticket', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='drafts', to='tickets.ticket')),
            ],
            options={
                'verbose_name': 'draft',
            },
        ),
        migrations.CreateModel(
            name='Decision',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('verdict', models.CharField(choices=[('approve', 'Approved'), ('reject', 'Rejected')], max_length=10)),
                ('reviewer_email', models.CharField(max_length=254)),
                ('reviewer_role', models.CharField(choices=[('drafter', 'Drafter'), ('reviewer', 'Reviewer'), ('lead', 'Lead'), ('admin', 'Admin'), ('auditor', 'Auditor')], max_length=10)),
                ('digest', models.CharField(max_length=64)),
                ('ticket_revision', models.PositiveIntegerField()),
                ('reason', models.CharField(blank=True, choices=[('wrong', 'Wrong'), ('incomplete', 'Incomplete'), ('tone', 'Tone'), ('policy', 'Against policy'), ('no_reply_needed', 'No reply needed'), ('other', 'Other')], max_length=20)),
                ('note', models.TextField(blank=True)),
                ('then', models.CharField(blank=True, choices=[('wait', 'Then wait'), ('close', 'Then close'), ('keep_open', 'Then keep open')], max_length=10)),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now)),
                ('expires_at', models.DateTimeField(null=True)),
                ('policy', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tickets.policy')),
                ('reviewer', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('tenant', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tenants.tenant')),
                ('ticket', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tickets.ticket')),
                ('draft', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='decisions', to='approvals.draft')),
            ],
            options={
                'ordering': ['id'],
            },
        ),
        migrations.AddIndex(
            model_name='draft',
            index=models.Index(fields=['tenant', 'created_at'], name='draft_newest'),
        ),
        migrations.AddIndex(
            model_name='draft',
            index=django.contrib.postgres.indexes.GinIndex(fastupdate=False, fields=['words'], name='draft_words'),
        ),
        migrations.AddIndex(
            model_name='draft',
            index=models.Index(condition=models.Q(('previous__isnull', False)), fields=['previous'], name='draft_successors'),
        ),
        migrations.AddIndex(
            model_name='draft',
            index=models.Index(condition=models.Q(('conversation_key', ''), _negated=True), fields=['conversation_key'], name='draft_by_key'),
        ),
        migrations.AddIndex(
            model_name='draft',
            index=models.Index(condition=models.Q(('state', 'pending'), models.Q(('returned_for', ''), _negated=True)), fields=['tenant'], name='draft_returned'),
        ),
        migrations.AddIndex(
            model_name='draft',
            index=models.Index(condition=models.Q(('state', 'pending'), models.Q(('writer_ids', []), _negated=True)), fields=['tenant'], name='draft_authored'),
        ),
        migrations.AddConstraint(
            model_name='draft',
            constraint=models.UniqueConstraint(fields=('ticket', 'version'), name='one_draft_per_version'),
        ),
        migrations.AddConstraint(
            model_name='draft',
            constraint=models.UniqueConstraint(fields=('ticket', 'ticket_revision'), name='one_draft_per_revision'),
        ),
        migrations.AddConstraint(
            model_name='draft',
            constraint=models.UniqueConstraint(condition=models.Q(('state', 'pending')), fields=('ticket',), name='one_pending_draft'),
        ),
        migrations.AddConstraint(
            model_name='draft',
            constraint=models.CheckConstraint(condition=models.Q(('state__in', ['pending', 'approved', 'rejected', 'edited', 'superseded'])), name='draft_state'),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='draft',
            trigger=pgtrigger.compiler.Trigger(name='no_update', sql=pgtrigger.compiler.UpsertTriggerSql(condition='WHEN (OLD."id" IS DISTINCT FROM (NEW."id") OR OLD."tenant_id" IS DISTINCT FROM (NEW."tenant_id") OR OLD."ticket_id" IS DISTINCT FROM (NEW."ticket_id") OR OLD."version" IS DISTINCT FROM (NEW."version") OR OLD."created_at" IS DISTINCT FROM (NEW."created_at") OR OLD."channel" IS DISTINCT FROM (NEW."channel") OR OLD."recipient" IS DISTINCT FROM (NEW."recipient") OR OLD."subject" IS DISTINCT FROM (NEW."subject") OR OLD."body" IS DISTINCT FROM (NEW."body") OR OLD."digest" IS DISTINCT FROM (NEW."digest") OR OLD."ticket_revision" IS DISTINCT FROM (NEW."ticket_revision") OR OLD."answers" IS DISTINCT FROM (NEW."answers") OR OLD."policy_id" IS DISTINCT FROM (NEW."policy_id") OR OLD."signature" IS DISTINCT FROM (NEW."signature") OR OLD."warnings" IS DISTINCT FROM (NEW."warnings") OR OLD."words" IS DISTINCT FROM (NEW."words") OR OLD."origin" IS DISTINCT FROM (NEW."origin") OR OLD."previous_id" IS DISTINCT FROM (NEW."previous_id") OR OLD."returned_for" IS DISTINCT FROM (NEW."returned_for") OR OLD."author" IS DISTINCT FROM (NEW."author") OR OLD."writer_ids" IS DISTINCT FROM (NEW."writer_ids") OR OLD."agent_name" IS DISTINCT FROM (NEW."agent_name") OR OLD."agent_version" IS DISTINCT FROM (NEW."agent_version") OR OLD."runtime" IS DISTINCT FROM (NEW."runtime") OR OLD."model" IS DISTINCT FROM (NEW."model") OR OLD."execution_id" IS DISTINCT FROM (NEW."execution_id") OR OLD."conversation_key" IS DISTINCT FROM (NEW."conversation_key") OR OLD."sources" IS DISTINCT FROM (NEW."sources") OR OLD."prompt_tokens" IS DISTINCT FROM (NEW."prompt_tokens") OR OLD."completion_tokens" IS DISTINCT FROM (NEW."completion_tokens") OR OLD."cost" IS DISTINCT FROM (NEW."cost"))', func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;", hash='0bccb1a81e51286195308bf7e0fe02c223336f80', operation='UPDATE', pgid='pgtrigger_no_update_f7a84', table='approvals_draft', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='draft',
            trigger=pgtrigger.compiler.Trigger(name='no_delete', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;", hash='791af0b6a3ea1a402f03b6503c69624c2b799733', operation='DELETE', pgid='pgtrigger_no_delete_66341', table='approvals_draft', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='draft',
            trigger=pgtrigger.compiler.Trigger(name='no_truncate', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'pgtrigger: Cannot truncate % table', TG_TABLE_NAME;", hash='66263f61e28ce6007bd642bec569efa505b3a3dc', level='STATEMENT', operation='TRUNCATE', pgid='pgtrigger_no_truncate_03a13', table='approvals_draft', when='BEFORE')),
        ),
        migrations.AddConstraint(
            model_name='decision',
            constraint=models.UniqueConstraint(condition=models.Q(('verdict', 'reject')), fields=('draft',), name='one_rejection_per_draft'),
        ),
        migrations.AddConstraint(
            model_name='decision',
            constraint=models.CheckConstraint(condition=models.Q(models.Q(('expires_at__isnull', False), ('verdict', 'approve')), models.Q(('reason__in', ['wrong', 'incomplete', 'tone', 'policy', 'no_reply_needed', 'other']), ('verdict', 'reject')), _connector='OR'), name='approvals_expire_and_rejections_say_why'),
        ),
        migrations.AddConstraint(
            model_name='decision',
            constraint=models.CheckConstraint(condition=models.Q(('reviewer_role__in', ['reviewer', 'lead', 'admin'])), name='reviewers_only'),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='decision',
            trigger=pgtrigger.compiler.Trigger(name='no_update', sql=pgtrigger.compiler.UpsertTriggerSql(condition='WHEN (OLD.* IS DISTINCT FROM NEW.*)', func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;", hash='7b4e21bc57d4321c788c80438f684bc9b6c3a33b', operation='UPDATE', pgid='pgtrigger_no_update_f443f', table='approvals_decision', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='decision',
            trigger=pgtrigger.compiler.Trigger(name='no_delete', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;", hash='d1e10e7826490cd6daa25e0ce6a1ad69215061c8', operation='DELETE', pgid='pgtrigger_no_delete_f6199', table='approvals_decision', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='decision',
            trigger=pgtrigger.compiler.Trigger(name='no_truncate', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'pgtrigger: Cannot truncate % table', TG_TABLE_NAME;", hash='9994fa2ce0d04e5f7fe40dcbf884fbf492261af0', level='STATEMENT', operation='TRUNCATE', pgid='pgtrigger_no_truncate_d38f4', table='approvals_decision', when='BEFORE')),
        ),
    ]
