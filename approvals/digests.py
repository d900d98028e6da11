"""What an approval is an approval of."""

import hashlib
import json

from approvals.models import Draft
from tickets.files import proof_of

# The fields of a draft that each version of the digest covers. A released version never changes, because its digests
# must go on verifying. To cover more, add a version.
COVERED = {
    1: ("channel", "recipient", "subject", "body"),
    2: ("channel", "recipient", "subject", "body", "cc", "html", "attachments"),
    3: ("channel", "recipient", "subject", "body", "cc", "html", "attachments", "actions"),
}
PLAIN = min(COVERED)
EVER_COVERED = sorted({field for fields in COVERED.values() for field in fields})


def version_for(draft: Draft) -> int:
    """The first that covers all that the draft has."""
    return next(version for version, fields in COVERED.items() if _covers(fields, draft))


def _covers(fields: tuple[str, ...], draft: Draft) -> bool:
    return not any(getattr(draft, field) for field in EVER_COVERED if field not in fields)


def digest_of(draft: Draft, salt: str) -> str:
    """SHA-256 of a JSON array, so that no text can move from one field to the next.

    The ticket's salt keeps a short reply from being guessed from its digest. A draft that has more than its version
    covers has no digest.
    """
    fields = COVERED.get(draft.digest_version, ())
    if not _covers(fields, draft):
        return ""
    parts = [salt, *(proof_of(draft.attachments) if name == "attachments" else getattr(draft, name) for name in fields)]
    text = json.dumps(parts, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def recipe(version: int) -> str:
    """For the reader of an export."""
    array = ", ".join(["salt", *COVERED[version]])
    files = ", where each attachment is [name, contentType, sha256]" if "attachments" in COVERED[version] else ""
    return f"SHA-256 of the UTF-8 JSON array [{array}], with sorted keys and no spaces or needless escapes{files}"
