"""The desk's pages, as the admin site serves them."""

from django.contrib import admin
from django.urls import path

from approvals.models import Draft
from conversations.models import Fact
from supportdesk.core.audit.models import AuditEvent
from supportdesk.core.tenants.access import Permission
from supportdesk.core.tenants.pages import BOTH, POSTS, page
from supportdesk.core.tenants.site import add_pages
from supportdesk.desk.pages import customers, facts, merging, queues, review, tickets, trail
from tickets.models import Customer, Ticket

admin.site.register(Ticket, tickets.Tickets)
admin.site.register(Customer, customers.Customers)
admin.site.register(AuditEvent, trail.Trail)

READ, REVIEW, MERGE = Permission.READ, Permission.REVIEW, Permission.MERGE
add_pages(
    path("", page(queues.home, READ), name="index"),
    path("queues/<slug:slug>/", page(queues.queue, READ), name="queue"),
    path("queues/<slug:slug>/start/", page(queues.start, REVIEW, POSTS), name="start"),
    path("drafts/<uuid:pk>/", page(review.review, READ, BOTH, about=Draft), name="review"),
    path("drafts/<uuid:pk>/watch/", page(review.watch, READ, POSTS, about=Draft), name="watch"),
    path("drafts/<uuid:pk>/check/", page(review.check, Permission.WRITE, POSTS, about=Draft), name="check"),
    path(
        "customers/<int:pk>/address/",
        page(customers.address, Permission.ADDRESS, POSTS, about=Customer),
        name="address",
    ),
    path("customers/<int:pk>/merge/", page(merging.merge, MERGE, BOTH, about=Customer), name="merge"),
    path("customers/<int:pk>/split/", page(merging.split, MERGE, BOTH, about=Customer), name="split"),
    path("customers/<int:pk>/confirm/", page(merging.confirm, MERGE, POSTS, about=Customer), name="confirm_customer"),
    path("facts/<int:pk>/", page(facts.correct, REVIEW, BOTH, about=Fact), name="fact"),
    path("tickets/<int:pk>/edit/", page(tickets.edit, REVIEW, BOTH, about=Ticket), name="edit_ticket"),
    path("tickets/<int:pk>/customer/", page(tickets.move, Permission.ADDRESS, BOTH, about=Ticket), name="move_ticket"),
    path("tickets/<int:pk>/compare/", page(tickets.compare, READ, about=Ticket), name="compare"),
)
