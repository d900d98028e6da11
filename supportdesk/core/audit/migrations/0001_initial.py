import django.contrib.postgres.fields
import django.utils.timezone
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='Seal',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('tenant_id', models.BigIntegerField()),
                ('number', models.PositiveBigIntegerField()),
                ('at', models.DateTimeField(default=django.utils.timezone.now)),
                ('event_ids', django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), size=None)),
                ('digest', models.CharField(max_length=64)),
            ],
        ),
        migrations.CreateModel(
            name='AuditEvent',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('tenant_id', models.BigIntegerField()),
                ('at', models.DateTimeField(default=django.utils.timezone.now, verbose_name='time')),
                ('event', models.CharField(max_length=40)),
                ('actor_kind', models.CharField(max_length=10)),
                ('actor_id', models.BigIntegerField(null=True)),
                ('actor_name', models.CharField(max_length=254, verbose_name='by')),
                ('target_type', models.CharField(max_length=40)),
                ('target_id', models.CharField(max_length=40)),
                ('ticket_id', models.BigIntegerField(null=True)),
                ('data', models.JSONField(default=dict)),
                ('follows', models.CharField(blank=True, max_length=16)),
                ('signature', models.CharField(max_length=32)),
                ('seal', models.PositiveBigIntegerField(null=True)),
            ],
            options={
                'verbose_name': 'audit event',
                'indexes': [models.Index(fields=['tenant_id', '-id'], name='audit_newest'), models.Index(fields=['ticket_id'], name='audit_of_ticket'), models.Index(condition=models.Q(('target_type', 'customer')), fields=['target_id'], name='audit_of_customer'), models.Index(condition=models.Q(('seal__isnull', False)), fields=['tenant_id', 'seal'], name='audit_sealed'), models.Index(condition=models.Q(('seal', None)), fields=['tenant_id', 'id'], name='audit_unsealed')],
            },
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='auditevent',
            trigger=pgtrigger.compiler.Trigger(name='no_update', sql=pgtrigger.compiler.UpsertTriggerSql(condition='WHEN (OLD."id" IS DISTINCT FROM (NEW."id") OR OLD."tenant_id" IS DISTINCT FROM (NEW."tenant_id") OR OLD."at" IS DISTINCT FROM (NEW."at") OR OLD."event" IS DISTINCT FROM (NEW."event") OR OLD."actor_kind" IS DISTINCT FROM (NEW."actor_kind") OR OLD."actor_id" IS DISTINCT FROM (NEW."actor_id") OR OLD."actor_name" IS DISTINCT FROM (NEW."actor_name") OR OLD."target_type" IS DISTINCT FROM (NEW."target_type") OR OLD."target_id" IS DISTINCT FROM (NEW."target_id") OR OLD."ticket_id" IS DISTINCT FROM (NEW."ticket_id") OR OLD."data" IS DISTINCT FROM (NEW."data") OR OLD."follows" IS DISTINCT FROM (NEW."follows") OR OLD."signature" IS DISTINCT FROM (NEW."signature"))', func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;", hash='0d2246613d9f3ba6d36bf8432d283c6573c262bd', operation='UPDATE', pgid='pgtrigger_no_update_2176e', table='audit_auditevent', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='auditevent',
            trigger=pgtrigger.compiler.Trigger(name='no_delete', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;", hash='72f259305ec4ad6b96a0997f04296782206b7aea', operation='DELETE', pgid='pgtrigger_no_delete_013aa', table='audit_auditevent', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='auditevent',
            trigger=pgtrigger.compiler.Trigger(name='no_truncate', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'pgtrigger: Cannot truncate % table', TG_TABLE_NAME;", hash='4ae1adcad82f046b818a657d3f70d501d33a4c52', level='STATEMENT', operation='TRUNCATE', pgid='pgtrigger_no_truncate_c220f', table='audit_auditevent', when='BEFORE')),
        ),
        migrations.AddConstraint(
            model_name='seal',
            constraint=models.UniqueConstraint(fields=('tenant_id', 'number'), name='one_seal_per_number'),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='seal',
            trigger=pgtrigger.compiler.Trigger(name='no_update', sql=pgtrigger.compiler.UpsertTriggerSql(condition='WHEN (OLD.* IS DISTINCT FROM NEW.*)', func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;", hash='a306a7bf2af28644f75cb0edba62544c088246f1', operation='UPDATE', pgid='pgtrigger_no_update_ba8b1', table='audit_seal', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='seal',
            trigger=pgtrigger.compiler.Trigger(name='no_delete', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;", hash='8dddae875fa63e2afab98eb1bc0cb7aa928881d4', operation='DELETE', pgid='pgtrigger_no_delete_d48ef', table='audit_seal', when='BEFORE')),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name='seal',
            trigger=pgtrigger.compiler.Trigger(name='no_truncate', sql=pgtrigger.compiler.UpsertTriggerSql(func="RAISE EXCEPTION 'pgtrigger: Cannot truncate % table', TG_TABLE_NAME;", hash='76b21005115543bc13b1099158f5be433ba3f829', level='STATEMENT', operation='TRUNCATE', pgid='pgtrigger_no_truncate_2e740', table='audit_seal', when='BEFORE')),
        ),
    ]
