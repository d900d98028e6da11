from uuid import uuid4

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import Q
from django.db.models.functions import Upper
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from supportdesk.core.lib.db import append_only, one_of
from supportdesk.core.lib.links import link_to, public_link_to
from supportdesk.core.lib.personal import personal
from supportdesk.core.lib.words import PENDING_KB, WithoutWords, WordsField
from supportdesk.core.tenants.models import Role, Tenant, User
from tickets.models import Customer, Policy, Ticket


class DraftState(models.TextChoices):
    PENDING = "pending", _("Pending")
    APPROVED = "approved", _("Approved")
    REJECTED = "rejected", _("Rejected")
    EDITED = "edited", _("Edited")
    SUPERSEDED = "superseded", _("Superseded")


class Origin(models.TextChoices):
    PROPOSED = "proposed"
    WRITTEN = "written"
    EDITED = "edited"
    COPIED = "copied"


class Stop(models.TextChoices):
    """Why a text didn't go out as it stood. All but the last three are the gate's answers."""

    TICKET_CHANGED = "ticket_changed", _("The ticket changed after this draft was written.")
    DRAFT_CHANGED = "draft_changed", _("The text is not the one that was reviewed.")
    NO_RECIPIENT = "no_recipient", _("The customer has no address for this channel.")
    RECIPIENT_CHANGED = "recipient_changed", _("The customer's address changed after this draft was written.")
    POLICY_CHANGED = "policy_changed", _("The policy changed after the reviewer read it.")
    APPROVER_LOST_RIGHT = "approver_lost_right", _("The person who approved it may no longer approve.")
    EXPIRED = "expired", _("The approval expired before the reply went out.")
    OWN_TEXT = "own_text", _("Someone who didn't write this text must approve it.")
    NEEDS_SECOND = "needs_second", _("A second person must approve it.")
    UNDONE = "undone", _("The approval was undone.")
    SEND_AGAIN = "send_again", _("It didn't arrive, and is to be sent again.")
    KEPT = "kept", _("The text was kept after the ticket changed.")


