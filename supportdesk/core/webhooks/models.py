from dataclasses import dataclass
from uuid import uuid4

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from supportdesk.core.lib.personal import personal
from supportdesk.core.lib.vault import decrypt
from supportdesk.core.tenants.models import Tenant, between, change_history

SECRET_FIELDS = ["encrypted_url", "encrypted_signing_secret", "encrypted_header_token"]
# What a destination's history leaves out.
UNRECORDED = [*SECRET_FIELDS, "encrypted_old_signing_secret", "old_secret_until"]


@dataclass(frozen=True, repr=False)
class Credentials:
    url: str
    signing_secret: str
    header_token: str


class Remote(models.Model):
    """Something outside that we call. A URL may hold a password or an unguessable path, so all of it is a secret."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")
    name = models.CharField(_("name"), max_length=100)
    origin = models.CharField(_("address"), max_length=300)
    encrypted_url = models.TextField()
    allow_private = models.BooleanField(_("private address allowed"), default=False)
    paused = models.BooleanField(_("paused"), default=False)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name


class Destination(Remote):
    """Somewhere that we send to."""

    encrypted_signing_secret = models.TextField(blank=True)
    # After a rotation, calls are signed with both for a while.
    encrypted_old_signing_secret = models.TextField(blank=True, default="", db_default="")
    old_secret_until = models.DateTimeField(null=True)
    encrypted_header_token = models.TextField(blank=True)
    timeout = models.FloatField(
        _("timeout"),
        null=True,
        blank=True,
        validators=between(0.1, 600),
        help_text=_("In seconds. Left empty it is 30, and 600 for a mail server's final answer."),
    )

    class Meta:
        abstract = True

    def credentials(self) -> Credentials:
        return Credentials(*(decrypt(getattr(self, field)) for field in SECRET_FIELDS))


class Kind(models.TextChoices):
    DRAFT_WAITING = "draft.waiting", _("Draft waits for a reviewer")
    DRAFT_APPROVED = "draft.approved", _("Draft approved")
    DRAFT_REJECTED = "draft.rejected", _("Draft rejected")
    DRAFT_SUPERSEDED = "draft.superseded", _("Draft superseded")
    TICKET_NEEDS_DRAFT = "ticket.needs_draft", _("Ticket needs a draft")
    TICKET_OVERDUE = "ticket.overdue", _("Ticket overdue")
    TICKET_CLOSED = "ticket.closed", _("Ticket closed")
    DELIVERY_SENT = "delivery.sent", _("Delivery sent")
    DELIVERY_FAILED = "delivery.failed", _("Delivery failed or bounced")
    DELIVERY_UNKNOWN = "delivery.unknown", _("Delivery unknown")
    ACTION_DONE = "action.done", _("Action done")
    ACTION_FAILED = "action.failed", _("Action failed")
    ACTION_UNKNOWN = "action.unknown", _("Action unknown")


class Endpoint(Destination):
    """An n8n webhook that hears of events."""

    kinds = ArrayField(models.CharField(max_length=30, choices=Kind), verbose_name=_("events"))
    # Since the last event that it took.
    failures = models.PositiveIntegerField(default=0, db_default=0)
    failing_since = models.DateTimeField(null=True)
    # We paused it, because it answered 410.
    is_gone = models.BooleanField(default=False, db_default=False)

    history = change_history(without=[*UNRECORDED, "failures", "failing_since", "is_gone"])

    class Meta:
        verbose_name = _("event endpoint")
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="one_endpoint_per_name")]


class OutgoingEvent(models.Model):
    """One event for one endpoint. It keeps its id through every retry and replay."""

    class State(models.TextChoices):
        WAITING = "waiting", _("Waiting")
        DELIVERED = "delivered", _("Delivered")
        FAILED = "failed", _("Failed")

    id = models.UUIDField(primary_key=True, default=uuid4)
    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")
    endpoint = models.ForeignKey(Endpoint, models.PROTECT, db_index=False, related_name="+")
    ticket_id = models.BigIntegerField(db_index=True)
    kind = models.CharField(_("event"), max_length=30, choices=Kind)
    data = personal(models.JSONField(), exported=False)
    created_at = models.DateTimeField(_("time"), default=timezone.now)
    state = models.CharField(_("state"), max_length=10, choices=State, default=State.WAITING)
    due_at = models.DateTimeField(default=timezone.now)
    attempts = models.PositiveIntegerField(_("attempts"), default=0)
    last_answer = personal(models.TextField(_("last answer"), blank=True), exported=False)

    class Meta:
        verbose_name = _("event")
        indexes = [
            models.Index(fields=["endpoint", "due_at"], condition=models.Q(state="waiting"), name="event_due"),
            models.Index(fields=["tenant", "-created_at"], name="event_newest"),
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.pk}"
