from supportdesk.core.lib.prepared import run
from supportdesk.core.tenants.access import Actor, Permission

# An inbox that fails for less long than this is no news.
_TROUBLES = """
    SELECT 'channel', name, trouble FROM delivery_channel WHERE tenant_id = %s AND held_until IS NOT NULL AND NOT paused
    UNION ALL SELECT 'action', name, trouble FROM delivery_actionkind
    WHERE tenant_id = %s AND held_until IS NOT NULL AND NOT paused
    UNION ALL SELECT 'inbox', name, trouble FROM mail_inbox
    WHERE tenant_id = %s AND NOT paused AND down_since IS NOT NULL AND due_at > down_since + interval '5 minutes'
    ORDER BY 1, 2 LIMIT 5
"""


def troubles_for(actor: Actor) -> list[tuple[str, ...]]:
    """The channels and actions that are held and the inboxes that can't be read, for those who must know."""
    return run(_TROUBLES, *[actor.tenant_id] * 3) if Permission.RESOLVE in actor.permissions else []


def context(request: object) -> dict[str, object]:
    """For every page."""
    actor = getattr(request, "actor", None)
    return {"mail_troubles": lambda: troubles_for(actor)} if actor else {}
