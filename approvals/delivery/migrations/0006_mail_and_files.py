import django.contrib.postgres.fields
import django.core.validators
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('approvals', '0008_mail_and_files'),
        ('delivery', '0005_replies_for_workflows'),
        ('tenants', '0007_mail_and_files'),
        ('tickets', '0008_mail_and_files'),
    ]

    operations = [
        migrations.AddField(
            model_name='channel',
            name='carries',
            field=django.contrib.postgres.fields.ArrayField(base_field=models.CharField(choices=[('attachments', 'Files'), ('cc', 'Cc'), ('markdown', 'Markdown')], max_length=20), blank=True, db_default=[], default=list, size=None, verbose_name='carries'),
        ),
        migrations.AddField(
            model_name='channel',
            name='connections',
            field=models.PositiveSmallIntegerField(blank=True, help_text='For each worker. Left empty it is 4, or 3 for Microsoft 365.', null=True, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(32)], verbose_name='replies at a time'),
        ),
        migrations.AddField(
            model_name='channel',
            name='down_since',
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name='channel',
            name='encrypted_oauth',
            field=models.TextField(blank=True, db_default='', default=''),
        ),
        migrations.AddField(
            model_name='channel',
            name='former_names',
            field=django.contrib.postgres.fields.ArrayField(base_field=models.CharField(max_length=100), db_default=[], default=list, size=None),
        ),
        migrations.AddField(
            model_name='channel',
            name='held_until',
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name='channel',
            name='trouble',
            field=models.TextField(blank=True, db_default='', default=''),
        ),
        migrations.AddField(
            model_name='historicalchannel',
            name='carries',
            field=django.contrib.postgres.fields.ArrayField(base_field=models.CharField(choices=[('attachments', 'Files'), ('cc', 'Cc'), ('markdown', 'Markdown')], max_length=20), blank=True, db_default=[], default=list, size=None, verbose_name='carries'),
        ),
        migrations.AddField(
            model_name='historicalchannel',
            name='connections',
            field=models.PositiveSmallIntegerField(blank=True, help_text='For each worker. Left empty it is 4, or 3 for Microsoft 365.', null=True, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(32)], verbose_name='replies at a time'),
        ),
        migrations.AlterField(
            model_name='attempt',
            name='outcome',
            field=models.CharField(choices=[('sent', 'Sent'), ('taken', 'Taken, receipt awaited'), ('handed', 'Handed to the workflow'), ('deferred', 'Refused for now'), ('failed', 'Not sent'), ('bounced', 'Bounced'), ('cc_failed', "A Cc didn't get it"), ('unknown', 'Outcome unknown')], max_length=10),
        ),
        migrations.AlterField(
            model_name='delivery',
            name='stopped_for',
            field=models.CharField(blank=True, choices=[('ticket_changed', 'The ticket changed after this draft was written.'), ('draft_changed', 'The text is not the one that was reviewed.'), ('no_recipient', 'The customer has no address for this channel.'), ('recipient_changed', "The customer's address changed after this draft was written."), ('policy_changed', 'The policy changed after the reviewer read it.'), ('approver_lost_right', 'The person who approved it may no longer approve.'), ('expired', 'The approval expired before the reply went out.'), ('own_text', "Someone who didn't write this text must approve it."), ('needs_second', 'A second person must approve it.'), ('cannot_carry', 'Whatever sends this reply would drop its files, its Cc or its Markdown.'), ('undone', 'The approval was undone.'), ('send_again', "It didn't arrive, and is to be sent again."), ('kept', 'The text was kept after the ticket changed.'), ('new_proposal', 'The agent proposed another text before it went out.'), ('workflow_gone', 'The workflow that was to send it has stopped waiting.')], max_length=20),
        ),
        migrations.AddIndex(
            model_name='delivery',
            index=models.Index(condition=models.Q(('provider_id', ''), _negated=True), fields=['provider_id'], name='delivery_by_provider'),
        ),
    ]
