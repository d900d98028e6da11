import secrets
from datetime import datetime
from functools import cached_property

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import Q
from django.db.models.functions import Right
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from supportdesk.core.lib import phones
from supportdesk.core.lib.db import append_only, one_of
from supportdesk.core.lib.links import link_to, public_link_to
from supportdesk.core.lib.personal import personal
from supportdesk.core.lib.words import PENDING_KB, WithoutWords, WordsField
from supportdesk.core.tenants.models import Team, Tenant, User, change_history

MAX_REJECTIONS = 3


class Customer(models.Model):
    """A person. The id, email and phone here are their main ones, and `addresses` has all that they ever had."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")
    external_id = personal(models.CharField(_("customer id"), max_length=200, blank=True), exported="id")
    email = personal(models.CharField(_("email"), max_length=254, blank=True))
    phone = personal(models.CharField(_("phone"), max_length=phones.MAX_PHONE, blank=True))
    name = personal(models.CharField(_("name"), max_length=200, blank=True))
    legal_hold = models.BooleanField(_("legal hold"), default=False)
    erased_at = models.DateTimeField(null=True)
    words = personal(WordsField(of="name", default=""), exported=False)
    # A merged record stays, empty, so that a restore which brings it back can repeat the erasure of the whole person.
    merged_into = models.ForeignKey("self", models.PROTECT, null=True, db_index=False, related_name="+")
    # It may be two people, joined by a shared or meaningless address. A lead splits it, or says that it is one.
    maybe_joined = models.BooleanField(default=False, db_default=False)

    history = change_history(without=["erased_at", "words", "merged_into", "maybe_joined"])

    class Meta:
        verbose_name = _("customer")
        indexes = [
            GinIndex(fields=["words"], gin_pending_list_limit=PENDING_KB, name="customer_words"),
            models.Index(fields=["tenant"], condition=Q(legal_hold=True), name="customer_on_hold"),
            models.Index(fields=["merged_into"], condition=Q(merged_into__isnull=False), name="customer_merged"),
            models.Index(fields=["tenant"], condition=Q(maybe_joined=True), name="customer_maybe_joined"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["tenant", "external_id"], condition=~Q(external_id=""), name="one_customer_per_id"
            ),
            models.UniqueConstraint(fields=["tenant", "id"], name="customer_in_tenant"),
        ]

    def __str__(self) -> str:
        if self.erased_at:
            return str(_("(erased)"))
        return self.name or self.email or self.phone or self.external_id or str(_("(no name or address)"))

    def get_absolute_url(self) -> str:
        return link_to("tickets_customer_change", self.pk)

    @cached_property
    def address_keys(self) -> set[str]:
        return set(self.addresses.exclude(standing=Standing.DISOWNED).values_list("key", flat=True))


class Kind(models.TextChoices):
    """The kinds of address, strongest first. Each is also the name of a field of Customer."""

    ID = "external_id", _("Id")
    EMAIL = "email", _("Email")
    PHONE = "phone", _("Phone")


class Standing(models.IntegerChoices):
    IN_USE = 0, _("In use")
    REPLACED = 1, _("Replaced")
    # A team's token gave it for a customer whom other teams serve too. It is in their record, but matches no ticket.
    UNCONFIRMED = 2, _("Given by one team")
    DISOWNED = 3, _("Never theirs")


class Address(models.Model):
    """An id, email or phone that a customer has had. Several customers may share an email or a phone."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")
    customer = models.ForeignKey(Customer, models.PROTECT, db_index=False, related_name="addresses")
    kind = personal(models.CharField(max_length=12, choices=Kind))
    value = personal(models.CharField(max_length=254))
    # The same for every spelling of the address. See `tickets.identity.key_of`.
    key = personal(models.TextField(), exported=False)
    standing = models.SmallIntegerField(choices=Standing, default=Standing.IN_USE)

    class Meta:
        verbose_name = _("address")
        indexes = [
            models.Index(fields=["tenant", "key"], name="address_by_key"),
            models.Index("tenant", Right("key", phones.ENDING), condition=Q(kind="phone"), name="address_by_ending"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["customer", "key"], name="one_address_per_key"),
            one_of("kind", Kind, name="address_kind"),
        ]

    def __str__(self) -> str:
        return self.value

    @property
    def is_disowned(self) -> bool:
        return self.standing == Standing.DISOWNED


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

    objects = WithoutWords()
    history = change_history(
        without=[
            *("revision", "salt", "draft_count", "unanswered", "waiting_since", "replied_at"),
            *("rejections", "attention", "claimed_by", "claimed_until", "erased_at", "follows_erasure"),
            *("maybe_answered", "from_external_id", "from_email", "from_phone", "from_name", "words"),
            "instructions",
        ]
    )

    class Meta:
        verbose_name = _("ticket")
        indexes = [
            models.Index(fields=["team", "-id"], name="ticket_of_team"),
            models.Index(fields=["tenant", "channel", "-id"], condition=~Q(channel="email"), name="ticket_of_channel"),
            models.Index(
                fields=["tenant", "status", "-priority", "waiting_since", "id"],
                condition=Q(status__in=["open", "drafted"]),
                name="ticket_most_urgent",
            ),
            models.Index(fields=["assignee"], condition=Q(assignee__isnull=False), name="ticket_assigned"),
            models.Index(fields=["claimed_by"], condition=Q(claimed_by__isnull=False), name="ticket_claimed"),
            models.Index(fields=["tenant"], condition=Q(attention__in=CAME_BACK), name="ticket_came_back"),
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
        return self.is_waiting and bool(self.unanswered) and self.waiting_since <= before

    @property
    def claimant(self) -> User | None:
        return self.claimed_by if self.claimed_until and self.claimed_until > timezone.now() else None


class Author(models.TextChoices):
    CUSTOMER = "customer"
    AGENT = "agent"
    NOTE = "note"
    AUTO = "auto"


class Message(models.Model):
    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")
    ticket = models.ForeignKey(Ticket, models.PROTECT, db_index=False, related_name="messages")
    external_id = personal(models.CharField(max_length=255, blank=True), exported="id")
    author = models.CharField(max_length=10, choices=Author)
    body = personal(models.TextField(blank=True))
    # A mail's own, where that isn't the ticket's.
    subject = personal(models.TextField(blank=True, default="", db_default=""))
    # Set when it isn't from the customer's main address. For a note or our reply, who wrote or approved it.
    sender = personal(models.TextField(blank=True))
    # The key of the sender's address, by which a message on someone else's ticket is known as theirs.
    sender_key = personal(models.TextField(blank=True, default="", db_default=""), exported=False)
    # Whose record it is part of, where that no longer follows from its sender or its ticket.
    owner = models.ForeignKey(Customer, models.PROTECT, null=True, db_index=False, related_name="+")
    is_erased = models.BooleanField(default=False, db_default=False)
    cc = personal(ArrayField(models.TextField(), default=list))
    attachments = personal(models.JSONField(default=list))
    email_message_id = personal(models.CharField(max_length=255, blank=True))
    references = personal(ArrayField(models.TextField(), default=list), exported=False)
    # Set on a reply that we delivered. An agent message without it was sent outside supportdesk.
    delivery_id = models.UUIDField(null=True)
    sent_at = models.DateTimeField()
    # Its place in the thread: when it was sent, unless the sender's clock runs ahead of ours.
    position = models.DateTimeField()
    # Empty for our own reply, which is found through its draft.
    words = personal(WordsField(default=""), exported=False)

    objects = WithoutWords()

    class Meta:
        indexes = [
            models.Index(fields=["ticket", "position", "id"], name="message_thread"),
            models.Index(fields=["tenant", "position"], name="message_newest"),
            models.Index(fields=["tenant", "sender_key"], condition=~Q(sender_key=""), name="message_by_sender"),
            models.Index(fields=["owner"], condition=Q(owner__isnull=False), name="message_by_owner"),
            models.Index(fields=["tenant"], condition=~Q(cc=[]), name="message_copied"),
            GinIndex(fields=["words"], gin_pending_list_limit=PENDING_KB, name="message_words"),
            models.Index(fields=["tenant", "email_message_id"], condition=~Q(email_message_id=""), name="message_mail"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["ticket", "external_id"], condition=~Q(external_id=""), name="one_message_per_id"
            ),
            models.UniqueConstraint(
                fields=["delivery_id"], condition=Q(delivery_id__isnull=False), name="one_message_per_delivery"
            ),
            one_of("author", Author, name="message_author"),
        ]
        triggers = append_only(but=["owner"])

    def __str__(self) -> str:
        return f"{self.author} message {self.pk}"

    def is_from_other_than(self, customer: Customer) -> bool:
        if self.owner_id:
            return self.owner_id != customer.pk
        return bool(self.sender_key) and self.sender_key not in customer.address_keys


class File(models.Model):
    """The bytes of an attachment. Messages and drafts list theirs, so that no page reads this table. See `files`."""

    id = models.UUIDField(primary_key=True)
    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")
    ticket = models.ForeignKey(Ticket, models.PROTECT, related_name="+")
    name = personal(models.TextField())
    content_type = personal(models.TextField())
    size = models.PositiveIntegerField()
    sha256 = personal(models.CharField(max_length=64))
    data = models.BinaryField()
    # Set on a reviewer's upload until we have checked that some draft lists it.
    uploaded_at = models.DateTimeField(null=True)

    class Meta:
        verbose_name = _("file")
        indexes = [models.Index(fields=["uploaded_at"], condition=Q(uploaded_at__isnull=False), name="file_uploaded")]
        triggers = append_only(but=["uploaded_at"])

    def __str__(self) -> str:
        return str(self.pk)


class Policy(models.Model):
    """One revision of a topic's policy."""

    DEFAULT_TOPIC = "default"

    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")
    topic = models.CharField(_("topic"), max_length=100)
    number = models.PositiveIntegerField()
    label = models.CharField(_("revision"), max_length=100)
    instruction = models.TextField(_("instruction"))
    author = models.CharField(_("by"), max_length=254)
    created_at = models.DateTimeField(_("since"), default=timezone.now)

    class Meta:
        verbose_name = _("policy")
        verbose_name_plural = _("policies")
        constraints = [
            models.UniqueConstraint(fields=["tenant", "topic", "number"], name="one_policy_per_number"),
            models.UniqueConstraint(fields=["tenant", "topic", "label"], name="one_policy_per_label"),
        ]
        triggers = append_only()

    def __str__(self) -> str:
        return f"{self.topic} {self.label}"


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
