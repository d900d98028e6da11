from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from supportdesk.core.tenants.models import Team, change_history
from supportdesk.core.webhooks.models import Remote

_PROGRESS = [
    *("begins_at", "uid_validity", "last_uid", "backlog"),
    *("read_at", "taken", "due_at", "down_since", "trouble"),
]


class Inbox(Remote):
    """A mailbox that a worker reads over IMAP. Nothing in it is marked, moved or deleted."""

    channel = models.CharField(
        _("channel"), max_length=100, default="email", help_text=_("Its tickets are answered through this one.")
    )
    team = models.ForeignKey(Team, models.PROTECT, verbose_name=_("team"), null=True, db_index=False, related_name="+")
    encrypted_oauth = models.TextField(blank=True)

    # When it was pointed at this mailbox.
    begins_at = models.DateTimeField(default=timezone.now)
    # Our place: every mail up to `last_uid` is done with, but for those in `backlog`. It holds under `uid_validity`.
    uid_validity = models.BigIntegerField(null=True)
    last_uid = models.BigIntegerField(default=0)
    backlog = ArrayField(models.BigIntegerField(), default=list)
    # When we last had all of its mail.
    read_at = models.DateTimeField(_("last read"), null=True)
    taken = models.PositiveBigIntegerField(_("mails"), default=0)
    due_at = models.DateTimeField(default=timezone.now)
    down_since = models.DateTimeField(null=True)
    trouble = models.TextField(blank=True)

    history = change_history(without=["encrypted_url", "encrypted_oauth", *_PROGRESS])

    class Meta:
        verbose_name = _("inbox")
        verbose_name_plural = _("inboxes")
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="one_inbox_per_name")]
