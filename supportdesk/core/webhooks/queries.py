"""What every change, and every turn of the worker, asks about endpoints."""

from datetime import datetime

from supportdesk.core.lib.prepared import fetch, run
from supportdesk.core.webhooks.models import Endpoint, Kind


def endpoints_that_hear(tenant_id: int, kind: Kind) -> list[int]:
    query = "SELECT id FROM webhooks_endpoint WHERE tenant_id = %s AND %s = ANY(kinds)"
    return [pk for (pk,) in run(query, tenant_id, kind.value)]


def endpoints_with_due_events(now: datetime) -> list[Endpoint]:
    where = """
        NOT paused AND EXISTS (
            SELECT FROM webhooks_outgoingevent WHERE endpoint_id = it.id AND state = 'waiting' AND due_at <= %s
        )
    """
    return fetch(Endpoint, where, now)
