from typing import Any
from uuid import uuid4

import pgtrigger
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from approvals.models import Decision, Draft, Extra, Stop, Wait
from supportdesk.core.lib.db import append_only, one_of
from supportdesk.core.lib.links import link_to
from supportdesk.core.lib.personal import personal
from supportdesk.core.tenants.models import Tenant, between, change_history
from supportdesk.core.webhooks.models import UNRECORDED, Destination
from tickets.models import Ticket


class Receiver(Destination):
    """Where the outbox sends to: a channel for replies, or the webhook that does one kind of action."""

    receipt_seconds = models.PositiveIntegerField(
        _("seconds to wait for a receipt"),
        default=120,
        validators=between(1, 604_800),
        help_text=_("For a webhook that answers without an outcome. After that, the outcome is unknown."),
    )
    dedupe_seconds = models.PositiveIntegerField(
        _("seconds that the receiver deduplicates"),
        default=0,
        validators=between(0, 604_800),
        help_text=_("Only if it ignores a repeated id for this long. A lost answer is then asked for again."),
    )

    # Since when it has been unreachable or has refused our account, and why.
    down_since = models.DateTimeField(null=True)
    trouble = models.TextField(blank=True, default="", db_default="")
    # While it refuses our account its deliveries wait. At this time one of them is tried.
    held_until = models.DateTimeField(null=True)

    class Meta:
        abstract = True

    @property
    def has_it(self) -> Q:
        """Its deliveries, among its tenant's."""
        raise NotImplementedError


_HEALTH = ["down_since", "trouble", "held_until"]


class Channel(Receiver):
    """The transport behind a ticket's channel name: a mail server or a webhook."""

    DEFAULT = "email"

    from_address = models.CharField(
        _("from"), max_length=400, blank=True, help_text=_("For mail, such as Acme Support <help@acme.com>.")
    )
    signature = models.TextField(
        _("signature"), max_length=1000, blank=True, help_text=_("Added to each new draft, where reviewers see it.")
    )
    on_request = models.BooleanField(
        _("send only on request"), default=False, help_text=_("An approved reply waits for POST /deliveries.")
    )
    carries = ArrayField(
        models.CharField(max_length=20, choices=Extra),
        verbose_name=_("carries"),
        default=list,
        db_default=[],
        blank=True,
    )
    connections = models.PositiveSmallIntegerField(
        _("replies at a time"),
        null=True,
        blank=True,
        validators=between(1, 32),
        help_text=_("For each worker. Left empty it is 4, or 3 for Microsoft 365."),
    )
    encrypted_oauth = models.TextField(blank=True, default="", db_default="")
    # Tickets and workflows that use one of these still reach it.
    former_names = ArrayField(models.CharField(max_length=100), default=list, db_default=[])

    history = change_history(without=[*UNRECORDED, "encrypted_oauth", "former_names", *_HEALTH])

    class Meta:
        verbose_name = _("channel")
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="one_channel_per_name")]

    @property
    def names(self) -> list[str]:
        return [self.name, *self.former_names]

    @property
    def has_it(self) -> Q:
        return Q(channel__in=self.names, wait=None)


class Approver(models.TextChoices):
    REVIEWER = "reviewer", _("Any reviewer")
    LEAD = "lead", _("A lead")
    TWO = "two", _("Two people")


class ActionKind(Receiver):
    """One entry of a tenant's catalogue: something that an agent may propose, and the webhook that does it."""

    sentence = models.CharField(
        _("sentence"),
        max_length=300,
        blank=True,
        help_text=_("For its card, such as Refund {amount} {currency} on {order}. The agent reads it too."),
    )
    # As text, because jsonb would reorder its properties, and a card shows them in their order.
    schema = models.TextField(
        _("schema"), max_length=20_000, blank=True, help_text=_("A JSON Schema for its arguments. Empty, it takes any.")
    )
    approver = models.CharField(_("approved by"), max_length=10, choices=Approver, default=Approver.REVIEWER)
    limit_argument = models.CharField(
        _("but only when this argument"), max_length=100, blank=True, help_text=_("Left empty, that holds always.")
    )
    limit = models.DecimalField(
        _("is over"), max_digits=16, decimal_places=2, null=True, blank=True, validators=between(0, 10**13)
    )

    history = change_history(without=[*UNRECORDED, *_HEALTH])

    class Meta:
        verbose_name = _("action")
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="one_action_per_name")]

    @property
    def has_it(self) -> Q:
        return Q(channel="", action=self.name)


class State(models.TextChoices):
    HELD = "held", _("Held")
    QUEUED = "queued", _("Queued")
    SENDING = "sending", _("Sending")
    SENT = "sent", _("Sent")
    FAILED = "failed", _("Failed")
    UNKNOWN = "unknown", _("Unknown")
    CANCELLED = "cancelled", _("Cancelled")
    BOUNCED = "bounced", _("Bounced")


