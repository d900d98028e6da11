from datetime import datetime
from typing import Any

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.postgres.fields import ArrayField
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from simple_history.models import HistoricalRecords

from supportdesk.core.lib.addresses import mailbox_of
from supportdesk.core.lib.db import one_of

MAX_DRAFT_CHARS = 20_000


def between(least: float, most: float) -> list:
    return [MinValueValidator(least), MaxValueValidator(most)]


class _History(HistoricalRecords):
    def copy_fields(self, model: type[models.Model]) -> dict[str, Any]:
        """The library would index every key. History is read by its row's id, and erasure reads it by customer."""
        fields = super().copy_fields(model)
        for name, field in fields.items():
            field.db_index = name in ("id", "customer")
        return fields


def change_history(*, without: list[str] | None = None) -> HistoricalRecords:
    """Field changes, for the History pages. The reason column names the actor, who may be a token."""
    return _History(excluded_fields=without or [], history_change_reason_field=models.TextField(null=True))


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, email: str | None) -> "User":
        return self.get(email=(email or "").strip().lower())


class User(AbstractBaseUser):
    """A person who logs in. What they may do comes from their memberships."""

    email = models.EmailField(_("email"), unique=True)
    name = models.CharField(_("name"), max_length=100, blank=True)
    is_active = models.BooleanField(default=True)
    is_superuser = models.BooleanField(_("operator"), default=False)
    # When wrong passwords or codes last locked it. django-allauth's count says whether that still holds.
    locked_at = models.DateTimeField(null=True)

    objects = UserManager()

    USERNAME_FIELD = EMAIL_FIELD = "email"

    def __str__(self) -> str:
        return self.name or self.email


class SecondReviewer(models.TextChoices):
    OFF = "off", _("Off: one approval is enough")
    AUTHORED = "authored", _("Authored: nobody approves text that they wrote")
    FLAGGED = "flagged", _("Flagged: two approvals when a serious warning remains")
    ALWAYS = "always", _("Always: two approvals")


