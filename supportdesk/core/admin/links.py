"""The entries of the sidebar and of the tabs."""

from collections.abc import Callable
from dataclasses import dataclass

from django.db.models import TextChoices
from django.utils.functional import Promise
from django.utils.translation import gettext_lazy as _

from supportdesk.core.tenants.access import Actor, Permission

Text = str | Promise


class Menu(TextChoices):
    """The sidebar's groups. Any other menu is the name of a section, and its links are that section's tabs."""

    WORK = "work", ""
    AUDIT = "records", _("Audit")
    SET_UP = "set-up", _("Set up")
    DEMO = "demo", _("Demo")


@dataclass(frozen=True)
class Link:
    label: Text
    url_name: str
    menu: str
    position: int
    need: Permission = Permission.READ
    # A page whose `section` is this marks the link as the current one.
    section: str = ""
    url_args: tuple[str, ...] = ()
    is_shown_to: Callable[[Actor], bool] = lambda actor: True

    def is_for(self, actor: Actor) -> bool:
        return self.need in actor.permissions and self.is_shown_to(actor)
