"""Saving a form without undoing what somebody else saved while it was open."""

import json
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext as _

from supportdesk.core.lib.text import unix_line_ends
from supportdesk.core.lib.vault import fingerprint

SHOWN = "shown"


class SavesOnlyChanges(forms.BaseForm):
    """The page carries a fingerprint of each value that it showed.

    When it comes back, a field that the person left alone takes the value that the row has now. A field that both
    they and somebody else changed gets an error, and saving again overrules the other.
    """

    data: Any
    # For a form that is only being shown again, such as after a login: nothing in it counts as saved or overruled.
    is_resumed = False
    # A new row has nobody else's changes.
    is_about_a_stored_row = True

    def shown(self) -> str:
        """The hidden input that `admin/fields.html` puts into the form."""
        if self.is_resumed and self.add_prefix(SHOWN) in self.data:
            fingerprints = self.data[self.add_prefix(SHOWN)]
        else:
            fingerprints = json.dumps({field.name: _fingerprint(field, field.initial) for field in self._watched()})
        return forms.HiddenInput().render(self.add_prefix(SHOWN), fingerprints)

    def _watched(self) -> list[forms.BoundField]:
        if not self.is_about_a_stored_row:
            return []
        unwatched = (forms.HiddenInput, forms.MultiWidget, forms.FileInput, forms.PasswordInput)
        fields = [forms.BoundField(self, field, name) for name, field in self.fields.items() if not field.disabled]
        return [each for each in fields if not isinstance(each.field.widget, unwatched)]

    def full_clean(self) -> None:
        clashes = self._take_in_others_changes() if self.is_bound else []
        super().full_clean()
        for field in clashes:
            message = _("Somebody changed this to “%s” since you opened the page. Save again to replace that.")
            self.add_error(field.name, message % _in_words(field))

    def _take_in_others_changes(self) -> list[forms.BoundField]:
        """Returns the fields that clash."""
        shown = self._fingerprints_shown()
        if shown is None:
            return []
        clashes = []
        for field in self._watched():
            now = _fingerprint(field, field.initial)
            typed = _fingerprint(field, field.data)
            if now in (shown.get(field.name), typed):
                continue
            # A field that the page lacked was left alone too.
            if typed == shown.get(field.name, typed):
                self.data = self.data.copy()
                self.data.setlist(field.html_name, _as_posted(field, field.initial))
            else:
                clashes.append(field)
        return clashes

    def _fingerprints_shown(self) -> dict[str, str] | None:
        try:
            return dict(json.loads(self.data.get(self.add_prefix(SHOWN), "")))
        except (ValueError, TypeError, RecursionError):
            return None

    @property
    def changes(self) -> dict[str, Any]:
        """The cleaned values that differ from the row's."""
        watched = self._watched()
        same = {each.name for each in watched if _as_posted(each, each.data) == _as_posted(each, each.initial)}
        return {name: value for name, value in self.cleaned_data.items() if name not in same}


def resume(form: SavesOnlyChanges, typed: QueryDict) -> None:
    """Fill an unbound form with what was typed into it earlier."""
    form.data = typed
    form.is_bound = True
    form.is_resumed = True


def _as_posted(field: forms.BoundField, value: object) -> list[str]:
    """What a browser sends for this value."""
    widget = field.field.widget
    if isinstance(widget, forms.CheckboxInput):
        return ["on"] if value else []
    formatted: Any = widget.format_value(field.field.prepare_value(value))
    values = formatted if isinstance(formatted, list) else [formatted or ""]
    return sorted(unix_line_ends(each).strip() for each in values)


def _fingerprint(field: forms.BoundField, value: object) -> str:
    return fingerprint(repr(_as_posted(field, value)))[:12]


def _in_words(field: forms.BoundField) -> str:
    posted = _as_posted(field, field.initial)
    labels = {str(value): str(label) for value, label in getattr(field.field, "choices", [])}
    return ", ".join(labels.get(each, each) for each in posted) or _("nothing")
