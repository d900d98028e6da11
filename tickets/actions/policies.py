from itertools import count

from django.db import transaction

from supportdesk.core.audit import actions as audit
from supportdesk.core.audit.events import Event
from supportdesk.core.lib.db import lock_names
from supportdesk.core.lib.errors import Conflict, Forbidden, Invalid
from supportdesk.core.lib.text import MAX_NAME, canonical_name, require_storable, unix_line_ends
from supportdesk.core.tenants.access import Actor, Permission
from supportdesk.core.tenants.signals import approvals_may_have_lapsed
from tickets.models import Policy
from tickets.queries import policy_label, visible_teams

MAX_INSTRUCTION = 50_000


@transaction.atomic
def revise_policy(
    *, actor: Actor, topic: str, instruction: str, label: str = "", must_be_first: bool = False
) -> Policy:
    """Store the topic's next revision. The same text again changes nothing."""
    actor.require(Permission.SET_POLICY)
    topic = canonical_name(topic, "topic")
    label = label.strip()
    instruction = unix_line_ends(require_storable(instruction, "instruction"))
    if actor.team_ids and not visible_teams(actor).filter(name=topic).exists():
        raise Forbidden("team_not_allowed", "Your access is limited to teams, so you can change only their policies.")
    if not instruction.strip() or len(instruction) > MAX_INSTRUCTION:
        raise Invalid(f"instruction must be 1 to {MAX_INSTRUCTION:,} characters.", field="instruction")
    if len(label) > MAX_NAME or not label.isprintable() or label == policy_label(None):
        raise Invalid(
            f"revision must be at most {MAX_NAME} printable characters, and not 0, which means no policy.",
            field="revision",
        )

    lock_names(f"policies {actor.tenant_id}")
    revisions = actor.scoped(Policy.objects.order_by("-number"))
    latest = revisions.filter(topic=topic).first()
    if latest and latest.instruction == instruction and label in ("", latest.label):
        return latest
    if latest and must_be_first:
        raise Conflict(
            "exists", f"There is already a {topic} policy. Open it from the list to revise it.", field="topic"
        )
    used = set(revisions.filter(topic=topic).values_list("label", flat=True))
    if label in used:
        raise Conflict(
            "revision_exists",
            f"The {topic} policy already had a revision {label}. Choose a new label.",
            field="revision",
        )
    # A team's first revision counts on from the default that it displaces, so a stale proposal's label can't match it.
    previous = latest or revisions.filter(topic=Policy.DEFAULT_TOPIC).first()
    number = next(n for n in count(previous.number + 1 if previous else 1) if str(n) not in used)
    policy = Policy.objects.create(
        tenant=actor.tenant,
        topic=topic,
        number=number,
        label=label or str(number),
        instruction=instruction,
        author=actor.name,
    )
    audit.record(Event.POLICY_REVISED, actor=actor, target=policy, topic=topic, revision=policy.label)
    approvals_may_have_lapsed.send(Policy, tenant_id=actor.tenant_id)
    return policy
