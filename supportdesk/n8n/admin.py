from django.urls import path
from django.utils.translation import gettext_lazy as _

from supportdesk.core.admin.links import Link, Menu
from supportdesk.core.admin.pages import BOTH, POSTS, page
from supportdesk.core.admin.site import add_links, add_pages
from supportdesk.core.tenants.access import Permission
from supportdesk.n8n import pages

CONFIGURE = Permission.CONFIGURE
add_pages(
    path("connect/", page(pages.connect, CONFIGURE), name="connect"),
    path("connect/status/", page(pages.status, CONFIGURE), name="connect_status"),
    path("connect/download/", page(pages.download, CONFIGURE), name="connect_download"),
    path("connect/token/", page(pages.add_token, CONFIGURE, POSTS), name="connect_token"),
    path("connect/webhooks/", page(pages.add_webhooks, CONFIGURE, BOTH), name="connect_webhooks"),
)
add_links(
    Link(_("Connect n8n"), "admin:connect", Menu.SET_UP, 20, CONFIGURE, section="connect"),
    Link(_("API reference"), "api:openapi-view", Menu.SET_UP, 1000, CONFIGURE),
)
