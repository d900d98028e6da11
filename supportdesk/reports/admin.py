"""The audit pages, as the admin site serves them."""

from django.contrib import admin
from django.urls import path
from django.utils.translation import gettext_lazy as _

from conversations.models import Session
from supportdesk.core.admin.links import Link, Menu
from supportdesk.core.admin.pages import BOTH, page
from supportdesk.core.admin.site import add_links, add_pages
from supportdesk.core.tenants.access import Permission
from supportdesk.reports.models import Price
from supportdesk.reports.pages import checks, finding, memory, quality, reviewers
from tickets.models import Customer, Ticket

admin.site.register(Session, memory.Transcripts)
admin.site.register(Price, quality.Prices)

AUDIT = Permission.AUDIT
add_pages(
    path("search/", page(finding.search_page, AUDIT), name="search"),
    path("customers/<int:pk>/timeline/", page(finding.timeline_page, AUDIT, about=Customer), name="timeline"),
    path("tickets/<int:pk>/memory/", page(memory.keys_page, AUDIT, BOTH, about=Ticket), name="memory"),
    path("quality/", page(quality.quality_page, AUDIT), name="quality"),
    path("checks/", page(checks.checks_page, AUDIT, BOTH), name="quality_checks"),
    path("reviewers/", page(reviewers.reviewers_page, AUDIT), name="quality_reviewers"),
    path("quality/drafts/", page(quality.drafts_page, AUDIT), name="quality_drafts"),
    path("memory-health/", page(memory.health_page, AUDIT), name="memory_health"),
)
add_links(
    Link(_("Search"), "admin:search", Menu.AUDIT, 10, AUDIT, section="search"),
    Link(_("Quality"), "admin:quality", Menu.AUDIT, 40, AUDIT, section="quality"),
    Link(_("Figures"), "admin:quality", "quality", 10, AUDIT),
    Link(_("Reviewers"), "admin:quality_reviewers", "quality", 12, AUDIT),
    Link(_("Checks"), "admin:quality_checks", "quality", 15, AUDIT),
    Link(_("Transcripts"), "admin:conversations_session_changelist", "conversations", 10, AUDIT),
    Link(_("Memory health"), "admin:memory_health", "conversations", 20, AUDIT),
)
