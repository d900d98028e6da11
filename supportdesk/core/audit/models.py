from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from supportdesk.core.lib.db import append_only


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

    class Meta:
        verbose_name = _("audit event")
        indexes = [
            models.Index(fields=["tenant_id", "-id"], name="audit_newest"),
            models.Index(fields=["ticket_id"], name="audit_of_ticket"),
        ]
        triggers = append_only()

    def __str__(self) -> str:
        return f"{self.event} {self.target_type} {self.target_id}"
