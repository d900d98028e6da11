"""A ticket, and what is left of one that was erased."""

import secrets
from datetime import datetime

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from supportdesk.core.lib import phones
from supportdesk.core.lib.db import one_of
from supportdesk.core.lib.links import link_to, public_link_to
from supportdesk.core.lib.personal import personal
from supportdesk.core.lib.words import PENDING_KB, WithoutWords, WordsField
from supportdesk.core.tenants.models import Team, Tenant, User, change_history
from tickets.models.customers import Customer

MAX_REJECTIONS = 3


class Status(models.TextChoices):
    OPEN = "open", _("Open")
    DRAFTED = "drafted", _("Drafted")
    SENT = "sent", _("Sent")
    CLOSED = "closed", _("Closed")


class Priority(models.IntegerChoices):
    LOW = -1, _("Low")
    NORMAL = 0, _("Normal")
    HIGH = 1, _("High")
    URGENT = 2, _("Urgent")


class Attention(models.TextChoices):
    """Why an open ticket waits, where it is not simply for the agent. It lasts until the revision rises."""

    IMPORTED = "imported", _("Imported unanswered")
    KEPT_OPEN = "kept_open", _("Kept open")
    FAILED = "failed", _("The reply failed")
    BOUNCED = "bounced", _("The reply bounced")
    UNTIED = "untied", _("A mail system's report that fits no reply of ours")
    UNREADABLE = "unreadable", _("A mail that couldn't be read")
    NO_DRAFT = "no_draft", _("No draft came from n8n")


UNDELIVERED = (Attention.FAILED, Attention.BOUNCED)
CAME_BACK = (*UNDELIVERED, Attention.NO_DRAFT, Attention.UNTIED, Attention.UNREADABLE)


def new_salt() -> str:
    return secrets.token_hex(16)


