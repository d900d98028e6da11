from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from supportdesk.core.tenants.models import Tenant, Token


class RefusedCall(models.Model):
    """One kind of refused API call, and how often it came. Every text is from our own code, never from the request."""

    # Both are empty where the call had no token that we ever issued.
    tenant = models.ForeignKey(Tenant, models.CASCADE, null=True, related_name="+")
    token = models.ForeignKey(Token, models.CASCADE, null=True, db_index=False, related_name="+")
    method = models.CharField(max_length=10)
    # The pattern, such as /tickets/{ticketId}. Empty where no endpoint matched.
    route = models.CharField(max_length=200, blank=True)
    status = models.PositiveSmallIntegerField()
    code = models.CharField(max_length=50)
    # Each is a fault and a field, such as `missing ticketVersion`.
    faults = ArrayField(models.CharField(max_length=200), default=list)
    count = models.PositiveBigIntegerField(default=1)
    last_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.method} {self.route} {self.code}"
