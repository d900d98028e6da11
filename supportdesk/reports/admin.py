"""The audit pages, as the admin site serves them."""

from django.contrib import admin
from django.urls import path

from conversations.models import Session
from supportdesk.core.tenants.access import Permission
from supportdesk.core.tenants.pages import BOTH, page
from supportdesk.core.tenants.site import add_pages
from supportdesk.reports.models import Price
from supportdesk.reports.pages import finding, memory, quality
from tickets.models import Customer, Ticket

admin.site.register(Session, memory.Transcripts)
admin.site.register(Price, quality.Prices)

AUDIT = Permission.AUDIT
add_pages(
    path("search/", page(finding.search_page, AUDIT), name="search"),
    path("customers/<int:pk>/timeline/", page(finding.timeline_page, AUDIT, about=Customer), name="timeline"),
    path("tickets/<int:pk>/memory/", page(memory.keys_page, AUDIT, BOTH, about=Ticket), name="memory"),
    path("quality/", page(quality.quality_page, AUDIT), name="quality"),
    path("quality/drafts/", page(quality.drafts_page, AUDIT), name="quality_drafts"),
    path("memory-health/", page(memory.health_page, AUDIT), name="memory_health"),
)
