"""What an approval is an approval of."""

import hashlib
import json

from approvals.models import Draft

# The fields of a draft that each version of the digest covers. A released version never changes, because its digests
# must go on verifying. To cover more, add a version.
COVERED = {1: ("channel", "recipient", "subject", "body")}
CURRENT = max(COVERED)
EVER_COVERED = sorted({field for fields in COVERED.values() for field in fields})


def digest_of(draft: Draft, salt: str) -> str:
    """SHA-256 of a JSON array, so that no text can move from one field to the next.

    The ticket's salt keeps a short reply from being guessed from its digest.
    """
    parts = [salt, *(getattr(draft, field) for field in COVERED.get(draft.digest_version, ()))]
    return hashlib.sha256(json.dumps(parts, ensure_ascii=False, separators=(",", ":")).encode()).hexdigest()


def recipe(version: int) -> str:
    """For the reader of an export."""
    array = ", ".join(["salt", *COVERED[version]])
    return f"SHA-256 of the UTF-8 JSON array [{array}], with no spaces or needless escapes"
