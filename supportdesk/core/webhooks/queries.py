"""What every change, and every turn of the worker, asks about endpoints."""

from datetime import datetime

from supportdesk.core.lib.prepared import Pick, fetch, run
from supportdesk.core.webhooks.models import Endpoint, Kind

KEEPS_FAILING_AFTER = 3


def endpoints_that_hear(tenant_id: int, kind: Kind) -> list[int]:
    query = "SELECT id FROM webhooks_endpoint WHERE tenant_id = %s AND %s = ANY(kinds)"
    return [pk for (pk,) in run(query, tenant_id, kind.value)]


def listener_pick(tenant_id: int, kind: Kind) -> Pick:
    """Any one endpoint that hears of this."""
    return Pick(Endpoint, "tenant_id = %s AND %s = ANY(kinds) LIMIT 1", [tenant_id, kind.value])


def failing_endpoints(tenant_id: int) -> list[Endpoint]:
    where = "tenant_id = %s AND (is_gone OR failures >= %s AND NOT paused) ORDER BY name"
    return fetch(Endpoint, where, tenant_id, KEEPS_FAILING_AFTER)


def endpoints_with_due_events(now: datetime) -> list[Endpoint]:
    where = """
        NOT paused AND tenant_id NOT IN (SELECT id FROM tenants_tenant WHERE is_copy) AND EXISTS (
            SELECT FROM webhooks_outgoingevent WHERE endpoint_id = it.id AND state = 'waiting' AND due_at <= %s
        )
    """
    return fetch(Endpoint, where, now)
