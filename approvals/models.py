from typing import Any
from uuid import uuid4

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import Q
from django.db.models.functions import Upper
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from approvals.saved.models import Pairing, SavedReply, StandingApproval
from supportdesk.core.lib.db import append_only, one_of
from supportdesk.core.lib.links import link_to, public_link_to
from supportdesk.core.lib.personal import personal
from supportdesk.core.lib.words import LARGE_PENDING_KB, WithoutWords, WordsField
from supportdesk.core.tenants.access import Actor
from supportdesk.core.tenants.models import Role, Tenant, User
from tickets.models import Customer, Policy, Status, Ticket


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


class Format(models.TextChoices):
    TEXT = "text", _("Plain text")
    MARKDOWN = "markdown", _("Markdown")


class Extra(models.TextChoices):
    """What a reply may have beside its text, and a receiver may or may not carry."""

    ATTACHMENTS = "attachments", _("Files")
    CC = "cc", _("Cc")
    MARKDOWN = "markdown", _("Markdown")


class Stop(models.TextChoices):
    """Why a text didn't go out as it stood. Those before UNDONE are the gate's answers."""

    TICKET_CHANGED = "ticket_changed", _("The ticket changed after this draft was written.")
    DRAFT_CHANGED = "draft_changed", _("The text is not the one that was reviewed.")
    NO_RECIPIENT = "no_recipient", _("The customer has no address for this channel.")
    RECIPIENT_CHANGED = (
        "recipient_changed",
        _("The customer's address, or the way to reach them, changed after this draft was written."),
    )
    POLICY_CHANGED = "policy_changed", _("The policy changed after the reviewer read it.")
    APPROVER_LOST_RIGHT = "approver_lost_right", _("The person who approved it may no longer approve.")
    EXPIRED = "expired", _("The approval expired before the reply went out.")
    OWN_TEXT = "own_text", _("Someone who didn't write this text must approve it.")
    NEEDS_SECOND = "needs_second", _("A second person must approve it.")
    CANNOT_CARRY = "cannot_carry", _("Whatever sends this reply would drop its files, its Cc or its Markdown.")
    NEEDS_LEAD = "needs_lead", _("A lead must approve one of its actions.")
    ACTION_UNFIT = "action_unfit", _("One of its actions has left the catalogue, or no longer fits its schema.")
    ACTION_DONE = "action_done", _("One of its actions turned out to be done already.")
    STANDING_ENDED = "standing_ended", _("Its standing approval ended, or no longer covered it.")
    UNDONE = "undone", _("The approval was undone.")
    SEND_AGAIN = "send_again", _("It didn't arrive, and is to be sent again.")
    KEPT = "kept", _("The text was kept after the ticket changed.")
    NEW_PROPOSAL = "new_proposal", _("The agent proposed another text before it went out.")
    ACTION_FAILED = "action_failed", _("An action wasn't done, so what was to follow it was stopped.")
    ACTION_DISPUTED = "action_disputed", _("The reports on one of its actions disagree, and a lead must judge them.")
    THREAD_JOINED = "thread_joined", _("The customer's other ticket was joined to this one, with its messages.")
    THREAD_PARTED = "thread_parted", _("The customer's other ticket is no longer part of this one.")
    PUT_BACK = "put_back", _("It had been put aside, and that was undone.")
    WORKFLOW_GONE = "workflow_gone", _("The workflow that was to send it has stopped waiting.")


class WaitState(models.TextChoices):
    WAITING = "waiting", _("Waiting")
    DUE = "due", _("To be told")
    CALLING = "calling", _("Being told")
    TOLD = "told", _("Told")
    UNANSWERED = "unanswered", _("May have been told")
    GONE = "gone", _("Gone")


