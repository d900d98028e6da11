"""n8n's chat memory, and our copy of it. It is context and never authority: nothing here changes a ticket."""

import secrets
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from supportdesk.core.lib.links import link_to
from supportdesk.core.lib.personal import personal
from supportdesk.core.lib.words import LARGE_PENDING_KB, WithoutWords, WordsField
from supportdesk.core.tenants.models import Tenant, change_history
from supportdesk.core.webhooks.models import Remote
from tickets.models import Customer, Ticket, new_salt

KEY_PREFIX = "sd-"
HIDDEN_ROWS = (
    "Row-level security may hide some of its rows from our login. "
    "Use the table's owner, or give the login a policy with USING (true)."
)


def new_key() -> str:
    return KEY_PREFIX + secrets.token_hex(20)


class Conversation(models.Model):
    """The opaque key that n8n uses as its session key. A reset or a link adds a row with the next epoch."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")
    ticket = models.ForeignKey(Ticket, models.PROTECT, db_index=False, related_name="+")
    # The ticket's customer when the key was made. If the ticket passes to someone else, their memory doesn't.
    customer = models.ForeignKey(Customer, models.PROTECT, related_name="+")
    # Who is talking, where it isn't the customer.
    principal = personal(models.CharField(max_length=200, blank=True))
    channel = models.CharField(max_length=100)
    epoch = models.PositiveIntegerField(default=1)
    key = personal(models.CharField(max_length=74, default=new_key))
    is_link = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        verbose_name = _("conversation")
        indexes = [models.Index(fields=["key"], name="conversation_by_key")]
        constraints = [
            models.UniqueConstraint(
                fields=["ticket", "customer", "principal", "channel", "epoch"], name="one_key_per_epoch"
            )
        ]

    def __str__(self) -> str:
        return self.key


SYNC_FIELDS = [
    *("salt", "due_at", "synced_at", "verified_at", "error"),
    *("pass_began_at", "pass_is_full", "cursor", "high_water", "progress", "traits"),
]


class ConnectedSources(models.Manager["Source"]):
    def get_queryset(self) -> Any:
        return super().get_queryset().filter(removed_at=None)


class Source(Remote):
    """A store of n8n's chat memory that we copy from."""

    class Kind(models.TextChoices):
        POSTGRES = "postgres", _("Postgres Chat Memory")
        REDIS = "redis", _("Redis Chat Memory")
        VECTORS = "pgvector", _("PGVector or Supabase vector table, for erasure only")

    kind = models.CharField(_("kind"), max_length=10, choices=Kind)
    table = models.CharField(
        _("table"),
        max_length=200,
        blank=True,
        help_text=_("As table or schema.table, if it isn't n8n's default. For Redis, a pattern of keys to read."),
    )

    metadata_key = models.CharField(
        _("metadata key"),
        max_length=100,
        blank=True,
        help_text=_(
            "For a vector table: the key whose value is the customer's id, email or phone, such as customerId."
        ),
    )

    removed_at = models.DateTimeField(null=True)

    salt = models.CharField(max_length=32, default=new_salt)
    due_at = models.DateTimeField(default=timezone.now)
    synced_at = models.DateTimeField(_("last sync"), null=True)
    verified_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)
    # The pass under way: a full one compares everything, and any other only the newest rows.
    pass_began_at = models.DateTimeField(null=True)
    pass_is_full = models.BooleanField(default=False)
    cursor = models.DecimalField(max_digits=20, decimal_places=0, default=0)
    high_water = models.BigIntegerField(default=0)
    progress = models.PositiveSmallIntegerField(default=0)
    # What the last look at the store found, for Memory health.
    traits = models.JSONField(default=dict)

    objects = ConnectedSources()
    history = change_history(without=["encrypted_url", *SYNC_FIELDS])

    class Meta:
        verbose_name = _("memory source")
        constraints = [
            models.UniqueConstraint(fields=["tenant", "name"], condition=Q(removed_at=None), name="one_source_per_name")
        ]

    @property
    def warning(self) -> str:
        """Why the last look at it didn't show everything, if it didn't."""
        return self.error or (HIDDEN_ROWS if self.traits.get("hidden") else "")


