"""How a reviewer is told that drafts wait."""

from django import forms
from django.conf import settings
from django.http import HttpResponse, JsonResponse
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from supportdesk.core.admin.forms import ActionForm, form_page
from supportdesk.core.admin.pages import AdminRequest
from supportdesk.desk.actions.subscriptions import is_subscribed, set_subscription
from supportdesk.desk.counts import counts_for
from supportdesk.desk.presentation import capped
from supportdesk.desk.queues import pending_drafts


class MailForm(ActionForm):
    wants_mail = forms.BooleanField(
        label=_("Mail me when drafts wait"),
        required=False,
        help_text=_(
            "When a new draft has waited for two minutes, at most every 15 minutes, and only in business hours. "
            "The mail has a count and a link, and nothing that a customer wrote."
        ),
    )

    def prepare(self) -> None:
        self.initial = {"wants_mail": is_subscribed(self.actor)}
        if not settings.EMAIL_IS_SET_UP:
            self.explanation = gettext("No mail can be sent until whoever runs this installation sets EMAIL_URL.")

    def perform(self) -> None:
        set_subscription(actor=self.actor, wants_mail=self.cleaned_data["wants_mail"])


def notifications(request: AdminRequest) -> HttpResponse:
    title = gettext("Notifications")
    return form_page(request, MailForm, done=request.path, title=title, template="desk/notifications.html")


def waiting(request: AdminRequest) -> HttpResponse:
    """Every open tab asks, for the count in its title and for the browser's notification."""
    actor = request.actor
    count = counts_for(request)["review"]
    drafts = actor.scoped(pending_drafts(actor), team="ticket__team_id").exclude(writer_ids__contains=[actor.id])
    newest = drafts.order_by("-created_at").values_list("created_at", flat=True).first() if count else None
    return JsonResponse(
        {
            "count": capped(count) if count else "",
            "newest": newest.timestamp() if newest else 0,
            "text": gettext("Drafts waiting for review: %s") % capped(count),
        }
    )