class Wait(models.Model):
    """An n8n execution that waits to hear what becomes of its proposal, and then sends the reply itself.

    An approval reaches it as a delivery. Any other end is its `outcome`, which a worker tells it.
    """

    id = models.UUIDField(primary_key=True, default=uuid4)
    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")
    ticket = models.ForeignKey(Ticket, models.PROTECT, related_name="+")
    # The draft by which the execution knows it, whatever versions follow.
    proposal_id = models.UUIDField()
    # The tenant's n8n address at the time. The URL is forgotten once it is of no more use.
    address = models.CharField(max_length=300)
    encrypted_url = models.TextField(blank=True)
    # Fingerprints of the URL and of the execution, which may wait under several URLs at once.
    url_mark = models.CharField(max_length=64)
    execution_mark = models.CharField(max_length=64)
    metadata = personal(models.TextField(blank=True), exported=False)
    carries = ArrayField(models.CharField(max_length=20, choices=Extra), default=list, db_default=[])

    state = models.CharField(max_length=10, choices=WaitState, default=WaitState.WAITING)
    outcome = models.CharField(max_length=10, choices=DraftState, blank=True)
    feedback = personal(models.JSONField(default=dict), exported=False)
    due_at = models.DateTimeField(null=True)
    attempts = models.PositiveIntegerField(default=0)

    class Meta:
        indexes = [
            models.Index(fields=["tenant", "url_mark"], name="wait_by_url"),
            models.Index(fields=["tenant", "due_at"], condition=Q(state="due"), name="wait_due"),
            models.Index(fields=["execution_mark"], condition=Q(state="calling"), name="wait_calling"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["ticket"], condition=Q(state="waiting"), name="one_waiting_workflow"),
            one_of("state", WaitState, name="wait_state"),
        ]

    def __str__(self) -> str:
        return f"wait for {self.proposal_id}"


# `Draft.is_erased`, as a filter.
ERASED = Q(body="", actions=[])


