from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from supportdesk.core.lib.db import append_only

BUSIEST = ["ticket.created", "message.added", "draft.created", "delivery.claimed", "delivery.sent"]


class AuditEvent(models.Model):
    """Who did what to which record. It holds ids, codes and digests, never a customer's text.

    It has no foreign keys, so that it outlives what it describes.
    """

    tenant_id = models.BigIntegerField()
    at = models.DateTimeField(_("time"), default=timezone.now)
    event = models.CharField(max_length=40)
    actor_kind = models.CharField(max_length=10)
    actor_id = models.BigIntegerField(null=True)
    actor_name = models.CharField(_("by"), max_length=254)
    target_type = models.CharField(max_length=40)
    target_id = models.CharField(max_length=40)
    ticket_id = models.BigIntegerField(null=True)
    data = models.JSONField(default=dict)
    # The start of a seal that existed when it was written, so that the chain before it can't be sealed anew.
    follows = models.CharField(max_length=16, blank=True)
    signature = models.CharField(max_length=32)
    # The number of the seal that covers it, once there is one.
    seal = models.PositiveBigIntegerField(null=True)

    class Meta:
        verbose_name = _("audit event")
        indexes = [
            models.Index(fields=["tenant_id", "-at", "-id"], name="audit_latest"),
            # Without the events of the busiest writes, which are found at once among the newest.
            models.Index(
                fields=["tenant_id", "event", "-at"], condition=~models.Q(event__in=BUSIEST), name="audit_of_kind"
            ),
            models.Index(
                fields=["tenant_id", "actor_name", "-at"], condition=models.Q(actor_kind="user"), name="audit_of_person"
            ),
            models.Index(fields=["ticket_id"], name="audit_of_ticket"),
            models.Index(fields=["target_id"], condition=models.Q(target_type="customer"), name="audit_of_customer"),
            models.Index(fields=["tenant_id", "seal"], condition=models.Q(seal__isnull=False), name="audit_sealed"),
            models.Index(fields=["tenant_id", "id"], condition=models.Q(seal=None), name="audit_unsealed"),
        ]
        triggers = append_only(but=["seal"])

    def __str__(self) -> str:
        return f"{self.event} {self.target_type} {self.target_id}"


class Seal(models.Model):
    """A link in a tenant's chain. Its digest covers the seal before it, and the signatures of its events."""

    tenant_id = models.BigIntegerField()
    number = models.PositiveBigIntegerField()
    at = models.DateTimeField(default=timezone.now)
    event_ids = ArrayField(models.BigIntegerField())
    digest = models.CharField(max_length=64)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant_id", "number"], name="one_seal_per_number")]
        triggers = append_only()

    def __str__(self) -> str:
        """What a lead keeps outside the database, to show later that nothing up to here was cut off."""
        return f"{self.tenant_id}:{self.number}:{self.digest}"
