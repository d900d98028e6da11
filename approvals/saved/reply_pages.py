"""The list of saved replies, and writing one."""

from functools import partial
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpResponse
from django.utils.text import Truncator
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from approvals.models import Draft
from approvals.queries import access_draft
from approvals.saved.actions.replies import remove_reply, save_reply
from approvals.saved.generalising import generalised, require_no_details
from approvals.saved.models import SavedReply
from approvals.saved.queries import best_first, current_replies, nearest_first, visible_replies
from supportdesk.core.admin.forms import ActionForm, form_page
from supportdesk.core.admin.pages import AdminRequest
from supportdesk.core.admin.screens import Screen
from supportdesk.core.tenants.access import Actor, Permission, one
from tickets.queries import visible_teams


class ReplyForm(ActionForm):
    name = forms.CharField(label=_("Name"), help_text=_("What the agent calls it, such as order-status."))
    title = forms.CharField(  # type: ignore[assignment]
        label=_("Title"), help_text=_("What it is for. Reviewers and the agent search by this.")
    )
    body = forms.CharField(
        label=_("Text"),
        help_text=_(
            "Blanks are {customer.name}, {customer.firstName}, {ticket.id} and {context.KEY}. "
            "Leave the signature out: the channel adds it."
        ),
        widget=forms.Textarea(attrs={"rows": 10, "dir": "auto"}),
    )
    team = forms.ChoiceField(label=_("Team"), required=False)
    language = forms.CharField(
        label=_("Language"), required=False, help_text=_("Such as en or de. Left empty, it is told from the text.")
    )

    def __init__(self, *args: Any, source: Draft | None = None, **options: Any) -> None:
        self.source = source
        super().__init__(*args, **options)

    def prepare(self) -> None:
        teams = [(team.name, team.name) for team in visible_teams(self.actor)]
        is_limited = self.actor.team_ids and not (self.row and not self.row.team)
        self.fields["team"].choices = teams if is_limited else [("", _("Every team")), *teams]  # type: ignore[attr-defined]
        if self.row:
            del self.fields["name"]
            self.initial = forms.model_to_dict(self.row, ["title", "body", "language"])
            self.initial["team"] = self.row.team and self.row.team.name
        elif self.source:
            team = self.source.ticket.team
            self.initial = {"body": generalised(self.source), "team": team and team.name}
            self.explanation = gettext(
                "The details that we know of this customer have become blanks. Check that each blank stands for a "
                "detail, and not for an ordinary word. Read it for any other details: this text "
                "will be offered for every customer, and the agent will see it."
            )

    def perform(self) -> None:
        given = dict(self.cleaned_data)
        if self.row:
            given["name"] = self.row.name
        if self.source:
            require_no_details("\n".join([given["name"], given["title"], given["body"]]), self.source)
        save_reply(actor=self.actor, must_be_new=not self.row, **given)


class RemoveForm(ActionForm):
    title = _("Remove %s")
    explanation = _("Its text is deleted, unless it was ever approved in advance. Drafts that were made from it stay.")
    button = _("Remove it")
    is_destructive = True
    saved = _("Removed.")

    def perform(self) -> None:
        remove_reply(actor=self.actor, name=self.row.name)


class SavedReplies(Screen):
    slug = "saved-replies"
    menu = "saved"
    position = 10
    need = Permission.READ_POLICIES
    need_to_edit = Permission.SET_POLICY
    add_form = ReplyForm
    edit_form = ReplyForm
    edit_template = "saved/reply.html"
    row_forms = {"remove": RemoveForm}
    intro = _("A reviewer inserts one by typing / and a word of its title. The agent can propose one by its name.")
    when_empty = _("Write the answers that you give again and again, or save one from a draft that you edited.")
    list_display = ("name", "title", "beginning", "for_team", "language", "version")
    search_fields = ("name",)
    search_help_text = _("Words of its title or text")
    ordering = ("name",)

    def rows(self, actor: Actor) -> QuerySet[SavedReply]:
        return current_replies(actor)

    def row(self, request: Any, pk: object) -> SavedReply:
        """A link to any version leads to the current one."""
        return one(self.rows(request.actor), name=one(visible_replies(request.actor), pk=pk).name)

    def get_search_results(self, request: Any, queryset: QuerySet, search_term: str) -> tuple[QuerySet, bool]:
        return queryset.filter(pk__in=[each.pk for each in best_first(queryset, search_term)]), False

    @admin.display(description=_("text"))
    def beginning(self, reply: SavedReply) -> str:
        return Truncator(reply.body[:200]).chars(70)

    @admin.display(description=_("team"))
    def for_team(self, reply: SavedReply) -> str:
        return reply.team.name if reply.team else gettext("Every team")

    def add_view(self, request: Any, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        """With `?draft=`, it starts from that draft's text."""
        named = request.GET.get("draft")
        source = access_draft(request.actor, named, need=Permission.READ) if named else None
        form: Any = partial(ReplyForm, source=source)
        title = gettext("New saved reply")
        return form_page(request, form, done=self.url("changelist"), title=title, section=self.section)

    def beside_form(self, request: AdminRequest, row: SavedReply) -> dict[str, Any]:
        versions = visible_replies(request.actor).filter(name=row.name).exclude(body="").order_by("-version")
        may_audit = Permission.AUDIT in request.actor.permissions
        pairings = nearest_first(request.actor).filter(reply=row) if may_audit else []
        return {"versions": versions, "pairings": pairings}
