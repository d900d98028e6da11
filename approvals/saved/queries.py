import re
from datetime import datetime

from django.db.models import Exists, OuterRef, Prefetch, Q, QuerySet
from django.utils import timezone

from approvals.saved.models import Pairing, SavedReply, StandingApproval, Suspension
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.text import canonical_name
from supportdesk.core.lib.vault import fingerprint
from supportdesk.core.tenants.access import Actor
from supportdesk.core.tenants.queries import members_among, tenant_now
from tickets.models import Policy, Ticket
from tickets.queries import policy_for

MAX_SEARCH_WORDS = 200
# Words that begin alike for this long count as the same, so that "shipped" finds "shipping".
STEM = 4


def visible_replies(actor: Actor) -> QuerySet[SavedReply]:
    """Every version. One for every team is seen by all."""
    replies = actor.scoped(SavedReply.objects.all())
    return replies.filter(Q(team=None) | Q(team__in=actor.team_ids)) if actor.team_ids else replies


def current_replies(actor: Actor) -> QuerySet[SavedReply]:
    return visible_replies(actor).filter(is_current=True).select_related("team").order_by("name")


def replies_for(actor: Actor, ticket: Ticket) -> QuerySet[SavedReply]:
    return current_replies(actor).filter(Q(team=None) | Q(team=ticket.team_id or 0))


def reply_called(actor: Actor, name: str) -> SavedReply:
    name = canonical_name(name, "savedReply")
    reply = current_replies(actor).filter(name=name).first()
    if not reply:
        detail = f"savedReply is “{name}”, and there is none of that name. GET /saved-replies lists them."
        raise Invalid(detail, "unknown_saved_reply", field="savedReply")
    return reply


def best_first(replies: QuerySet[SavedReply], typed: str) -> list[SavedReply]:
    """Those that share a word with what was typed. A rare word counts for more, and so does one in the title."""
    wanted = list(_stems(typed))[:MAX_SEARCH_WORDS]
    if not wanted:
        return list(replies)
    scores = dict.fromkeys(replies, 0.0)
    words = [(each, _all_beginnings(f"{each.name} {each.title}"), _all_beginnings(each.body)) for each in scores]
    for stem in wanted:
        weights = {reply: 3 * (stem in title) + (stem in body) for reply, title, body in words}
        having = sum(map(bool, weights.values()))
        for reply, weight in weights.items():
            scores[reply] += weight and weight / having
    return sorted((each for each in scores if scores[each]), key=lambda each: -scores[each])


def _stems(text: str) -> dict[str, None]:
    return dict.fromkeys(word[:STEM] for word in re.findall(r"[^\W_]+", text.casefold()))


def _all_beginnings(text: str) -> set[str]:
    return {stem[:length] for stem in _stems(text) for length in range(1, STEM + 1)}


def visible_pairings(actor: Actor) -> QuerySet[Pairing]:
    return actor.scoped(Pairing.objects.select_related("reply", "token", "team"), team="team_id")


def unended_approvals() -> QuerySet[StandingApproval]:
    """`why_suspended` may yet find that one has lapsed."""
    return StandingApproval.objects.filter(ended_for="").select_related("pairing__reply", "pairing__token")


def nearest_first(actor: Actor) -> QuerySet[Pairing]:
    """Those of current texts. The ones with a standing approval come first, and then the longest counts."""
    pairings = visible_pairings(actor).filter(reply__is_current=True, token__revoked_at=None)
    approvals = Prefetch("approvals", StandingApproval.objects.order_by("-pk"))
    stands = Exists(unended_approvals().filter(pairing=OuterRef("pk"), expires_at__gt=timezone.now()))
    return pairings.annotate(stands=stands).prefetch_related(approvals).order_by("-stands", "-in_a_row", "pk")


def policy_of(pairing: Pairing) -> Policy | None:
    return policy_for(Ticket(tenant_id=pairing.tenant_id, team_id=pairing.team_id))


def why_suspended(approval: StandingApproval, now: datetime) -> Suspension | None:
    """Worked out afresh, whatever has been stored so far."""
    if approval.ended_for:
        return Suspension(approval.ended_for)
    pairing = approval.pairing
    if not tenant_now(approval.tenant_id).standing_approvals:
        return Suspension.TURNED_OFF
    if approval.expires_at <= now:
        return Suspension.EXPIRED
    if not pairing.reply.is_current or fingerprint(pairing.reply.body) != approval.text_digest:
        return Suspension.TEXT_CHANGED
    if not pairing.token.works_at(now):
        return Suspension.TOKEN_ENDED
    policy = policy_of(pairing)
    if approval.policy_id != (policy and policy.pk):
        return Suspension.POLICY_CHANGED
    members = members_among(approval.tenant_id, [approval.lead_id])
    rights = [(each.role, each.team_ids, each.user.is_active) for each in members]
    return None if rights == [(approval.lead_role, approval.lead_team_ids, True)] else Suspension.RIGHTS_CHANGED
