import django.contrib.postgres.fields
import django.core.validators
import django.db.models.deletion
import django.utils.timezone
import simple_history.models
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='User',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('password', models.CharField(max_length=128, verbose_name='password')),
                ('last_login', models.DateTimeField(blank=True, null=True, verbose_name='last login')),
                ('email', models.EmailField(max_length=254, unique=True, verbose_name='email')),
                ('name', models.CharField(blank=True, max_length=100, verbose_name='name')),
                ('is_active', models.BooleanField(default=True)),
                ('is_superuser', models.BooleanField(default=False, verbose_name='operator')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='HistoricalTenant',
            fields=[
                ('id', models.BigIntegerField(auto_created=True, blank=True, db_index=True, verbose_name='ID')),
                ('slug', models.SlugField(help_text='For commands, such as acme.', verbose_name='short name')),
                ('name', models.CharField(max_length=100, verbose_name='name')),
                ('hold_seconds', models.PositiveIntegerField(default=10, help_text='How long an approved reply is held before it is sent.', validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(3600)], verbose_name='seconds to undo')),
                ('approval_ttl_hours', models.FloatField(default=24, help_text="A reply that hasn't gone out by then comes back for review.", validators=[django.core.validators.MinValueValidator(0.0001), django.core.validators.MaxValueValidator(720)], verbose_name='hours that an approval lasts')),
                ('second_reviewer', models.CharField(choices=[('off', 'Off: one approval is enough'), ('authored', 'Authored: nobody approves text that they wrote'), ('flagged', 'Flagged: two approvals when a serious warning remains'), ('always', 'Always: two approvals')], default='off', max_length=10, verbose_name='second reviewer')),
                ('max_proposal_chars', models.PositiveIntegerField(default=2000, help_text='In characters, for the agent. People may always write 20,000.', validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(20000)], verbose_name='longest proposal')),
                ('reply_target_minutes', models.PositiveIntegerField(default=240, help_text='In minutes. A customer who has waited longer is marked overdue.', validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(43200)], verbose_name='reply-time target')),
                ('domains', django.contrib.postgres.fields.ArrayField(base_field=models.CharField(max_length=253), blank=True, default=list, help_text='One on each line. A draft that links anywhere else gets a warning.', size=None, verbose_name='your domains')),
                ('forbidden_phrases', django.contrib.postgres.fields.ArrayField(base_field=models.CharField(max_length=200), blank=True, default=list, help_text='One on each line. A draft that uses one gets a warning.', size=None, verbose_name='forbidden phrases')),
                ('facts', models.BooleanField(default=False, help_text='Lets the agent store and recall lasting facts, which reviewers can see and correct.', verbose_name='remember facts about customers')),
                ('paused', models.BooleanField(default=False, verbose_name='pause all sending')),
                ('retention_days', models.PositiveIntegerField(blank=True, help_text='Left empty, they are kept for ever.', null=True, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(36500)], verbose_name='days to keep tickets')),
                ('transcript_retention_days', models.PositiveIntegerField(blank=True, help_text='Left empty, as long as tickets.', null=True, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(36500)], verbose_name='days to keep transcripts')),
                ('legal_hold', models.BooleanField(default=False, help_text='While it lasts, nothing is purged or erased.', verbose_name='legal hold on everything')),
                ('history_change_reason', models.TextField(null=True)),
                ('history_id', models.AutoField(primary_key=True, serialize=False)),
                ('history_date', models.DateTimeField(db_index=True)),
                ('history_type', models.CharField(choices=[('+', 'Created'), ('~', 'Changed'), ('-', 'Deleted')], max_length=1)),
                ('history_user', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'verbose_name': 'historical tenant',
                'verbose_name_plural': 'historical tenants',
                'ordering': ('-history_date', '-history_id'),
                'get_latest_by': ('history_date', 'history_id'),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name='Tenant',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('slug', models.SlugField(help_text='For commands, such as acme.', unique=True, verbose_name='short name')),
                ('name', models.CharField(max_length=100, verbose_name='name')),
                ('hold_seconds', models.PositiveIntegerField(default=10, help_text='How long an approved reply is held before it is sent.', validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(3600)], verbose_name='seconds to undo')),
                ('approval_ttl_hours', models.FloatField(default=24, help_text="A reply that hasn't gone out by then comes back for review.", validators=[django.core.validators.MinValueValidator(0.0001), django.core.validators.MaxValueValidator(720)], verbose_name='hours that an approval lasts')),
                ('second_reviewer', models.CharField(choices=[('off', 'Off: one approval is enough'), ('authored', 'Authored: nobody approves text that they wrote'), ('flagged', 'Flagged: two approvals when a serious warning remains'), ('always', 'Always: two approvals')], default='off', max_length=10, verbose_name='second reviewer')),
                ('max_proposal_chars', models.PositiveIntegerField(default=2000, help_text='In characters, for the agent. People may always write 20,000.', validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(20000)], verbose_name='longest proposal')),
                ('reply_target_minutes', models.PositiveIntegerField(default=240, help_text='In minutes. A customer who has waited longer is marked overdue.', validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(43200)], verbose_name='reply-time target')),
                ('domains', django.contrib.postgres.fields.ArrayField(base_field=models.CharField(max_length=253), blank=True, default=list, help_text='One on each line. A draft that links anywhere else gets a warning.', size=None, verbose_name='your domains')),
                ('forbidden_phrases', django.contrib.postgres.fields.ArrayField(base_field=models.CharField(max_length=200), blank=True, default=list, help_text='One on each line. A draft that uses one gets a warning.', size=None, verbose_name='forbidden phrases')),
                ('facts', models.BooleanField(default=False, help_text='Lets the agent store and recall lasting facts, which reviewers can see and correct.', verbose_name='remember facts about customers')),
                ('paused', models.BooleanField(default=False, verbose_name='pause all sending')),
                ('retention_days', models.PositiveIntegerField(blank=True, help_text='Left empty, they are kept for ever.', null=True, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(36500)], verbose_name='days to keep tickets')),
                ('transcript_retention_days', models.PositiveIntegerField(blank=True, help_text='Left empty, as long as tickets.', null=True, validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(36500)], verbose_name='days to keep transcripts')),
                ('legal_hold', models.BooleanField(default=False, help_text='While it lasts, nothing is purged or erased.', verbose_name='legal hold on everything')),
            ],
            options={
                'verbose_name': 'tenant',
                'constraints': [models.CheckConstraint(condition=models.Q(('second_reviewer__in', ['off', 'authored', 'flagged', 'always'])), name='tenant_second_reviewer')],
            },
        ),
        migrations.CreateModel(
            name='Invitation',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('team_ids', django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), blank=True, default=list, size=None, verbose_name='teams')),
                ('email', models.EmailField(max_length=254, verbose_name='email')),
                ('role', models.CharField(choices=[('drafter', 'Drafter'), ('reviewer', 'Reviewer'), ('lead', 'Lead'), ('admin', 'Admin'), ('auditor', 'Auditor')], max_length=10, verbose_name='role')),
                ('fingerprint', models.CharField(max_length=64, unique=True)),
                ('expires_at', models.DateTimeField(verbose_name='expires')),
                ('tenant', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tenants.tenant')),
            ],
            options={
                'verbose_name': 'invitation',
            },
        ),
        migrations.CreateModel(
            name='HistoricalToken',
            fields=[
                ('id', models.BigIntegerField(auto_created=True, blank=True, db_index=True, verbose_name='ID')),
                ('team_ids', django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), blank=True, default=list, size=None, verbose_name='teams')),
                ('name', models.CharField(max_length=100, verbose_name='name')),
                ('prefix', models.CharField(max_length=12, verbose_name='starts with')),
                ('scopes', django.contrib.postgres.fields.ArrayField(base_field=models.CharField(choices=[('draft', 'draft: post tickets and proposals'), ('deliver', 'deliver: release replies and report receipts'), ('audit', 'audit: read records'), ('manage', 'manage: change policies and customers')], max_length=10), size=None, verbose_name='scopes')),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, verbose_name='created')),
                ('expires_at', models.DateTimeField(blank=True, null=True, verbose_name='expires')),
                ('revoked_at', models.DateTimeField(blank=True, null=True, verbose_name='revoked')),
                ('history_change_reason', models.TextField(null=True)),
                ('history_id', models.AutoField(primary_key=True, serialize=False)),
                ('history_date', models.DateTimeField(db_index=True)),
                ('history_type', models.CharField(choices=[('+', 'Created'), ('~', 'Changed'), ('-', 'Deleted')], max_length=1)),
                ('history_user', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('tenant', models.ForeignKey(blank=True, db_constraint=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='tenants.tenant')),
            ],
            options={
                'verbose_name': 'historical token',
                'verbose_name_plural': 'historical tokens',
                'ordering': ('-history_date', '-history_id'),
                'get_latest_by': ('history_date', 'history_id'),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name='HistoricalMembership',
            fields=[
                ('id', models.BigIntegerField(auto_created=True, blank=True, db_index=True, verbose_name='ID')),
                ('team_ids', django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), blank=True, default=list, size=None, verbose_name='teams')),
                ('role', models.CharField(choices=[('drafter', 'Drafter'), ('reviewer', 'Reviewer'), ('lead', 'Lead'), ('admin', 'Admin'), ('auditor', 'Auditor')], max_length=10, verbose_name='role')),
                ('history_change_reason', models.TextField(null=True)),
                ('history_id', models.AutoField(primary_key=True, serialize=False)),
                ('history_date', models.DateTimeField(db_index=True)),
                ('history_type', models.CharField(choices=[('+', 'Created'), ('~', 'Changed'), ('-', 'Deleted')], max_length=1)),
                ('history_user', models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('user', models.ForeignKey(blank=True, db_constraint=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to=settings.AUTH_USER_MODEL)),
                ('tenant', models.ForeignKey(blank=True, db_constraint=False, null=True, on_delete=django.db.models.deletion.DO_NOTHING, related_name='+', to='tenants.tenant')),
            ],
            options={
                'verbose_name': 'historical member',
                'verbose_name_plural': 'historical members',
                'ordering': ('-history_date', '-history_id'),
                'get_latest_by': ('history_date', 'history_id'),
            },
            bases=(simple_history.models.HistoricalChanges, models.Model),
        ),
        migrations.CreateModel(
            name='Token',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('team_ids', django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), blank=True, default=list, size=None, verbose_name='teams')),
                ('name', models.CharField(max_length=100, verbose_name='name')),
                ('prefix', models.CharField(max_length=12, verbose_name='starts with')),
                ('fingerprint', models.CharField(max_length=64, unique=True)),
                ('scopes', django.contrib.postgres.fields.ArrayField(base_field=models.CharField(choices=[('draft', 'draft: post tickets and proposals'), ('deliver', 'deliver: release replies and report receipts'), ('audit', 'audit: read records'), ('manage', 'manage: change policies and customers')], max_length=10), size=None, verbose_name='scopes')),
                ('created_at', models.DateTimeField(default=django.utils.timezone.now, verbose_name='created')),
                ('expires_at', models.DateTimeField(blank=True, null=True, verbose_name='expires')),
                ('last_used_at', models.DateTimeField(blank=True, null=True, verbose_name='last used')),
                ('revoked_at', models.DateTimeField(blank=True, null=True, verbose_name='revoked')),
                ('tenant', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tenants.tenant')),
            ],
            options={
                'verbose_name': 'token',
            },
        ),
        migrations.CreateModel(
            name='Team',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100, verbose_name='name')),
                ('tenant', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tenants.tenant')),
            ],
            options={
                'verbose_name': 'team',
                'constraints': [models.UniqueConstraint(fields=('tenant', 'name'), name='one_team_per_name')],
            },
        ),
        migrations.CreateModel(
            name='Membership',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('team_ids', django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), blank=True, default=list, size=None, verbose_name='teams')),
                ('role', models.CharField(choices=[('drafter', 'Drafter'), ('reviewer', 'Reviewer'), ('lead', 'Lead'), ('admin', 'Admin'), ('auditor', 'Auditor')], max_length=10, verbose_name='role')),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='memberships', to=settings.AUTH_USER_MODEL)),
                ('tenant', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='+', to='tenants.tenant')),
            ],
            options={
                'verbose_name': 'member',
                'constraints': [models.UniqueConstraint(fields=('tenant', 'user'), name='one_membership_per_user'), models.CheckConstraint(condition=models.Q(('role__in', ['drafter', 'reviewer', 'lead', 'admin', 'auditor'])), name='membership_role')],
            },
        ),
    ]
