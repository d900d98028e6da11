from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from supportdesk.core.lib.personal import personal
from supportdesk.core.tenants.models import Tenant
from tickets.models import Customer


class Erasure(models.Model):
    """A request to forget a customer, and then its receipt."""

    class State(models.TextChoices):
        RUNNING = "running", _("Running")
        OUTSTANDING = "outstanding", _("Outstanding")
        DONE = "done", _("Done")

    tenant = models.ForeignKey(Tenant, models.PROTECT, related_name="+")
    # Retention may delete the blanked customer, and the receipt outlives that.
    customer = models.OneToOneField(Customer, models.DO_NOTHING, db_constraint=False, related_name="+")
    # Tells this customer from another who has the same number in a restored database.
    mark = models.CharField(max_length=16, blank=True)
    # The same for each record that was merged into theirs, by its number.
    merged_marks = models.JSONField(default=dict)
    requested_by = models.CharField(_("requested by"), max_length=254)
    created_at = models.DateTimeField(_("requested"), default=timezone.now)
    state = models.CharField(_("state"), max_length=12, choices=State, default=State.RUNNING)
    due_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(_("finished"), null=True)
    include_shared = models.BooleanField(default=False)
    counts = models.JSONField(default=dict)
    # For each source by name: how many rows were deleted there, why it is outstanding, or that it was removed.
    sources = models.JSONField(default=dict)
    shared_left = ArrayField(models.BigIntegerField(), default=list)
    # Whom to look for, encrypted, and kept only until every source has been reached.
    encrypted_subject = personal(models.TextField(blank=True), exported=False)

    class Meta:
        verbose_name = _("erasure")

    def __str__(self) -> str:
        return f"Erasure {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("admin:privacy_erasure_change", args=[self.pk])


class Purge(models.Model):
    """Where a tenant's retention stands."""

    tenant = models.OneToOneField(Tenant, models.PROTECT, primary_key=True, related_name="+")
    # The periods of the last run. New ones are acted on without waiting.
    periods = ArrayField(models.IntegerField(null=True), default=list)
    due_at = models.DateTimeField(default=timezone.now)
    finished_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"purge of tenant {self.pk}"
