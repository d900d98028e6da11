from django.db import migrations

# The audit trail says who gave each open invitation. One from someone who is no longer an admin expires now.
FIND_INVITERS = """
    UPDATE tenants_invitation AS invitation SET invited_by_id = actor_id FROM audit_auditevent AS event
    WHERE event.tenant_id = invitation.tenant_id AND event = 'member.invited' AND actor_kind = 'user'
    AND target_id = invitation.id::text;

    UPDATE tenants_invitation AS invitation SET expires_at = least(expires_at, now())
    WHERE invited_by_id IS NOT NULL AND NOT EXISTS (
        SELECT FROM tenants_membership
        WHERE tenant_id = invitation.tenant_id AND user_id = invited_by_id AND role = 'admin'
    );
"""


class Migration(migrations.Migration):
    dependencies = [("tenants", "0011_copies_inviters_and_locks"), ("audit", "0001_initial")]

    operations = [migrations.RunSQL(FIND_INVITERS, migrations.RunSQL.noop)]
