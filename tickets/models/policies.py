from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from supportdesk.core.lib.db import append_only
from supportdesk.core.tenants.models import Tenant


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
