import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('tenants', '0007_mail_and_files'),
        ('tickets', '0007_context_and_tags'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name='File',
            fields=[
                ('id', models.UUIDField(primary_key=True, serialize=False)),
                ('name', models.TextField()),
                ('content_type', models.TextField()),
                ('size', models.PositiveIntegerField()),
                ('sha256', models.CharField(max_length=64)),
                ('data', models.BinaryField()),
                ('uploaded_at', models.DateTimeField(null=True)),
            ],
            options={
                'verbose_name': 'file',
            },
        ),
        pgtrigger.migrations.RemoveTrigger(
            model_name='message',
            name='no_update',
        ),
        migrations.RemoveIndex(
            model_name='ticket',
            name='ticket_came_back',
        ),
        migrations.AddField(
            model_name='message',
            name='subject',
            field=models.TextField(blank=True, db_default='', default=''),
        ),
        migrations.AlterField(
            model_name='ticket',
            name='attention',
            field=models.CharField(blank=True, choices=[('imported', 'Imported unanswered'), ('kept_open', 'Kept open'), ('failed', 'The reply failed'), ('bounced', 'The reply bounced'), ('untied', "A mail system's report that fits no reply of ours"), ('unreadable', "A mail that couldn't be read"), ('no_draft', 'No draft came from n8n')], max_length=10),
        ),
        migrations.AddIndex(
            model_name='ticket',
            index=models.Index(condition=models.Q(('attention__in', ('failed', 'bounced', 'no_draft', 'untied', 'unreadable'))), fields=['tenant'], name='ticket_came_back'),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='message',
            trigger=pgtrigger.compiler.Trigger(name='no_update', sql=pgtrigger.compiler.UpsertTriggerSql(condition='WHEN (OLD."id" IS DISTINCT FROM (NEW."id") OR OLD."tenant_id" IS DISTINCT FROM (NEW."tenant_id") OR OLD."ticket_id" IS DISTINCT FROM (NEW."ticket_id") OR OLD."external_id" IS DISTINCT FROM (NEW."external_id") OR OLD."author" IS DISTINCT FROM (NEW."author") OR OLD."body" IS DISTINCT FROM (NEW."body") OR OLD."subject" IS DISTINCT FROM (NEW."subject") OR OLD."sender" IS DISTINCT FROM (NEW."sender") OR OLD."sender_key" IS DISTINCT FROM (NEW."sender_key") OR OLD."is_erased" IS DISTINCT FROM (NEW."is_erased") OR OLD."cc" IS DISTINCT FROM (NEW."cc") OR OLD."attachments" IS DISTINCT FROM (NEW."attachments") OR OLD."email_message_id" IS DISTINCT FROM (NEW."email_message_id") OR OLD."references" IS DISTINCT FROM (NEW."references") OR OLD."delivery_id" IS DISTINCT FROM (NEW."delivery_id") OR OLD."sent_at" IS DISTINCT FROM (NEW."sent_at") OR OLD."position" IS DISTINCT FROM (NEW."position") OR OLD."words" IS DISTINCT FROM (NEW."words"))', func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;", hash='97dbbda64d706794334db8569b31cff4ab46b388', operation='UPDATE', pgid='pgtrigger_no_update_700fe', table='tickets_message', when='BEFORE')),
        ),
        migrations.AddField(
            model_name='file',
            name='tenant',
            field=models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tenants.tenant'),
        ),
        migrations.AddField(
            model_name='file',
            name='ticket',
            field=models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tickets.ticket'),
        ),
        migrations.AddIndex(
            model_name='file',
            index=models.Index(condition=models.Q(('uploaded_at__isnull', False)), fields=['uploaded_at'], name='file_uploaded'),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='file',
            trigger=pgtrigger.compiler.Trigger(name='no_update', sql=pgtrigger.compiler.UpsertTriggerSql(condition='WHEN (OLD."id" IS DISTINCT FROM (NEW."id") OR OLD."tenant_id" IS DISTINCT FROM (NEW."tenant_id") OR OLD."ticket_id" IS DISTINCT FROM (NEW."ticket_id") OR OLD."name" IS DISTINCT FROM (NEW."name") OR OLD."content_type" IS DISTINCT FROM (NEW."content_type") OR OLD."size" IS DISTINCT FROM (NEW."size") OR OLD."sha256" IS DISTINCT FROM (NEW."sha256") OR OLD."data" IS DISTINCT FROM (NEW."data"))', func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;", hash='c55c745826e2710a2c0934928f8eea13c97d849e', operation='UPDATE', pgid='pgtrigger_no_update_fe99e', table='tickets_file', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='file',
            trigger=pgtrigger.compiler.Trigger(name='no_delete', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;", hash='aa5c17648355ac6ab0d7e840f0c5c6104b34b272', operation='DELETE', pgid='pgtrigger_no_delete_139ca', table='tickets_file', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='file',
            trigger=pgtrigger.compiler.Trigger(name='no_truncate', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'pgtrigger: Cannot truncate % table', TG_TABLE_NAME;", hash='933c19e7faa745cef19a465c79d9d7f9223ca5cc', level='STATEMENT', operation='TRUNCATE', pgid='pgtrigger_no_truncate_1ed15', table='tickets_file', when='BEFORE')),
        ),
    ]
