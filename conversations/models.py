import secrets

from django.db import models
from django.utils import timezone

from supportdesk.core.tenants.models import Tenant
from tickets.models import Ticket


def new_key() -> str:
    return f"sd-{secrets.token_hex(20)}"


class Conversation(models.Model):
    """The opaque key that n8n uses as its session key. It names chat memory, which is context and never authority."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")
    ticket = models.ForeignKey(Ticket, models.PROTECT, db_index=False, related_name="+")
    principal = models.CharField(max_length=220)
    channel = models.CharField(max_length=100)
    epoch = models.PositiveIntegerField(default=1)
    key = models.CharField(max_length=74, default=new_key)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["key"], name="conversation_by_key")]
        constraints = [
            models.UniqueConstraint(fields=["ticket", "principal", "channel", "epoch"], name="one_key_per_epoch")
        ]

    def __str__(self) -> str:
        return self.key