class Ticket(models.Model):
    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")
    external_id = personal(models.CharField(_("ticket"), max_length=200), exported="ticketId", emptied=False)
    customer = models.ForeignKey(Customer, models.PROTECT, verbose_name=_("customer"), related_name="tickets")
    channel = models.CharField(_("channel"), max_length=100)
    team = models.ForeignKey(Team, models.PROTECT, verbose_name=_("team"), null=True, db_index=False, related_name="+")
    subject = personal(models.TextField(_("subject"), blank=True))
    summary = personal(models.TextField(_("summary"), blank=True))
    # What the team's own systems know, such as an order's status. See `tickets.details`.
    context = personal(models.JSONField(_("context"), default=dict, db_default={}))
    tags = personal(ArrayField(models.TextField(), verbose_name=_("tags"), default=list, db_default=[]))
    external_url = personal(models.TextField(_("link to the helpdesk"), blank=True, default="", db_default=""))
    status = models.CharField(_("status"), max_length=10, choices=Status, default=Status.OPEN)
    priority = models.SmallIntegerField(_("priority"), choices=Priority, default=Priority.NORMAL)
    assignee = models.ForeignKey(
        User, models.PROTECT, verbose_name=_("assignee"), null=True, db_index=False, related_name="+"
    )
    created_at = models.DateTimeField(_("created"), default=timezone.now)

    # Whom it came from, as its caller said. A reply goes here, and only else to the customer's main address.
    from_external_id = personal(models.CharField(max_length=200, blank=True))
    from_email = personal(models.CharField(max_length=254, blank=True))
    from_phone = personal(models.CharField(max_length=phones.MAX_PHONE, blank=True))
    from_name = personal(models.CharField(max_length=200, blank=True))
    # Of its subject and summary, where its first message doesn't hold them.
    words = personal(WordsField(null=True), exported=False)

    revision = models.PositiveIntegerField(default=1)
    salt = personal(models.CharField(max_length=32, default=new_salt), emptied=False)
    draft_count = models.PositiveIntegerField(default=0)
    # The ids of the customer's messages that no reply has answered.
    unanswered = ArrayField(models.BigIntegerField(), default=list)
    waiting_since = models.DateTimeField(default=timezone.now)
    replied_at = models.DateTimeField(null=True)
    # Since the customer last wrote.
    rejections = models.PositiveIntegerField(default=0)
    # What people told the agent when they asked for a new draft, since the customer last wrote: each a `note` and `at`.
    instructions = personal(models.JSONField(default=list, db_default=[]), exported=False)
    attention = models.CharField(max_length=10, choices=Attention, blank=True)
    claimed_by = models.ForeignKey(User, models.PROTECT, null=True, db_index=False, related_name="+")
    claimed_until = models.DateTimeField(null=True)
    erased_at = models.DateTimeField(null=True)
    # Messages under this id were erased, so a late retry of one must be looked out for.
    follows_erasure = models.BooleanField(default=False)
    # It was waiting in a backup that has been restored, so we don't know what became of it.
    maybe_answered = models.BooleanField(default=False)
    # When it was last announced as overdue.
    overdue_at = models.DateTimeField(null=True)

    # Until then it asks for no draft, and isn't overdue.
    snoozed_until = models.DateTimeField(_("snoozed until"), null=True)
    # What the agent is told when the snooze ends.
    snooze_note = personal(models.TextField(blank=True, default="", db_default=""))
    # A snooze has ended on a ticket that had been answered, and no further reply has gone out yet.
    wants_follow_up = models.BooleanField(default=False, db_default=False)
    is_spam = models.BooleanField(_("spam"), default=False, db_default=False)
    # Another ticket of the same customer's, which shows this one's messages and answers them.
    duplicate_of = models.ForeignKey("self", models.PROTECT, null=True, db_index=False, related_name="+")
    # The other side of that, so that reading a thread takes no further query.
    duplicate_ids = ArrayField(models.BigIntegerField(), default=list, db_default=[])

    objects = WithoutWords()
    history = change_history(
        without=[
            *("revision", "salt", "draft_count", "unanswered", "waiting_since", "replied_at"),
            *("rejections", "attention", "claimed_by", "claimed_until", "erased_at", "follows_erasure"),
            *("maybe_answered", "from_external_id", "from_email", "from_phone", "from_name", "words"),
            *("instructions", "overdue_at", "snooze_note", "wants_follow_up", "duplicate_of", "duplicate_ids"),
        ]
    )

    class Meta:
        verbose_name = _("ticket")
        indexes = [
            models.Index(fields=["team", "-id"], name="ticket_of_team"),
            models.Index(fields=["tenant", "channel", "id"], name="ticket_by_channel"),
            models.Index(fields=["tenant", "status", "id"], name="ticket_by_status"),
            models.Index(fields=["tenant", "priority", "id"], name="ticket_by_priority"),
            models.Index(
                fields=["tenant", "status", "-priority", "waiting_since", "id"],
                condition=Q(status__in=["open", "drafted"]),
                name="ticket_most_urgent",
            ),
            models.Index(
                fields=["tenant", "-priority", "waiting_since", "id"],
                condition=Q(status__in=["open", "drafted"], snoozed_until=None) & ~Q(unanswered=[]),
                name="ticket_unanswered",
            ),
            models.Index(fields=["assignee"], condition=Q(assignee__isnull=False), name="ticket_assigned"),
            models.Index(fields=["claimed_by"], condition=Q(claimed_by__isnull=False), name="ticket_claimed"),
            models.Index(fields=["tenant"], condition=Q(attention__in=CAME_BACK), name="ticket_came_back"),
            models.Index(
                fields=["snoozed_until", "tenant"], condition=Q(snoozed_until__isnull=False), name="ticket_snoozed"
            ),
            models.Index(fields=["tenant", "-waiting_since", "-id"], condition=Q(is_spam=True), name="ticket_spam"),
            models.Index(fields=["duplicate_of"], condition=Q(duplicate_of__isnull=False), name="ticket_duplicate"),
            GinIndex(fields=["tags"], condition=~Q(tags=[]), gin_pending_list_limit=PENDING_KB, name="ticket_tags"),
            GinIndex(
                fields=["words"],
                condition=Q(words__isnull=False),
                gin_pending_list_limit=PENDING_KB,
                name="ticket_words",
            ),
        ]
        constraints = [
            # It lists a tenant's tickets, and lets other tables' keys check that their tenant is their ticket's.
            models.UniqueConstraint(fields=["tenant", "id"], name="ticket_in_tenant"),
            models.UniqueConstraint(fields=["tenant", "external_id"], name="one_ticket_per_id"),
            one_of("status", Status, name="ticket_status"),
            models.CheckConstraint(condition=~Q(status="sent") | Q(unanswered=[]), name="sent_means_answered"),
        ]

    def __str__(self) -> str:
        return self.external_id

    def get_absolute_url(self) -> str:
        return link_to("tickets_ticket_change", self.pk)

    @property
    def url(self) -> str:
        return public_link_to("tickets_ticket_change", self.pk)

    @property
    def handed_over(self) -> bool:
        return self.rejections >= MAX_REJECTIONS

    @property
    def is_answered(self) -> bool:
        return bool(self.replied_at) and not self.unanswered

    @property
    def is_waiting(self) -> bool:
        return self.status in (Status.OPEN, Status.DRAFTED)

    def is_overdue(self, before: datetime) -> bool:
        return self.is_waiting and bool(self.unanswered) and not self.snoozed_until and self.waiting_since <= before

    @property
    def is_owed_a_reply(self) -> bool:
        return bool(self.unanswered) or self.wants_follow_up

    @property
    def put_aside_as(self) -> str:
        """A page posts this back with Undo, so that an old page undoes nothing that was decided later."""
        if self.duplicate_of_id:
            return f"duplicate {self.duplicate_of_id}"
        if self.is_spam:
            return "spam blocked" if self.customer.is_blocked else "spam"
        return f"snoozed {self.snoozed_until.timestamp():.0f}" if self.snoozed_until else ""

    @property
    def thread_pks(self) -> list[int]:
        """The tickets whose messages make up its thread."""
        return [self.pk, *self.duplicate_ids]

    @property
    def claimant(self) -> User | None:
        return self.claimed_by if self.claimed_until and self.claimed_until > timezone.now() else None


class Tombstone(models.Model):
    """A keyed hash of an erased ticket's or message's id, by which a late retry is known and refused."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")
    mark = models.CharField(max_length=64)
    # A ticket's last revision. One that takes its id counts on from there, so that a late proposal is stale.
    revision = models.PositiveIntegerField(default=0)
    until = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["tenant", "mark"], name="tombstone_by_mark")]

    def __str__(self) -> str:
        return self.mark
