"""Card numbers, IBANs and secrets. A finding never repeats the value."""

from collections.abc import Iterator

from approvals.checks.registry import Context, Finding, check
from supportdesk.core.lib.detectors import find_card_numbers, find_ibans, find_secrets, offsets_in_links


@check
def card_numbers(text: str, context: Context) -> Iterator[Finding]:
    cards = list(find_card_numbers(text))
    in_links = offsets_in_links(text) if cards else set()
    for start, end, _ in cards:
        is_called_a_card = text[max(start - 5, 0) : start].lower().endswith(("card=", "pan=", "cc="))
        if is_called_a_card or not in_links.issuperset(range(start, end)):
            detail = "This looks like a full payment card number."
            yield Finding("card_number", "Card number.", detail, True, start, end)


@check
def ibans(text: str, context: Context) -> Iterator[Finding]:
    found = list(find_ibans(text))
    own = {iban.value for iban in find_ibans(context.trusted_text)} if found else set()
    for start, end, number in found:
        if number not in own:
            yield Finding("iban", "Bank account number.", "This IBAN isn't in your policy.", True, start, end)


@check
def secrets(text: str, context: Context) -> Iterator[Finding]:
    for start, end, _ in find_secrets(text):
        yield Finding("secret", "Password or key.", "This looks like a password, key or token.", True, start, end)
