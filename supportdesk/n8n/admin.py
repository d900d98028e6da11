from django.urls import path

from supportdesk.core.tenants.access import Permission
from supportdesk.core.tenants.pages import BOTH, POSTS, page
from supportdesk.core.tenants.site import add_pages
from supportdesk.n8n import pages

CONFIGURE = Permission.CONFIGURE
add_pages(
    path("connect/", page(pages.connect, CONFIGURE), name="connect"),
    path("connect/status/", page(pages.status, CONFIGURE), name="connect_status"),
    path("connect/download/", page(pages.download, CONFIGURE), name="connect_download"),
    path("connect/token/", page(pages.add_token, CONFIGURE, POSTS), name="connect_token"),
    path("connect/webhooks/", page(pages.add_webhooks, CONFIGURE, BOTH), name="connect_webhooks"),
)
