from datetime import date

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from supportdesk.core.lib.db import append_only
from supportdesk.core.lib.links import link_to
from supportdesk.core.tenants.models import Role, Team, Tenant, Token, User, between
from tickets.models import Policy

# How many unedited approvals in a row earn a standing approval.
IN_A_ROW = 50


class SavedReply(models.Model):
    """One version of a text with blanks. See `blanks`."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")
    name = models.CharField(_("name"), max_length=100)
    version = models.PositiveIntegerField(_("version"))
    is_current = models.BooleanField(default=True)
    title = models.CharField(_("title"), max_length=200)
    body = models.TextField(_("text"))
    # With none, it is for every team.
    team = models.ForeignKey(Team, models.PROTECT, verbose_name=_("team"), null=True, db_index=False, related_name="+")
    language = models.CharField(_("language"), max_length=10, blank=True)
    author = models.CharField(_("by"), max_length=254)
    created_at = models.DateTimeField(_("since"), default=timezone.now)

    class Meta:
        verbose_name = _("saved reply")
        verbose_name_plural = _("saved replies")
        constraints = [
            models.UniqueConstraint(fields=["tenant", "name", "version"], name="one_saved_reply_per_version"),
            models.UniqueConstraint(
                fields=["tenant", "name"], condition=Q(is_current=True), name="one_current_saved_reply"
            ),
        ]
        triggers = append_only(but=["is_current"])

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return link_to("saved_savedreply_change", self.pk)


class Pairing(models.Model):
    """One version of a saved reply, as one token's agent proposes it to one team."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, related_name="+")
    reply = models.ForeignKey(SavedReply, models.PROTECT, db_index=False, related_name="pairings")
    token = models.ForeignKey(Token, models.PROTECT, db_index=False, related_name="+")
    agent_name = models.CharField(max_length=200, blank=True)
    agent_version = models.CharField(max_length=200, blank=True)
    team = models.ForeignKey(Team, models.PROTECT, null=True, db_index=False, related_name="+")
    # How many of its proposals people have approved since one was last edited or rejected.
    in_a_row = models.PositiveIntegerField(default=0)

    class Meta:
        verbose_name = _("standing approval")
        constraints = [
            models.UniqueConstraint(
                fields=["reply", "token", "agent_name", "agent_version", "team"],
                nulls_distinct=False,
                name="one_pairing",
            )
        ]

    def __str__(self) -> str:
        return f"{self.reply} v{self.reply.version}"

    def get_absolute_url(self) -> str:
        return link_to("saved_pairing_change", self.pk)

    @property
    def is_earned(self) -> bool:
        return self.in_a_row >= IN_A_ROW


class Suspension(models.TextChoices):
    EDITED = "edited", _("A reviewer changed or replaced one of its drafts.")
    REJECTED = "rejected", _("A reviewer rejected one of its drafts.")
    TEXT_CHANGED = "text_changed", _("The saved reply was changed or removed.")
    POLICY_CHANGED = "policy_changed", _("The policy changed.")
    RIGHTS_CHANGED = "rights_changed", _("The rights of the lead who gave it changed.")
    TOKEN_ENDED = "token_ended", _("Its token was revoked, or expired.")
    EXPIRED = "expired", _("Its 30 days were over.")
    TURNED_OFF = "turned_off", _("Standing approvals were turned off in the settings.")
    RESTORED = "restored", _("The desk was restored from a backup.")
    WITHDRAWN = "withdrawn", _("A lead withdrew it.")


class StandingApproval(models.Model):
    """A lead's approval, given in advance, of a pairing's text with blanks that can't hold a sentence."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")
    pairing = models.ForeignKey(Pairing, models.PROTECT, related_name="approvals")
    lead = models.ForeignKey(User, models.PROTECT, db_index=False, related_name="+")
    # What it rests on, as that was when it was given.
    lead_role = models.CharField(max_length=10, choices=Role)
    lead_team_ids = ArrayField(models.BigIntegerField(), default=list)
    policy = models.ForeignKey(Policy, models.PROTECT, null=True, db_index=False, related_name="+")
    text_digest = models.CharField(max_length=64)
    # By each blank's name, its `kind` and `given`. See `blank_types`.
    blanks = models.JSONField(default=dict)
    sample_percent = models.PositiveSmallIntegerField(
        _("share that a person still reviews"),
        default=10,
        validators=between(1, 100),
        help_text=_("In percent, chosen at random. One edit or rejection suspends the approval."),
    )
    daily_cap = models.PositiveIntegerField(
        _("most in a day"),
        default=100,
        validators=between(1, 10_000),
        help_text=_("After that many, the day's other drafts go to a person."),
    )
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()

    used_on = models.DateField(null=True)
    used_that_day = models.PositiveIntegerField(default=0)
    used_in_all = models.PositiveIntegerField(default=0)
    ended_at = models.DateTimeField(null=True)
    ended_for = models.CharField(max_length=20, choices=Suspension, blank=True)

    class Meta:
        verbose_name = _("standing approval")
        constraints = [
            models.UniqueConstraint(fields=["pairing"], condition=Q(ended_for=""), name="one_standing_approval")
        ]
        triggers = append_only(but=["used_on", "used_that_day", "used_in_all", "ended_at", "ended_for"])

    def __str__(self) -> str:
        return f"standing approval {self.pk}"

    def uses_on(self, day: date) -> int:
        """Only the last day on which it was used has a count."""
        return self.used_that_day if self.used_on == day else 0
