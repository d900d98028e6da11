"""The quality figures, kept summed by day so that a report reads thousands of rows and not millions."""

from django.contrib.postgres.fields import ArrayField
from django.core.validators import MinValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from approvals.models import Draft
from supportdesk.core.tenants.models import Team, Tenant, change_history


class Tally(models.Model):
    """A day's proposals of one kind. It says nothing of any customer, so it outlives erasure and retention."""

    DIMENSIONS = ("day", "team_id", "agent_name", "agent_version", "runtime", "model", "policy", "tag")

    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")
    day = models.DateField()
    team = models.ForeignKey(Team, models.PROTECT, null=True, db_index=False, related_name="+")
    agent_name = models.CharField(max_length=200, blank=True)
    agent_version = models.CharField(max_length=200, blank=True)
    runtime = models.CharField(max_length=200, blank=True)
    model = models.CharField(max_length=200, blank=True)
    policy = models.CharField(max_length=210, blank=True)
    # Set on a further tally, of those of the same proposals whose ticket has this tag.
    tag = models.CharField(max_length=100, blank=True, default="", db_default="")
    # The sum of its scores, in the order of `scoring.MEASURES`.
    sums = ArrayField(models.BigIntegerField())
    # By a warning's code: the first `scoring.PER_CHECK` of those sums, over the proposals that had it.
    checks = models.JSONField(default=dict, db_default={})

    class Meta:
        indexes = [
            models.Index(fields=["tenant", "day"], condition=models.Q(tag=""), name="tally_by_day"),
            models.Index(fields=["tenant", "day"], condition=~models.Q(tag=""), name="tally_of_tag"),
        ]

    def __str__(self) -> str:
        return f"{self.day} {self.agent_name} {self.agent_version}"


class Score(models.Model):
    """What one proposal adds to its tally, kept so that a change can be applied as a difference."""

    draft = models.OneToOneField(Draft, models.DO_NOTHING, primary_key=True, db_constraint=False, related_name="+")
    ticket_id = models.BigIntegerField(db_index=True)
    tally = models.ForeignKey(Tally, models.PROTECT, db_index=False, related_name="+")
    tag_tally_ids = ArrayField(models.BigIntegerField(), default=list, db_default=[])
    # The version that it came to.
    final = models.ForeignKey(Draft, models.DO_NOTHING, db_index=False, db_constraint=False, related_name="+")
    values = ArrayField(models.BigIntegerField())
    # The codes of the proposal's warnings.
    checks = ArrayField(models.TextField(), default=list, db_default=[])

    class Meta:
        indexes = [models.Index(fields=["-tally", "draft"], name="score_of_tally")]

    def __str__(self) -> str:
        return f"score of {self.pk}"

    @property
    def tally_ids(self) -> list[int]:
        """Of every tally that it adds to."""
        return [self.tally_id, *self.tag_tally_ids]


class ReviewerTally(models.Model):
    """One person's decisions in a day, on one team's tickets. A standing approval is nobody's decision."""

    COUNTS = ("unedited", "edited", "rejected", "timed", "seconds")

    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")
    day = models.DateField()
    team = models.ForeignKey(Team, models.PROTECT, null=True, db_index=False, related_name="+")
    reviewer = models.CharField(max_length=254)
    # Approvals of a text as they found it, and of one that they had edited or written.
    unedited = models.PositiveIntegerField(default=0)
    edited = models.PositiveIntegerField(default=0)
    rejected = models.PositiveIntegerField(default=0)
    # The decisions for which their browser said how long the draft had been on the screen, and those times' sum.
    timed = models.PositiveIntegerField(default=0)
    seconds = models.PositiveBigIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["tenant", "day", "team", "reviewer"], nulls_distinct=False, name="one_tally_per_reviewer"
            )
        ]

    def __str__(self) -> str:
        return f"{self.day} {self.reviewer}"


class Scored(models.Model):
    """The last audit seal whose events are in the figures. Seals are a feed of changes with no gaps."""

    tenant = models.OneToOneField(Tenant, models.PROTECT, primary_key=True, related_name="+")
    seal = models.PositiveBigIntegerField(default=0)

    def __str__(self) -> str:
        return f"scored to seal {self.seal}"


class Price(models.Model):
    """Turns tokens into cost, for proposals that report none."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")
    model = models.CharField(_("model"), max_length=200, help_text=_("As proposals name it."))
    prompt = models.DecimalField(
        _("per million prompt tokens"), max_digits=12, decimal_places=4, validators=[MinValueValidator(0)]
    )
    completion = models.DecimalField(
        _("per million completion tokens"), max_digits=12, decimal_places=4, validators=[MinValueValidator(0)]
    )

    history = change_history()

    class Meta:
        verbose_name = _("model price")
        constraints = [models.UniqueConstraint(fields=["tenant", "model"], name="one_price_per_model")]

    def __str__(self) -> str:
        return self.model
