"""An erasure's preview and receipt, as lines for a page or a terminal."""

from django.utils.translation import gettext as _

from supportdesk.privacy.models import Erasure
from supportdesk.privacy.subject import COUNTED


def counted(counts: dict[str, int]) -> list[tuple[str, int]]:
    return [(str(label), counts[name]) for name, label in COUNTED.items() if counts.get(name) or name == "tickets"]


def in_n8n(erasure: Erasure) -> list[tuple[str, str, bool]]:
    """Each source, what happened there, and whether it is outstanding."""
    return [
        (name, _("Outstanding, and retried. %s") % outcome["error"], True)
        if "error" in outcome
        else (name, _("Deleted: %d") % outcome["deleted"], False)
        for name, outcome in sorted(erasure.sources.items())
    ]


def beyond_us() -> list[str]:
    return [
        _("n8n's saved executions, its Agents resource and Simple Memory, and any store that isn't a source here"),
        _("The mail provider, the helpdesk, the model's provider, and the customer's own inbox"),
        _("Backups and database logs, until they expire, and exports that were made earlier"),
        _("Their name inside what another customer wrote, and the thread of a ticket that was given to someone else"),
    ]
