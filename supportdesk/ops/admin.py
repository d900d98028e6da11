from django.conf import settings
from django.urls import path
from django.utils.translation import gettext_lazy as _

from supportdesk.core.admin.links import Link, Menu
from supportdesk.core.admin.pages import page
from supportdesk.core.admin.site import add_links, add_pages
from supportdesk.core.tenants.access import Permission
from supportdesk.ops.demo.mailbox import mailbox_page

add_pages(path("mailbox/", page(mailbox_page, Permission.READ), name="mailbox"))
add_links(
    Link(
        _("Mailbox"),
        "admin:mailbox",
        Menu.DEMO,
        10,
        section="mailbox",
        is_shown_to=lambda actor: bool(settings.DEMO_MAILBOX),
    )
)
