"""What mail programs put before a subject, in their own languages."""

import re

_REPLY = r"re|aw|sv|vs|antw|odp|res|rif|r|ynt|atb|vá|απ|отв|ответ|回复|回覆|答复|返信|답장"
_FORWARD = r"fwd?|wg|tr|rv|enc|doorst|vb|i"
_AUTOMATIC = (
    r"auto(?:matic|mated)?[ _-]?(?:reply|response)|out of (?:the )?office(?: auto-?reply| reply)?|automatische antwort"
    r"|abwesenheitsnotiz|abwesend|réponse automatique|respuesta automática|resposta automática|risposta automatica"
    r"|automatisch antwoord|automatiskt? svar|自動応答|自动回复"
)
_COLON = r" ?(?:\[\d+\])?[:\uff1a]\s*"
_PREFIXES = re.compile(
    rf"(?:(?:{_REPLY}|{_FORWARD}|{_AUTOMATIC}){_COLON}|\[(?:ext(?:ern(?:al)?)?)\]\s*)*", re.IGNORECASE
)


def _begins_with(words: str, subject: str) -> bool:
    return bool(re.match(rf"(?:{words}){_COLON}", subject, re.IGNORECASE))


def is_reply(subject: str) -> bool:
    return _begins_with(_REPLY, subject)


def is_forward(subject: str) -> bool:
    return _begins_with(_FORWARD, subject)


def is_automatic(subject: str) -> bool:
    return _begins_with(_AUTOMATIC, subject)


def topic_of(subject: str) -> str:
    """The same for every mail of one thread."""
    return _PREFIXES.sub("", " ".join(subject.split()), count=1).casefold()