class Draft(models.Model):
    """One version of a reply. Only its state, owner and `has_first_approval` change, and the gate relies on none."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")
    ticket = models.ForeignKey(Ticket, models.PROTECT, db_index=False, related_name="drafts")
    # Whom it was written to, once its ticket has passed to someone else.
    owner = models.ForeignKey(Customer, models.PROTECT, null=True, db_index=False, related_name="+")
    version = models.PositiveIntegerField()
    state = models.CharField(max_length=10, choices=DraftState, default=DraftState.PENDING)
    # Someone approved it, and that wasn't enough. This mark spares the queues a look at every draft's decisions.
    has_first_approval = models.BooleanField(default=False, db_default=False)
    created_at = models.DateTimeField(default=timezone.now)

    channel = models.CharField(max_length=100)
    recipient = personal(models.CharField(max_length=254, blank=True))
    # For a webhook, which may send to any of them: the customer's id, email and phone as the reviewer saw them.
    addresses = personal(models.JSONField(default=dict, db_default={}))
    subject = personal(models.TextField())
    body = personal(models.TextField())
    cc = personal(ArrayField(models.TextField(), default=list, db_default=[]))
    format = models.CharField(max_length=10, choices=Format, default=Format.TEXT, db_default=Format.TEXT)
    # Markdown is rendered once, so that no later version of the library changes what was approved.
    html = personal(models.TextField(blank=True, default="", db_default=""))
    attachments = personal(models.JSONField(default=list, db_default=[]))
    # What is to be done before the reply goes, in order. See `catalogue.entries`. With any, the body may be empty.
    actions = personal(models.JSONField(default=list, db_default=[]))
    # Where a reviewer chose another recipient: the one that it would have had.
    usual_recipient = personal(models.CharField(max_length=254, blank=True, default="", db_default=""), exported=False)
    is_subject_chosen = models.BooleanField(default=False, db_default=False)
    digest = models.CharField(max_length=64)
    # See `approvals.digests`.
    digest_version = models.PositiveSmallIntegerField(default=1, db_default=1)

    # What it was written against: the ticket's revision, the customer's messages that it answers, the policy.
    ticket_revision = models.PositiveIntegerField()
    answers = ArrayField(models.BigIntegerField(), default=list)
    policy = models.ForeignKey(Policy, models.PROTECT, null=True, db_index=False, related_name="+")
    # Those of them that a workflow didn't say it had read.
    maybe_unseen = ArrayField(models.BigIntegerField(), default=list, db_default=[])
    # For a further message to a customer who had been answered: the status that the ticket had.
    follows_up = models.CharField(max_length=10, choices=Status, blank=True, default="", db_default="")
    # The workflow that sends it, if we don't.
    wait = models.ForeignKey(Wait, models.PROTECT, null=True, db_index=False, related_name="+")
    # The saved reply whose text it is, and who proposed that. An edit has neither.
    saved_reply = models.ForeignKey(SavedReply, models.PROTECT, null=True, db_index=False, related_name="+")
    pairing = models.ForeignKey(Pairing, models.PROTECT, null=True, db_index=False, related_name="+")
    # The end of the body that we added to a proposal.
    signature = personal(models.TextField(blank=True), exported=False)
    # What the workflow's own checker found. See `checks.checker`.
    findings = personal(models.JSONField(default=list, db_default=[]))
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
    # The caller's own object, as JSON text, because jsonb would reorder it.
    metadata = personal(models.TextField(blank=True, default="", db_default=""))
    # A salted hash of the whole call that brought it with its message, by which a repeat is known.
    call_mark = personal(models.CharField(max_length=32, blank=True, default="", db_default=""), exported=False)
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
            GinIndex(fields=["words"], gin_pending_list_limit=LARGE_PENDING_KB, name="draft_words"),
            models.Index(fields=["previous"], condition=Q(previous__isnull=False), name="draft_successors"),
            models.Index(fields=["owner"], condition=Q(owner__isnull=False), name="draft_by_owner"),
            models.Index(fields=["wait"], condition=Q(wait__isnull=False), name="draft_by_wait"),
            models.Index(fields=["tenant"], condition=~Q(cc=[]) | ~Q(usual_recipient=""), name="draft_to_others"),
            models.Index(fields=["conversation_key"], condition=~Q(conversation_key=""), name="draft_by_key"),
            models.Index(fields=["tenant"], condition=Q(state="pending") & ~Q(returned_for=""), name="draft_returned"),
            models.Index(fields=["tenant"], condition=Q(state="pending") & ~Q(writer_ids=[]), name="draft_authored"),
            models.Index(
                fields=["tenant"],
                condition=Q(state="pending") & (Q(has_first_approval=True) | Q(origin="edited")),
                name="draft_for_second",
            ),
        ]
        constraints = [
            models.UniqueConstraint(fields=["ticket", "version"], name="one_draft_per_version"),
            models.UniqueConstraint(fields=["ticket", "ticket_revision"], name="one_draft_per_revision"),
            models.UniqueConstraint(fields=["ticket"], condition=Q(state="pending"), name="one_pending_draft"),
            one_of("state", DraftState, name="draft_state"),
        ]
        triggers = append_only(but=["state", "owner", "has_first_approval"])

    def __str__(self) -> str:
        return f"draft {self.version}"

    def get_absolute_url(self) -> str:
        return link_to("review", self.pk)

    @property
    def url(self) -> str:
        return public_link_to("review", self.pk)

    @property
    def is_erased(self) -> bool:
        return not self.body and not self.actions

    @property
    def extras(self) -> list[Extra]:
        has = {Extra.ATTACHMENTS: self.attachments, Extra.CC: self.cc, Extra.MARKDOWN: self.html}
        return [extra for extra, value in has.items() if value]

    @property
    def action_summaries(self) -> str:
        return "\n".join(action["summary"] for action in self.actions)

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
    # Set where the reviewer gave it in advance, so that nobody read this draft.
    standing = models.ForeignKey(StandingApproval, models.PROTECT, null=True, db_index=False, related_name="+")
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

    @classmethod
    def on(cls, draft: Draft, *, by: Actor, **fields: Any) -> "Decision":
        """Not yet stored."""
        return cls(
            tenant=by.tenant,
            ticket=draft.ticket,
            draft=draft,
            reviewer_id=by.id,
            reviewer_email=by.name,
            reviewer_role=by.role,
            digest=draft.digest,
            ticket_revision=draft.ticket_revision,
            **fields,
        )

    @property
    def given_by(self) -> str:
        return f"{self.reviewer_email} (standing approval)" if self.standing_id else self.reviewer_email


class DraftRequest(models.Model):
    """n8n has been asked for a draft. If the ticket is unchanged at `due_at`, it is asked again."""

    ticket = models.OneToOneField(Ticket, models.PROTECT, primary_key=True, related_name="+")
    ticket_revision = models.PositiveIntegerField()
    times = models.PositiveSmallIntegerField()
    due_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return f"request for a draft on ticket {self.pk}"
