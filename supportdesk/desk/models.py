from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.utils import timezone

from supportdesk.core.lib.personal import personal
from supportdesk.core.tenants.models import Membership, Tenant


class Summary(models.Model):
    """When a person was last mailed about waiting work."""

    membership = models.OneToOneField(Membership, models.CASCADE, primary_key=True, related_name="+")
    sent_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"summary for member {self.pk}"


class Subscription(models.Model):
    """A reviewer wants a mail when drafts wait."""

    membership = models.OneToOneField(Membership, models.CASCADE, primary_key=True, related_name="+")
    sent_at = models.DateTimeField(null=True)
    # They have been told of every draft that was made before this.
    told_until = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"subscription of member {self.pk}"


class KeyedRequest(models.Model):
    """The answer to an API request that carried an Idempotency-Key."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")
    key = personal(models.CharField(max_length=64), exported=False)
    fingerprint = personal(models.CharField(max_length=64), exported=False)
    ticket_id = models.BigIntegerField(null=True, db_index=True)
    status = models.PositiveSmallIntegerField()
    answer = personal(models.JSONField(encoder=DjangoJSONEncoder), exported=False)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "key"], name="one_request_per_key")]

    def __str__(self) -> str:
        return self.key


class SeenCall(models.Model):
    """A salted hash of a whole call to intake, by which the same call is known again however late it comes."""

    pk = models.CompositePrimaryKey("ticket_id", "mark")
    ticket_id = models.BigIntegerField()
    mark = models.BigIntegerField()

    def __str__(self) -> str:
        return f"call {self.mark} on ticket {self.ticket_id}"
