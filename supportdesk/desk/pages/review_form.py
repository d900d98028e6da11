"""The reply as it stands in the review form. A field that wasn't posted leaves the draft's as it is."""

from copy import copy
from dataclasses import replace
from typing import Any

from django.http import QueryDict

from approvals.actions.decisions import warning_key
from approvals.actions.drafts import upload_files
from approvals.edits import MAX_FILE_BYTES, Edits, require_room_for
from approvals.models import Draft, DraftState, Extra, Format
from approvals.queries import carried_for, dropped_extras, recipients_for
from approvals.saved.blanks import blanks_in
from approvals.warnings import refresh_warnings, setting_of, warnings_for
from supportdesk.core.admin.pages import AdminRequest
from supportdesk.core.lib.errors import Invalid
from supportdesk.core.lib.markdown import to_html
from supportdesk.core.lib.text import storable, unix_line_ends
from supportdesk.core.tenants.models import MAX_DRAFT_CHARS
from supportdesk.desk.pages.action_cards import actions_in, add_card, cards_for
from tickets.files import NewFile, entries_for


def with_uploads(request: AdminRequest, draft: Draft) -> QueryDict:
    """What was posted, once its files are stored. If the page is shown again, it carries them by their ids."""
    uploads = request.FILES.getlist("attach")
    posted = request.POST.copy()
    if posted.get("do") == "add_action":
        add_card(posted)
    if uploads:
        require_room_for([each.size or 0 for each in uploads])
        files = [NewFile.clean(each.name or "", each.content_type or "", each.read()) for each in uploads]
        for entry in upload_files(actor=request.actor, ticket_pk=draft.ticket_id, files=files):
            posted.appendlist("uploaded", entry["id"])
    return posted


def edits_in(posted: QueryDict, draft: Draft) -> Edits:
    cc = [posted.get("cc", ", ".join(draft.cc)), *posted.getlist("addCc")]
    files = [entry for entry in _files_offered(posted, draft) if entry["id"] not in posted.getlist("removeFile")]
    return Edits(
        body=posted.get("body", draft.body),
        subject=posted.get("subject", draft.subject),
        recipient=posted.get("recipient", draft.recipient),
        cc=cc,
        format=posted.get("format", draft.format),
        attachments=files,
        actions=actions_in(posted, draft),
    )


def _files_offered(posted: QueryDict, draft: Draft) -> list[dict[str, Any]]:
    ids = list(dict.fromkeys(posted.getlist("uploaded")))
    uploaded = entries_for(draft.ticket, ids)
    return [*draft.attachments, *(entry for entry in uploaded if entry not in draft.attachments)]


def as_typed(draft: Draft, posted: QueryDict, editor: str) -> dict[str, Any]:
    """For the templates: `reply`, which is the draft with these edits, and what the checks say of it."""
    edits = edits_in(posted, draft)
    edits = replace(edits, body=storable(unix_line_ends(edits.body or "")))
    mistake = None
    changes = replace(edits, cc=None, format=None, actions=None).changes_to(draft)
    # A mistake in one of these must not hide what was typed into another.
    for part in (
        Edits(cc=edits.cc, recipient=edits.recipient),
        Edits(format=edits.format),
        Edits(actions=edits.actions),
    ):
        try:
            changes |= part.changes_to(draft)
        except Invalid as error:
            mistake = mistake or error
    reply = copy(draft)
    vars(reply).update(changes)
    text = reply.body
    if changes:
        reply.author = editor
        reply.body = text[: 2 * MAX_DRAFT_CHARS]
        reply.html = to_html(reply.body) if reply.format == Format.MARKDOWN else ""
        reply.warnings = warnings_for(reply, setting_of(draft.ticket))
    elif draft.state == DraftState.PENDING:
        refresh_warnings(reply)
    if "hasChosenFiles" in posted:
        reply.warnings = [each for each in reply.warnings if each["code"] != "missing_file"]
    if "recipient" in changes:
        reply.addresses = {}
    return {
        "reply": reply,
        "text": text,
        "is_edited": bool(changes or mistake),
        "mistake": mistake,
        "warnings": reply.warnings,
        "serious_first": sorted(reply.warnings, key=lambda each: not each["serious"]),
        "serious_keys": " ".join(warning_key(each, text) for each in reply.warnings if each["serious"]),
        "summaries": {each["key"]: each["summary"] for each in reply.actions},
        "blanks": [f"{{{name}}}" for name in blanks_in(reply.body)],
        "dropped": dropped_extras(reply, draft.ticket),
    }


def choices_for(draft: Draft, posted: QueryDict) -> dict[str, Any]:
    """A field is offered if the reply can carry it, or has it and must lose it."""
    carried = carried_for(draft, draft.ticket)
    recipients = recipients_for(draft)
    named = {each.lower() for each in (recipients[0], draft.recipient, *draft.cc)}
    return {
        "recipients": list(dict.fromkeys([*recipients, draft.recipient])),
        "offered_cc": [each for each in recipients if each.lower() not in named] if Extra.CC in carried else [],
        "offers": {*carried, *draft.extras},
        "may_attach": Extra.ATTACHMENTS in carried,
        "max_file_bytes": MAX_FILE_BYTES,
        "files": _files_offered(posted, draft),
        "formats": Format.choices,
        "typed_cc": storable(posted.get("cc", ", ".join(draft.cc))),
        "added_cc": posted.getlist("addCc"),
        **cards_for(draft, posted),
    }
