"""The classic mistakes in setting up n8n's chat memory, each with its evidence and its fix."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta

from django.utils import timezone
from django.utils.translation import gettext as _

from approvals.queries import visible_drafts
from conversations.models import HIDDEN_ROWS, HUSK, Session, Source, Turn
from conversations.queries import visible_sessions
from conversations.sources.postgres import improvements
from supportdesk.core.tenants.access import Actor

RECENT_DRAFTS = 5000
RECENT_SESSIONS = 200
EXAMPLES = 5
ENOUGH_SESSIONS = 10
MOSTLY = 0.9
OLD = timedelta(days=180)


@dataclass(frozen=True)
class Problem:
    title: str
    evidence: str
    fix: str
    sessions: list[Session] = field(default_factory=list)
    sql: str = ""


def problems(actor: Actor) -> list[Problem]:
    sources = [] if actor.team_ids else actor.scoped(Source.objects.order_by("name"))
    return [*_shared_keys(actor), *(each for source in sources for each in _of_source(actor, source))]


def _use_our_key() -> str:
    return _("In the memory node, set Session ID to “Define below”, with the snapshot's conversationKey as the key.")


def _shared_keys(actor: Actor) -> Iterator[Problem]:
    title = _("One key is shared by several customers")
    fix = _use_our_key() + " " + _("Until then, the agent can repeat one customer's details to another.")
    shared = list(visible_sessions(actor).filter(customer_ids__len__gt=1)[:EXAMPLES])
    if shared:
        yield Problem(title, _("The ids or prompts of these sessions name more than one customer."), fix, shared)
    customers: dict[str, dict[int, str]] = defaultdict(dict)
    latest = visible_drafts(actor).order_by("-created_at")[:RECENT_DRAFTS]
    for key, customer, ticket in latest.values_list("conversation_key", "ticket__customer_id", "ticket__external_id"):
        customers[key][customer] = ticket
    for key in [key for key, tickets in customers.items() if key and len(tickets) > 1][:EXAMPLES]:
        facts = {
            "key": key,
            "count": len(customers[key]),
            "tickets": ", ".join(list(customers[key].values())[:EXAMPLES]),
        }
        evidence = _("Drafts for %(count)d customers were written under the key “%(key)s”, on %(tickets)s.") % facts
        yield Problem(title, evidence, fix, list(visible_sessions(actor).filter(key=key)))


def _of_source(actor: Actor, source: Source) -> Iterator[Problem]:
    if source.error:
        yield Problem(
            _("The source %s can't be read") % source, source.error, _("An admin can mend it under Settings.")
        )
    if source.traits.get("hidden"):
        evidence = _("Our copy may be incomplete, retention can't be sure of its rows, and erasures stay outstanding.")
        yield Problem(_("The source %s hides rows") % source, evidence, HIDDEN_ROWS)
    latest = list(visible_sessions(actor).filter(source=source).order_by("-last_at", "-id")[:RECENT_SESSIONS])
    single = [session for session in latest if session.human_count == 1 and not session.attached]
    if len(single) >= max(ENOUGH_SESSIONS, MOSTLY * len(latest)):
        facts = {"single": len(single), "all": len(latest)}
        evidence = _("%(single)d of its last %(all)d sessions hold one message and belong to nobody we know.") % facts
        fix = _use_our_key() + " " + _("Until then, the agent remembers nothing from one message to the next.")
        yield Problem(_("The source %s gets a new key for every message") % source, evidence, fix, single[:EXAMPLES])
    if source.traits.get("indexed") is False:
        evidence = _("It has no index on session_id, so n8n reads the whole table at every step of every turn.")
        yield Problem(
            _("The source %s has no index") % source, evidence, _("Run this in its database."), sql=improvements(source)
        )
    evidence = _unpurged(source)
    if evidence:
        fix = (
            _("Set a Session Time To Live in the memory node.")
            if source.traits.get("lasting")
            else _("Set a period under Settings, Retention, and let the source's login delete.")
        )
        sql = improvements(source) if source.traits.get("indexed") else ""
        yield Problem(_("The source %s has no purge") % source, evidence, fix, sql=sql)


def _unpurged(source: Source) -> str:
    if source.tenant.retention_days or source.tenant.transcript_retention_days:
        is_kept = Turn.objects.filter(
            source=source, removed_at=None, row_id__isnull=source.kind == Source.Kind.REDIS, role=HUSK
        )
        return (
            _("It keeps rows that are past your retention period, because we may not delete them.")
            if is_kept.exists()
            else ""
        )
    if source.traits.get("lasting"):
        return _("%(lasting)d of %(sampled)d sampled sessions never expire.") % source.traits
    if source.traits.get("dated") is False:
        return _("Its rows have no timestamps, so nothing can tell which are old.")
    oldest = (
        Turn.objects.filter(source=source, removed_at=None, row_id__isnull=False).order_by("row_id").only("at").first()
    )
    if oldest and oldest.at < timezone.now() - OLD:
        return _("Its oldest row is from %s.") % oldest.at.date()
    return ""
