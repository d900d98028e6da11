"""Settings: memory sources. Transcripts are read beside drafts, so their pages are in `reports`."""

from typing import Any

from django.contrib import admin, messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from conversations.actions.sources import check_source, remove_source, save_source
from conversations.models import Source
from conversations.sources.postgres import improvements
from supportdesk.core.admin.forms import ActionForm
from supportdesk.core.admin.pages import AdminRequest
from supportdesk.core.webhooks.screens import RemoteForm, RemoteScreen


class SourceForm(RemoteForm):
    model = Source
    model_fields = ("kind", "table", "metadata_key")
    save = staticmethod(save_source)

    def prepare(self) -> None:
        self.fields["url"].help_text = gettext(
            "postgresql://user:password@host/database or redis://…. Not shown again."
        )
        self.fields["kind"].required = False
        self.fields["kind"].help_text = gettext("Left empty, it is the chat memory that the URL says.")
        super().prepare()
        for name in ("kind", *(() if self.row.kind == Source.Kind.VECTORS else ("metadata_key",))) if self.row else ():
            del self.fields[name]


class RemovalForm(ActionForm):
    title = _("Remove %s?")
    explanation = _("Our copy stays. Erasure and retention will no longer reach the source itself.")
    button = _("Remove this source")
    is_destructive = True

    def perform(self) -> None:
        remove_source(actor=self.actor, name=self.row.name)
        self.saved = gettext("The source %s was removed.") % self.row


@admin.register(Source)
class Sources(RemoteScreen):
    slug = "sources"
    add_form = SourceForm
    edit_form = SourceForm
    edit_template = "conversations/source.html"
    buttons = (*RemoteScreen.buttons, "test")
    row_forms = {"remove": RemovalForm}
    position = 20
    intro = _("We copy n8n's chat memory, so that leads can read and search it after n8n has changed or lost it.")
    when_empty = _("Add the database behind your Postgres or Redis Chat Memory node.")
    list_display = ("name", "kind", "origin", "status", "synced_at", "switch", "try_it")

    @admin.display(description=_("status"))
    def status(self, source: Source) -> str:
        if source.warning:
            return format_html('<span class="flag">{}</span>', source.warning)
        if source.paused or source.kind == Source.Kind.VECTORS or (source.synced_at and not source.pass_began_at):
            return self.state(source)
        return gettext("Reading, %d%%") % source.progress if source.pass_began_at else gettext("Waiting for the worker")

    @admin.display(description=_("test"))
    def try_it(self, source: Source) -> str:
        return self.row_button("test", source, gettext("Test the connection"))

    def test(self, request: AdminRequest, pk: int) -> HttpResponse:
        source = check_source(actor=request.actor, name=self.row(request, pk).name)
        if source.warning:
            messages.error(request, source.warning)
        else:
            messages.success(request, gettext("%s can be read.") % source)
        return redirect(self.url("changelist"))

    def beside_form(self, request: AdminRequest, row: Source) -> dict[str, Any]:
        return {"improvements": row.kind == Source.Kind.POSTGRES and improvements(row)}
