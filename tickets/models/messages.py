"""A thread's messages and their files."""

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from supportdesk.core.lib.db import append_only, one_of
from supportdesk.core.lib.personal import personal
from supportdesk.core.lib.words import LARGE_PENDING_KB, WithoutWords, WordsField
from supportdesk.core.tenants.models import Tenant
from tickets.models.customers import Customer
from tickets.models.tickets import Ticket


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
            GinIndex(fields=["words"], gin_pending_list_limit=LARGE_PENDING_KB, name="message_words"),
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