class Session(models.Model):
    """One session id in one source. With no source, its turns were pushed to the API."""

    class Attached(models.TextChoices):
        KEY = "key", _("by our key")
        IDENTITY = "identity", _("by the customer's id, email or phone")
        TICKET = "ticket", _("by the ticket's id")
        PERSON = "person", _("by a lead")

    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")
    source = models.ForeignKey(Source, models.PROTECT, null=True, db_index=False, related_name="+")
    name = personal(models.TextField(_("session id")))
    # The name without the `__Node_name` that n8n may add.
    key = personal(models.TextField(), exported=False)
    # What every spelling of its name has in common, to find the sessions that an address may name. See `handle_of`.
    handle = personal(models.TextField(default="", db_default=""), exported=False)
    ticket = models.ForeignKey(Ticket, models.PROTECT, null=True, related_name="+")
    customer = models.ForeignKey(Customer, models.PROTECT, null=True, related_name="+")
    attached = models.CharField(max_length=10, choices=Attached, blank=True)
    # Emails and ticket ids in its prompts, and every customer whom they or its name point to.
    mentions = personal(ArrayField(models.TextField(), default=list), exported=False)
    customer_ids = ArrayField(models.BigIntegerField(), default=list)
    # The customers of whom a lead has said that it isn't theirs.
    ruled_out = ArrayField(models.BigIntegerField(), default=list, db_default=[])
    turn_count = models.PositiveIntegerField(_("rows"), default=0)
    human_count = models.PositiveIntegerField(default=0)
    last_at = models.DateTimeField(default=timezone.now)
    # Added to a row's id to give its position, which keeps the order where a source starts its ids again.
    shift = models.BigIntegerField(default=0)
    last_position = models.BigIntegerField(default=0)
    lost_rows_at = models.DateTimeField(null=True)
    # A mark of a Redis list as it was last read.
    mark = models.BigIntegerField(null=True)

    class Meta:
        verbose_name = _("conversation")
        indexes = [
            models.Index(fields=["tenant", "key"], name="session_by_key"),
            models.Index(fields=["tenant", "-last_at", "-id"], name="session_newest"),
            models.Index(
                fields=["tenant", "handle"], opclasses=["int8_ops", "text_pattern_ops"], name="session_by_handle"
            ),
            GinIndex(fields=["customer_ids"], name="session_of_customers"),
            GinIndex(fields=["mentions"], name="session_mentions"),
            models.Index(fields=["tenant"], condition=Q(customer_ids__len__gt=1), name="session_shared"),
            models.Index(fields=["tenant", "id"], condition=Q(attached=""), name="session_unattached"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["tenant", "source", "name"], nulls_distinct=False, name="one_session_per_name"
            )
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return link_to("conversations_session_change", self.pk)

    @property
    def is_shared(self) -> bool:
        return len(self.customer_ids) > 1


class Role(models.TextChoices):
    HUMAN = "human"
    AI = "ai"
    TOOL = "tool"
    SYSTEM = "system"


# The role of a turn that retention has emptied while its source keeps the row. It stops a sync copying that again.
HUSK = ""


class Turn(models.Model):
    """One row of memory. It stays, marked, when n8n removes it."""

    # Imports write millions of these, so their keys go unchecked by PostgreSQL.
    tenant = models.ForeignKey(Tenant, models.DO_NOTHING, db_index=False, db_constraint=False, related_name="+")
    session = models.ForeignKey(Session, models.DO_NOTHING, db_index=False, db_constraint=False, related_name="turns")
    source = models.ForeignKey(
        Source, models.DO_NOTHING, null=True, db_index=False, db_constraint=False, related_name="+"
    )
    position = models.BigIntegerField()
    # Its id in a table, which a rewrite changes. A pushed turn has the caller's id, hashed into `checksum`.
    row_id = models.BigIntegerField(null=True)
    checksum = models.BigIntegerField()
    role = models.CharField(max_length=10, choices=Role)
    text = personal(models.TextField(blank=True))
    raw = personal(models.TextField(blank=True))
    words = personal(WordsField(), exported=False)
    # When it was written, if the source says; else when we first saw it.
    at = models.DateTimeField()
    is_dated = models.BooleanField()
    removed_at = models.DateTimeField(null=True)
    # The session has gone on without it, so no rewrite can bring it back.
    is_left_behind = models.BooleanField(db_default=False)

    objects = WithoutWords()

    class Meta:
        indexes = [
            models.Index(fields=["session", "position", "id"], name="turn_in_order"),
            models.Index(fields=["tenant", "at"], name="turn_newest"),
            # Naming the source keeps a planner with no statistics yet from scanning this for one session's turns.
            models.Index(
                fields=["source", "row_id"],
                include=["checksum"],
                condition=Q(removed_at=None, source__isnull=False),
                name="turn_live",
            ),
            GinIndex(fields=["words"], gin_pending_list_limit=LARGE_PENDING_KB, name="turn_words"),
        ]

    def __str__(self) -> str:
        return f"{self.role} turn {self.pk}"

    def get_absolute_url(self) -> str:
        return f"{link_to('conversations_session_change', self.session_id)}?turn={self.pk}#turn-{self.pk}"


class Forgotten(models.Model):
    """The checksum of an erased row, or a keyed hash of a session's name. A sync passes over both."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")
    mark = models.BigIntegerField()
    is_name = models.BooleanField()
    # Where it was erased. A row is barred in every source. A name is barred only here or, as a key of ours, everywhere.
    source_id = models.BigIntegerField(null=True)
    erasure_id = models.BigIntegerField(null=True)
    until = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["tenant", "mark"], name="forgotten_by_mark"),
            models.Index(
                fields=["source_id", "erasure_id"],
                condition=Q(until=None, source_id__isnull=False, erasure_id__isnull=False),
                name="forgotten_but_not_deleted",
            ),
        ]

    def __str__(self) -> str:
        return str(self.mark)


class Fact(models.Model):
    """Something about a customer that outlasts a ticket. Like all memory, it is context and grants nothing."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")
    customer = models.ForeignKey(Customer, models.PROTECT, related_name="+")
    # Where it was last learned. It is seen only by those who may see this ticket.
    ticket = models.ForeignKey(Ticket, models.PROTECT, related_name="+")
    text = personal(models.TextField(_("fact")))
    # The words that carry its meaning. An equivalent fact has the same.
    gist = personal(models.TextField(), exported=False)
    author = models.CharField(max_length=254)
    corrected_by = models.CharField(max_length=254, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    confirmed_at = models.DateTimeField(default=timezone.now)
    # A unit vector in half precision, and the model that made it.
    vector = personal(models.BinaryField(default=b""), exported=False)
    embedded_by = models.CharField(max_length=200, blank=True)

    class Meta:
        verbose_name = _("fact")
        indexes = [models.Index(fields=["embedded_by"], name="fact_by_model")]

    def __str__(self) -> str:
        return self.text


class OverruledFact(models.Model):
    """A keyed hash of a fact that a person deleted or corrected, so that the agent can't bring it back."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")
    customer = models.ForeignKey(Customer, models.PROTECT, related_name="+")
    # Where the fact was learned. The decision outlives that ticket, but follows it to another customer.
    ticket_id = models.BigIntegerField()
    mark = personal(models.CharField(max_length=64), exported=False)

    def __str__(self) -> str:
        return self.mark
