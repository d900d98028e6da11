"""The desk's pages, as the admin site serves them."""

from django.contrib import admin
from django.urls import path
from django.utils.translation import gettext_lazy as _

from approvals.models import Draft
from conversations.models import Fact
from supportdesk.core.admin.links import Link, Menu
from supportdesk.core.admin.pages import BOTH, POSTS, page
from supportdesk.core.admin.site import add_links, add_pages
from supportdesk.core.audit.models import AuditEvent
from supportdesk.core.tenants.access import Permission
from supportdesk.core.tenants.models import Invitation, Membership, Team, Token
from supportdesk.desk.pages import (
    customers,
    facts,
    files,
    merging,
    notifications,
    people,
    queues,
    review,
    saved_replies,
    settings,
    ticket_forms,
    tickets,
    tokens,
    trail,
)
from tickets.models import Customer, File, Ticket

admin.site.register(Ticket, tickets.Tickets)
admin.site.register(Customer, customers.Customers)
admin.site.register(AuditEvent, trail.Trail)
admin.site.register(Membership, people.Members)
admin.site.register(Invitation, people.Invitations)
admin.site.register(Team, people.Teams)
admin.site.register(Token, tokens.Tokens)

READ = Permission.READ
REVIEW = Permission.REVIEW
MERGE = Permission.MERGE
CONFIGURE = Permission.CONFIGURE
add_pages(
    path("", page(queues.home, READ), name="index"),
    path("queues/<slug:slug>/", page(queues.queue, READ), name="queue"),
    path("queues/<slug:slug>/start/", page(queues.start, REVIEW, POSTS), name="start"),
    path("drafts/<uuid:pk>/", page(review.review, READ, BOTH, about=Draft), name="review"),
    path("drafts/<uuid:pk>/ahead/", page(review.ahead, REVIEW, about=Draft), name="ahead"),
    path("drafts/<uuid:pk>/watch/", page(review.watch, READ, POSTS, about=Draft), name="watch"),
    path("drafts/<uuid:pk>/outcome/", page(queues.outcome, READ, about=Draft), name="outcome"),
    path("drafts/<uuid:pk>/check/", page(review.check, Permission.WRITE, POSTS, about=Draft), name="check"),
    path(
        "customers/<int:pk>/address/",
        page(customers.address, Permission.ADDRESS, POSTS, about=Customer),
        name="address",
    ),
    path("customers/<int:pk>/merge/", page(merging.merge, MERGE, BOTH, about=Customer), name="merge"),
    path("customers/<int:pk>/split/", page(merging.split, MERGE, BOTH, about=Customer), name="split"),
    path("customers/<int:pk>/confirm/", page(merging.confirm, MERGE, POSTS, about=Customer), name="confirm_customer"),
    path("customers/<int:pk>/unblock/", page(customers.unblock, REVIEW, POSTS, about=Customer), name="unblock"),
    path("notifications/", page(notifications.notifications, REVIEW, BOTH), name="notifications"),
    path("waiting/", page(notifications.waiting, REVIEW), name="waiting"),
    path("tickets/<int:pk>/offers/", page(saved_replies.offers, Permission.WRITE, about=Ticket), name="offers"),
    path("files/<uuid:pk>/", page(files.file, READ, about=File), name="file"),
    path("facts/<int:pk>/", page(facts.correct, REVIEW, BOTH, about=Fact), name="fact"),
    path("tickets/<int:pk>/edit/", page(ticket_forms.edit, REVIEW, BOTH, about=Ticket), name="edit_ticket"),
    path(
        "tickets/<int:pk>/customer/",
        page(ticket_forms.move, Permission.ADDRESS, BOTH, about=Ticket),
        name="move_ticket",
    ),
    path("tickets/<int:pk>/compare/", page(tickets.compare, READ, about=Ticket), name="compare"),
    path("settings/", page(settings.settings_page, CONFIGURE, BOTH), name="settings"),
    path("settings/history/", page(settings.settings_history, CONFIGURE), name="settings_history"),
    path("tenants/add/", page(settings.new_tenant, READ, BOTH), name="new_tenant"),
)
add_links(
    Link(_("Review"), "admin:queue", Menu.WORK, 10, section="review", url_args=("review",)),
    Link(_("Needs a draft"), "admin:queue", Menu.WORK, 20, section="needs-draft", url_args=("needs-draft",)),
    Link(_("Came back"), "admin:queue", Menu.WORK, 30, section="came-back", url_args=("came-back",)),
    Link(_("Settings"), "admin:settings", Menu.SET_UP, 30, CONFIGURE, section="settings"),
    Link(_("General"), "admin:settings", "settings", 0, CONFIGURE),
)