class Tenant(models.Model):
    slug = models.SlugField(_("short name"), unique=True, help_text=_("For commands, such as acme."))
    name = models.CharField(_("name"), max_length=100)
    n8n_url = models.CharField(
        _("n8n's address"),
        max_length=300,
        blank=True,
        default="",
        db_default="",
        help_text=_("Such as http://localhost:5678. A waiting workflow is resumed only under this address."),
    )
    # An operator gave the address, so it may be a private one.
    n8n_may_be_private = models.BooleanField(_("n8n's address may be private"), default=False, db_default=False)
    hold_seconds = models.PositiveIntegerField(
        _("seconds to undo"),
        default=10,
        validators=between(0, 3600),
        help_text=_("How long an approved reply is held before it is sent."),
    )
    approval_ttl_hours = models.FloatField(
        _("hours that an approval lasts"),
        default=24,
        validators=between(0.0001, 720),
        help_text=_("A reply that hasn't gone out by then comes back for review."),
    )
    second_reviewer = models.CharField(
        _("second reviewer"), max_length=10, choices=SecondReviewer, default=SecondReviewer.OFF
    )
    max_proposal_chars = models.PositiveIntegerField(
        _("longest proposal"),
        default=2000,
        validators=between(1, MAX_DRAFT_CHARS),
        help_text=_("In characters, for the agent. People may always write 20,000."),
    )
    reply_target_minutes = models.PositiveIntegerField(
        _("reply-time target"),
        default=240,
        validators=between(1, 43_200),
        help_text=_("In minutes of your business hours. A customer who has waited longer is marked overdue."),
    )
    time_zone = models.CharField(
        _("time zone"),
        max_length=64,
        default="UTC",
        db_default="UTC",
        help_text=_("Such as Europe/Berlin. Business hours, holidays and snoozes go by it."),
    )
    business_hours = ArrayField(
        models.CharField(max_length=200),
        verbose_name=_("business hours"),
        default=list,
        db_default=[],
        blank=True,
        help_text=_("One rule on each line, such as Mon-Fri 09:00-17:00. Left empty, every hour counts."),
    )
    holidays = ArrayField(
        models.CharField(max_length=60),
        verbose_name=_("holidays"),
        default=list,
        db_default=[],
        blank=True,
        help_text=_("One on each line, such as 2027-03-26, or 25 Dec for every year."),
    )
    standing_approvals = models.BooleanField(
        _("allow standing approvals"),
        default=False,
        db_default=False,
        help_text=_("Lets a lead approve a saved reply in advance, once reviewers have approved it 50 times in a row."),
    )
    domains = ArrayField(
        models.CharField(max_length=253),
        verbose_name=_("your domains"),
        default=list,
        blank=True,
        help_text=_("One on each line. A draft that links anywhere else gets a warning."),
    )
    phones = ArrayField(
        models.CharField(max_length=40),
        verbose_name=_("your phone numbers"),
        default=list,
        db_default=[],
        blank=True,
        help_text=_("One on each line. A draft that gives any other gets a warning."),
    )
    # By a check's code, `serious` or `mild`, where a lead has chosen.
    check_severities = models.JSONField(_("how checks count"), default=dict, db_default={}, blank=True)
    # Drafts from before this were checked under other settings.
    checks_changed_at = models.DateTimeField(null=True)
    own_addresses = ArrayField(
        models.CharField(max_length=254),
        verbose_name=_("your mail addresses"),
        default=list,
        db_default=[],
        blank=True,
        help_text=_("One on each line, with your aliases and groups. None of them is ever taken for a customer's."),
    )
    forbidden_phrases = ArrayField(
        models.CharField(max_length=200),
        verbose_name=_("forbidden phrases"),
        default=list,
        blank=True,
        help_text=_("One on each line. A draft that uses one gets a warning."),
    )
    facts = models.BooleanField(
        _("remember facts about customers"),
        default=False,
        help_text=_("Lets the agent store and recall lasting facts, which reviewers can see and correct."),
    )
    require_two_factor = models.BooleanField(
        _("require two-factor login"),
        default=False,
        help_text=_("Everyone, you included, sets up an authenticator app before their next page."),
    )
    paused = models.BooleanField(_("pause all sending"), default=False)
    retention_days = models.PositiveIntegerField(
        _("days to keep tickets"),
        null=True,
        blank=True,
        validators=between(1, 36_500),
        help_text=_("Left empty, they are kept for ever."),
    )
    transcript_retention_days = models.PositiveIntegerField(
        _("days to keep transcripts"),
        null=True,
        blank=True,
        validators=between(1, 36_500),
        help_text=_("Left empty, as long as tickets."),
    )
    legal_hold = models.BooleanField(
        _("legal hold on everything"), default=False, help_text=_("While it lasts, nothing is purged or erased.")
    )
    # When the last backup that was restored had been made.
    restored_from = models.DateTimeField(null=True)
    # When that backup was restored.
    restored_at = models.DateTimeField(null=True)
    # From a restore until an operator says that this is the live installation. Meanwhile nothing outside is reached.
    is_copy = models.BooleanField(default=False, db_default=False)

    history = change_history(without=["restored_from", "restored_at", "is_copy", "checks_changed_at"])

    class Meta:
        verbose_name = _("tenant")
        constraints = [one_of("second_reviewer", SecondReviewer, name="tenant_second_reviewer")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("in_tenant:index", kwargs={"tenant": self.slug})

    def is_own_address(self, address: str) -> bool:
        return bool(self.own_addresses) and mailbox_of(address) in self.own_addresses


class Team(models.Model):
    """Never renamed or deleted: its name is a policy's topic, and its id limits memberships and tokens."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False, related_name="+")
    name = models.CharField(_("name"), max_length=100)

    class Meta:
        verbose_name = _("team")
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="one_team_per_name")]

    def __str__(self) -> str:
        return self.name


class Role(models.TextChoices):
    DRAFTER = "drafter", _("Drafter")
    REVIEWER = "reviewer", _("Reviewer")
    LEAD = "lead", _("Lead")
    ADMIN = "admin", _("Admin")
    AUDITOR = "auditor", _("Auditor")


class Grant(models.Model):
    """Access to a tenant: to all of it, or only to the tickets of the listed teams."""

    tenant = models.ForeignKey(Tenant, models.PROTECT, related_name="+")
    team_ids = ArrayField(models.BigIntegerField(), verbose_name=_("teams"), default=list, blank=True)

    class Meta:
        abstract = True


class Membership(Grant):
    user = models.ForeignKey(User, models.PROTECT, related_name="memberships")
    role = models.CharField(_("role"), max_length=10, choices=Role)

    history = change_history()

    class Meta:
        verbose_name = _("member")
        constraints = [
            models.UniqueConstraint(fields=["tenant", "user"], name="one_membership_per_user"),
            one_of("role", Role, name="membership_role"),
        ]

    def __str__(self) -> str:
        return self.user.email


class Invitation(Grant):
    email = models.EmailField(_("email"))
    role = models.CharField(_("role"), max_length=10, choices=Role)
    fingerprint = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField(_("expires"))
    # Then no admin has seen its link.
    was_mailed = models.BooleanField(default=False)
    # It ends when they are no longer an admin.
    invited_by = models.ForeignKey(
        User, models.PROTECT, verbose_name=_("invited by"), null=True, db_index=False, related_name="+"
    )

    class Meta:
        verbose_name = _("invitation")

    def __str__(self) -> str:
        return self.email


class Scope(models.TextChoices):
    DRAFT = "draft", _("draft: post tickets and proposals")
    DELIVER = "deliver", _("deliver: release replies and report receipts")
    AUDIT = "audit", _("audit: read records")
    MANAGE = "manage", _("manage: change policies and customers")


class Token(Grant):
    name = models.CharField(_("name"), max_length=100)
    prefix = models.CharField(_("starts with"), max_length=12)
    fingerprint = models.CharField(max_length=64, unique=True)
    scopes = ArrayField(models.CharField(max_length=10, choices=Scope), verbose_name=_("scopes"))
    created_at = models.DateTimeField(_("created"), default=timezone.now)
    expires_at = models.DateTimeField(_("expires"), null=True, blank=True)
    last_used_at = models.DateTimeField(_("last used"), null=True, blank=True)
    rotated_at = models.DateTimeField(_("rotated"), null=True, blank=True)
    revoked_at = models.DateTimeField(_("revoked"), null=True, blank=True)
    # When its calls so far will have been paid for, at the allowed rate.
    rate_limit_until = models.DateTimeField(null=True)

    history = change_history(without=["fingerprint", "last_used_at", "rate_limit_until"])

    class Meta:
        verbose_name = _("token")

    def __str__(self) -> str:
        return self.name

    def works_at(self, now: datetime) -> bool:
        return not self.revoked_at and not (self.expires_at and self.expires_at <= now)


class CacheEntry(models.Model):
    """The table of Django's database cache. Wrong passwords are counted there, so a lock-out holds in every process."""

    cache_key = models.CharField(max_length=255, primary_key=True)
    value = models.TextField()
    expires = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return self.cache_key
