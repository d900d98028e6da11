"""Sending a mail to a member of the team."""

import logging

from django.core.mail import EmailMessage

logger = logging.getLogger(__name__)


def may_have_been_mailed(subject: str, body: str, *, to: str) -> bool:
    """False only if the server was never reached. After any other failure it may have gone, so it isn't repeated."""
    try:
        EmailMessage(subject, body, to=[to], headers={"Auto-Submitted": "auto-generated"}).send()
    except OSError as error:
        logger.warning("A mail to the team failed with %s. Check EMAIL_URL.", type(error).__name__)
        return not isinstance(error, ConnectionRefusedError)
    return True
