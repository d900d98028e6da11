"""A mail to each reviewer who asked for one, when new drafts wait for them. It holds a count and a link."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Q
from django.template.loader import render_to_string

from supportdesk.core.lib.db import capped_count
from supportdesk.core.tenants.access import Actor, Permission, one
from supportdesk.core.tenants.copies import may_mail_the_team
from supportdesk.core.tenants.hours import is_open_at
from supportdesk.core.tenants.models import Membership
from supportdesk.desk.models import Subscription
from supportdesk.desk.queues import pending_drafts, to_review, up_for
from supportdesk.desk.team_mail import may_have_been_mailed

AT_MOST_EVERY = timedelta(minutes=15)
# A draft that somebody takes within this time needs no mail.
GRACE = timedelta(minutes=2)


def is_subscribed(actor: Actor) -> bool:
    return Subscription.objects.filter(membership__in=actor.scoped(Membership.objects.filter(user=actor.user))).exists()


def set_subscription(*, actor: Actor, wants_mail: bool) -> None:
    actor.require(Permission.REVIEW)
    membership = one(actor.scoped(Membership.objects.all()), user=actor.user)
    if wants_mail:
        Subscription.objects.get_or_create(membership=membership)
    else:
        Subscription.objects.filter(membership=membership).delete()


def mail_subscribers(*, now: datetime) -> None:
    if not may_mail_the_team():
        return
    rested = Subscription.objects.filter(Q(sent_at=None) | Q(sent_at__lte=now - AT_MOST_EVERY))
    for subscription in rested.select_related("membership__user", "membership__tenant"):
        actor = Actor.member(subscription.membership)
        if Permission.REVIEW in actor.permissions and is_open_at(actor.tenant, now):
            _mail_if_news(actor, subscription, now)


def _mail_if_news(actor: Actor, subscription: Subscription, now: datetime) -> None:
    theirs = to_review(actor).filter(up_for(actor, now))
    new_drafts = pending_drafts(actor).filter(created_at__range=(subscription.told_until, now - GRACE))
    if not theirs.filter(pk__in=new_drafts.values("ticket_id")).exists():
        return
    mine = Subscription.objects.filter(pk=subscription.pk)
    if not mine.filter(sent_at=subscription.sent_at).update(sent_at=now, told_until=now - GRACE):
        return  # Another worker was first.
    url = settings.SUPPORTDESK_URL + actor.tenant.get_absolute_url()
    body = render_to_string("desk/waiting.txt", {"count": capped_count(theirs), "tenant": actor.tenant, "url": url})
    if not may_have_been_mailed(f"{actor.tenant.name}: drafts are waiting", body, to=actor.name):
        mine.update(sent_at=subscription.sent_at, told_until=subscription.told_until)
