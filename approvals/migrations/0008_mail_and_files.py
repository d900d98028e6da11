import django.contrib.postgres.fields
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('approvals', '0007_waits_and_follow_ups'),
        ('tenants', '0007_mail_and_files'),
        ('tickets', '0008_mail_and_files'),
    ]

    operations = [
        pgtrigger.migrations.RemoveTrigger(
            model_name='draft',
            name='no_update',
        ),
        migrations.AddField(
            model_name='draft',
            name='attachments',
            field=models.JSONField(db_default=[], default=list),
        ),
        migrations.AddField(
            model_name='draft',
            name='cc',
            field=django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), db_default=[], default=list, size=None),
        ),
        migrations.AddField(
            model_name='draft',
            name='format',
            field=models.CharField(choices=[('text', 'Plain text'), ('markdown', 'Markdown')], db_default='text', default='text', max_length=10),
        ),
        migrations.AddField(
            model_name='draft',
            name='html',
            field=models.TextField(blank=True, db_default='', default=''),
        ),
        migrations.AddField(
            model_name='draft',
            name='is_subject_chosen',
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name='draft',
            name='usual_recipient',
            field=models.CharField(blank=True, db_default='', default='', max_length=254),
        ),
        migrations.AddField(
            model_name='wait',
            name='carries',
            field=django.contrib.postgres.fields.ArrayField(base_field=models.CharField(choices=[('attachments', 'Files'), ('cc', 'Cc'), ('markdown', 'Markdown')], max_length=20), db_default=[], default=list, size=None),
        ),
        migrations.AlterField(
            model_name='draft',
            name='returned_for',
            field=models.CharField(blank=True, choices=[('ticket_changed', 'The ticket changed after this draft was written.'), ('draft_changed', 'The text is not the one that was reviewed.'), ('no_recipient', 'The customer has no address for this channel.'), ('recipient_changed', "The customer's address changed after this draft was written."), ('policy_changed', 'The policy changed after the reviewer read it.'), ('approver_lost_right', 'The person who approved it may no longer approve.'), ('expired', 'The approval expired before the reply went out.'), ('own_text', "Someone who didn't write this text must approve it."), ('needs_second', 'A second person must approve it.'), ('cannot_carry', 'Whatever sends this reply would drop its files, its Cc or its Markdown.'), ('undone', 'The approval was undone.'), ('send_again', "It didn't arrive, and is to be sent again."), ('kept', 'The text was kept after the ticket changed.'), ('new_proposal', 'The agent proposed another text before it went out.'), ('workflow_gone', 'The workflow that was to send it has stopped waiting.')], max_length=20),
        ),
        migrations.AddIndex(
            model_name='draft',
            index=models.Index(condition=models.Q(models.Q(('cc', []), _negated=True), models.Q(('usual_recipient', ''), _negated=True), _connector='OR'), fields=['tenant'], name='draft_to_others'),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='draft',
            trigger=pgtrigger.compiler.Trigger(name='no_update', sql=pgtrigger.compiler.UpsertTriggerSql(condition='WHEN (OLD."id" IS DISTINCT FROM (NEW."id") OR OLD."tenant_id" IS DISTINCT FROM (NEW."tenant_id") OR OLD."ticket_id" IS DISTINCT FROM (NEW."ticket_id") OR OLD."version" IS DISTINCT FROM (NEW."version") OR OLD."created_at" IS DISTINCT FROM (NEW."created_at") OR OLD."channel" IS DISTINCT FROM (NEW."channel") OR OLD."recipient" IS DISTINCT FROM (NEW."recipient") OR OLD."addresses" IS DISTINCT FROM (NEW."addresses") OR OLD."subject" IS DISTINCT FROM (NEW."subject") OR OLD."body" IS DISTINCT FROM (NEW."body") OR OLD."cc" IS DISTINCT FROM (NEW."cc") OR OLD."format" IS DISTINCT FROM (NEW."format") OR OLD."html" IS DISTINCT FROM (NEW."html") OR OLD."attachments" IS DISTINCT FROM (NEW."attachments") OR OLD."usual_recipient" IS DISTINCT FROM (NEW."usual_recipient") OR OLD."is_subject_chosen" IS DISTINCT FROM (NEW."is_subject_chosen") OR OLD."digest" IS DISTINCT FROM (NEW."digest") OR OLD."digest_version" IS DISTINCT FROM (NEW."digest_version") OR OLD."ticket_revision" IS DISTINCT FROM (NEW."ticket_revision") OR OLD."answers" IS DISTINCT FROM (NEW."answers") OR OLD."policy_id" IS DISTINCT FROM (NEW."policy_id") OR OLD."maybe_unseen" IS DISTINCT FROM (NEW."maybe_unseen") OR OLD."follows_up" IS DISTINCT FROM (NEW."follows_up") OR OLD."wait_id" IS DISTINCT FROM (NEW."wait_id") OR OLD."signature" IS DISTINCT FROM (NEW."signature") OR OLD."warnings" IS DISTINCT FROM (NEW."warnings") OR OLD."words" IS DISTINCT FROM (NEW."words") OR OLD."origin" IS DISTINCT FROM (NEW."origin") OR OLD."previous_id" IS DISTINCT FROM (NEW."previous_id") OR OLD."returned_for" IS DISTINCT FROM (NEW."returned_for") OR OLD."author" IS DISTINCT FROM (NEW."author") OR OLD."writer_ids" IS DISTINCT FROM (NEW."writer_ids") OR OLD."agent_name" IS DISTINCT FROM (NEW."agent_name") OR OLD."agent_version" IS DISTINCT FROM (NEW."agent_version") OR OLD."runtime" IS DISTINCT FROM (NEW."runtime") OR OLD."model" IS DISTINCT FROM (NEW."model") OR OLD."execution_id" IS DISTINCT FROM (NEW."execution_id") OR OLD."conversation_key" IS DISTINCT FROM (NEW."conversation_key") OR OLD."sources" IS DISTINCT FROM (NEW."sources") OR OLD."metadata" IS DISTINCT FROM (NEW."metadata") OR OLD."call_mark" IS DISTINCT FROM (NEW."call_mark") OR OLD."prompt_tokens" IS DISTINCT FROM (NEW."prompt_tokens") OR OLD."completion_tokens" IS DISTINCT FROM (NEW."completion_tokens") OR OLD."cost" IS DISTINCT FROM (NEW."cost"))', func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;", hash='8af7f6f8121f80d94c409dcab1b3c9b1b3d86296', operation='UPDATE', pgid='pgtrigger_no_update_f7a84', table='approvals_draft', when='BEFORE')),
        ),
    ]
