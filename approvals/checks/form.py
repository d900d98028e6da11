"""A text that doesn't fit how it goes out: it speaks of a file that isn't there, or its markup would show."""

import re
from collections.abc import Iterator

from approvals.checks.lexicon import phrases, plain, wording_for
from approvals.checks.registry import Context, Finding, check
from approvals.checks.sentences import sentences_of, without_signature

# Lists are left out, since they read well as plain text.
MARKDOWN = re.compile(
    r"\*\*[^\s*][^*\n]{0,200}+\*\*|(?<!\w)__[^\s_][^_\n]{0,200}+__(?!\w)|\[[^\[\]\n]{1,200}+\]\([^\s()]{1,500}+\)"
    r"|^#{1,6} \S[^\n]{0,200}|(?<!`)`[^`\n]{1,200}+`(?!`)|^\|(?: ?:?-{3,}+:? ?\|){1,20}",
    re.MULTILINE,
)
HTML = re.compile(
    r"</?(?:p|br|b|i|u|a|em|strong|div|span|ul|ol|li|h[1-6]|table|tr|td|img|code|hr|html|body)(?:\s[^<>]{0,500}+)?/?>"
    r"|&(?:nbsp|amp|quot|lt|gt|#\d{2,5}|[a-z](?:uml|acute|grave));",
    re.IGNORECASE,
)


@check
def missing_file(text: str, context: Context) -> Iterator[Finding]:
    text = without_signature(text, context)
    language = wording_for(text)
    if context.has_files or not phrases("attached", language).search(plain(text)):
        return
    for start, end, sentence in sentences_of(text):
        words = plain(sentence)
        found = phrases("attached", language).search(words)
        if not found or sentence.endswith("?"):
            continue
        clause = words[words.rfind(",", 0, found.start()) + 1 :].partition(",")[0]
        if not (phrases("not_ours", language).search(clause) or phrases("denials", language).search(clause)):
            yield Finding("missing_file", "No file is attached.", "The text says that one is.", False, start, end)


@check
def markup(text: str, context: Context) -> Iterator[Finding]:
    """One warning for each kind, since a reply that has any is usually full of it."""
    for name, pattern in (("HTML", HTML), ("Markdown", MARKDOWN)):
        found = None if name == "Markdown" and context.is_markdown else pattern.search(text)
        if found:
            detail = "The customer would see these signs as they stand."
            yield Finding("markup", f"{name} in the text.", detail, False, *found.span())
