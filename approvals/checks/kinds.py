"""Each kind of warning by its code, for a lead to weigh."""

from django.utils.translation import gettext_lazy as _

LABELS = {
    "promise": _("A promise of money or goods"),
    "unbacked_claim": _("A claim that something was done"),
    "checker": _("A finding of your own checker"),
    "forbidden_phrase": _("A forbidden phrase"),
    "unknown_link": _("An unknown link"),
    "unknown_email": _("An unknown email address"),
    "unknown_cc": _("A Cc from outside the thread"),
    "card_number": _("A card number"),
    "iban": _("A bank account number"),
    "secret": _("A password or key"),
    "placeholder": _("A placeholder"),
    "leftover": _("A model's leftovers"),
    "hidden_characters": _("Hidden characters"),
    "unknown_argument": _("An action with an unknown figure"),
    "argument_differs": _("An action that differs from the text"),
    "wrong_name": _("The wrong name"),
    "wrong_language": _("Another language than the customer's"),
    "unchecked_language": _("A language that isn't checked"),
    "unknown_date": _("An unknown date or period"),
    "unknown_amount": _("An unknown amount"),
    "unknown_reference": _("An unknown reference"),
    "unknown_phone": _("An unknown phone number"),
    "missing_file": _("“Attached” with no file"),
    "markup": _("Markup that would show"),
    "already_answered": _("A second reply"),
    "maybe_answered": _("Perhaps answered before a restore"),
    "repeated_action": _("An action that would be done twice"),
    "maybe_done": _("An action perhaps done before a restore"),
    "check_failed": _("A check that failed"),
}
USUALLY_MILD = frozenset(
    {
        *("wrong_name", "wrong_language", "unchecked_language", "unknown_date", "unknown_amount"),
        *("unknown_reference", "unknown_phone", "missing_file", "markup"),
    }
)
# These keep something from happening twice, or a failure from passing for a clean result. They are always serious.
FIXED = frozenset({"already_answered", "maybe_answered", "repeated_action", "maybe_done", "check_failed"})