UNSENT = (State.HELD, State.QUEUED)
IN_FLIGHT = (State.SENDING, State.UNKNOWN)
UNRESOLVED = UNSENT + IN_FLIGHT
# What pages call a `sent` delivery that `is_only_handed`.
HANDED = "handed"
_ACTION_LABELS: dict[str, Any] = {State.SENDING: _("Running"), State.SENT: _("Done")}


class Awaiting(models.TextChoices):
    """What a `sending` delivery waits for, until `due_at`."""

    WORKER = "worker"
    RECEIPT = "receipt"
    REPEAT = "repeat"


class Delivery(models.Model):
    """One step of an approved draft: an action, or its reply. Its state changes only under its ticket's lock.

    An action that has been done is `sent`.
    """

    id = models.UUIDField(primary_key=True, default=uuid4)
    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")
    ticket = models.ForeignKey(Ticket, models.PROTECT, verbose_name=_("ticket"), related_name="deliveries")
    draft = models.ForeignKey(Draft, models.PROTECT, related_name="steps")
    decision = models.ForeignKey(Decision, models.PROTECT, related_name="+")
    # The same draft, but only on the step that is its reply.
    reply_of = models.OneToOneField(Draft, models.PROTECT, null=True, related_name="delivery")
    # Its place among the draft's steps, of which the reply is the last.
    step = models.PositiveSmallIntegerField(default=0, db_default=0)
    # The name and the key of an action. Such a step has no channel.
    action = models.CharField(max_length=100, blank=True, default="", db_default="")
    action_key = models.CharField(max_length=32, blank=True, default="", db_default="")
    # It waits for an earlier step to be settled.
    is_behind = models.BooleanField(default=False, db_default=False)
    channel = models.CharField(_("channel"), max_length=100)
    # Its draft's. With one, the reply goes to that workflow, and not through the channel.
    wait = models.ForeignKey(Wait, models.PROTECT, null=True, db_index=False, related_name="+")
    created_at = models.DateTimeField(_("approved"), default=timezone.now)
    expires_at = models.DateTimeField()

    state = models.CharField(_("state"), max_length=10, choices=State)
    waiting_for = models.CharField(max_length=10, choices=Awaiting, blank=True)
    due_at = models.DateTimeField()
    released_at = models.DateTimeField(null=True)
    settled_at = models.DateTimeField(null=True)
    stopped_for = models.CharField(max_length=20, choices=Stop, blank=True)
    needs_person = models.BooleanField(default=False)
    # It counts as sent, but all that we know is that its workflow took it.
    is_only_handed = models.BooleanField(default=False, db_default=False)
    # The approvers who haven't yet dismissed the news that it was stopped.
    to_tell = ArrayField(models.BigIntegerField(), default=list, db_default=[])
    # The customer wrote again while it was on its way.
    crossed = models.BooleanField(default=False)

    attempt_count = models.PositiveIntegerField(_("attempts"), default=0)
    # The latest attempt, or the first whose answer was lost: when it began, and a fingerprint of the URL it went to.
    claimed_at = models.DateTimeField(null=True)
    route = models.CharField(max_length=64, blank=True)
    # An answer was lost, so no later refusal proves that nothing arrived.
    maybe_sent = models.BooleanField(default=False)
    email_message_id = personal(models.CharField(max_length=255, blank=True))
    provider_id = personal(models.CharField(max_length=255, blank=True))
    # A fingerprint of the helpdesk's echo of this reply, to know it again.
    echo = personal(models.CharField(max_length=64, blank=True), exported=False)
    detail = personal(models.TextField(blank=True))

    class Meta:
        verbose_name = _("delivery")
        verbose_name_plural = _("deliveries")
        indexes = [
            models.Index(
                fields=["tenant", "channel", "due_at"], condition=Q(state__in=UNRESOLVED), name="delivery_due"
            ),
            models.Index(fields=["expires_at"], condition=Q(state__in=UNSENT), name="delivery_expiring"),
            models.Index(fields=["due_at"], condition=Q(state="sending"), name="delivery_sending"),
            models.Index(fields=["tenant", "-needs_person", "-created_at", "-id"], name="delivery_attention"),
            models.Index(fields=["tenant", "-created_at", "-id"], name="delivery_newest"),
            models.Index(fields=["tenant", "state"], name="delivery_by_state"),
            models.Index(fields=["email_message_id"], condition=~Q(email_message_id=""), name="delivery_mail"),
            models.Index(fields=["provider_id"], condition=~Q(provider_id=""), name="delivery_by_provider"),
            models.Index(fields=["wait"], condition=Q(wait__isnull=False), name="delivery_by_wait"),
            models.Index(
                fields=["tenant", "due_at"],
                condition=Q(state__in=UNSENT, wait__isnull=False),
                name="delivery_to_resume",
            ),
            models.Index(fields=["tenant", "settled_at"], condition=~Q(to_tell=[]), name="delivery_to_tell"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["ticket"], condition=Q(state__in=UNRESOLVED, is_behind=False), name="one_unresolved_delivery"
            ),
            one_of("state", State, name="delivery_state"),
        ]
        triggers = [
            pgtrigger.ReadOnly(
                name="stays_bound",
                fields=["tenant", "ticket", "draft", "decision", "channel", "wait", "step", "action", "action_key"],
            ),
            pgtrigger.Protect(name="no_delete", operation=pgtrigger.Delete),
            pgtrigger.Trigger(
                name="needs_approval",
                when=pgtrigger.Before,
                operation=pgtrigger.Insert,
                func="""
                    IF NOT EXISTS (
                        SELECT FROM approvals_decision AS decision
                        JOIN approvals_draft AS draft ON draft.id = decision.draft_id AND draft.digest = decision.digest
                        WHERE decision.id = NEW.decision_id AND decision.verdict = 'approve'
                          AND draft.id = NEW.draft_id AND draft.ticket_id = NEW.ticket_id
                    ) THEN RAISE EXCEPTION 'pgtrigger: A delivery needs an approval of its draft'; END IF;
                    RETURN NEW;
                """,
            ),
        ]

    def __str__(self) -> str:
        return str(self.pk)

    def get_absolute_url(self) -> str:
        return link_to("delivery_delivery_change", self.pk)

    @property
    def shown_state(self) -> str:
        return HANDED if self.is_only_handed else self.state

    @property
    def shown_label(self) -> str:
        if self.action:
            return str(_ACTION_LABELS.get(self.state, self.get_state_display()))
        return gettext("Handed to the workflow") if self.is_only_handed else self.get_state_display()

    @property
    def action_state(self) -> str:
        """For the API and events."""
        return "done" if self.state == State.SENT else self.state

    @property
    def entry(self) -> dict[str, Any]:
        """The action as its draft has it. It is empty for a reply, and after an erasure."""
        return next((each for each in self.draft.actions if each["key"] == self.action_key), {})

    @property
    def is_unsent(self) -> bool:
        return self.state in UNSENT

    @property
    def can_be_resolved(self) -> bool:
        return self.needs_person and self.state not in (*UNSENT, State.SENDING)

    @property
    def failed_by_a_persons_word(self) -> bool:
        """A lead said that it didn't arrive, and may find that it did after all."""
        is_said = Q(source=Attempt.Source.PERSON, outcome=Attempt.Outcome.FAILED)
        return self.state == State.FAILED and self.attempts.filter(is_said).exists()

    @property
    def done_by_a_persons_word(self) -> bool:
        """A lead said that an action was done, and may find that it wasn't."""
        is_said = Q(source=Attempt.Source.PERSON, outcome=Attempt.Outcome.SENT)
        return bool(self.action) and self.state == State.SENT and self.attempts.filter(is_said).exists()

    def may_be_corrected_to(self, *, arrived: bool) -> bool:
        return self.failed_by_a_persons_word if arrived else self.done_by_a_persons_word