class Draft(models.Model):
    """One version of a reply. Only its state and its owner ever change, and the gate relies on neither."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")
    ticket = models.ForeignKey(Ticket, models.PROTECT, db_index=False, related_name="drafts")
    # Whom it was written to, once its ticket has passed to someone else.
    owner = models.ForeignKey(Customer, models.PROTECT, null=True, db_index=False, related_name="+")
    version = models.PositiveIntegerField()
    state = models.CharField(max_length=10, choices=DraftState, default=DraftState.PENDING)
    created_at = models.DateTimeField(default=timezone.now)

    channel = models.CharField(max_length=100)
    recipient = personal(models.CharField(max_length=254, blank=True))
    # For a webhook, which may send to any of them: the customer's id, email and phone as the reviewer saw them.
    addresses = personal(models.JSONField(default=dict, db_default={}))
    subject = personal(models.TextField())
    body = personal(models.TextField())
    digest = models.CharField(max_length=64)
    # See `approvals.digests`.
    digest_version = models.PositiveSmallIntegerField(default=1, db_default=1)

    # What it was written against: the ticket's revision, the customer's messages that it answers, the policy.
    ticket_revision = models.PositiveIntegerField()
    answers = ArrayField(models.BigIntegerField(), default=list)
    policy = models.ForeignKey(Policy, models.PROTECT, null=True, db_index=False, related_name="+")
    # The end of the body that we added to a proposal.
    signature = personal(models.TextField(blank=True), exported=False)
    warnings = personal(models.JSONField(default=list))
    words = personal(WordsField(default=""), exported=False)

    origin = models.CharField(max_length=10, choices=Origin)
    previous = models.ForeignKey("self", models.PROTECT, null=True, db_index=False, related_name="+")
    returned_for = models.CharField(max_length=20, choices=Stop, blank=True)
    author = models.CharField(max_length=254)
    # Everyone who wrote this version or one that it came from.
    writer_ids = ArrayField(models.BigIntegerField(), default=list)

    agent_name = models.CharField(max_length=200, blank=True)
    agent_version = models.CharField(max_length=200, blank=True)
    runtime = models.CharField(max_length=200, blank=True)
    model = models.CharField(max_length=200, blank=True)
    execution_id = models.CharField(max_length=200, blank=True)
    conversation_key = personal(models.CharField(max_length=255, blank=True), exported=False)
    sources = personal(models.JSONField(default=list))
    prompt_tokens = models.PositiveIntegerField(null=True)
    completion_tokens = models.PositiveIntegerField(null=True)
    cost = models.DecimalField(max_digits=16, decimal_places=9, null=True)

    objects = WithoutWords()

    class Meta:
        verbose_name = _("draft")
        indexes = [
            models.Index(fields=["tenant", "created_at"], name="draft_newest"),
            models.Index("tenant", Upper("agent_name"), "agent_version", "created_at", name="draft_of_agent"),
            models.Index(
                fields=["tenant", "channel", "created_at"], condition=~Q(channel="email"), name="draft_of_channel"
            ),
            models.Index(
                fields=["tenant", "state", "created_at"],
                condition=Q(state__in=["rejected", "edited", "superseded"]),
                name="draft_never_sent",
            ),
            GinIndex(fields=["words"], gin_pending_list_limit=PENDING_KB, name="draft_words"),
            models.Index(fields=["previous"], condition=Q(previous__isnull=False), name="draft_successors"),
            models.Index(fields=["owner"], condition=Q(owner__isnull=False), name="draft_by_owner"),
            models.Index(fields=["conversation_key"], condition=~Q(conversation_key=""), name="draft_by_key"),
            models.Index(fields=["tenant"], condition=Q(state="pending") & ~Q(returned_for=""), name="draft_returned"),
            models.Index(fields=["tenant"], condition=Q(state="pending") & ~Q(writer_ids=[]), name="draft_authored"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["ticket", "version"], name="one_draft_per_version"),
            models.UniqueConstraint(fields=["ticket", "ticket_revision"], name="one_draft_per_revision"),
            models.UniqueConstraint(fields=["ticket"], condition=Q(state="pending"), name="one_pending_draft"),
            one_of("state", DraftState, name="draft_state"),
        ]
        triggers = append_only(but=["state", "owner"])

    def __str__(self) -> str:
        return f"draft {self.version}"

    def get_absolute_url(self) -> str:
        return link_to("review", self.pk)

    @property
    def url(self) -> str:
        return public_link_to("review", self.pk)

    @property
    def has_serious_warning(self) -> bool:
        return any(warning["serious"] for warning in self.warnings)


class Verdict(models.TextChoices):
    APPROVE = "approve", _("Approved")
    REJECT = "reject", _("Rejected")


class Reason(models.TextChoices):
    WRONG = "wrong", _("Wrong")
    INCOMPLETE = "incomplete", _("Incomplete")
    TONE = "tone", _("Tone")
    POLICY = "policy", _("Against policy")
    NO_REPLY_NEEDED = "no_reply_needed", _("No reply needed")
    OTHER = "other", _("Other")


class Then(models.TextChoices):
    """What becomes of the ticket once the reply is sent."""

    WAIT = "wait", _("Then wait")
    CLOSE = "close", _("Then close")
    KEEP_OPEN = "keep_open", _("Then keep open")


class Decision(models.Model):
    """A person's verdict on one digest at one revision, with their name and role as they were then."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")
    ticket = models.ForeignKey(Ticket, models.PROTECT, related_name="+")
    draft = models.ForeignKey(Draft, models.PROTECT, related_name="decisions")
    verdict = models.CharField(max_length=10, choices=Verdict)
    reviewer = models.ForeignKey(User, models.PROTECT, db_index=False, related_name="+")
    reviewer_email = models.CharField(max_length=254)
    reviewer_role = models.CharField(max_length=10, choices=Role)
    digest = models.CharField(max_length=64)
    ticket_revision = models.PositiveIntegerField()
    policy = models.ForeignKey(Policy, models.PROTECT, null=True, db_index=False, related_name="+")
    reason = models.CharField(max_length=20, choices=Reason, blank=True)
    note = personal(models.TextField(blank=True))
    then = models.CharField(max_length=10, choices=Then, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["reviewer_email"], name="decision_of_reviewer")]
        constraints = [
            models.UniqueConstraint(fields=["draft"], condition=Q(verdict="reject"), name="one_rejection_per_draft"),
            models.CheckConstraint(
                condition=Q(verdict="approve", expires_at__isnull=False)
                | Q(verdict="reject", reason__in=Reason.values),
                name="approvals_expire_and_rejections_say_why",
            ),
            models.CheckConstraint(condition=Q(reviewer_role__in=["reviewer", "lead", "admin"]), name="reviewers_only"),
        ]
        triggers = append_only()

    def __str__(self) -> str:
        return f"{self.verdict} by {self.reviewer_email}"
