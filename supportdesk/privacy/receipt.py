"""An erasure's preview and receipt, as lines for a page or a terminal."""

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from conversations.models import Session
from supportdesk.privacy.models import Erasure

COUNTED = {
    "tickets": gettext_lazy("Tickets"),
    "messages": gettext_lazy("Messages, notes and records of actions"),
    "files": gettext_lazy("Files"),
    "drafts": gettext_lazy("Draft versions"),
    "unsent": gettext_lazy("Unsent replies, cancelled first"),
    "in_flight": gettext_lazy("Replies already on their way, which can't be recalled"),
    "elsewhere": gettext_lazy("Their messages and draft versions on other customers' tickets"),
    "facts": gettext_lazy("Facts"),
    "sessions": gettext_lazy("Sessions of the agent's memory"),
    "turns": gettext_lazy("Turns in them"),
    "held": gettext_lazy(
        "Not erased until another customer's legal hold is lifted: entries on that customer's tickets"
    ),
    "namesakes": gettext_lazy("Not erased: other customers who have one of their addresses"),
}


def counted(counts: dict[str, int]) -> list[tuple[str, int]]:
    return [(str(label), counts[name]) for name, label in COUNTED.items() if counts.get(name) or name == "tickets"]


def left_sessions(erasure: Erasure) -> QuerySet[Session]:
    """The doubtful sessions that it left, except those that a lead has since given to someone else."""
    someone_elses = Q(attached=Session.Attached.PERSON, customer__isnull=False)
    someone_elses &= ~Q(customer_ids__contains=[erasure.customer_id])
    return Session.objects.filter(pk__in=erasure.shared_left).exclude(someone_elses).order_by("pk")


def standing(erasure: Erasure) -> str:
    left = left_sessions(erasure).count() if erasure.shared_left else 0
    state = erasure.get_state_display()
    return _("%(state)s. Sessions left for a lead: %(left)d") % {"state": state, "left": left} if left else state


def in_n8n(erasure: Erasure) -> list[tuple[str, str, bool]]:
    """Each source, what happened there, and whether anything of theirs may be left."""
    return [(name, _told(outcome), "deleted" not in outcome) for name, outcome in sorted(erasure.sources.items())]


def _told(outcome: dict[str, object]) -> str:
    if "error" in outcome:
        return _("Outstanding, and retried. %s") % outcome["error"]
    if "removed" in outcome:
        return _("Not reached, because it is no longer a source.")
    return _("Deleted: %s") % outcome["deleted"]


def beyond_us() -> list[str]:
    return [
        _("n8n's saved executions, its Agents resource and Simple Memory, and any store that isn't a source here"),
        _("The mail provider and your own mailboxes, the helpdesk, the model's provider, and the customer's own inbox"),
        _("Backups and database logs, until they expire, and exports that were made earlier"),
        _("Their name or words inside what another customer wrote or was told"),
    ]