class Attempt(models.Model):
    """One thing that we learned of a delivery: from a try of our own, or from someone else."""

    class Source(models.TextChoices):
        TRANSPORT = "transport", _("our attempt")
        TIMEOUT = "timeout", _("timed out")
        RECEIPT = "receipt", _("receipt")
        ECHO = "echo", _("echo from the helpdesk")
        BOUNCE = "bounce", _("bounce mail")
        PERSON = "person", _("resolved by a person")
        RESTORE = "restore", _("restore from a backup")

    class Outcome(models.TextChoices):
        SENT = "sent", _("Sent")
        TAKEN = "taken", _("Taken, receipt awaited")
        HANDED = "handed", _("Handed to the workflow")
        DEFERRED = "deferred", _("Refused for now")
        FAILED = "failed", _("Not sent")
        BOUNCED = "bounced", _("Bounced")
        CC_FAILED = "cc_failed", _("A Cc didn't get it")
        UNKNOWN = "unknown", _("Outcome unknown")

    delivery = models.ForeignKey(Delivery, models.PROTECT, related_name="attempts")
    at = models.DateTimeField(default=timezone.now)
    source = models.CharField(max_length=10, choices=Source)
    outcome = models.CharField(max_length=10, choices=Outcome)
    by = models.CharField(max_length=254)
    detail = personal(models.TextField(blank=True))

    class Meta:
        ordering = ["id"]
        triggers = append_only()

    def __str__(self) -> str:
        return f"{self.source}: {self.outcome}"

    @property
    def shown_outcome(self) -> str:
        for_actions: dict[str, str] = {self.Outcome.SENT: gettext("Done"), self.Outcome.FAILED: gettext("Not done")}
        return (self.delivery.action and for_actions.get(self.outcome)) or self.get_outcome_display()
