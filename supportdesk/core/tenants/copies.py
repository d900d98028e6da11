"""A restored database has the addresses of the real n8n, mailboxes and stores. Until it is live, it reaches none."""

from django.conf import settings

from supportdesk.core.lib.errors import Conflict
from supportdesk.core.tenants.models import Tenant

NOT_LIVE = "This is a restored copy, so it reaches nothing outside. If it is the live one, run `supportdesk go-live`."


def is_copy(tenant_id: int) -> bool:
    return Tenant.objects.filter(pk=tenant_id, is_copy=True).exists()


def is_any_a_copy() -> bool:
    """For what belongs to the whole installation, and to no one tenant."""
    return Tenant.objects.filter(is_copy=True).exists()


def require_live(tenant_id: int) -> None:
    if is_copy(tenant_id):
        raise Conflict("not_live", NOT_LIVE)


def may_mail_the_team() -> bool:
    return settings.EMAIL_IS_SET_UP and not is_any_a_copy()
