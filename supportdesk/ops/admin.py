from django.urls import path

from supportdesk.core.tenants.access import Permission
from supportdesk.core.tenants.pages import page
from supportdesk.core.tenants.site import add_pages
from supportdesk.ops.demo.mailbox import mailbox_page

add_pages(path("mailbox/", page(mailbox_page, Permission.READ), name="mailbox"))
