"""One mail to each lead when work has waited too long or a delivery needs a person. It holds counts, and no text."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Q
from django.template.loader import render_to_string

from approvals.delivery.models import Channel
from supportdesk.core.lib.db import capped_count
from supportdesk.core.tenants.access import Actor
from supportdesk.core.tenants.copies import may_mail_the_team
from supportdesk.core.tenants.hours import overdue_before
from supportdesk.core.tenants.models import Membership, Role
from supportdesk.desk.models import Summary
from supportdesk.desk.queues import overdue, troubled_deliveries
from supportdesk.desk.team_mail import may_have_been_mailed

AT_MOST_EVERY = timedelta(hours=1)
REMIND_AFTER = timedelta(hours=24)


def send_summaries(*, now: datetime) -> None:
    if not may_mail_the_team():
        return
    leads = Membership.objects.filter(role__in=[Role.LEAD, Role.ADMIN], user__is_active=True)
    rested = leads.exclude(pk__in=Summary.objects.filter(sent_at__gt=now - AT_MOST_EVERY).values("pk"))
    for membership in rested.select_related("user", "tenant"):
        _summarise(membership, now)


def _summarise(membership: Membership, now: datetime) -> None:
    actor = Actor.member(membership)
    last = Summary.objects.get_or_create(membership=membership)[0].sent_at
    late = overdue(actor, now)
    troubled = troubled_deliveries(actor)
    held = actor.scoped(Channel.objects.filter(paused=False).exclude(held_until=None))
    counts = {"overdue": capped_count(late), "troubled": capped_count(troubled), "held": held.count()}
    if not any(counts.values()):
        return
    if last and last > now - REMIND_AFTER:
        newly_overdue = late.filter(waiting_since__gt=overdue_before(actor.tenant, last))
        if not any(
            rows.exists()
            for rows in (newly_overdue, troubled.filter(settled_at__gt=last), held.filter(down_since__gt=last))
        ):
            return
    mine = Summary.objects.filter(pk=membership.pk)
    if not mine.filter(Q(sent_at=None) | Q(sent_at__lte=now - AT_MOST_EVERY)).update(sent_at=now):
        return  # Another worker was first.
    url = settings.SUPPORTDESK_URL + actor.tenant.get_absolute_url()
    body = render_to_string("desk/summary.txt", {**counts, "tenant": actor.tenant, "url": url})
    if not may_have_been_mailed(f"{actor.tenant.name}: support work is waiting", body, to=actor.name):
        mine.update(sent_at=last)
