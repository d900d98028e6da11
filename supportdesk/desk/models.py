from django.db import models

from supportdesk.core.tenants.models import Membership


class Summary(models.Model):
    """When a person was last mailed about waiting work."""

    membership = models.OneToOneField(Membership, models.CASCADE, primary_key=True, related_name="+")
    sent_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"summary for member {self.pk}"
